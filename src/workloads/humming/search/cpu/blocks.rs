//! Melodies interleaved so that a vector holds the same frame of several.

use std::cmp::Reverse;

use crate::cpu::Buffer;
use crate::sort;
use crate::workloads::humming::search::Contours;

pub struct Block {
    /// A melody to a lane, or fewer in the last block.
    pub melodies: Vec<usize>,
    /// A vector of the melodies' lengths.
    pub lengths: Vec<f32>,
    /// A vector for each frame of the longest. The shorter hold their last notes.
    pub frames: Buffer,
}

/// Like lengths go together, so that few lanes idle, and the longest first, so that the threads end together.
pub fn interleave(melodies: &Contours, lanes: usize) -> Vec<Block> {
    let mut order: Vec<usize> = (0..melodies.count()).collect();
    sort::by_key(&mut order, |&melody| Reverse(melodies[melody].len()));
    let block = |members: &[usize]| {
        let in_lanes: Vec<&[f32]> = members.iter().cycle().take(lanes).map(|&member| &melodies[member]).collect();
        let mut frames = Buffer::zeros(in_lanes[0].len() * lanes);
        for (at, vector) in frames.chunks_mut(lanes).enumerate() {
            vector.iter_mut().zip(&in_lanes).for_each(|(lane, melody)| *lane = melody[at.min(melody.len() - 1)]);
        }
        let lengths = in_lanes.iter().map(|melody| melody.len() as f32).collect();
        Block { melodies: members.to_vec(), lengths, frames }
    };
    order.chunks(lanes).map(block).collect()
}
