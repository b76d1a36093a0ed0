//! Which columns of a table are predicted, which are inputs, and what shape those have.

use crate::data::table::{Column, Inputs, LeaveOut, Remarks, Sheet, Table, Wanted, cell, folded};
use crate::data::{Options, Shape};
use crate::error::{Error, Result};
use crate::sort;

const USUAL_LABEL: &str = "label";
const PIXEL: &str = "pixel";
/// Fewer columns than this square are too likely to be one by chance.
const SMALLEST_SIDE: usize = 8;
const MNIST_PIXELS: usize = 28 * 28;
/// So many rows show whether a picture's cells are bytes.
const SAMPLED_ROWS: usize = 100;

/// The training table's columns.
pub struct Columns {
    pub sheet: Sheet,
    pub inputs: Inputs,
    /// Unless a sample is a flat row.
    pub shape: Option<Shape>,
    pub are_pixels: bool,
}

/// Names that the header may hold.
pub fn expected_names(options: &Options) -> Vec<&str> {
    let named = [&options.inputs, &options.targets].into_iter().flatten().flatten().chain(&options.label);
    let trained = options
        .trained_inputs()
        .into_iter()
        .flat_map(|inputs| &inputs.columns)
        .filter_map(|input| input.name.as_deref());
    named.filter_map(Column::name).chain(trained).chain([USUAL_LABEL, "pixel0", "pixel1"]).collect()
}

/// The grey picture that so many values would make, if it is large enough to be likely.
pub fn square(count: usize) -> Option<Shape> {
    side_of_square(count).filter(|&side| side >= SMALLEST_SIDE).map(|side| Shape::new(1, side, side))
}

fn side_of_square(count: usize) -> Option<usize> {
    Some(count.isqrt()).filter(|side| side * side == count)
}

/// The label or the targets.
fn answers(table: &Table, options: &Options, may_lack_them: bool) -> Result<Vec<usize>> {
    let (width, has_header) = (table.width(), !table.names().is_empty());
    let fault = |text: String| Err(Error::in_file(table.path(), text));
    let is_picture = |count: usize| options.shape.map_or(square(count).is_some(), |shape| shape.size() == count);
    let is_absent =
        |column: &Column| may_lack_them && column.name().is_some_and(|name| has_header && !table.has_column(name));
    let is_all_inputs =
        !has_header && may_lack_them && options.trained_inputs().is_some_and(|inputs| inputs.columns.len() == width);
    match (&options.targets, &options.label) {
        _ if width == 0 => Err(table.no_rows()),
        _ if is_all_inputs => Ok(Vec::new()),
        (Some(targets), _) if targets.iter().all(is_absent) && options.trained.is_some() => Ok(Vec::new()),
        (Some(targets), _) => table.find_all(targets),
        (None, Some(label)) if is_absent(label) => Ok(Vec::new()),
        (None, Some(label)) => Ok(vec![table.find(label)?]),
        (None, None) if table.has_column(USUAL_LABEL) => Ok(vec![table.column(USUAL_LABEL)?]),
        (None, None) if !has_header && is_picture(width - 1) => Ok(vec![0]),
        (None, None) if !has_header && !is_picture(width) => fault(format!(
            "has no header to tell its {width} columns apart; set `label` to the label's column, counted from 1"
        )),
        (None, None) if may_lack_them => Ok(Vec::new()),
        (None, None) => fault(format!(
            "has no labels, or none in a column called `{USUAL_LABEL}`; set `label` or `targets` to what is predicted, \
             or run `infer` with given weights, which leaves it unscored"
        )),
    }
}

/// The columns `pixel0`, `pixel1` and so on, or `pixel_0_0` by row and column, in order, if they are most of the table.
/// The second kind also gives the shape.
fn numbered_pixels(table: &Table) -> Result<Option<(Vec<usize>, Option<Shape>)>> {
    let numbers = |name: &String| {
        let name = name.to_lowercase();
        let parts = name
            .trim_start_matches('#')
            .strip_prefix(PIXEL)?
            .split(['_', ' ', '.', '-'])
            .filter(|part| !part.is_empty());
        match parts.map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>()?[..] {
            [column] => Some((None, column)),
            [row, column] => Some((Some(row), column)),
            _ => None,
        }
    };
    let mut pixels = Vec::from_iter(table.names().iter().zip(0..).filter_map(|(name, at)| Some((numbers(name)?, at))));
    if 2 * pixels.len() <= table.width() {
        return Ok(None);
    }
    sort::ascending(&mut pixels);
    let (top, left) = pixels[0].0;
    let width = pixels.iter().take_while(|((row, _), _)| *row == top).count();
    let is_in_place = |&at: &usize| {
        pixels[at].0 == (top.map(|top| top.wrapping_add((at / width) as u32)), left.wrapping_add((at % width) as u32))
    };
    if let Some(at) = (1..pixels.len()).find(|at| !is_in_place(at)) {
        let [before, after] = [at - 1, at].map(|at| &table.names()[pixels[at].1]);
        let fault =
            format!("has pixel columns that go from `{before}` to `{after}`; mend that, or list them in `inputs`");
        return Err(Error::in_file(table.path(), fault));
    }
    let shape = top.map(|_| Shape::new(1, pixels.len() / width, width));
    Ok(Some((pixels.into_iter().map(|(_, column)| column).collect(), shape)))
}

impl Columns {
    pub fn choose(table: Table, options: &Options, may_lack_answers: bool, remarks: &mut Remarks) -> Result<Self> {
        let answers = answers(&table, options, may_lack_answers)?;
        let wanted = Wanted { trained: options.trained_inputs(), named: options.inputs.as_deref() };
        let pixels = numbered_pixels(&table);
        let grid = pixels.as_ref().ok().and_then(|pixels| pixels.as_ref()?.1);
        let columns = match wanted.columns(&table)? {
            Some(columns) => columns,
            None => pixels?.map_or_else(|| table.others(&answers), |(pixels, _)| pixels),
        };
        let count = columns.len();
        let is_pixel = |&column: &usize| folded(&table.names()[column]).starts_with(PIXEL);
        let is_picture = options.shape.is_some_and(|shape| shape.plane() > 1)
            || count == MNIST_PIXELS
            || if table.names().is_empty() {
                square(count).is_some()
            } else {
                count > 0 && columns.iter().all(is_pixel)
            };
        let are_pixels = options.are_pixels().unwrap_or_else(|| is_picture && has_bytes(&table, &columns));

        let leave_out =
            if options.keeps_counters || options.shape.is_some() { LeaveOut::Text } else { LeaveOut::TextAndCounters };
        let sheet = Sheet { table, inputs: columns, answers };
        let (sheet, inputs) = wanted.take(sheet, Some(leave_out).filter(|_| !is_picture && !are_pixels), remarks)?;
        let square = side_of_square(count).map(|side| Shape::new(1, side, side));
        let shape = grid.filter(|shape| shape.size() == count).or(square).filter(|_| is_picture);
        Ok(Self { sheet, inputs, shape: options.shape.or(shape), are_pixels })
    }
}

/// Whether most of the first rows are of whole numbers from 0 to 255. If so, any other cell is a slip.
fn has_bytes(table: &Table, columns: &[usize]) -> bool {
    let is_other = |text: &str| cell::number(text.trim()).is_some_and(|value| f64::from(value as u8) != value);
    let vote = |row: csv::StringRecord| if columns.iter().filter_map(|&at| row.get(at)).any(is_other) { -1 } else { 1 };
    table.first_rows(SAMPLED_ROWS).map(vote).sum::<i32>() > 0
}
