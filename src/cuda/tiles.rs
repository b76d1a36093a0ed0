//! The sizes of the tiles in `kernels/common/fft.cuh`. A tile's size is given by its bits.

use std::ops::Range;

use super::{Card, Launch, Module};
use crate::error::Result;

/// Of a tile in a pass over part of a transform. Every card has room for it.
pub const BITS: usize = 12;
/// The most that such a pass transforms. The rest make its accesses 128 bytes wide.
const PASS_BITS: usize = 8;

/// Of the shortest transform that holds so many values.
pub fn bits(length: usize) -> usize {
    length.next_power_of_two().ilog2() as usize
}

/// Of the largest tile that the card has room for.
pub fn most_bits(card: Card) -> usize {
    (BITS..=14).rfind(|&bits| shared_bytes(bits) <= card.shared_memory).unwrap_or(BITS)
}

pub fn threads(bits: usize) -> usize {
    ((1 << bits) / 16).clamp(32, 512)
}

/// Shares some bits of an index among passes, from the top. Each is its lowest bit and its number of bits.
pub fn passes(bits: Range<usize>) -> Vec<[usize; 2]> {
    let count = bits.len().div_ceil(PASS_BITS);
    let edge = |pass: usize| bits.start + bits.len() * pass / count;
    (0..count).rev().map(|pass| [edge(pass), edge(pass + 1) - edge(pass)]).collect()
}

pub fn launch(module: &Module, name: &str, bits: usize, tiles: impl super::launch::Extent) -> Result<Launch> {
    Ok(module.kernel(name)?.with_shared(shared_bytes(bits))?.grid(tiles, threads(bits)))
}

fn shared_bytes(bits: usize) -> usize {
    (8 << bits) / 16 * 17 + 8
}
