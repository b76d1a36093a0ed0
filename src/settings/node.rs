//! The tree, and how it is parsed.

use std::path::Path;

use indexmap::IndexMap;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Place;
use crate::error::Result;

/// Trees are walked by recursion, and every item of a list holds a copy of its key.
const MAX_DEPTH: usize = 32;
const MAX_KEY_BYTES: usize = 256;
const MAX_VALUES: usize = 250_000;

#[derive(Debug, Clone)]
pub struct Node {
    /// What messages call it: its key, or that of the list it is in.
    pub name: String,
    pub value: Value,
    pub place: Place,
    pub key_place: Place,
}

#[derive(Debug, Clone)]
pub enum Value {
    Flag(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Node>),
    Table(IndexMap<String, Node>),
}

impl Node {
    pub fn new(name: &str, value: Value, place: &Place) -> Self {
        Self { name: name.into(), value, place: place.clone(), key_place: place.clone() }
    }

    pub fn parse_file(path: &Path, text: &str) -> Result<Self> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let file = Place::file(path, text);
        let table = DeTable::parse(text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let hint = likely_cause(text, span.start);
            file.at(span).error(format!("this is not valid TOML: {}{hint}", error.message()))
        })?;
        convert("", &file, &Spanned::new(0..0, DeValue::Table(table.into_inner())), 0, &mut 0)
    }

    /// A value from the command line. Text needs no quotes there, since the shell would take them.
    pub fn parse_argument(text: &str, place: &Place) -> Result<Self> {
        match DeValue::parse(text) {
            Ok(value) => convert("", place, &value, 0, &mut 0),
            Err(error) if text.starts_with(['[', '{', '"', '\'']) => {
                Err(place.error(format!("the value is not valid TOML: {}", error.message())))
            }
            Err(_) => Ok(Self::new("", Value::Text(text.into()), place)),
        }
    }

    /// About the memory that a copy takes.
    pub fn bytes(&self) -> usize {
        self.sum(&|node| size_of::<(String, Self)>() + 2 * node.name.len()) + self.text_bytes()
    }

    pub fn text_bytes(&self) -> usize {
        self.sum(&|node| if let Value::Text(text) = &node.value { text.len() + 1 } else { 1 })
    }

    fn sum(&self, of: &dyn Fn(&Self) -> usize) -> usize {
        of(self)
            + match &self.value {
                Value::List(items) => items.iter().map(|item| item.sum(of)).sum(),
                Value::Table(entries) => entries.values().map(|entry| entry.sum(of)).sum(),
                _ => 0,
            }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Flag(flag) => (*flag).into(),
            Value::Integer(integer) => (*integer).into(),
            Value::Float(float) => (*float).into(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Table(entries) => entries.iter().map(|(key, node)| (key.as_str(), node.to_json())).collect(),
        }
    }

    /// A single value as plain text; `None` for a list or table.
    pub fn to_plain_text(&self) -> Option<String> {
        match &self.value {
            Value::Flag(flag) => Some(flag.to_string()),
            Value::Integer(integer) => Some(integer.to_string()),
            Value::Float(float) => Some(float.to_string()),
            Value::Text(text) => Some(text.clone()),
            Value::List(_) | Value::Table(_) => None,
        }
    }
}

/// What Windows, word processors and Chinese keyboards bring into the line that holds the byte `at`.
fn likely_cause(text: &str, at: usize) -> &'static str {
    let Some((before, after)) = text.split_at_checked(at) else { return "" };
    let line = text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
    if before.ends_with('\\') || after.starts_with('\\') {
        "; write a path with / or in single quotes"
    } else if line
        .split('"')
        .step_by(2)
        .any(|unquoted| unquoted.contains(|c| "“”‘’，＝［］｛｝\u{3000}\u{a0}".contains(c)))
    {
        "; retype the line's curly quotes, wide punctuation or special spaces as plain ASCII"
    } else {
        ""
    }
}

/// Refuses a key, dotted or not, that is too long or too deep.
pub fn check_key(key: &str, place: &Place) -> Result<()> {
    if key.len() > MAX_KEY_BYTES || key.split('.').count() > MAX_DEPTH {
        return Err(
            place.error(format!("the key passes the limit of {MAX_KEY_BYTES} bytes or {MAX_DEPTH} levels; shorten it"))
        );
    }
    Ok(())
}

/// `count` is of the values so far.
fn convert(name: &str, key_place: &Place, parsed: &Spanned<DeValue>, depth: usize, count: &mut usize) -> Result<Node> {
    let place = key_place.at(parsed.span());
    check_key(name, key_place)?;
    *count += 1;
    if depth > MAX_DEPTH {
        return Err(key_place.error(format!("the key passes the limit of {MAX_DEPTH} levels; nest it less deeply")));
    }
    if *count > MAX_VALUES {
        return Err(place.whole().error(format!("it passes the limit of {MAX_VALUES} values; list fewer")));
    }
    let out_of_range = || place.error("this number is out of range; use a smaller one");
    let value = match parsed.get_ref() {
        DeValue::Boolean(flag) => Value::Flag(*flag),
        DeValue::Integer(integer) => {
            Value::Integer(i64::from_str_radix(integer.as_str(), integer.radix()).map_err(|_| out_of_range())?)
        }
        DeValue::Float(float) => Value::Float(float.as_str().parse().map_err(|_| out_of_range())?),
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Datetime(date) => Value::Text(date.to_string()),
        DeValue::Array(items) => Value::List(
            items.iter().map(|item| convert(name, key_place, item, depth + 1, count)).collect::<Result<_>>()?,
        ),
        DeValue::Table(table) => {
            let entries = table.iter().map(|(key, value)| {
                Ok((key.get_ref().to_string(), convert(key.get_ref(), &place.at(key.span()), value, depth + 1, count)?))
            });
            Value::Table(entries.collect::<Result<_>>()?)
        }
    };
    Ok(Node { name: name.into(), value, place, key_place: key_place.clone() })
}
