//! A query in terms of the input arrays' places and values.

use super::queries::{Measure, Query};
use crate::error::{Error, Result};
use crate::ssb::{Column, Tables, key_to};

const MOST_GROUPS: usize = 1 << 24;

#[derive(Clone, Copy)]
pub struct Filter {
    pub column: usize,
    /// A value must be in either, with its ends.
    pub ranges: [[i32; 2]; 2],
}

impl Filter {
    #[inline(always)]
    pub fn keeps(self, value: i32) -> bool {
        let [[a, b], [c, d]] = self.ranges;
        ((a <= value) & (value <= b)) | ((c <= value) & (value <= d))
    }
}

/// One column of the facts that can reject a row.
#[derive(Clone)]
pub struct Stage {
    pub column: usize,
    /// If it is a key, its dimension's rows. The filters are then on that dimension.
    pub rows: Option<usize>,
    pub filters: Vec<Filter>,
    /// The place of its dimension's column among the groups.
    pub group: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Group {
    pub column: usize,
    pub stage: usize,
    /// Its values are so many from the least on.
    pub least: i32,
    pub count: usize,
}

#[derive(Clone)]
pub struct Plan {
    pub query: Query,
    pub facts: usize,
    pub columns: Vec<&'static str>,
    pub filters: Vec<Filter>,
    pub stages: Vec<Stage>,
    pub groups: Vec<Group>,
    pub measured: [usize; 2],
}

/// The values from one end to the other. A text that no row has gives an empty range.
fn range(column: Option<&Column>, ends: [&str; 2]) -> [i32; 2] {
    match column.map(|column| &column.texts).filter(|texts| !texts.is_empty()) {
        Some(texts) => [
            texts.partition_point(|text| **text < *ends[0]) as i32,
            texts.partition_point(|text| **text <= *ends[1]) as i32 - 1,
        ],
        None => ends.map(|end| end.parse().expect("a column of numbers is compared with numbers")),
    }
}

impl Plan {
    pub fn new(query: Query, tables: &Tables) -> Result<Self> {
        let columns = query.columns();
        let place = |name: &str| columns.iter().position(|other| *other == name).expect("the query lists it");
        let (mut stages, mut filters, mut groups) = (Vec::<Stage>::new(), Vec::new(), Vec::new());
        let named = query
            .filters
            .iter()
            .map(|&(name, test)| (name, Some(test)))
            .chain(query.groups.iter().map(|&name| (name, None)));
        for (name, test) in named {
            let (column, dimension) = (place(key_to(name).unwrap_or(name)), key_to(name).map(|_| tables.column(name)));
            let stage = stages.iter().position(|stage| stage.column == column).unwrap_or_else(|| {
                stages.push(Stage {
                    column,
                    rows: dimension.map(|of| of.values.len()),
                    filters: Vec::new(),
                    group: None,
                });
                stages.len() - 1
            });
            if let Some(test) = test {
                let choices: [&str; 2] = test.split_once('|').unwrap_or((test, test)).into();
                let ranges =
                    choices.map(|choice| range(dimension, choice.split_once("..").unwrap_or((choice, choice)).into()));
                filters.push(Filter { column: place(name), ranges });
                stages[stage].filters.push(filters[filters.len() - 1]);
            } else {
                let (least, most) = tables
                    .column(name)
                    .values
                    .iter()
                    .fold((i32::MAX, i32::MIN), |(a, b), &value| (a.min(value), b.max(value)));
                stages[stage].group = Some(groups.len());
                groups.push(Group { column: place(name), stage, least, count: most.abs_diff(least) as usize + 1 });
            }
        }
        let measured = query.measure.columns().map(place);
        let plan = Self { query, facts: tables.facts, columns, filters, stages, groups, measured };
        match plan.most_groups() {
            ..=MOST_GROUPS => Ok(plan),
            _ => Err(Error::Input(format!(
                "{} could form over 2²⁴ groups; check those columns' values",
                query.groups.join(", ")
            ))),
        }
    }

    pub fn most_groups(&self) -> usize {
        self.groups.iter().fold(1, |product, group| product.saturating_mul(group.count))
    }

    /// The stages that have any filter. They come first.
    pub fn filtering(&self) -> &[Stage] {
        &self.stages[..self.stages.partition_point(|stage| !stage.filters.is_empty())]
    }

    /// Only a product can overflow, and its discount is under 8.
    pub fn sums_fit(&self, columns: &[&[i32]]) -> bool {
        let total = || columns[self.measured[0]].iter().map(|price| u64::from(price.unsigned_abs())).sum::<u64>();
        self.query.measure != Measure::Discounted || self.facts < 1 << 29 || total() < 1 << 60
    }
}
