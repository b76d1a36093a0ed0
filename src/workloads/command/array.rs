//! Answers that are binary arrays: NumPy's `.npy` files, or raw elements of a stated type.

use half::f16;
use npyz::{DType, NpyHeader, Order};
use serde::Serialize;

use super::agreement::Token;
use crate::error::Result;
use crate::settings::Node;

pub const NPY_MAGIC: &[u8] = b"\x93NUMPY";

/// Each type's name in NumPy, in Rust and in a `.npy` header. A complex number is read as its two parts.
#[rustfmt::skip]
const TYPES: [(&str, &str, &str, Kind, usize); 14] = [
    ("float16", "f16", "f2", Kind::Float, 2), ("float32", "f32", "f4", Kind::Float, 4), ("float64", "f64", "f8", Kind::Float, 8),
    ("int8", "i8", "i1", Kind::Signed, 1), ("int16", "i16", "i2", Kind::Signed, 2),
    ("int32", "i32", "i4", Kind::Signed, 4), ("int64", "i64", "i8", Kind::Signed, 8),
    ("uint8", "u8", "u1", Kind::Unsigned, 1), ("uint16", "u16", "u2", Kind::Unsigned, 2),
    ("uint32", "u32", "u4", Kind::Unsigned, 4), ("uint64", "u64", "u8", Kind::Unsigned, 8),
    ("bool", "bool", "b1", Kind::Unsigned, 1),
    ("complex64", "c64", "c8", Kind::Complex, 4), ("complex128", "c128", "c16", Kind::Complex, 8),
];

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Float,
    Complex,
    Signed,
    Unsigned,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Dtype {
    kind: Kind,
    /// Of one number.
    bytes: usize,
}

/// Little-endian, with the last index running fastest.
#[derive(Debug, Clone, PartialEq)]
pub struct Array {
    dtype: Dtype,
    /// Empty for a raw array.
    pub shape: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Dtype {
    pub fn read(node: &Node) -> Result<Self> {
        let names = TYPES.map(|(numpy, rust, _, kind, bytes)| [numpy, rust].map(|name| (name, Self { kind, bytes })));
        node.choice(names.as_flattened())
    }

    fn element_bytes(self) -> usize {
        if self.kind == Kind::Complex { 2 * self.bytes } else { self.bytes }
    }
}

impl Array {
    pub fn from_raw(bytes: Vec<u8>, dtype: Dtype) -> Result<Self, String> {
        if !bytes.len().is_multiple_of(dtype.element_bytes()) {
            let (size, each) = (bytes.len(), dtype.element_bytes());
            return Err(format!(
                "has {size} bytes, which are no whole number of {each}-byte elements; check `output.dtype`"
            ));
        }
        Ok(Self { dtype, shape: Vec::new(), bytes })
    }

    pub fn from_npy(mut file: Vec<u8>) -> Result<Self, String> {
        let mut data = &file[..];
        let header = NpyHeader::from_reader(&mut data).map_err(|error| format!("is a damaged .npy file ({error})"))?;
        let code = if let DType::Plain(plain) = header.dtype() { plain.to_string() } else { "records".into() };
        let Some(&(.., kind, bytes)) = TYPES.iter().find(|(_, _, known, ..)| code.get(1..) == Some(known)) else {
            return Err(format!("holds {code}, and not plain numbers; save it as integers or floats"));
        };
        let (dtype, shape) = (Dtype { kind, bytes }, header.shape().to_vec());
        let each = dtype.element_bytes();
        if shape.iter().try_fold(each as u64, |size, &side| size.checked_mul(side)) != Some(data.len() as u64) {
            return Err(format!("is a damaged .npy file: {} bytes do not make an array of {shape:?}", data.len()));
        }
        file.drain(..file.len() - data.len());
        if code.starts_with('>') {
            file.chunks_exact_mut(bytes).for_each(<[u8]>::reverse);
        }
        if header.order() == Order::Fortran {
            let place = |mut index: u64| {
                let mut digit = |side: &u64| (index % side, index /= side).0;
                shape.iter().rev().fold(0, |place, side| place * side + digit(side)) as usize
            };
            let elements = (0..(file.len() / each) as u64).flat_map(|index| &file[place(index) * each..][..each]);
            file = elements.copied().collect();
        }
        Ok(Self { dtype, shape, bytes: file })
    }

    pub fn numbers(&self) -> impl Iterator<Item = Token<'static>> {
        let Dtype { kind, bytes } = self.dtype;
        self.bytes.chunks_exact(bytes).map(move |number| {
            let mut wide = [0; 8];
            wide[..bytes].copy_from_slice(number);
            let (bits, spare) = (u64::from_le_bytes(wide), 64 - 8 * bytes);
            match (kind, bytes) {
                (Kind::Unsigned, _) => Token::Whole(bits.into()),
                (Kind::Signed, _) => Token::Whole(((bits << spare).cast_signed() >> spare).into()),
                (_, 2) => Token::Real(f16::from_bits(bits as u16).into()),
                (_, 4) => Token::Real(f32::from_bits(bits as u32).into()),
                _ => Token::Real(f64::from_bits(bits)),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{mutated, mutations, seeded};

    fn npy(code: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
        let order = if is_fortran { "True" } else { "False" };
        let header = format!("{{'descr': '{code}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
        [NPY_MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat()
    }

    fn numbers(file: Vec<u8>) -> String {
        Vec::from_iter(Array::from_npy(file).unwrap().numbers().map(|number| number.to_string())).join(" ")
    }

    #[test]
    fn every_layout_gives_the_numbers_in_row_order() {
        assert_eq!(numbers(npy("|i1", true, "2, 3", &[1, 4, 2, 5, 3, 250])), "1 2 3 4 5 -6");
        assert_eq!(numbers(npy("|u1", true, "2, 2, 2", &[0, 4, 2, 6, 1, 5, 3, 7])), "0 1 2 3 4 5 6 7");
        assert_eq!(numbers(npy(">f4", false, "1,", &1.5f32.to_be_bytes())), "1.5");
        assert_eq!(numbers(npy("<f2", false, "", &[0, 0xc0])), "-2.0");
        assert_eq!(numbers(npy("<c16", false, "1,", [1f64, 2.0].map(f64::to_le_bytes).as_flattened())), "1.0 2.0");
        assert!(Array::from_npy(npy("<f4", false, "2,", &[0; 4])).unwrap_err().contains("damaged"));
        assert!(Array::from_npy(npy("<U1", false, "1,", &[0; 4])).unwrap_err().contains("not plain numbers"));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_damaged_file_is_refused_or_read_whole(changes in mutations()) {
            if let Ok(array) = Array::from_npy(mutated(npy("<i2", true, "3, 2", &[7; 12]), &changes)) {
                prop_assert_eq!(array.numbers().count() as u64, array.shape.iter().product::<u64>());
            }
        }
    }
}
