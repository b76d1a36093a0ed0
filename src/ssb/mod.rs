//! The tables of the Star Schema Benchmark, as columns of 32-bit integers.
//!
//! A text is its rank among its column's texts, and a fact's key is the index of a row in its dimension.

mod folder;
mod synthetic;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};

use crate::error::Result;
use crate::settings::field;
use crate::{hash, text};

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
    /// Without a folder, the synthetic tables have six million facts for each unit of this.
    #[serde(deserialize_with = "scale")]
    scale: f64,
}

fn scale<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    field::between(from, 1e-7, 300.0)
}

impl Default for Data {
    fn default() -> Self {
        Self { path: None, scale: 1.0 }
    }
}

#[derive(Clone, Default)]
pub struct Column {
    pub values: Vec<i32>,
    /// In order. A column of numbers has none.
    pub texts: Vec<String>,
}

impl Column {
    /// `values` count through `texts`, which are in any order.
    fn of_texts(texts: Vec<String>, values: impl Iterator<Item = usize>) -> Self {
        let mut sorted = texts.clone();
        sorted.sort_unstable();
        sorted.dedup();
        let ranks = Vec::from_iter(texts.iter().map(|text| sorted.partition_point(|other| other < text) as i32));
        Self { values: values.map(|value| ranks[value]).collect(), texts: sorted }
    }

    pub fn show(&self, value: i32) -> String {
        self.texts.get(value as usize).cloned().unwrap_or_else(|| value.to_string())
    }
}

/// The facts' key into the dimension that has this column. `None` for one of their own.
pub fn key_to(column: &str) -> Option<&'static str> {
    match column.split_once('_')?.0 {
        "c" => Some("lo_custkey"),
        "s" => Some("lo_suppkey"),
        "p" => Some("lo_partkey"),
        "d" => Some("lo_orderdate"),
        _ => None,
    }
}

pub struct Tables {
    pub facts: usize,
    pub label: String,
    pub hash: String,
    /// Synthetic facts are drawn when they are needed, and are not here.
    columns: BTreeMap<&'static str, Column>,
    scale: f64,
}

impl Tables {
    /// With only the named columns.
    pub fn new(&Data { ref path, scale }: &Data, names: &[&'static str]) -> Result<Self> {
        let Some(path) = path else {
            let dimensions = names.iter().filter(|name| key_to(name).is_some());
            let columns = dimensions.map(|&name| (name, synthetic::dimension(scale, name))).collect();
            return Ok(Self {
                facts: synthetic::facts(scale),
                label: "synthetic facts".into(),
                hash: "synthetic".into(),
                columns,
                scale,
            });
        };
        let (facts, columns) = folder::read(path, names)?;
        let parts = columns
            .values()
            .map(|column| hash::digest([bytemuck::cast_slice(&column.values), column.texts.join("\n").as_bytes()]));
        Ok(Self {
            facts,
            label: format!("facts of {}", text::name_of(path)),
            hash: hash::digest(parts),
            columns,
            scale,
        })
    }

    /// Of a dimension.
    pub fn column(&self, name: &str) -> &Column {
        &self.columns[name]
    }

    /// With as many of the column's first values as fit.
    pub fn fill(&self, name: &str, values: &mut [i32]) {
        match self.columns.get(name) {
            Some(column) => values.copy_from_slice(&column.values[..values.len()]),
            None => synthetic::fill(self.scale, name, values),
        }
    }
}
