//! The keys of `[data]` that say how a table is read, in every workload.

use encoding_rs::Encoding;
use serde::{Deserialize, Deserializer, Serialize};

use crate::settings::{Form, Label, expected};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Column {
    Named(String),
    /// From 1.
    Numbered(usize),
}

/// What becomes of a row with a missing cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    Drop,
    Mean,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TextEncoding(pub &'static Encoding);

impl Column {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Named(name) => Some(name),
            Self::Numbered(_) => None,
        }
    }
}

impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match <Form>::deserialize(from)? {
            Form::Text(name) => Ok(Self::Named(Label::new(name)?.0)),
            Form::Integer(number @ 1..) => Ok(Self::Numbered(number as usize)),
            _ => Err(expected("a column's name in quotes, or its number from 1")),
        }
    }
}

impl<'de> Deserialize<'de> for TextEncoding {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let known = Encoding::for_label_no_replacement(String::deserialize(from)?.as_bytes());
        known.map(Self).ok_or_else(|| expected("an encoding's name, such as \"gbk\" or \"windows-1252\""))
    }
}
