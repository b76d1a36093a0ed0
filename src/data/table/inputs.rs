//! The columns that a network takes, and how each becomes numbers. It is saved with the weights.

use serde::{Deserialize, Serialize};

use super::cell::{listed, shown};
use super::survey::{Content, LeaveOut, has_counter_name, survey};
use super::{Column, Sheet, Table};
use crate::error::{Error, Result};

const MOST_LISTED: usize = 100;
const MOST_CATEGORIES_LISTED: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    /// Of the whole table. One with no header is matched by it.
    pub width: usize,
    pub columns: Vec<Input>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// Unless the table has no header.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// From 1.
    pub column: usize,
    /// Each becomes an input that is 0 or 1. A column of numbers has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub categories: Option<Vec<String>>,
    /// What stands for a missing cell: the training rows' mean of each input that the column becomes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fill: Vec<f64>,
}

/// What a reader of the results should be told of the data.
#[derive(Debug, Clone, Default)]
pub struct Remarks {
    /// What was read, and how.
    pub notes: Vec<String>,
    /// What the user may not expect.
    pub warnings: Vec<String>,
}

/// Columns that were left out for what they hold, each with a reason that follows "it".
type Unfit = Vec<(usize, &'static str)>;

/// Which columns are asked for as inputs.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// By the given weights, which decide.
    pub trained: Option<&'a Inputs>,
    /// By the key `inputs`.
    pub named: Option<&'a [Column]>,
}

impl Wanted<'_> {
    /// `None` if the choice is open.
    pub fn columns(self, table: &Table) -> Result<Option<Vec<usize>>> {
        match self.trained {
            Some(trained) => trained.places_of_trained(table, self.named).map(Some),
            None => self.named.map(|named| table.find_all(named)).transpose(),
        }
    }

    /// Makes inputs of those of the sheet's that are fit for it. With no `leave_out` they are all numbers, unseen.
    pub fn take(
        self,
        Sheet { table, inputs: mut columns, answers }: Sheet,
        leave_out: Option<LeaveOut>,
        remarks: &mut Remarks,
    ) -> Result<(Sheet, Inputs)> {
        table.check_distinct(&columns, &answers)?;
        let (inputs, unfit) = match (self.trained, leave_out) {
            (Some(trained), _) => (trained.clone(), Vec::new()),
            (None, None) if !columns.is_empty() => (Inputs::of_numbers(&table, &columns), Vec::new()),
            (None, Some(leave_out)) if self.named.is_none() => Inputs::choose(&table, &columns, leave_out)?,
            (None, _) => Inputs::choose(&table, &columns, LeaveOut::Nothing)?,
        };
        columns.retain(|column| unfit.iter().all(|(other, _)| other != column));
        let other = match (self.trained, self.named) {
            (Some(_), _) => "the weights do not take it",
            (None, Some(_)) => "not in `inputs`",
            (None, None) => "no pixel",
        };
        remarks.leave_out(&table, &[&columns[..], &answers].concat(), &unfit, other);
        Ok((Sheet { table, inputs: columns, answers }, inputs))
    }
}

impl Inputs {
    pub fn of_numbers(table: &Table, columns: &[usize]) -> Self {
        let input = |&at: &usize| Input {
            name: table.names().get(at).cloned(),
            column: at + 1,
            categories: None,
            fill: Vec::new(),
        };
        Self { width: table.width(), columns: columns.iter().map(input).collect() }
    }

    /// Those of the columns that are fit to be inputs. Their categories are not yet known.
    fn choose(table: &Table, columns: &[usize], leave_out: LeaveOut) -> Result<(Self, Unfit)> {
        let mut contents = survey(table, columns, leave_out)?;
        // With nothing else to go by, a column that counts is the quantity that was varied.
        if leave_out == LeaveOut::TextAndCounters && contents.iter().all(|content| matches!(content, Content::Unfit(_)))
        {
            contents = survey(table, columns, LeaveOut::Text)?;
        }
        let (all, mut unfit) = (Self::of_numbers(table, columns), Vec::new());
        let take = |(input, content): (Input, Content)| match content {
            Content::Numbers => Some(input),
            Content::Categories => Some(Input { categories: Some(Vec::new()), ..input }),
            Content::Unfit(reason) => {
                unfit.push((input.column - 1, reason));
                None
            }
        };
        let columns: Vec<Input> = all.columns.into_iter().zip(contents).filter_map(take).collect();
        if columns.is_empty() {
            let why =
                unfit.first().map_or(String::new(), |&(at, reason)| format!(", but {} {reason}", table.title(at)));
            let fault = format!("needs input columns of numbers or categories{why}; mend the file or `inputs`");
            return Err(Error::in_file(table.path(), fault));
        }
        Ok((Self { columns, ..all }, unfit))
    }

    /// The same columns in any table: by name if both have names, else by place.
    pub fn places(&self, table: &Table) -> Result<Vec<usize>> {
        let own = || self.columns.iter().map(|input| input.column.wrapping_sub(1));
        let names: Option<Vec<&String>> = self.columns.iter().map(|input| input.name.as_ref()).collect();
        match names.filter(|_| !table.names().is_empty()) {
            Some(names) => {
                let place = |(name, at): (&String, usize)| {
                    if table.names().get(at) == Some(name) { Ok(at) } else { table.column(name) }
                };
                names.into_iter().zip(own()).map(place).collect()
            }
            None if table.width() == self.width && own().all(|at| at < self.width) => Ok(own().collect()),
            None if table.width() == self.columns.len() => Ok((0..table.width()).collect()),
            None if table.width() == 0 => Err(table.no_rows()),
            None => {
                let fault = format!("has {} columns, but the training table has {}", table.width(), self.width);
                Err(Error::in_file(table.path(), fault + "; use the files of one set"))
            }
        }
    }

    /// The same, for inputs that came with weights. `named` may say where they are in a table that cannot.
    fn places_of_trained(&self, table: &Table, named: Option<&[Column]>) -> Result<Vec<usize>> {
        let Some(named) = named.map(|named| table.find_all(named)).transpose()? else { return self.places(table) };
        let has_names = !table.names().is_empty() && self.columns.iter().all(|input| input.name.is_some());
        match self.places(table) {
            Ok(own) if own.len() == named.len() && own.iter().all(|at| named.contains(at)) => Ok(own),
            own if named.len() == self.columns.len() && (own.is_err() || !has_names) => Ok(named),
            _ => {
                let trained = listed(self.columns.iter().map(Input::title), MOST_LISTED);
                Err(Error::in_file(table.path(), format!("the weights were trained on {trained}; remove `inputs`")))
            }
        }
    }

    /// A name for each number that the network gets.
    pub fn names(&self) -> Vec<String> {
        let names = |input: &Input| match &input.categories {
            None => vec![input.title()],
            Some(all) => all.iter().map(|category| format!("{}={category}", input.title())).collect(),
        };
        self.columns.iter().flat_map(names).collect()
    }

    pub fn note(&self) -> String {
        let described = |input: &Input| match &input.categories {
            None => shown(&input.title()),
            Some(all) => {
                let categories = listed(all.iter().map(|category| shown(category)), MOST_CATEGORIES_LISTED);
                format!("{} (categories: {categories})", shown(&input.title()))
            }
        };
        format!("inputs: {}", listed(self.columns.iter().map(described), MOST_LISTED))
    }
}

impl Input {
    pub fn title(&self) -> String {
        self.name.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| format!("column {}", self.column))
    }
}

impl Remarks {
    /// Lists the columns that are not `used`. One that is not `unfit` was left out for the `other` reason.
    fn leave_out(&mut self, table: &Table, used: &[usize], unfit: &Unfit, other: &str) {
        let mut reasons = Vec::from_iter(
            (0..table.width())
                .map(|column| Some(if has_counter_name(table, column) { "names or numbers the rows" } else { other })),
        );
        used.iter().for_each(|&column| reasons[column] = None);
        for &(column, reason) in unfit {
            reasons[column] = Some(reason);
            let (title, path) = (table.title(column), table.path().display());
            self.warnings.push(format!("{title} of {path} is no input, as it {reason}; `inputs` can name it"));
        }
        let described = |(column, reason): (usize, Option<&str>)| Some(format!("{} ({})", table.name(column), reason?));
        let left_out = listed(reasons.into_iter().enumerate().filter_map(described), MOST_LISTED);
        self.notes.extend((!left_out.is_empty()).then(|| format!("left out: {left_out}")));
    }
}
