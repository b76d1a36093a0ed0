//! The CPU engines. Batches come one after another, and threads share each.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::{MOST_REGIONS, QUANTITY, Sizes, add};
use crate::cpu::{ThreadPool, lanes, share};
use crate::target::Engine;
use crate::workloads::simple::Array;

const LEAST_TASK: usize = 4096;
/// In a run of this many facts, a count fits above the sum in one integer.
const RUN: usize = 1 << 14;
const COUNT_SHIFT: u32 = 47;

pub fn outputs(arrays: &mut [Array]) -> [&mut [i64]; 2] {
    let [counts, revenues] = arrays else { unreachable!("there are two outputs") };
    [counts.values_mut(), revenues.values_mut()]
}

/// Returns the run's notes.
pub fn run(pool: &ThreadPool, engine: Engine, sizes: Sizes, inputs: &[Array], arrays: &mut [Array]) -> Vec<f64> {
    let (clock, mut in_service, mut outputs) = (Instant::now(), Duration::ZERO, outputs(arrays));
    outputs.iter_mut().for_each(|output| output.fill(0));
    let regions = Vec::from_iter(inputs[3].values::<i32>().iter().map(|&region| region as u8));
    let mut parts = vec![Vec::new(); (2 * pool.threads()).min(sizes.batch.div_ceil(LEAST_TASK))];
    let count = parts.len();
    for batch in sizes.batches() {
        let begun = Instant::now();
        let facts_of = |part| {
            Some(share(batch.len(), 16, count, part)).map_or(0..0, |own| batch.start + own.start..batch.start + own.end)
        };
        pool.for_rows(&mut parts, 1, usize::MAX, |part, sums| {
            let (facts, sums) = (facts_of(part), &mut sums[0]);
            sums.clear();
            sums.resize(sizes.cells(&facts).len(), [0; 2]);
            for (sums, window) in sums.chunks_mut(sizes.regions).zip(facts.start / sizes.window..) {
                let facts: Range<usize> =
                    facts.start.max(window * sizes.window)..facts.end.min((window + 1) * sizes.window);
                let columns = [0, 1, 2].map(|at| &inputs[at].values::<i32>()[facts.clone()]);
                if engine == Engine::Tuned { packed(columns, &regions, sums) } else { plain(columns, &regions, sums) }
            }
        });
        parts.iter().enumerate().for_each(|(part, sums)| add(sizes.cells(&facts_of(part)).start, sums, &mut outputs));
        in_service += begun.elapsed();
    }
    sizes.notes(clock.elapsed(), in_service)
}

fn plain([quantities, keys, revenues]: [&[i32]; 3], regions: &[u8], sums: &mut [[i64; 2]]) {
    for fact in 0..keys.len() {
        if quantities[fact] < QUANTITY {
            let sum = &mut sums[usize::from(regions[keys[fact] as usize])];
            *sum = [sum[0] + 1, sum[1] + i64::from(revenues[fact])];
        }
    }
}

/// Half of the facts pass, so a branch would often be mispredicted: the others go to a spare cell. The lines of an order
/// share a region, so neighbours use different tables, and no addition waits for the last.
fn packed(columns: [&[i32]; 3], regions: &[u8], sums: &mut [[i64; 2]]) {
    for first in (0..columns[0].len()).step_by(RUN) {
        let mut tables = [[0i64; MOST_REGIONS + 1]; 4];
        let mut take = |table: usize, quantity: i32, key: i32, revenue: i32| {
            let region = select_unpredictable(quantity < QUANTITY, usize::from(regions[key as usize]), MOST_REGIONS);
            tables[table][region & MOST_REGIONS] += i64::from(revenue) + (1 << COUNT_SHIFT);
        };
        let [(quantities, a), (keys, b), (revenues, c)] =
            columns.map(|column| column[first..column.len().min(first + RUN)].as_chunks::<16>());
        for ((quantities, keys), revenues) in quantities.iter().zip(keys).zip(revenues) {
            [quantities, keys, revenues]
                .into_iter()
                .for_each(|line| lanes::prefetch_ahead(bytemuck::cast_slice(line), 0));
            (0..16).for_each(|at| take(at % 4, quantities[at], keys[at], revenues[at]));
        }
        (0..a.len()).for_each(|at| take(0, a[at], b[at], c[at]));
        for (region, sum) in sums.iter_mut().enumerate() {
            let both: i64 = tables.iter().map(|table| table[region]).sum();
            let count = (both + (1 << (COUNT_SHIFT - 1))) >> COUNT_SHIFT;
            *sum = [sum[0] + count, sum[1] + both - (count << COUNT_SHIFT)];
        }
    }
}
