//! Reads the tree into serde structs. A mistake is shown at its line, and an unknown key with the nearest valid one.
//!
//! Structs always refuse unknown keys. An enum is its variant's name, or a table whose `type` names the variant.
//! An error from `#[serde(try_from)]` is shown at the value or table that was being converted.
//! `#[serde(flatten)]`, `tag` and `untagged` work on a copy, so inside them errors point at the whole table.

use std::fmt::Display;

use serde::de::value::StrDeserializer;
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error as _, Expected, MapAccess, SeqAccess,
    Unexpected, VariantAccess, Visitor,
};

use super::{Node, Value, field};
use crate::error::{Error, Result};
use crate::text::suggest;

/// The key of a table that names an enum's variant.
const TAG: &str = "type";

impl Node {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self).map_err(|fault| fault.at(self))
    }

    /// A mistyped `type` is a more useful finding than the missing one.
    fn tag(&self) -> Result<&Node> {
        let mistyped = self.entries()?.iter().find(|(key, _)| strsim::osa_distance(key, TAG) <= 2);
        match (self.get(TAG), mistyped) {
            (None, Some((key, node))) => Err(node.key_place.error(Fault::unknown_field(key, &[TAG]))),
            _ => self.require(TAG),
        }
    }

    fn read_with<'de, S: DeserializeSeed<'de>>(&self, seed: S) -> Result<S::Value, Fault> {
        seed.deserialize(self).map_err(|fault| fault.at(self).into())
    }
}

/// Serde raises errors without a place. Each gets that of the innermost node that it passes on its way out.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Placed(#[from] Error),
    #[error("expected {0}")]
    Expected(String),
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("the list is empty")]
    Empty,
    #[error("{0}")]
    Other(String),
}

impl Fault {
    fn at(self, node: &Node) -> Error {
        match self {
            Self::Placed(error) => error,
            Self::Expected(kind) => node.expected(kind),
            Self::Missing(key) => node.require(key).err().unwrap_or_else(|| node.error(self)),
            Self::Empty => node.filled_list().err().unwrap_or_else(|| node.error(self)),
            Self::Other(message) => node.error(message),
        }
    }
}

impl de::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self::Other(message.to_string())
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::Expected(expected.to_string())
    }

    fn invalid_value(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::Expected(expected.to_string())
    }

    fn invalid_length(length: usize, expected: &dyn Expected) -> Self {
        if length == 0 { Self::Empty } else { Self::Expected(expected.to_string()) }
    }

    fn missing_field(key: &'static str) -> Self {
        Self::Missing(key)
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::Other(format!("unknown key `{key}`; {}", suggest(key, known)))
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::Other(format!("unknown value `{name}`; {}", suggest(name, known)))
    }
}

macro_rules! unsigned {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            visitor.visit_u64(self.integer(0..=<$kind>::MAX as usize)? as u64)
        }
    )*};
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.value {
            Value::Flag(flag) => visitor.visit_bool(*flag),
            Value::Integer(integer) => visitor.visit_i64(*integer),
            Value::Float(float) => visitor.visit_f64(*float),
            Value::Text(text) => visitor.visit_str(text),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Table(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_bool(self.flag()?)
    }

    unsigned!(deserialize_u8: u8, deserialize_u16: u16, deserialize_u32: u32, deserialize_u64: u64);

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_f64(self.between(f32::MIN.into(), f32::MAX.into()).map_err(|_| self.expected("a float32"))?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_f64(self.number()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_string(self.text()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Fault> {
        match name {
            field::PATHS if self.list().is_ok() => self.deserialize_seq(visitor),
            field::PATH | field::PATHS => visitor.visit_str(&self.path()?.to_string_lossy()),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_seq(Items(self.list()?.iter()))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Fault> {
        match self.list()?.len() {
            found if found == length => self.deserialize_seq(visitor),
            found => Err(self.error(format!("`{}` must hold {length} items, not {found}", self.name)).into()),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_map(Entries { rest: self.entries()?.iter(), value: self })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.table(keys)?;
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let mut rest = self.clone();
        let name = match self.value {
            Value::Table(_) => self.tag()?,
            _ => {
                rest.value = Value::Table(Default::default());
                self
            }
        };
        rest.remove(TAG);
        let name = name.choice(&Vec::from_iter(variants.iter().map(|&variant| (variant, variant))))?;
        visitor.visit_enum(Variant { name, rest })
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 char str bytes byte_buf unit unit_struct tuple_struct identifier ignored_any
    }
}

struct Items<'a>(std::slice::Iter<'a, Node>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.0.next().map(|item| item.read_with(seed)).transpose()
    }
}

struct Entries<'a> {
    rest: indexmap::map::Iter<'a, String, Node>,
    /// That of the latest key.
    value: &'a Node,
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = value;
        seed.deserialize(StrDeserializer::<Fault>::new(key))
            .map(Some)
            .map_err(|fault| value.key_place.error(fault).into())
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        self.value.read_with(seed)
    }
}

struct Variant {
    name: &'static str,
    /// The table without its tag.
    rest: Node,
}

impl<'de> EnumAccess<'de> for Variant {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Fault> {
        Ok((seed.deserialize(StrDeserializer::<Fault>::new(self.name))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant {
    type Error = Fault;

    fn unit_variant(self) -> Result<(), Fault> {
        Ok(self.rest.table(&[TAG]).map(drop)?)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Fault> {
        self.rest.read_with(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Fault> {
        self.rest.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, keys: &'static [&'static str], visitor: V) -> Result<V::Value, Fault> {
        self.rest.deserialize_struct(self.name, keys, visitor)
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use serde::Deserialize;

    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Settings {
        #[serde(deserialize_with = "field::path")]
        path: Option<PathBuf>,
        #[serde(deserialize_with = "field::whole::<1, 9, _, _>")]
        digit: usize,
        #[serde(deserialize_with = "field::positive")]
        rate: Option<f64>,
        pair: [u8; 2],
        layers: Vec<Layer>,
        range: Option<Range>,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Layer {
        Relu,
        Dense {
            #[serde(deserialize_with = "field::count")]
            units: usize,
        },
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(try_from = "[f64; 2]")]
    struct Range(f64);

    impl TryFrom<[f64; 2]> for Range {
        type Error = &'static str;

        fn try_from([low, high]: [f64; 2]) -> Result<Self, Self::Error> {
            if low <= high { Ok(Self(high - low)) } else { Err("the range is reversed") }
        }
    }

    fn read(text: &str) -> Result<Settings> {
        Node::parse_file(Path::new("folder/a.toml"), text)?.read()
    }

    #[test]
    fn values_defaults_and_paths_are_read() {
        let text =
            "path = 'b.png'\ndigit = 9\nrate = 2\nlayers = ['relu', { type = 'dense', units = 3 }]\nrange = [1, 3]";
        let expected = Settings {
            path: Some("folder/b.png".into()),
            digit: 9,
            rate: Some(2.0),
            pair: [0, 0],
            layers: vec![Layer::Relu, Layer::Dense { units: 3 }],
            range: Some(Range(2.0)),
        };
        assert_eq!(read(text), Ok(expected));
    }

    #[test]
    fn a_mistake_is_shown_at_its_line() {
        for (line, message) in [
            ("digti = 1", "unknown key `digti`; did you mean `digit`?"),
            ("digit = 10", "`digit` must be a whole number from 1 to 9, not 10"),
            ("digit = 'one'", "`digit` must be a whole number from 1 to 9, not the text \"one\""),
            ("rate = nan", "`rate` must be a number above 0, not NaN"),
            ("rate = 0", "`rate` must be a number above 0, not 0"),
            ("pair = [1, 256]", "`pair` must be a whole number from 0 to 255, not 256"),
            ("pair = [1, 2, 3]", "`pair` must hold 2 items, not 3"),
            ("layers = ['rlu']", "unknown layers `rlu`; did you mean `relu`?"),
            ("layers = [{ type = 'dense' }]", "`layers` lacks the key `units`"),
            ("layers = [{ type = 'dense', units = 0 }]", "`units` must be a whole number of 1 or more, not 0"),
            ("layers = [{ type = 'dense', unit = 1 }]", "did you mean `units`?"),
            ("layers = [{ type = 'relu', units = 1 }]", "unknown key `units`"),
            ("layers = [{ units = 1, tpye = 'dense' }]", "unknown key `tpye`; did you mean `type`?"),
            ("range = [3, 1]", "the range is reversed"),
        ] {
            let error = read(&format!("path = 'b.png'\n\n{line}")).unwrap_err().to_string();
            assert!(error.contains(message) && error.contains("a.toml:3:"), "{error}");
        }
    }
}
