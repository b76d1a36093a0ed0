//! Global elimination on the CPU. A candidate's coarse cost compares the sums of its sixteen 4×4 squares.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::search::{BLOCK, Block, Match, Search};
use crate::cpu::{ThreadPool, dispatch};

pub const KEPT: usize = 7;
/// Around the tuned engine's sums, for the lanes that are outside the frame.
const MARGIN: usize = 64;

fn square_sum(luma: &[u8], width: usize, at: usize) -> u16 {
    (0..4).flat_map(|row| &luma[at + row * width..][..4]).map(|&pixel| u16::from(pixel)).sum()
}

#[inline]
fn coarse(search: Search, block: Block, vector: [isize; 2], sum_at: impl Fn(usize) -> u16) -> Match {
    let ([here, there], mut cost) = (search.places(block, vector), 0);
    for square in 0..16 {
        let offset = square / 4 * 4 * search.width + square % 4 * 4;
        cost += u32::from(sum_at(here + offset).abs_diff(sum_at(there + offset)));
    }
    search.matching(cost, vector)
}

#[inline]
fn best_of(search: Search, luma: &[u8], block: Block, kept: impl IntoIterator<Item = Match>) -> Match {
    let kept = kept.into_iter().filter(|&kept| kept < Match::NONE);
    kept.map(|kept| search.compare(luma, block, search.vector(kept))).fold(Match::NONE, Match::min)
}

pub fn by_definition(search: Search, luma: &[u8], block: Block) -> Match {
    let sum_at = |at| square_sum(luma, search.width, at);
    let mut ranked = Vec::from_iter(search.candidates(block).map(|vector| coarse(search, block, vector, sum_at)));
    ranked.sort_unstable();
    best_of(search, luma, block, ranked.into_iter().take(KEPT))
}

pub fn textbook(pool: &ThreadPool, search: Search, luma: &[u8], sums: &mut Vec<u16>, matches: &mut [Match]) {
    let width = search.width;
    sums.resize(luma.len() - 3 * width, 0);
    pool.for_rows(sums, width, 16 * width, |y, row| {
        for (x, sum) in row[..width - 3].iter_mut().enumerate() {
            *sum = square_sum(luma, width, y * width + x);
        }
    });
    pool.for_rows(matches, 1, search.cost(), |index, found| {
        let (block, mut kept) = (search.block(index), [Match::NONE; KEPT]);
        for vector in search.candidates(block) {
            let candidate = coarse(search, block, vector, |at| sums[at]);
            if candidate < kept[KEPT - 1] {
                kept[KEPT - 1] = candidate;
                kept.sort_unstable();
            }
        }
        found[0] = best_of(search, luma, block, kept);
    });
}

/// A lane is a block. Each row of sums is ordered by x modulo 16, so one load has the same square of neighbouring blocks.
pub fn tuned(pool: &ThreadPool, level: Level, search: Search, luma: &[u8], sums: &mut Vec<u16>, matches: &mut [Match]) {
    let (width, length) = (search.width, luma.len() - 3 * search.width);
    sums.resize(length + 2 * MARGIN, 0);
    pool.for_rows(&mut sums[MARGIN..][..length], BLOCK * width, 64 * width, |band, sums| {
        dispatch!(level, simd => sum_rows(simd, &luma[band * BLOCK * width..], width, sums));
    });
    pool.for_rows(matches, search.columns(), search.cost() * search.columns(), |row, matches| {
        pool.for_rows(matches, 32, search.cost() * 32, |part, matches| {
            let first = search.block(row * search.columns() + 32 * part);
            dispatch!(level, simd => neighbours(simd, search, luma, sums, first, matches));
        });
    });
}

#[inline(always)]
fn sum_rows<S: Simd>(_: S, luma: &[u8], width: usize, sums: &mut [u16]) {
    let (mut columns, mut squares) = (vec![0; width + 3], vec![0; width]);
    for (y, sums) in sums.chunks_mut(width).enumerate() {
        let [a, b, c, d] = [0, 1, 2, 3].map(|row| &luma[(y + row) * width..][..width]);
        for (x, column) in columns[..width].iter_mut().enumerate() {
            *column = u16::from(a[x]) + u16::from(b[x]) + u16::from(c[x]) + u16::from(d[x]);
        }
        for (square, four) in squares.iter_mut().zip(columns.windows(4)) {
            *square = four[0] + four[1] + four[2] + four[3];
        }
        for (phase, sums) in sums.chunks_exact_mut(width / BLOCK).enumerate().take(BLOCK) {
            sums.iter_mut().zip(squares.as_chunks::<BLOCK>().0).for_each(|(sum, block)| *sum = block[phase]);
        }
    }
}

#[inline(always)]
fn neighbours<S: Simd>(simd: S, search: Search, luma: &[u8], sums: &[u16], first: Block, matches: &mut [Match]) {
    let (Search { width, height, range, .. }, columns) = (search, search.columns() as isize);
    for (part, matches) in matches.chunks_mut(S::i16s::LEN).enumerate() {
        let first = Block { x: first.x + part * S::i16s::LEN * BLOCK, ..first };
        let row = |frame: usize, dy: isize| (frame * height + first.y).wrapping_add_signed(dy) * width;
        let column = |dx: isize| (MARGIN + first.x / BLOCK).wrapping_add_signed((dx & 15) * columns + (dx >> 4));
        let mut own = [S::i16s::splat(simd, 0); 16];
        for (square, own) in (0..).zip(&mut own) {
            *own = load(simd, sums, row(first.frame, square / 4 * 4) + column(square % 4 * 4));
        }
        // Even and odd lanes have a list each, since a match takes 32 bits.
        let mut kept = [[S::u32s::splat(simd, u32::MAX); KEPT]; 2];
        for dx in -(range as isize)..=range as isize {
            let is_inside = |lane: usize| (first.x + lane * BLOCK).wrapping_add_signed(dx) <= width - BLOCK;
            let outside = S::u16s::from_fn(simd, |lane| if is_inside(lane) { 0 } else { u16::MAX });
            let starts = [0, 4, 8, 12].map(|square| column(dx + square));
            for dy in search.offsets(first.y, height) {
                let (sums, mut cost) = (&sums[row(first.frame - 1, dy)..], S::i16s::splat(simd, 0));
                for (square, &own) in own.iter().enumerate() {
                    cost += (own - load(simd, sums, square / 4 * 4 * width + starts[square % 4])).abs();
                }
                let cost: S::u32s = (cost.bitcast::<S::u16s>() | outside).bitcast();
                let rank = search.matching(0, [dx, dy]).0;
                for (kept, mut new) in kept.iter_mut().zip([cost << 16 | rank, cost & 0xffff_0000 | rank]) {
                    for kept in kept {
                        (*kept, new) = (new.min(*kept), new.max(*kept));
                    }
                }
            }
        }
        for (lane, found) in matches.iter_mut().enumerate() {
            let kept = kept[lane % 2].iter().map(|kept| Match(kept.as_slice()[lane / 2]));
            *found = best_of(search, luma, Block { x: first.x + lane * BLOCK, ..first }, kept);
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, sums: &[u16], at: usize) -> S::i16s {
    S::u16s::from_slice(simd, &sums[at..at + S::u16s::LEN]).bitcast()
}
