//! The CPU engines.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::plan::{Plan, Stage};
use crate::cpu::{ThreadPool, dispatch, gather, lanes};
use crate::workloads::simple::Array;

/// The facts that a thread takes at a time, and those that go through all the stages together.
const CHUNK: usize = 1 << 16;
const BLOCK: usize = 2048;

/// A group's sum, and whether it has a fact.
pub type Cell = [i64; 2];
/// Each group column, and the sums.
type Answer = (Vec<Vec<i32>>, Vec<i64>);

pub fn columns(inputs: &[Array]) -> Vec<&[i32]> {
    inputs.iter().map(Array::values).collect()
}

/// A dense table over only those values of each group column that pass the filters.
pub struct Groups {
    values: Vec<Vec<i32>>,
    /// By a value's distance from the least, its share of a cell's index.
    offsets: Vec<Vec<u32>>,
    cells: usize,
}

fn unseen(plan: &Plan) -> Vec<Vec<AtomicBool>> {
    plan.groups.iter().map(|group| (0..group.count).map(|_| AtomicBool::new(false)).collect()).collect()
}

fn see(seen: &AtomicBool) {
    // A store would take the line from the other threads every time.
    if !seen.load(Relaxed) {
        seen.store(true, Relaxed);
    }
}

impl Groups {
    fn new(plan: &Plan, seen: &[Vec<AtomicBool>]) -> Self {
        let mut groups = Self { values: vec![Vec::new(); seen.len()], offsets: vec![Vec::new(); seen.len()], cells: 1 };
        for (at, group) in plan.groups.iter().enumerate().rev() {
            for (seen, value) in seen[at].iter().zip(group.least..=i32::MAX) {
                groups.offsets[at].push((groups.values[at].len() * groups.cells) as u32);
                groups.values[at].extend(seen.load(Relaxed).then_some(value));
            }
            groups.cells *= groups.values[at].len();
        }
        groups
    }

    /// Each thread takes facts from `next` until none is left.
    fn sum(
        &self,
        pool: &ThreadPool,
        facts: usize,
        next: &AtomicUsize,
        scan: &(dyn Fn(Range<usize>, &mut [Cell]) + Sync),
    ) -> Vec<Cell> {
        let mut tables = vec![Vec::new(); pool.threads()];
        pool.for_rows(&mut tables, 1, usize::MAX, |_, table| {
            // The spare cells keep other threads' tables off its last cache line.
            table[0].resize(self.cells + 8, [0; 2]);
            while let Some(first) = Some(next.fetch_add(CHUNK, Relaxed)).filter(|&first| first < facts) {
                scan(first..facts.min(first + CHUNK), &mut table[0]);
            }
        });
        (0..self.cells)
            .map(|at| tables.iter().fold([0; 2], |sum, table| [sum[0] + table[at][0], sum[1] | table[at][1]]))
            .collect()
    }

    fn answer(&self, cells: &[Cell]) -> Answer {
        let (mut keys, mut sums) = (vec![Vec::new(); self.values.len()], Vec::new());
        for (mut index, cell) in cells.iter().enumerate().filter(|(_, cell)| cell[1] != 0) {
            for (keys, values) in keys.iter_mut().zip(&self.values).rev() {
                keys.push(values[index % values.len()]);
                index /= values.len();
            }
            sums.push(cell[0]);
        }
        (keys, sums)
    }
}

/// Each dimension becomes a list of group codes, with -1 for a rejected row.
pub fn textbook(pool: &ThreadPool, plan: &Plan, columns: &[&[i32]]) -> Answer {
    let (seen, mut codes) = (unseen(plan), Vec::new());
    for stage in &plan.stages {
        let mut own = vec![-1; stage.rows.unwrap_or(0)];
        pool.for_rows(&mut own, 1, 4, |row, code| {
            if stage.filters.iter().all(|filter| filter.keeps(columns[filter.column][row])) {
                code[0] = stage.group.map_or(0, |at| columns[plan.groups[at].column][row] - plan.groups[at].least);
                stage.group.inspect(|&at| see(&seen[at][code[0] as usize]));
            }
        });
        codes.push(own);
    }
    let groups = Groups::new(plan, &seen);
    groups.answer(&groups.sum(pool, plan.facts, &AtomicUsize::new(0), &|facts, table| {
        'facts: for fact in facts {
            let mut cell = 0;
            for (stage, codes) in plan.stages.iter().zip(&codes) {
                let value = columns[stage.column][fact];
                let code = if stage.rows.is_some() {
                    codes[value as usize]
                } else {
                    i32::from(stage.filters[0].keeps(value)) - 1
                };
                if code < 0 {
                    continue 'facts;
                }
                cell += stage.group.map_or(0, |at| groups.offsets[at][code as usize] as usize);
            }
            let [a, b] = plan.measured.map(|column| columns[column][fact]);
            table[cell] = [table[cell][0] + plan.query.measure.of(a, b), 1];
        }
    }))
}

pub fn tuned(pool: &ThreadPool, level: Level, plan: &Plan, columns: &[&[i32]]) -> Answer {
    let (groups, cells) = scan(pool, level, plan, columns, &AtomicUsize::new(0));
    groups.answer(&cells)
}

/// Each dimension becomes a bitmap, which stays in a core's cache. A block of facts then goes through one stage at a
/// time, as a list of those that are left, so later columns are read only where they matter.
pub fn scan(
    pool: &ThreadPool,
    level: Level,
    plan: &Plan,
    columns: &[&[i32]],
    next: &AtomicUsize,
) -> (Groups, Vec<Cell>) {
    let (seen, mut bitmaps) = (unseen(plan), Vec::new());
    for stage in &plan.stages {
        let mut bitmap = vec![0; stage.rows.unwrap_or(0).div_ceil(32)];
        pool.for_rows(
            &mut bitmap,
            256,
            8192,
            |at, words| dispatch!(level, _ => mark(plan, stage, columns, &seen, 256 * at, words)),
        );
        bitmaps.push(bitmap);
    }
    let groups = Groups::new(plan, &seen);
    let cells = groups.sum(pool, plan.facts, next, &|facts, table| {
        let mut list = [0; BLOCK + 16];
        for first in facts.clone().step_by(BLOCK) {
            let block = |column: usize| &columns[column][first..facts.end.min(first + BLOCK)];
            let keys = block(plan.stages[0].column);
            let mut count = dispatch!(level, simd => select(simd, keys, &bitmaps[0], &mut list));
            for (stage, bitmap) in plan.filtering().iter().zip(&bitmaps).skip(1) {
                let values = block(stage.column);
                count = match stage.rows {
                    Some(_) => retain(&mut list[..count], values, |key| is_set(bitmap, key)),
                    None => retain(&mut list[..count], values, |value| stage.filters[0].keeps(value)),
                };
            }
            let ([a, b], mut cells) = (plan.measured.map(block), [0; BLOCK]);
            list[..count].iter().for_each(|&at| [a, b].iter().for_each(|column| fetch(column, at)));
            for (group, offsets) in plan.groups.iter().zip(&groups.offsets) {
                let (keys, values) = (block(plan.stages[group.stage].column), columns[group.column]);
                for (cell, &at) in cells.iter_mut().zip(&list[..count]) {
                    *cell += offsets[(values[keys[at as usize] as usize] - group.least) as usize];
                }
            }
            for (&cell, &at) in cells.iter().zip(&list[..count]) {
                table[cell as usize] =
                    [table[cell as usize][0] + plan.query.measure.of(a[at as usize], b[at as usize]), 1];
            }
        }
    });
    (groups, cells)
}

#[inline(always)]
fn fetch(column: &[i32], at: u32) {
    lanes::prefetch(bytemuck::cast_slice(column), 4 * at as usize);
}

#[inline(always)]
fn is_set(bitmap: &[u32], key: i32) -> bool {
    bitmap[key as usize / 32] >> (key & 31) & 1 == 1
}

/// `first` is the place of the first word.
#[inline(always)]
fn mark(plan: &Plan, stage: &Stage, columns: &[&[i32]], seen: &[Vec<AtomicBool>], first: usize, words: &mut [u32]) {
    for (word, first) in words.iter_mut().zip((32 * first..).step_by(32)) {
        let rows = first..stage.rows.unwrap_or(0).min(first + 32);
        *word = u32::MAX >> (32 - rows.len());
        for filter in &stage.filters {
            let values = columns[filter.column][rows.clone()].iter().enumerate();
            *word &= values.fold(0, |bits, (at, &value)| bits | u32::from(filter.keeps(value)) << at);
        }
        let mut left = *word;
        while let Some(at) = stage.group.filter(|_| left != 0) {
            let group = plan.groups[at];
            see(&seen[at][(columns[group.column][first + left.trailing_zeros() as usize] - group.least) as usize]);
            left &= left - 1;
        }
    }
}

/// Lists the places whose keys are set in the bitmap, and counts them.
#[inline(always)]
fn select<S: Simd>(simd: S, keys: &[i32], bitmap: &[u32], list: &mut [u32]) -> usize {
    let (lanes, mut count, mut places) = (S::u32s::LEN, 0, S::u32s::from_fn(simd, |lane| lane as u32));
    for vector in bytemuck::cast_slice::<_, u32>(keys).chunks_exact(lanes) {
        lanes::prefetch_ahead(bytemuck::cast_slice(vector), 0);
        let vector = S::u32s::from_slice(simd, vector);
        let is_kept = (gather::words(simd, bitmap, vector >> 5) >> (vector & 31) & 1).simd_eq(1);
        places.compress(is_kept).store_slice(&mut list[count..count + lanes]);
        (count, places) = (count + is_kept.to_bitmask().count_ones() as usize, places + lanes as u32);
    }
    for (at, &key) in keys.iter().enumerate().skip(keys.len() / lanes * lanes) {
        (list[count], count) = (at as u32, count + usize::from(is_set(bitmap, key)));
    }
    count
}

/// With no branch on a value. All of them are asked for first, so that their cache misses overlap.
#[inline(always)]
fn retain(list: &mut [u32], values: &[i32], keeps: impl Fn(i32) -> bool) -> usize {
    list.iter().for_each(|&at| fetch(values, at));
    (0..list.len()).fold(0, |count, at| {
        list[count] = list[at];
        count + usize::from(keeps(values[list[at] as usize]))
    })
}
