//! A key that may be written in several forms, such as `true` or a table.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor};

/// Unlike an `untagged` enum it makes no copy, so a mistake inside the list or the table keeps its own line.
pub enum Form<List = IgnoredAny, Table = IgnoredAny> {
    Flag(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(List),
    Table(Table),
}

/// Refuses a form that the key does not take. `kind` completes "must be".
pub fn expected<E: Error>(kind: &str) -> E {
    E::invalid_type(Unexpected::Other("another form"), &kind)
}

impl<List, Table> Form<List, Table> {
    /// If it is a finite one.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Float(float) if float.is_finite() => Some(float),
            _ => None,
        }
    }
}

impl<'de, List: Deserialize<'de>, Table: Deserialize<'de>> Deserialize<'de> for Form<List, Table> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyForm(PhantomData))
    }
}

struct AnyForm<List, Table>(PhantomData<(List, Table)>);

impl<'de, List: Deserialize<'de>, Table: Deserialize<'de>> Visitor<'de> for AnyForm<List, Table> {
    type Value = Form<List, Table>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a TOML value")
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Form::Flag(flag))
    }

    fn visit_i64<E: Error>(self, integer: i64) -> Result<Self::Value, E> {
        Ok(Form::Integer(integer))
    }

    fn visit_f64<E: Error>(self, float: f64) -> Result<Self::Value, E> {
        Ok(Form::Float(float))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Form::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        List::deserialize(SeqAccessDeserializer::new(items)).map(Form::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        Table::deserialize(MapAccessDeserializer::new(entries)).map(Form::Table)
    }
}
