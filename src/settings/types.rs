//! Types that check themselves as they are read, for the items of lists as well as for fields.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::expected;

/// A list of at least one item.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct NonEmpty<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for NonEmpty<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let items = Vec::deserialize(from)?;
        if items.is_empty() { Err(Error::invalid_length(0, &"at least one item")) } else { Ok(Self(items)) }
    }
}

/// Text that fits in a table's cell.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Label(pub String);

impl Label {
    pub fn new<E: Error>(text: String) -> Result<Self, E> {
        let is_fit = !text.trim().is_empty() && !text.contains(char::is_control);
        if is_fit { Ok(Self(text)) } else { Err(expected("one line of text")) }
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::new(String::deserialize(from)?)
    }
}

/// An enum that is written as it is read: as a table whose `type` names the variant.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Tagged<T>(pub T);

impl<T: Serialize> Serialize for Tagged<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (name, fields) = match json!(self.0) {
            Value::Object(variant) => {
                variant.into_iter().next().map(|(name, fields)| (name.into(), fields)).unwrap_or_default()
            }
            name => (name, Value::Null),
        };
        let mut table = Map::from_iter([("type".to_owned(), name)]);
        table.extend(fields.as_object().cloned().unwrap_or_default());
        table.serialize(to)
    }
}
