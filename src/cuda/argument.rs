//! Kernel arguments: plain values, device addresses, and C structs of both.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::memory::Allocation;
use super::{Address, Buffer};

/// What a kernel can take: any `Pod` value, a `&Buffer`, an `Address` or a `Struct`.
pub trait Argument {
    fn append_to(self, fields: &mut Struct);
}

/// Fields laid out as in a C struct. It shares the ownership of every buffer that it points into.
#[derive(Clone, Default)]
pub struct Struct {
    bytes: Vec<u8>,
    fields: Vec<Range<usize>>,
    alignment: usize,
    allocations: Vec<Arc<Allocation>>,
}

impl Struct {
    pub fn of(fields: impl IntoIterator<Item = impl Argument>) -> Self {
        fields.into_iter().fold(Self::default(), Self::field)
    }

    /// With room for a usual launch's arguments, since a card may be waiting while they are added.
    pub(super) fn for_a_launch() -> Self {
        let (bytes, fields, allocations) = (Vec::with_capacity(128), Vec::with_capacity(12), Vec::with_capacity(8));
        Self { bytes, fields, alignment: 0, allocations }
    }

    pub fn field(mut self, value: impl Argument) -> Self {
        value.append_to(&mut self);
        self
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.fields.iter().map(|field| &self.bytes[field.clone()])
    }

    /// Pads the field on both sides to its alignment.
    fn push(&mut self, bytes: &[u8], alignment: usize) {
        let start = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(start + bytes.len().next_multiple_of(alignment), 0);
        self.bytes[start..][..bytes.len()].copy_from_slice(bytes);
        self.fields.push(start..self.bytes.len());
        self.alignment = self.alignment.max(alignment);
    }
}

impl<T: Pod> Argument for T {
    fn append_to(self, fields: &mut Struct) {
        fields.push(bytemuck::bytes_of(&self), align_of::<T>());
    }
}

impl Argument for Address<'_> {
    fn append_to(self, fields: &mut Struct) {
        self.0.append_to(fields);
        fields.allocations.extend(self.allocation().cloned());
    }
}

impl<T: Pod> Argument for &Buffer<T> {
    fn append_to(self, fields: &mut Struct) {
        self.address().append_to(fields);
    }
}

impl Argument for &Struct {
    fn append_to(self, fields: &mut Struct) {
        fields.push(&self.bytes, self.alignment.max(1));
        fields.allocations.extend_from_slice(&self.allocations);
    }
}

impl Argument for Struct {
    fn append_to(self, fields: &mut Struct) {
        (&self).append_to(fields);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structs_are_padded_as_in_c() {
        let inner = Struct::default().field(1u8).field(Address::NULL).field(2i32);
        let outer = Struct::default().field(3u8).field(inner).field([4i32; 3]);
        assert_eq!(outer.fields, [0..1, 8..32, 32..44]);
        assert_eq!([0, 8, 24, 32].map(|at| outer.bytes[at]), [3, 1, 2, 4]);
    }
}
