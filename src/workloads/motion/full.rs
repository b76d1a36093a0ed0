//! Full search on the CPU.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::search::{BLOCK, Block, Match, Search};
use crate::cpu::sad::sliding;
use crate::cpu::{ThreadPool, dispatch, lanes};

/// The offsets across that one instruction tries.
const GROUP: usize = 8;

pub fn plain(search: Search, luma: &[u8], block: Block) -> Match {
    search.candidates(block).map(|vector| search.compare(luma, block, vector)).fold(Match::NONE, Match::min)
}

pub fn textbook(pool: &ThreadPool, search: Search, luma: &[u8], matches: &mut [Match]) {
    pool.for_rows(matches, 1, search.cost(), |index, found| found[0] = plain(search, luma, search.block(index)));
}

pub fn tuned(pool: &ThreadPool, level: Level, search: Search, luma: &[u8], matches: &mut [Match]) {
    pool.for_rows(matches, search.columns(), search.cost() * search.columns(), |row, matches| {
        // Short rows of tasks keep all threads busy to the end.
        pool.for_rows(matches, 16, search.cost() * 16, |part, matches| {
            let first = search.block(row * search.columns() + 16 * part);
            dispatch!(level, simd => neighbours(simd, search, luma, first, matches));
        });
    });
}

/// A vector spans neighbouring blocks, and in each of them a group of offsets.
#[inline(always)]
fn neighbours<S: Simd>(simd: S, search: Search, luma: &[u8], first: Block, matches: &mut [Match]) {
    let (Search { width, height, range, .. }, lanes) = (search, S::u8s::LEN);
    let (groups, down) = (search.side().div_ceil(GROUP), search.offsets(first.y, height));
    // The pixels that the candidates cover, copied so that no load leaves them. Column 0 is `range` left of the block.
    let pitch = matches.len().next_multiple_of(lanes / BLOCK) * BLOCK + GROUP * groups;
    let mut window = vec![0; (down.clone().count() + BLOCK - 1) * pitch];
    let (left, [here, top]) = (first.x.min(range), search.places(first, [0, *down.start()]));
    let length = (pitch - range + left).min(width - first.x + left);
    for (row, to) in window.chunks_mut(pitch).enumerate() {
        to[range - left..][..length].copy_from_slice(&luma[top + row * width - left..][..length]);
    }

    for (part, matches) in matches.chunks_mut(lanes / BLOCK).enumerate() {
        let mut fours = [[S::u8s::splat(simd, 0); 4]; BLOCK];
        for (row, fours) in fours.iter_mut().enumerate() {
            let (mut pixels, count) = (S::u8s::splat(simd, 0), matches.len() * BLOCK);
            pixels.as_mut_slice()[..count].copy_from_slice(&luma[here + row * width + part * lanes..][..count]);
            for (four, to) in fours.iter_mut().enumerate() {
                *to = pixels.swizzle_dyn_within_blocks(S::u8s::from_fn(simd, |lane| (4 * four + lane % 4) as u8));
            }
        }
        let block = |at: usize| Block { x: first.x + part * lanes + at * BLOCK, ..first };
        for (at, found) in matches.iter_mut().enumerate() {
            *found = search.compare(luma, block(at), [0, 0]);
        }
        let (rows, mut least) = (down.clone().count(), Vec::with_capacity(groups));
        while least.len() < groups {
            let window = &window[part * lanes + GROUP * least.len()..];
            match groups - least.len() {
                5.. => least.extend(scan::<S, 5>(simd, &fours, window, pitch, rows)),
                2.. => least.extend(scan::<S, 2>(simd, &fours, window, pitch, rows)),
                _ => least.extend(scan::<S, 1>(simd, &fours, window, pitch, rows)),
            }
        }
        for (at, found) in matches.iter_mut().enumerate() {
            for dx in search.offsets(block(at).x, width) {
                let column = range.wrapping_add_signed(dx);
                let ((costs, rows), lane) = (&least[column / GROUP], GROUP * at + column % GROUP);
                let dy = down.start() + rows.as_slice()[lane] as isize;
                *found = search.matching(costs.as_slice()[lane].into(), [dx, dy]).min(*found);
            }
        }
    }
}

/// For each offset across, the least SAD and the first row that has it. A load serves two neighbouring groups.
#[inline(always)]
fn scan<S: Simd, const GROUPS: usize>(
    simd: S,
    fours: &[[S::u8s; 4]; BLOCK],
    window: &[u8],
    pitch: usize,
    rows: usize,
) -> [(S::u16s, S::u16s); GROUPS] {
    let mut least = [(S::u16s::splat(simd, u16::MAX), S::u16s::splat(simd, 0)); GROUPS];
    for top in 0..rows {
        let mut sums = [S::u16s::splat(simd, 0); GROUPS];
        for (row, fours) in fours.iter().enumerate() {
            let line = &window[(top + row) * pitch..][..GROUP * GROUPS + S::u8s::LEN];
            for (group, sum) in sums.iter_mut().enumerate() {
                let (left, right) =
                    (lanes::load(simd, line, GROUP * group), lanes::load(simd, line, GROUP * group + 8));
                *sum += sliding::<S, false>(simd, fours[0], left) + sliding::<S, true>(simd, fours[1], left);
                *sum += sliding::<S, false>(simd, fours[2], right) + sliding::<S, true>(simd, fours[3], right);
            }
        }
        for ((cost, row), sum) in least.iter_mut().zip(sums) {
            (*cost, *row) = (sum.min(*cost), sum.simd_lt(*cost).select(S::u16s::splat(simd, top as u16), *row));
        }
    }
    least
}
