//! Samples from NumPy files: one `.npz`, or a folder of `.npy` and `.npz` files.

use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::array::{self, Array, Values};
use super::listing::has_extension;
use super::samples::{self, Answers, Cells, Samples};
use super::split_names::Part;
use super::table::{Remarks, cell};
use super::{Options, Shape, labels, sample_table};
use crate::error::{Error, Result};

const INPUT_WORDS: [&str; 9] = ["x", "images", "image", "imgs", "data", "features", "inputs", "samples", "arr_0"];
const ANSWER_WORDS: [&str; 6] = ["y", "labels", "label", "targets", "target", "arr_1"];
/// The longer spelling comes first.
const PART_WORDS: [(&str, Part); 7] = [
    ("training", Part::Train),
    ("train", Part::Train),
    ("testing", Part::Test),
    ("test", Part::Test),
    ("validation", Part::Validation),
    ("valid", Part::Validation),
    ("val", Part::Validation),
];
const CHANNEL_COUNTS: [usize; 3] = [1, 3, 4];
const MOST_NAMED: usize = 12;

/// An array that has not been read.
struct Entry {
    file: PathBuf,
    /// Its name in an archive.
    member: Option<String>,
    part: Part,
    /// `None` if its name says neither.
    is_input: Option<bool>,
}

pub fn is_numpy(file: &Path) -> bool {
    has_extension(file, &["npy", "npz"])
}

/// What a name such as `x_train` or `testLabels` says.
fn meaning(name: &str) -> (Option<Part>, Option<bool>) {
    let name = name.to_lowercase();
    let part = PART_WORDS.iter().find(|(word, _)| name.contains(word));
    let rest = part.map_or(name.clone(), |(word, _)| name.replace(word, " "));
    let has = |words: &[&str]| {
        words.contains(&&*rest) || rest.split(|letter: char| !letter.is_alphabetic()).any(|word| words.contains(&word))
    };
    (part.map(|&(_, part)| part), if has(&ANSWER_WORDS) { Some(false) } else { has(&INPUT_WORDS).then_some(true) })
}

fn archive(file: &Path) -> Result<ZipArchive<impl std::io::Read + std::io::Seek>> {
    ZipArchive::new(array::open(file)?)
        .map_err(|error| Error::in_file(file, format!("is no whole .npz file ({error}); save it again")))
}

impl Entry {
    fn all_in(file: &Path, is_alone: bool) -> Result<Vec<Self>> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let (part, is_input) = if is_alone { (None, None) } else { meaning(&stem) };
        if array::is_array(file) {
            return Ok(vec![Self { file: file.into(), member: None, part: part.unwrap_or(Part::Train), is_input }]);
        }
        let archive = archive(file)?;
        let entry = |member: String| {
            let own = meaning(member.trim_end_matches(".npy"));
            let is_input = if archive.len() == 1 { is_input.or(own.1) } else { own.1 };
            Self { file: file.into(), member: Some(member), part: own.0.or(part).unwrap_or(Part::Train), is_input }
        };
        Ok(archive.file_names().flatten().map(String::from).map(entry).collect())
    }

    fn name(&self) -> String {
        let file = || self.file.file_name().unwrap_or_default().to_string_lossy();
        cell::shown(&self.member.as_ref().map_or_else(file, |member| member.trim_end_matches(".npy").into()))
    }

    fn fault(&self, fault: impl std::fmt::Display) -> Error {
        let name = self.member.as_ref().map_or(String::new(), |_| format!("`{}` ", self.name()));
        Error::in_file(&self.file, format!("{name}{fault}"))
    }

    fn read(&self) -> Result<Array> {
        let Some(member) = &self.member else { return Array::read(&self.file) };
        let mut archive = archive(&self.file)?;
        let mut content = archive.by_name(member).map_err(|error| self.fault(format!("cannot be read ({error})")))?;
        Array::decode(&mut std::io::BufReader::new(&mut content)).map_err(|fault| self.fault(fault))
    }
}

/// `path` is what the user named, and stands for the `files`.
pub fn read(path: &Path, files: &[PathBuf], options: &Options) -> Result<Samples> {
    let entries = files.iter().map(|file| Entry::all_in(file, files.len() == 1 && !array::is_array(file)));
    let entries: Vec<Entry> = entries.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let unclear = |fault: &str| {
        let names = cell::listed(entries.iter().map(Entry::name), MOST_NAMED);
        let remedy = "name the arrays x and y, or x_train, y_train, x_test and y_test. For a matrix that holds its labels, give `label` by number";
        Error::in_file(path, format!("{fault} among {names}; {remedy}"))
    };
    let find = |part: Part, is_input: bool| match Vec::from_iter(
        entries.iter().filter(|entry| entry.part == part && entry.is_input == Some(is_input)),
    )[..]
    {
        [_, _, ..] => Err(unclear("has two arrays for one purpose")),
        ref found => Ok(found.first().copied()),
    };
    let mut parts = Vec::new();
    for part in [Part::Train, Part::Test, Part::Validation] {
        parts.extend(find(part, true)?.zip(Some(find(part, false)?)));
    }
    parts.truncate(if options.test_fraction.is_some() { 1 } else { 2 });
    match parts[..] {
        [] => return Err(unclear("has no inputs")),
        [(_, None), ..] if !options.only_tested => return Err(unclear("has no labels")),
        _ => {}
    }

    let (mut arrays, mut labels, mut targets, mut names) =
        (Vec::new(), labels::Reader::default(), Vec::new(), Vec::new());
    for &(inputs, answers) in &parts {
        let array = inputs.read()?;
        if array.sides.len() < 2 || array.sides.contains(&0) || matches!(array.values, Values::Texts(_)) {
            return Err(
                inputs.fault(format!("has the shape {:?}; it needs numbers, with a sample to a row", array.sides))
            );
        }
        if arrays.first().is_some_and(|first: &Array| first.sides[1..] != array.sides[1..]) {
            return Err(inputs.fault("has samples of another shape than those for training; use the files of one set"));
        }
        let rows = array.sides[0];
        match answers {
            Some(entry) => read_answers(entry, rows, options, (&mut labels, &mut targets, &mut names))?,
            None => (0..rows).for_each(|_| labels.add(None)),
        }
        arrays.push(array);
    }
    let first_rows = arrays[0].sides[0];
    let labels = labels.finish(first_rows, options).map_err(|fault| Error::in_file(path, fault.fault))?;
    if options.targets.is_some() {
        targets.resize(labels.numbers.len() * names.len(), 0.0);
    }
    let (shape, cells) = inputs(&arrays, options).map_err(|fault| parts[0].0.fault(fault))?;

    let is_used = |entry: &&Entry| {
        parts
            .iter()
            .flat_map(|&(inputs, answers)| [Some(inputs), answers])
            .flatten()
            .any(|used| std::ptr::eq(used, *entry))
    };
    let unused = Vec::from_iter(entries.iter().filter(|entry| !is_used(entry)).map(Entry::name));
    let mut remarks = Remarks::default();
    remarks.notes.push(format!("inputs: {}, with samples of {shape}", parts[0].0.name()));
    if !unused.is_empty() {
        let (count, names) = (unused.len(), cell::listed(unused, MOST_NAMED));
        remarks.warnings.push(format!("of the arrays in {}, {count} are not read: {names}", path.display()));
    }
    let splits = samples::splits(&labels, (parts.len() > 1).then_some(first_rows), options);
    let unscored = parts.last().filter(|(_, answers)| answers.is_none()).map(|(inputs, _)| inputs.file.clone());
    Samples::new(path, (shape, cells, None), Answers { names, labels, targets, splits, unscored }, remarks, options)
}

/// A label may be a number, a text or a one-hot row.
fn read_answers(
    entry: &Entry,
    rows: usize,
    options: &Options,
    (labels, targets, names): (&mut labels::Reader, &mut Vec<f64>, &mut Vec<String>),
) -> Result<()> {
    let array = entry.read()?;
    let (size, is_regression) = (array.row_size(), options.targets.is_some());
    if array.sides.first() != Some(&rows) || size == 0 || (is_regression && ![0, size].contains(&names.len())) {
        return Err(entry.fault(format!(
            "has the shape {:?}, which does not fit {rows} samples; use the files of one set",
            array.sides
        )));
    }
    if names.is_empty() {
        *names = match size {
            2.. if is_regression => (0..size).map(|at| format!("y[{at}]")).collect(),
            _ => vec![if is_regression { "y".into() } else { entry.name() }],
        };
    }
    for row in 0..rows {
        let values = (row * size..).take(size).map(|at| array.number(at));
        if is_regression {
            targets.extend(values);
            labels.add(None);
        } else if size == 1 {
            labels.add(Some(&array.text(row)));
        } else {
            let is_one_hot = values.clone().filter(|&value| value != 0.0).eq([1.0]);
            let class = values.clone().position(|value| value == 1.0).filter(|_| is_one_hot);
            let fault =
                || entry.fault(format!("is not one-hot in row {row}; set `targets = [\"y\"]` to predict its numbers"));
            labels.add(Some(&class.ok_or_else(fault)?.to_string()));
        }
    }
    Ok(())
}

/// Pictures of whole numbers from 0 to 255 are pixels. Channels that come last are moved first.
fn inputs(arrays: &[Array], options: &Options) -> Result<(Shape, Cells), String> {
    let (sides, size) = (&arrays[0].sides, arrays[0].row_size());
    let are_bytes = matches!(arrays[0].values, Values::Bytes(_));
    let is_channels =
        |side: usize| options.shape.map_or(CHANNEL_COUNTS.contains(&side), |shape| shape.channels == side);
    let (shape, are_channels_last) = match sides[1..] {
        [_] => (sample_table::square(size).filter(|_| are_bytes).unwrap_or(Shape::flat(size)), false),
        [height, width] => (Shape::new(1, height, width), false),
        [first, height, width] if is_channels(first) && !is_channels(width) => {
            (Shape::new(first, height, width), false)
        }
        [height, width, last] if is_channels(last) && !is_channels(height) => (Shape::new(last, height, width), true),
        _ => {
            return Err(format!(
                "has the shape {sides:?}, which leaves its channels unclear; set `shape`, or make it flat"
            ));
        }
    };
    let shape = options.shape.filter(|given| sides.len() == 2 && given.size() == size).unwrap_or(shape);
    let stored_at = move |at: usize| match are_channels_last {
        true => at - at % size + at % shape.plane() * shape.channels + at % size / shape.plane(),
        false => at,
    };
    let values =
        || arrays.iter().flat_map(|array| (0..array.sides[0] * size).map(move |at| array.number(stored_at(at))));
    let is_byte = |value: f64| f64::from(value as u8) == value;
    let could_be_pixels = || match &arrays[0].values {
        Values::Integers(values) => values.iter().copied().all(is_byte),
        _ => are_bytes,
    };
    let are_pixels = options.are_pixels().unwrap_or_else(|| shape.plane() > 1 && could_be_pixels());
    if !are_pixels {
        return Ok((shape, Cells::Floats(values().map(|value| value as f32).collect())));
    }
    let fault =
        "is of pixels, but a value is no whole number from 0 to 255; set `values = \"exact\"` to take any numbers";
    Ok((
        shape,
        Cells::Pixels(values().map(|value| is_byte(value).then_some(value as u8)).collect::<Option<_>>().ok_or(fault)?),
    ))
}
