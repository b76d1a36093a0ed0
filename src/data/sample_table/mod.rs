//! Labelled samples from CSV: one table, or one for training and one for testing.

mod columns;
mod labels;
mod levels;

use std::path::{Path, PathBuf};

use self::columns::Columns;
use self::labels::Labels;
pub use self::levels::Levels;
use super::listing::Listing;
use super::table::Table;
use super::{Images, Shape, Split, classes};
use super::{Options, Values};
use crate::error::{Error, Result};
use crate::text::name_of;

pub struct SampleTable {
    shape: Shape,
    /// The rows of both files, one after the other.
    pixels: Vec<u8>,
    labels: Labels,
    /// The places of the training rows, and of the test rows.
    splits: [Vec<usize>; 2],
    /// For each channel, unless the values are pixels.
    pub levels: Option<Vec<Levels>>,
    /// The file of test rows, if it has no labels.
    pub unlabelled: Option<PathBuf>,
}

/// One file.
struct Sheet {
    table: Table,
    columns: Columns,
}

pub fn is_table(file: &Path) -> bool {
    let name = name_of(file).to_lowercase();
    [".csv", ".tsv"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
}

/// The one table with `train` in its name and the one with `test`, or else whichever of them is there.
pub fn find(listing: &Listing) -> Vec<(PathBuf, Option<PathBuf>)> {
    // The `test` in `latest_train.csv` begins no word, and so counts for less.
    let mention = |name: &str, word: &str| {
        (name.split(|letter: char| !letter.is_alphabetic()).any(|part| part.starts_with(word)), name.contains(word))
    };
    let named = |word: &str, other: &str| -> Vec<PathBuf> {
        let fits = |name: String| mention(&name, word) > mention(&name, other);
        listing.files.iter().filter(|file| is_table(file) && fits(name_of(file).to_lowercase())).cloned().collect()
    };
    match (&named("train", "test")[..], &named("test", "train")[..]) {
        ([train], [test]) => vec![(train.clone(), Some(test.clone()))],
        (train, test) => train.iter().chain(test).map(|file| (file.clone(), None)).collect(),
    }
}

impl SampleTable {
    pub fn read(path: &Path, test_path: Option<&Path>, options: &Options) -> Result<Self> {
        let expected = columns::expected_names(options);
        let table = Table::read(path, &expected)?;
        let may_lack_labels = options.only_tested && test_path.is_none();
        let mut sheets = vec![Sheet { columns: Columns::choose(&table, options, may_lack_labels)?, table }];
        let test_path = test_path.filter(|_| options.test_fraction.is_none());
        if let Some(test_path) = test_path {
            let Sheet { table: first, columns } = &sheets[0];
            let names = expected.iter().copied().chain(columns.names(first).take(2));
            let table = Table::read(test_path, &Vec::from_iter(names))?;
            sheets.push(Sheet { columns: columns.matched(first, &table)?, table });
        }

        let (shape, kind) = sheets[0].columns.form(&sheets[0].table, options)?;
        let (mut pixels, mut numbers, mut labels) = (Vec::new(), Vec::new(), labels::Reader::default());
        let may_be_remarks = options.inputs.is_none() && kind != Values::Pixels && !sheets[0].table.names().is_empty();
        let hint = if may_be_remarks { ", or list the columns to use in `inputs`" } else { "" };
        let with_hint = |fault| Error::Input(format!("{fault}{hint}"));
        for Sheet { table, columns } in &sheets {
            labels.begin_file();
            table.for_each_row(|row| {
                labels.add(columns.label.map(|column| row.text(column)).transpose()?);
                for &column in &columns.inputs {
                    let number = row.number(column).map_err(with_hint)?;
                    if kind != Values::Pixels {
                        numbers.push(number);
                    } else if f64::from(number as u8) == number {
                        pixels.push(number as u8);
                    } else {
                        let remedy =
                            "mend it, or set `values` to \"exact\" or \"rounded\" if these are not such pixels";
                        return Err(
                            row.cell_fault(column, format!("{number} is no whole number from 0 to 255; {remedy}"))
                        );
                    }
                }
                Ok(())
            })?;
        }
        let (first_rows, labels) = (labels.first_file_rows(), labels.finish(&sheets, options)?);
        let levels = (kind != Values::Pixels)
            .then(|| levels::fit(&numbers, shape, kind == Values::Rounded))
            .transpose()
            .map_err(|(channel, fault)| sheets[0].channel_fault(shape, channel, fault))?;
        if let Some(levels) = &levels {
            let planes = numbers.chunks(shape.plane()).zip(levels.iter().cycle());
            pixels = planes.flat_map(|(plane, levels)| plane.iter().map(|&number| levels.byte(number))).collect();
        }
        let splits = match test_path {
            Some(_) => [(0..first_rows).collect(), (first_rows..labels.numbers.len()).collect()],
            None => classes::hold_out(&labels.numbers, options.held_out()),
        };
        let unlabelled = sheets[sheets.len() - 1].columns.label.is_none().then(|| test_path.unwrap_or(path).into());
        Ok(Self { shape, pixels, labels, splits, levels, unlabelled })
    }

    pub fn load(&self, split: Split, limit: Option<usize>) -> Images {
        let (rows, size) = (&self.splits[split as usize], self.shape.size());
        let rows = &rows[..rows.len().min(limit.unwrap_or(usize::MAX))];
        let pixels = Vec::from_iter(rows.iter().map(|row| &self.pixels[row * size..][..size])).concat();
        let labels = rows.iter().map(|&row| self.labels.numbers[row]).collect();
        let images = Images::new(self.shape, pixels, labels).named(self.labels.names.clone());
        if split == Split::Test && self.unlabelled.is_some() { images.unlabelled() } else { images }
    }

    /// The first named class that has a single row, where classes usually have many. It may be a slip of the hand.
    pub fn lone_class(&self) -> Option<&str> {
        const MANY: usize = 4;
        let Labels { numbers, names } = &self.labels;
        let labelled = if self.unlabelled.is_some() { &numbers[..self.splits[0].len()] } else { numbers };
        let mut rows = vec![0; self.class_count().filter(|count| count * MANY <= labelled.len())?];
        labelled.iter().for_each(|&class| rows[class as usize] += 1);
        rows.iter().position(|&count| count == 1).map(|class| names[class].as_str())
    }

    /// How many classes there are, unless the labels are numbers.
    pub fn class_count(&self) -> Option<usize> {
        Some(self.labels.names.len()).filter(|&count| count > 0)
    }
}

impl Sheet {
    fn channel_fault(&self, shape: Shape, channel: usize, fault: &str) -> Error {
        let column = self.columns.inputs[channel * shape.plane()];
        let name = self.table.names().get(column).map_or(String::new(), |name| format!(" (`{name}`)"));
        let place = if shape.plane() == 1 { "column" } else { "the channel that starts at column" };
        Error::in_file(self.table.path(), format!("{place} {}{name} {fault}", column + 1))
    }
}
