//! Named arrays in host memory.

use bytemuck::Pod;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde::Serialize;

use crate::cpu::{Buffer, ThreadPool, parallel};
use crate::error::{Error, Result};

/// A type that arrays can hold.
pub trait Element: Pod {
    /// As NumPy and as safetensors name it.
    const NAMES: (&str, Dtype);
}

macro_rules! elements {
    ($($kind:ty: $numpy:literal $dtype:ident),*) => {$(
        impl Element for $kind {
            const NAMES: (&str, Dtype) = ($numpy, Dtype::$dtype);
        }
    )*};
}

elements! {
    u8: "uint8" U8, i8: "int8" I8, u16: "uint16" U16, i16: "int16" I16, u32: "uint32" U32, i32: "int32" I32,
    i64: "int64" I64, f32: "float32" F32, f64: "float64" F64
}

/// An array's name, type and shape. The last index runs fastest.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Layout {
    pub name: &'static str,
    #[serde(rename = "dtype")]
    numpy: &'static str,
    #[serde(skip)]
    dtype: Dtype,
    pub shape: Vec<usize>,
    /// Whether the engine decides the number of rows, up to `shape[0]`.
    pub varies: bool,
}

impl Layout {
    pub fn of<T: Element>(name: &'static str, shape: &[usize]) -> Self {
        Self { name, numpy: T::NAMES.0, dtype: T::NAMES.1, shape: shape.into(), varies: false }
    }

    pub fn varying(self) -> Self {
        Self { varies: true, ..self }
    }

    pub fn with_rows(&self, rows: usize) -> Self {
        Self { shape: [&[rows], &self.shape[1..]].concat(), ..self.clone() }
    }

    pub fn element_bytes(&self) -> usize {
        self.dtype.bitsize() / 8
    }

    pub fn bytes(&self) -> usize {
        self.shape.iter().fold(self.element_bytes(), |bytes, &side| bytes.saturating_mul(side))
    }
}

/// It starts on a cache line, and a large one is in huge pages.
pub struct Array {
    layout: Layout,
    /// The rows that it has room for.
    capacity: usize,
    storage: Buffer,
}

impl Array {
    pub fn zeroed(layout: &Layout) -> Self {
        let storage = Buffer::zeros(layout.bytes().div_ceil(size_of::<f32>()));
        Self { layout: layout.clone(), capacity: layout.shape[0], storage }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.storage)[..self.layout.bytes()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.storage)[..self.layout.bytes()]
    }

    pub fn values<T: Element>(&self) -> &[T] {
        assert_eq!(T::NAMES.0, self.layout.numpy, "the type of `{}`", self.layout.name);
        bytemuck::cast_slice(self.bytes())
    }

    pub fn values_mut<T: Element>(&mut self) -> &mut [T] {
        assert_eq!(T::NAMES.0, self.layout.numpy, "the type of `{}`", self.layout.name);
        bytemuck::cast_slice_mut(self.bytes_mut())
    }

    /// For an output whose length varies. The room for it is more than a right answer needs.
    pub fn set_rows(&mut self, rows: usize) -> Result<()> {
        if rows > self.capacity {
            return Err(Error::Wrong(format!("`{}` has {rows} rows, far more than expected", self.layout.name)));
        }
        self.layout.shape[0] = rows;
        Ok(())
    }

    /// Gives the reference's list, whose length varies, its rows.
    pub fn assign<T: Element>(&mut self, values: &[T]) {
        *self = Self::zeroed(&self.layout.with_rows(values.len()));
        self.values_mut().copy_from_slice(values);
    }

    /// Makes a list whose length varies from its parts, end to end.
    pub fn gather<T: Element + Send + Sync>(&mut self, pool: &ThreadPool, parts: &[Vec<T>]) -> Result<()> {
        let count = parts.iter().map(Vec::len).sum();
        self.set_rows(count)?;
        let mut rest = self.values_mut();
        let mut places = Vec::from_iter(parts.iter().map_while(|part| rest.split_off_mut(..part.len())));
        pool.for_rows(&mut places, 1, count / parts.len().max(1), |part, place| place[0].copy_from_slice(&parts[part]));
        Ok(())
    }

    /// Fills all its room, so that nothing is left of an earlier run's answer.
    pub(super) fn poison(&mut self, byte: u8) {
        self.layout.shape[0] = self.capacity;
        fill(self.bytes_mut(), byte);
    }
}

pub(super) fn fill(bytes: &mut [u8], byte: u8) {
    parallel::for_chunks(bytes, 1 << 21, |_, chunk| chunk.fill(byte));
}

pub fn to_safetensors(arrays: &[Array]) -> Result<Vec<u8>> {
    let views = arrays.iter().map(|array| {
        let Layout { name, dtype, shape, .. } = array.layout();
        TensorView::new(*dtype, shape.clone(), array.bytes()).map(|view| (*name, view))
    });
    // By this, a later run knows the file for one that it may replace.
    let metadata = [("repro".to_owned(), "outputs".to_owned())].into();
    let file = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, Some(metadata)));
    file.map_err(|error| Error::Failed(format!("the outputs cannot be saved: {error}")))
}
