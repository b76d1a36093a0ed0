//! Readers for `#[serde(deserialize_with = "field::count")]` and the like. Each fills a plain field or an `Option`.

use std::fmt;
use std::path::PathBuf;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Unexpected, Visitor};

use super::{Form, expected};

/// The name by which [`path`] asks the deserializer for a path that it has resolved.
pub(super) const PATH: &str = "$path";
pub(super) const PATHS: &str = "$paths";

/// A path, relative to where it was written.
pub fn path<'de, D: Deserializer<'de>, T: From<PathBuf>>(from: D) -> Result<T, D::Error> {
    struct Path;

    impl Visitor<'_> for Path {
        type Value = PathBuf;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a path")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<PathBuf, E> {
            Ok(text.into())
        }
    }
    from.deserialize_newtype_struct(PATH, Path).map(T::from)
}

/// One such path, or a list of them.
pub fn paths<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(serde::Deserialize)]
    struct Item(#[serde(deserialize_with = "path")] PathBuf);

    struct Paths;

    impl<'de> Visitor<'de> for Paths {
        type Value = Vec<PathBuf>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a path, or a list of paths")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
            Ok(vec![text.into()])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| items.next_element().transpose()).map(|item| item.map(|Item(path)| path)).collect()
        }
    }
    from.deserialize_newtype_struct(PATHS, Paths)
}

/// A whole number within bounds: `field::whole::<1, 255, _, _>`.
pub fn whole<'de, const LEAST: usize, const MOST: usize, D: Deserializer<'de>, T: From<usize>>(
    from: D,
) -> Result<T, D::Error> {
    from.deserialize_any(Whole { least: LEAST, most: MOST }).map(T::from)
}

/// A whole number of 1 or more.
pub fn count<'de, D: Deserializer<'de>, T: From<usize>>(from: D) -> Result<T, D::Error> {
    whole::<1, { usize::MAX }, D, T>(from)
}

/// Two counts, or one that stands for both. `kind` says what they are.
pub fn one_or_two<'de, const MOST: usize, D: Deserializer<'de>, T: From<[usize; 2]>>(
    from: D,
    kind: &'static str,
) -> Result<T, D::Error> {
    #[derive(serde::Deserialize)]
    struct Count<const MOST: usize>(#[serde(deserialize_with = "whole::<1, MOST, _, _>")] usize);

    struct Counts<const MOST: usize>(&'static str);

    impl<'de, const MOST: usize> Visitor<'de> for Counts<MOST> {
        type Value = [usize; 2];

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_i64<E: Error>(self, count: i64) -> Result<Self::Value, E> {
            Whole { least: 1, most: MOST }.visit_i64(count).map(|count| [count; 2])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, counts: A) -> Result<Self::Value, A::Error> {
            match Vec::<Count<MOST>>::deserialize(SeqAccessDeserializer::new(counts))?[..] {
                [Count(first), Count(second)] => Ok([first, second]),
                _ => Err(Error::custom(format!("the list must hold two numbers; give {}", self.0))),
            }
        }
    }
    from.deserialize_any(Counts::<MOST>(kind)).map(T::from)
}

pub fn positive<'de, D: Deserializer<'de>, T: From<f64>>(from: D) -> Result<T, D::Error> {
    number_that(from, "a number above 0", |number| number > 0.0)
}

pub fn not_negative<'de, D: Deserializer<'de>, T: From<f64>>(from: D) -> Result<T, D::Error> {
    number_that(from, "a number of 0 or more", |number| number >= 0.0)
}

/// A number from 0 to a bound: `field::up_to::<100, _, _>`.
pub fn up_to<'de, const MOST: u32, D: Deserializer<'de>, T: From<f64>>(from: D) -> Result<T, D::Error> {
    between(from, 0.0, MOST.into())
}

pub fn between<'de, D: Deserializer<'de>, T: From<f64>>(from: D, least: f64, most: f64) -> Result<T, D::Error> {
    let number = <Form>::deserialize(from)?.number().filter(|number| (least..=most).contains(number));
    number.map(T::from).ok_or_else(|| expected(&format!("a number from {least} to {most}")))
}

/// A finite number that `fits`. `kind` completes "must be".
pub fn number_that<'de, D: Deserializer<'de>, T: From<f64>>(
    from: D,
    kind: &'static str,
    fits: fn(f64) -> bool,
) -> Result<T, D::Error> {
    from.deserialize_any(Number { kind, fits }).map(T::from)
}

/// Visits a whole number within bounds, for a key that also takes other forms.
#[derive(Clone, Copy)]
pub struct Whole {
    pub least: usize,
    pub most: usize,
}

impl Visitor<'_> for Whole {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.most {
            usize::MAX => write!(f, "a whole number of {} or more", self.least),
            most => write!(f, "a whole number from {} to {most}", self.least),
        }
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<usize, E> {
        let fitting = usize::try_from(value).ok().filter(|value| (self.least..=self.most).contains(value));
        fitting.ok_or_else(|| E::invalid_value(Unexpected::Signed(value), &self))
    }
}

struct Number {
    kind: &'static str,
    fits: fn(f64) -> bool,
}

impl Visitor<'_> for Number {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.kind)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<f64, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<f64, E> {
        let fits = value.is_finite() && (self.fits)(value);
        if fits { Ok(value) } else { Err(E::invalid_value(Unexpected::Float(value), &self)) }
    }
}
