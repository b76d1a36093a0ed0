//! Which column of a table holds the label, which hold the inputs, and what shape those have.

use crate::data::table::{Table, folded};
use crate::data::{LabelColumn, Options, Shape, Values};
use crate::error::{Error, Result};

const USUAL_LABEL: &str = "label";
const PIXEL: &str = "pixel";
/// Row numbers, as pandas, R and Kaggle write them.
const COUNTERS: [&str; 4] = ["", "id", "imageid", "unnamed:0"];
/// Fewer columns than this square are too likely to be one by chance.
const SMALLEST_SIDE: usize = 8;
const MNIST_PIXELS: usize = 28 * 28;

#[derive(Clone)]
pub struct Columns {
    pub label: Option<usize>,
    pub inputs: Vec<usize>,
}

/// Names that the header may hold.
pub fn expected_names(options: &Options) -> Vec<&str> {
    let inputs = options.inputs.iter().flatten().map(String::as_str);
    inputs.chain([label_name(options), "pixel0", "pixel1"]).collect()
}

fn label_name(options: &Options) -> &str {
    match &options.label {
        Some(LabelColumn::Named(name)) => name,
        _ => USUAL_LABEL,
    }
}

fn side_of_square(count: usize) -> Option<usize> {
    Some(count.isqrt()).filter(|side| side * side == count)
}

/// The columns `pixel0`, `pixel1` and so on, in that order, if they make up most of the table.
fn numbered_pixels(table: &Table) -> Result<Option<Vec<usize>>> {
    let number = |name: &String| folded(name).strip_prefix(PIXEL)?.parse::<u32>().ok();
    let mut pixels =
        Vec::from_iter(table.names().iter().zip(0..).filter_map(|(name, column)| Some((number(name)?, column))));
    if 2 * pixels.len() <= table.width() {
        return Ok(None);
    }
    pixels.sort_unstable();
    if let Some(pair) = pixels.windows(2).find(|pair| pair[1].0 - pair[0].0 != 1) {
        let [before, after] = [0, 1].map(|at| &table.names()[pair[at].1]);
        let fault =
            format!("has pixel columns that go from `{before}` to `{after}`; mend that, or list them in `inputs`");
        return Err(Error::in_file(table.path(), fault));
    }
    Ok(Some(pixels.into_iter().map(|(_, column)| column).collect()))
}

impl Columns {
    pub fn choose(table: &Table, options: &Options, may_lack_labels: bool) -> Result<Self> {
        let (width, names) = (table.width(), table.names());
        let fault = |text: String| Error::in_file(table.path(), text);
        let is_picture = |count: usize| match options.shape {
            Some(shape) => shape.size() == count,
            None => side_of_square(count).is_some_and(|side| side >= SMALLEST_SIDE),
        };
        let wanted = label_name(options);
        let label = match options.label {
            _ if width == 0 => return Err(table.no_rows()),
            Some(LabelColumn::Numbered(number)) if number <= width => Some(number - 1),
            Some(LabelColumn::Numbered(number)) => {
                return Err(fault(format!("has {width} columns, so `label` cannot be {number}; count them from 1")));
            }
            None if names.is_empty() && is_picture(width - 1) => Some(0),
            None if names.is_empty() && is_picture(width) => None,
            None if names.is_empty() => {
                return Err(fault(format!(
                    "has no header to tell its {width} columns apart; set `label` to the label's column, counted from 1"
                )));
            }
            _ if names.iter().any(|name| folded(name) == folded(wanted)) => Some(table.column(wanted)?),
            Some(_) if !may_lack_labels => Some(table.column(wanted)?),
            _ => None,
        };
        if label.is_none() && !may_lack_labels {
            let remedy =
                "set `label` to the column that has them, or run `infer` with given weights, which leaves it unscored";
            return Err(fault(format!("has no labels, or none in a column called `{USUAL_LABEL}`; {remedy}")));
        }
        let is_counter = |column: &usize| names.get(*column).is_some_and(|name| COUNTERS.contains(&&*folded(name)));
        let inputs: Vec<usize> = match &options.inputs {
            Some(inputs) => inputs.iter().map(|name| table.column(name)).collect::<Result<_>>()?,
            None => match numbered_pixels(table)? {
                Some(pixels) => pixels,
                None => (0..width).filter(|column| Some(*column) != label && !is_counter(column)).collect(),
            },
        };
        if inputs.is_empty() || label.is_some_and(|label| inputs.contains(&label)) {
            return Err(fault("needs input columns that are not its label; mend the file or `inputs`".into()));
        }
        Ok(Self { label, inputs })
    }

    /// The inputs' names, if the table has a header.
    pub fn names<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a str> {
        self.inputs.iter().filter_map(|&column| table.names().get(column)).map(String::as_str)
    }

    /// The same columns in another table: by name if both have names, else by place.
    pub fn matched(&self, own: &Table, other: &Table) -> Result<Self> {
        let by_place = own.names().is_empty() || other.names().is_empty();
        if own.width() == other.width() && (by_place || own.names() == other.names()) {
            return Ok(self.clone());
        }
        if other.width() == self.inputs.len() && (by_place || self.names(own).eq(other.names())) {
            return Ok(Self { label: None, inputs: (0..other.width()).collect() });
        }
        if by_place {
            let fault = format!("has {} columns, but {} has {}", other.width(), own.path().display(), own.width());
            return Err(Error::in_file(other.path(), fault + "; use the files of one set"));
        }
        let label = self.label.map(|label| &own.names()[label]);
        let label = label.filter(|label| other.names().iter().any(|name| folded(name) == folded(label)));
        Ok(Self {
            label: label.map(|name| other.column(name)).transpose()?,
            inputs: self.names(own).map(|name| other.column(name)).collect::<Result<_>>()?,
        })
    }

    /// The shape of a sample, and what kind of values it has.
    pub fn form(&self, table: &Table, options: &Options) -> Result<(Shape, Values)> {
        let count = self.inputs.len();
        let side = side_of_square(count);
        let is_picture = options.shape.is_some_and(|shape| shape.plane() > 1)
            || count == MNIST_PIXELS
            || match table.names() {
                [] => side.is_some_and(|side| side >= SMALLEST_SIDE),
                _ => self.names(table).all(|name| folded(name).starts_with(PIXEL)),
            };
        let square = side.filter(|_| is_picture).map(|side| Shape::new(1, side, side));
        let shape = options.shape.or(square).unwrap_or(Shape::flat(count));
        if shape.size() != count {
            let fault =
                format!("has {count} input columns, but a `shape` of {shape} takes {}; mend that", shape.size());
            return Err(Error::in_file(table.path(), fault));
        }
        Ok((shape, options.values.unwrap_or(if is_picture { Values::Pixels } else { Values::Exact })))
    }
}
