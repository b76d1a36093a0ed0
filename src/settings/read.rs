//! Typed reading of the tree. Each reader refuses a wrong value at its place.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::{Node, Value};
use crate::error::{Error, Result};
use crate::text::suggest;

/// A table whose keys are all known.
#[derive(Clone, Copy)]
pub struct Table<'a>(&'a Node);

impl<'a> Table<'a> {
    pub fn get(self, key: &str) -> Option<&'a Node> {
        self.0.get(key)
    }

    pub fn require(self, key: &str) -> Result<&'a Node> {
        self.0.require(key)
    }

    pub fn optional<T>(self, key: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// The items of a list that may be left out.
    pub fn items(self, key: &str) -> Result<&'a [Node]> {
        Ok(self.optional(key, Node::list)?.unwrap_or_default())
    }
}

impl Node {
    pub fn error(&self, fault: impl Display) -> Error {
        self.place.error(fault)
    }

    pub fn require(&self, key: &str) -> Result<&Node> {
        self.entries()?.get(key).ok_or_else(|| match self.name.as_str() {
            "" => self.error(format!("`{key}` is missing; add it")),
            name => self.error(format!("`{name}` lacks the key `{key}`; add it")),
        })
    }

    pub fn entries(&self) -> Result<&IndexMap<String, Node>> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.expected("a table")),
        }
    }

    /// Refuses any key but `known`.
    pub fn table(&self, known: &[&str]) -> Result<Table<'_>> {
        match self.entries()?.iter().find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, node)) => Err(node.key_place.error(format!("unknown key `{key}`; {}", suggest(key, known)))),
            None => Ok(Table(self)),
        }
    }

    pub fn list(&self) -> Result<&[Node]> {
        match &self.value {
            Value::List(items) => Ok(items),
            Value::Table(_) => Err(self.expected(format!("a list, as [[{}]] with double brackets makes", self.name))),
            _ => Err(self.expected("a list in square brackets")),
        }
    }

    pub fn filled_list(&self) -> Result<&[Node]> {
        match self.list()? {
            [] => Err(self.error(format!("`{}` is empty; give it at least one item", self.name))),
            items => Ok(items),
        }
    }

    pub fn flag(&self) -> Result<bool> {
        match self.value {
            Value::Flag(flag) => Ok(flag),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn text(&self) -> Result<String> {
        match &self.value {
            Value::Text(text) => Ok(text.clone()),
            _ => Err(self.expected("text in quotes")),
        }
    }

    /// Text that fits in a table's cell.
    pub fn label(&self) -> Result<String> {
        let text = self.text()?;
        if text.trim().is_empty() || text.contains(char::is_control) {
            return Err(self.expected("one line of text"));
        }
        Ok(text)
    }

    /// A path, relative to where it was written.
    pub fn path(&self) -> Result<PathBuf> {
        Ok(self.place.folder().join(self.label()?))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        choices.iter().find(|(name, _)| *name == text).map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
            self.error(format!("unknown {} `{text}`; {}", self.name, suggest(&text, &names)))
        })
    }

    pub fn integer(&self, range: RangeInclusive<usize>) -> Result<usize> {
        let value = match self.value {
            Value::Integer(integer) => usize::try_from(integer).ok(),
            _ => None,
        };
        value.filter(|value| range.contains(value)).ok_or_else(|| match *range.end() {
            usize::MAX => self.expected(format!("a whole number of {} or more", range.start())),
            most => self.expected(format!("a whole number from {} to {most}", range.start())),
        })
    }

    /// A whole number of 1 or more.
    pub fn count(&self) -> Result<usize> {
        self.integer(1..=usize::MAX)
    }

    pub fn number(&self) -> Result<f64> {
        self.number_that("a finite number", |_| true)
    }

    pub fn positive(&self) -> Result<f64> {
        self.number_that("a number above 0", |number| number > 0.0)
    }

    pub fn not_negative(&self) -> Result<f64> {
        self.number_that("a number of 0 or more", |number| number >= 0.0)
    }

    pub fn between(&self, least: f64, most: f64) -> Result<f64> {
        self.number_that(&format!("a number from {least} to {most}"), |number| (least..=most).contains(&number))
    }

    fn number_that(&self, kind: &str, fits: impl Fn(f64) -> bool) -> Result<f64> {
        let number = match self.value {
            Value::Integer(integer) => integer as f64,
            Value::Float(float) => float,
            _ => f64::NAN,
        };
        if number.is_finite() && fits(number) { Ok(number) } else { Err(self.expected(kind)) }
    }

    pub fn expected(&self, kind: impl Display) -> Error {
        let found = match &self.value {
            Value::Flag(flag) => flag.to_string(),
            Value::Integer(integer) => integer.to_string(),
            Value::Float(float) => format!("{float:?}"),
            Value::Text(text) => format!("the text {text:?}"),
            Value::List(_) => "a list".into(),
            Value::Table(_) => "a table".into(),
        };
        self.error(format!("`{}` must be {kind}, not {found}", self.name))
    }
}
