//! What each column of a table holds, and so whether it can be an input.

use std::collections::HashSet;

use super::cell::{self, shown};
use super::{Table, folded};
use crate::error::{Error, Result};

/// Row numbers, as pandas, R and Kaggle write them.
const COUNTER_NAMES: [&str; 4] = ["", "id", "imageid", "unnamed:0"];
/// These are row numbers if no value repeats.
const KEY_NAMES: [&str; 6] = ["index", "idx", "row", "rowid", "rownames", "no"];
/// Fewer rows may count up by chance.
const FEWEST_COUNTED: usize = 6;
const FEWEST_SHUFFLED: usize = 30;
/// So few different values are categories even if some are numbers: `2`, `4` and `more`.
const FEW_CATEGORIES: usize = 12;
/// Unless `inputs` names the column.
const USUAL_CATEGORIES: usize = 100;
const MOST_CATEGORIES: usize = 1000;

#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    Numbers,
    Categories,
    /// It is left out, for a reason that follows "it".
    Unfit(&'static str),
}

/// Which columns may be left out for what they hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LeaveOut {
    Nothing,
    Text,
    TextAndCounters,
}

#[derive(Default)]
struct Tally {
    numbers: usize,
    texts: usize,
    /// Texts such as `12%`.
    dressed: usize,
    /// Texts such as `-`, which are gaps if the other cells are numbers.
    dashes: usize,
    /// Each holds just over `MOST_CATEGORIES` at most.
    distinct: HashSet<String>,
    distinct_texts: HashSet<String>,
    repeats: bool,
    fractions: bool,
    last: Option<f64>,
    /// The least and the greatest.
    extent: Option<[f64; 2]>,
    rises: usize,
    falls: usize,
}

pub fn has_counter_name(table: &Table, column: usize) -> bool {
    table.names().get(column).is_some_and(|name| COUNTER_NAMES.contains(&&*folded(name)))
}

pub fn survey(table: &Table, columns: &[usize], leave_out: LeaveOut) -> Result<Vec<Content>> {
    let mut tallies = Vec::from_iter(columns.iter().map(|_| Tally::default()));
    table.for_each_row(|row| {
        columns.iter().zip(&mut tallies).for_each(|(&column, tally)| tally.add(row.cell(column)));
        Ok(())
    })?;
    columns.iter().zip(&tallies).map(|(&column, tally)| tally.content(table, column, leave_out)).collect()
}

impl Tally {
    fn add(&mut self, text: &str) {
        if cell::is_gap(text, false) {
            return;
        }
        let note = |seen: &mut HashSet<String>| {
            seen.len() > MOST_CATEGORIES || (!seen.contains(text) && seen.insert(text.into()))
        };
        self.repeats |= !note(&mut self.distinct);
        if let Some(value) = cell::value(text) {
            let (last, [least, most]) = (self.last.replace(value).unwrap_or(value), self.extent.unwrap_or([value; 2]));
            self.rises += usize::from(value > last);
            self.falls += usize::from(value < last);
            self.fractions |= value.fract() != 0.0;
            self.extent = Some([least.min(value), most.max(value)]);
            self.numbers += 1;
        } else if cell::is_gap(text, true) {
            self.dashes += 1;
        } else {
            note(&mut self.distinct_texts);
            self.dressed += usize::from(cell::is_dressed_number(text));
            self.texts += 1;
        }
    }

    fn content(&self, table: &Table, column: usize, leave_out: LeaveOut) -> Result<Content> {
        let (cells, distinct) = (self.numbers + self.texts + self.dashes, self.distinct.len());
        let may_leave_out = leave_out != LeaveOut::Nothing;
        if self.texts == 0 {
            let name = table.names().get(column).map_or("", String::as_str);
            return Ok(match leave_out {
                _ if self.numbers == 0 && may_leave_out => Content::Unfit("is empty"),
                LeaveOut::TextAndCounters if self.counts_rows() => Content::Unfit("counts the rows"),
                LeaveOut::TextAndCounters if self.is_key(name) => Content::Unfit("gives each row a number of its own"),
                _ => Content::Numbers,
            });
        }
        let is_mostly_text = self.texts > self.numbers;
        let is_few = distinct <= FEW_CATEGORIES && 2 * distinct <= cells;
        if is_few && (is_mostly_text || (self.texts > 1 && 20 * self.texts >= cells)) {
            return Ok(Content::Categories);
        }
        // Ticket numbers are such codes: some have letters in them.
        let has_codes = self.distinct_texts.len() >= 5 && 10 * self.texts >= cells;
        let are_dressed = 2 * self.dressed > self.texts;
        if are_dressed || !(is_mostly_text || has_codes) {
            return Err(first_text(table, column, are_dressed));
        }
        if may_leave_out && (distinct > USUAL_CATEGORIES || (distinct > 2 && 2 * distinct > cells)) {
            return Ok(Content::Unfit("has too many different texts to be categories"));
        }
        if distinct > MOST_CATEGORIES {
            let fault = format!("has over {MOST_CATEGORIES} different texts, too many to be categories");
            return Err(Error::in_file(
                table.path(),
                format!("{} {fault}; take it out of `inputs`", table.title(column)),
            ));
        }
        Ok(Content::Categories)
    }

    /// Whole numbers in order, with few left out, as after some rows were removed. Or all of them, shuffled.
    fn counts_rows(&self) -> bool {
        let ([least, most], count) = (self.extent.unwrap_or_default(), self.numbers as f64);
        let is_in_order = self.rises.max(self.falls) + 1 == self.numbers && most - least < 1.25 * count;
        let is_shuffled = self.numbers >= FEWEST_SHUFFLED && !self.repeats && most - least + 1.0 == count;
        self.numbers >= FEWEST_COUNTED
            && !self.fractions
            && (is_in_order || (is_shuffled && [0.0, 1.0].contains(&least)))
    }

    fn is_key(&self, name: &str) -> bool {
        let is_id =
            name.ends_with("Id") || name.ends_with("ID") || name.rsplit([' ', '_', '.', '-']).next() == Some("id");
        let is_named = is_id || KEY_NAMES.contains(&&*folded(name));
        is_named && self.numbers >= FEWEST_COUNTED && !self.fractions && !self.repeats
    }
}

/// Names the first cell that keeps a column from being numbers.
fn first_text(table: &Table, column: usize, is_dressed: bool) -> Error {
    let remedy = if is_dressed { "write numbers with no unit and no mark between thousands" } else { "mend it" };
    let found = table.for_each_row(|row| match row.cell(column) {
        text if cell::is_gap(text, true) || cell::value(text).is_some() => Ok(()),
        text => Err(row.cell_fault(
            column,
            format!("`{}` is not a finite number; {remedy}, or list the columns to use in `inputs`", shown(text)),
        )),
    });
    found.expect_err("the column has a text")
}
