//! The tables in a folder: with headers, or in the order of the benchmark's own generator.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use indexmap::IndexSet;

use super::{Column, key_to};
use crate::data::listing::Listing;
use crate::data::table::{self, Row, Table};
use crate::error::{Error, Result};
use crate::text;

/// The names that a table's file may have, and its columns in the generator's order. `-` is one that is never read.
type Layout = (&'static [&'static str], &'static str);

const FACTS: Layout = (
    &["lineorder"],
    "- - lo_custkey lo_partkey lo_suppkey lo_orderdate - - lo_quantity lo_extendedprice - lo_discount lo_revenue lo_supplycost",
);
/// Each starts with its key.
const DIMENSIONS: [Layout; 4] = [
    (&["customer"], "c_custkey - - c_city c_nation c_region"),
    (&["supplier"], "s_suppkey - - s_city s_nation s_region"),
    (&["part"], "p_partkey - p_mfgr p_category p_brand1"),
    (&["dates", "date", "dwdate"], "d_datekey - - - d_year d_yearmonthnum d_yearmonth - - - - d_weeknuminyear"),
];

/// The number of facts, and the named columns.
pub fn read(folder: &Path, names: &[&'static str]) -> Result<(usize, BTreeMap<&'static str, Column>)> {
    let (mut columns, mut rows_by_key) = (BTreeMap::new(), HashMap::new());
    for layout @ (_, order) in DIMENSIONS {
        let key = order.split(' ').next().unwrap_or_default();
        let own =
            Vec::from_iter([key].into_iter().chain(names.iter().copied().filter(|name| key_to(name) == key_to(key))));
        if own.len() == 1 {
            continue;
        }
        let ((table, places), mut rows) = (open(folder, layout, &own)?, HashMap::new());
        let mut read = vec![(Vec::new(), IndexSet::<String>::new()); own.len()];
        table.for_each_row(|row| {
            if rows.insert(row.text(places[0])?.to_owned(), rows.len() as i32).is_some() {
                return Err(row.cell_fault(places[0], "is the key of an earlier row too; keep one"));
            }
            for ((values, texts), (&place, name)) in read.iter_mut().zip(places.iter().zip(&own)).skip(1) {
                let is_number = name.starts_with("d_") && *name != "d_yearmonth";
                values.push(if is_number {
                    whole(row, place)?
                } else {
                    texts.insert_full(row.text(place)?.into()).0 as i32
                });
            }
            Ok(())
        })?;
        for ((values, texts), &name) in read.into_iter().zip(&own).skip(1) {
            let texts = Vec::from_iter(texts);
            let column = if texts.is_empty() {
                Column { values, texts }
            } else {
                Column::of_texts(texts, values.into_iter().map(|at| at as usize))
            };
            columns.insert(name, column);
        }
        rows_by_key.insert(key_to(key).unwrap_or_default(), (rows, text::name_of(table.path())));
    }

    let own = Vec::from_iter(names.iter().copied().filter(|name| key_to(name).is_none()));
    let (table, places) = open(folder, FACTS, &own)?;
    let mut read = Vec::from_iter(own.iter().map(|name| (Vec::new(), rows_by_key.get(name))));
    table.for_each_row(|row| {
        for ((values, dimension), &place) in read.iter_mut().zip(&places) {
            let unknown =
                |file| row.cell_fault(place, format!("is the key of no row in {file}; add that row, or remove this"));
            values.push(match dimension {
                Some((rows, file)) => *rows.get(row.text(place)?).ok_or_else(|| unknown(file))?,
                None => whole(row, place)?,
            });
        }
        Ok(())
    })?;
    let facts = read[0].0.len();
    columns.extend(own.into_iter().zip(read).map(|(name, (values, _))| (name, Column { values, texts: Vec::new() })));
    Ok((facts, columns))
}

fn whole(row: &Row, place: usize) -> Result<i32> {
    match row.number(place)? {
        value if value == f64::from(value as i32) => Ok(value as i32),
        _ => Err(row.cell_fault(place, "is no whole number under 2³¹; give money in cents")),
    }
}

/// The table, and the places of the named columns.
fn open(folder: &Path, (stems, order): Layout, names: &[&str]) -> Result<(Table, Vec<usize>)> {
    let is_it = |file: &&std::path::PathBuf| {
        stems.contains(&text::name_of(file).to_lowercase().split('.').next().unwrap_or_default())
    };
    let files = Listing::of(folder)?.files;
    let table = match Vec::from_iter(files.iter().filter(is_it))[..] {
        [file] if text::name_of(file).to_lowercase().contains(".tbl") => Table::read_parted_by(file, b'|')?,
        [file] => Table::read(file, names, None)?,
        [] => {
            return Err(Error::in_file(
                folder,
                format!("has no {0}.csv or {0}.tbl; name the folder of the tables", stems[0]),
            ));
        }
        [_, second, ..] => {
            return Err(Error::in_file(second, format!("is a second file for `{}`; keep one", stems[0])));
        }
    };
    let place = |name: &&str| match order.split(' ').position(|other| other == *name) {
        Some(at) if table.names().is_empty() => table.find(&table::Column::Numbered(at + 1)),
        _ => table.column(name),
    };
    let places = names.iter().map(place).collect::<Result<_>>()?;
    Ok((table, places))
}
