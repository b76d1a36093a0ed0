//! One NumPy array, from a `.npy` file or from a member of a `.npz` file.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use half::f16;
use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};

use super::listing::has_extension;
use crate::error::{Error, Result};

const MOST_VALUES: u64 = 1 << 30;
const LONGEST_TEXT: u64 = 1 << 10;

pub struct Array {
    pub sides: Vec<usize>,
    /// With the last index changing fastest.
    pub values: Values,
}

pub enum Values {
    Bytes(Vec<u8>),
    Integers(Vec<f64>),
    Floats(Vec<f64>),
    Texts(Vec<String>),
}

pub fn is_array(file: &Path) -> bool {
    has_extension(file, &["npy"])
}

pub fn open(path: &Path) -> Result<BufReader<File>> {
    File::open(path).map(BufReader::new).map_err(|error| Error::in_file(path, format!("cannot be read ({error})")))
}

impl Array {
    pub fn read(path: &Path) -> Result<Self> {
        Self::decode(&mut open(path)?).map_err(|fault| Error::in_file(path, fault))
    }

    /// The error is the fault and its remedy, to follow the array's name.
    pub fn decode(mut content: &mut dyn Read) -> Result<Self, String> {
        let damaged = |error: io::Error| format!("is cut off, or is no NumPy array ({error}); save it again");
        let file = NpyFile::new(&mut content as &mut dyn Read).map_err(damaged)?;
        if file.shape().iter().fold(1, |count: u64, &side| count.saturating_mul(side.max(1))) > MOST_VALUES {
            return Err(format!(
                "has the shape {:?}, which passes the limit of {MOST_VALUES} values; use a part of it",
                file.shape()
            ));
        }
        let sides = Vec::from_iter(file.shape().iter().map(|&side| side as usize));
        let kind = match file.dtype() {
            DType::Plain(kind) => (kind.type_char(), kind.size_field()),
            _ => (TypeChar::RawData, 0),
        };
        let values = match kind {
            (TypeChar::Uint, 1) => values(file, |value: u8| value).map(Values::Bytes),
            (TypeChar::Uint, 2) => values(file, |value: u16| value.into()).map(Values::Integers),
            (TypeChar::Uint, 4) => values(file, |value: u32| value.into()).map(Values::Integers),
            (TypeChar::Uint, 8) => values(file, |value: u64| value as f64).map(Values::Integers),
            (TypeChar::Int, 1) => values(file, |value: i8| value.into()).map(Values::Integers),
            (TypeChar::Int, 2) => values(file, |value: i16| value.into()).map(Values::Integers),
            (TypeChar::Int, 4) => values(file, |value: i32| value.into()).map(Values::Integers),
            (TypeChar::Int, 8) => values(file, |value: i64| value as f64).map(Values::Integers),
            (TypeChar::Bool, _) => values(file, |value: bool| value.into()).map(Values::Floats),
            (TypeChar::Float, 2) => values(file, |value: f16| value.into()).map(Values::Floats),
            (TypeChar::Float, 4) => values(file, |value: f32| value.into()).map(Values::Floats),
            (TypeChar::Float, 8) => values(file, |value: f64| value).map(Values::Floats),
            (TypeChar::UnicodeStr | TypeChar::ByteStr, 1..=LONGEST_TEXT) => {
                values(file, |text: String| text).map(Values::Texts)
            }
            _ => {
                return Err(
                    "holds objects, records or other such values; save it with astype(float) or astype(str)".into()
                );
            }
        };
        let values = values.map_err(damaged)?;
        // An archive checks a member's sum only at its end.
        io::copy(&mut content.take(1), &mut io::sink()).map_err(damaged)?;
        Ok(Self { sides, values })
    }

    /// NaN for a text.
    pub fn number(&self, at: usize) -> f64 {
        match &self.values {
            Values::Bytes(values) => values[at].into(),
            Values::Integers(values) | Values::Floats(values) => values[at],
            Values::Texts(_) => f64::NAN,
        }
    }

    pub fn text(&self, at: usize) -> String {
        match &self.values {
            Values::Texts(texts) => texts[at].clone(),
            _ => self.number(at).to_string(),
        }
    }

    /// The values in each step along the first axis.
    pub fn row_size(&self) -> usize {
        self.sides.iter().skip(1).product()
    }

    /// A matrix, as a table with no header.
    pub fn into_csv(self) -> Result<String, String> {
        let [rows, width] = self.sides[..] else {
            return Err(format!(
                "has the shape {:?}, and so is no table; remove `label`, and put y.npy beside it",
                self.sides
            ));
        };
        let quoted = |at| format!("\"{}\"", self.text(at).replace('"', "\"\""));
        Ok((0..rows).map(|row| Vec::from_iter((row * width..).take(width).map(quoted)).join(",") + "\n").collect())
    }
}

fn values<T: Deserialize, U: Clone>(file: NpyFile<&mut dyn Read>, convert: fn(T) -> U) -> io::Result<Vec<U>> {
    let axes =
        Vec::from_iter(file.shape().iter().zip(file.strides()).map(|(&side, &step)| (side as usize, step as usize)));
    let is_in_order = file.order() == Order::C;
    let values =
        file.data().map_err(io::Error::other)?.map(|value| value.map(convert)).collect::<io::Result<Vec<U>>>()?;
    let stored_at = |at: usize| {
        axes.iter().rev().fold((at, 0), |(rest, place), (side, step)| (rest / side, place + rest % side * step)).1
    };
    Ok(if is_in_order { values } else { (0..values.len()).map(|at| values[stored_at(at)].clone()).collect() })
}
