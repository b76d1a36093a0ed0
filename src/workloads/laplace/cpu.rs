//! The CPU engines.

use fearless_simd::Level;

use super::Sweeps;
use crate::cpu::{Buffer, ThreadPool, dispatch, lanes, prefetch};
use crate::target::Engine;
use crate::workloads::simple::CpuEngine;

/// The sweeps in one pass over memory. Each colour of each reaches one point further.
const FUSED: usize = 8;
const HALO: usize = 2 * FUSED;
/// The pairs of columns in a tile, with its halos. Its rows in use then stay in L1.
const PAIRS: usize = 128;
const RING: usize = HALO + 2;
/// Each half of a row has a vector of padding on both sides.
const PAD: usize = 8;

/// Every engine adds in this order, so all agree bit for bit.
#[inline(always)]
pub fn mean(above: f64, below: f64, left: f64, right: f64) -> f64 {
    0.25 * ((above + below) + (left + right))
}

pub fn engine(engine: Engine, level: Level, sweeps: Sweeps) -> CpuEngine<'static> {
    if engine == Engine::Textbook {
        let mut textbook = Textbook::new(sweeps);
        return CpuEngine::new("plain loops", move |pool, inputs, outputs| {
            textbook.run(pool, inputs[0].values(), outputs[0].values_mut());
            Ok(())
        });
    }
    let mut spare = Buffer::zeros(2 * sweeps.width * sweeps.rows);
    CpuEngine::new(format!("{FUSED} sweeps a pass, {}", lanes::name(level)), move |pool, inputs, outputs| {
        let (Sweeps { width, rows, count }, passes) = (sweeps, sweeps.count.div_ceil(FUSED));
        let (mut to, mut from) = (outputs[0].values_mut::<f64>(), bytemuck::cast_slice_mut(&mut spare));
        if passes % 2 == 0 {
            (to, from) = (from, to);
        }
        let band = rows.div_ceil(pool.threads() * (rows / pool.threads() / 256).max(1));
        for pass in 0..passes {
            let (source, colours) =
                (if pass == 0 { inputs[0].values() } else { &*from }, 2 * FUSED.min(count - pass * FUSED));
            pool.for_rows(to, band * width, band * width, |at, to| {
                dispatch!(level, _ => sweep_band(sweeps, colours, source, at * band, to));
            });
            (to, from) = (from, to);
        }
        Ok(())
    })
}

/// A thread may not write a row while another reads it, so each keeps a copy of the rows that border its own.
pub struct Textbook {
    sweeps: Sweeps,
    borders: Vec<f64>,
}

impl Textbook {
    pub fn new(sweeps: Sweeps) -> Self {
        Self { sweeps, borders: Vec::new() }
    }

    pub fn run(&mut self, pool: &ThreadPool, start: &[f64], grid: &mut [f64]) {
        let Sweeps { width, rows, count } = self.sweeps;
        let band = (rows - 2).div_ceil(pool.threads());
        grid.copy_from_slice(start);
        for colour in (0..2 * count).map(|half| half % 2) {
            self.borders.clear();
            for row in (0..rows - 2).step_by(band).flat_map(|above| [above, (above + band + 1).min(rows - 1)]) {
                self.borders.extend(&grid[row * width..][..width]);
            }
            pool.for_rows(&mut grid[width..(rows - 1) * width], band * width, band * width, |at, own| {
                let (top, bottom) = self.borders[2 * at * width..][..2 * width].split_at(width);
                for y in 0..own.len() / width {
                    let (before, rest) = own.split_at_mut(y * width);
                    let (row, after) = rest.split_at_mut(width);
                    let (above, below) =
                        (before.rchunks(width).next().unwrap_or(top), after.get(..width).unwrap_or(bottom));
                    for x in (1 + (at * band + y + colour) % 2..width - 1).step_by(2) {
                        row[x] = mean(above[x], below[x], row[x - 1], row[x + 1]);
                    }
                }
            });
        }
    }
}

/// A row's even columns, and its odd ones. A colour is then a run of neighbouring values.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row([[f64; PAIRS + 2 * PAD]; 2]);

/// Takes each tile of a band down through a ring of rows, in which each colour follows a row behind the last.
#[inline(always)]
fn sweep_band(Sweeps { width, rows, .. }: Sweeps, colours: usize, source: &[f64], top: usize, band: &mut [f64]) {
    let (bottom, mut ring) = (top + band.len() / width, [Row([[0.0; PAIRS + 2 * PAD]; 2]); RING]);
    let read = top.saturating_sub(colours)..rows.min(bottom + colours);
    for first in (0..width).step_by(2 * (PAIRS - HALO)) {
        let (left, end) = (first.saturating_sub(HALO), width.min(first + 2 * (PAIRS - HALO)));
        let held = (2 * PAIRS).min(width - left);
        for newest in read.start..bottom + colours {
            if newest < read.end {
                prefetch(&source[(newest + 3).min(rows - 1) * width + left..][..held]);
                let (Row([even, odd]), (pairs, rest)) =
                    (&mut ring[newest % RING], source[newest * width + left..][..held].as_chunks());
                for ((even, odd), &[a, b]) in even[PAD..].iter_mut().zip(&mut odd[PAD..]).zip(pairs) {
                    (*even, *odd) = (a, b);
                }
                even[PAD + pairs.len()] = rest.first().copied().unwrap_or_default();
            }
            let side = (newest + 1) % 2;
            for y in (newest.saturating_sub(colours).max(read.start + 1)..newest.min(read.end - 1)).rev() {
                let [above, Row([even, odd]), below] =
                    ring.get_disjoint_mut([(y - 1) % RING, y % RING, (y + 1) % RING]).expect("three rows");
                let (own, other) = if side == 0 { (even, &odd[PAD - 1..]) } else { (odd, &even[PAD..]) };
                // The tile's first and last columns are fixed edges, or else in a halo.
                let edges = [PAD, PAD + (held - 1) / 2].map(|at| (at, own[at]));
                for at in 0..PAIRS {
                    own[PAD + at] = mean(above.0[side][PAD + at], below.0[side][PAD + at], other[at], other[at + 1]);
                }
                for ((at, value), edge_side) in edges.into_iter().zip([0, (held - 1) % 2]) {
                    if side == edge_side {
                        own[at] = value;
                    }
                }
            }
            if let Some(y) = newest.checked_sub(colours + top) {
                let (Row([even, odd]), skipped) = (&ring[(y + top) % RING], PAD + (first - left) / 2);
                prefetch(band.get((y + 3) * width + first..(y + 3) * width + end).unwrap_or_default());
                let (pairs, rest) = band[y * width + first..y * width + end].as_chunks_mut();
                pairs
                    .iter_mut()
                    .zip(even[skipped..].iter().zip(&odd[skipped..]))
                    .for_each(|(pair, (&a, &b))| *pair = [a, b]);
                rest.fill(even[skipped + pairs.len()]);
            }
        }
    }
}
