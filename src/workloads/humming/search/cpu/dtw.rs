//! DTW on a block of melodies. A strip of the query's rows stays in registers while it sweeps the columns,
//! so only the row between two strips is stored, and that stays in the L1 cache.

use super::blocks::Block;
use crate::cpu::{LINE, Simd};
use crate::workloads::humming::search::{Anchor, Matching};

/// A shift's view of a block.
struct Sweep<'a, S: Simd> {
    s: S,
    matching: &'a Matching,
    notes: &'a [f32],
    shift: S::Vector,
    /// The totals of the row above the next strip.
    edge: &'a mut [f32],
}

#[inline(always)]
pub fn distances<S: Simd, const SLOPED: bool, const CAPPED: bool>(
    s: S,
    matching: &Matching,
    sung: &[f32],
    block: &Block,
    scratch: &mut Vec<f32>,
) -> S::Vector {
    let notes = &block.frames[..matching.reach(block.frames.len() / S::LANES, sung.len()) * S::LANES];
    scratch.resize(notes.len() + LINE, 0.0);
    let aligned = scratch.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE);
    let edge = &mut scratch[aligned..][..notes.len()];
    let (last, unreached) = (s.sub(s.load(&block.lengths), s.splat(1.0)), s.splat(f32::INFINITY));
    let is_anchored = matching.anchor == Anchor::Start;
    let centre = if is_anchored { opening_mean(s, notes, last, sung.len()) } else { s.splat(0.0) };

    let mut sweep = Sweep { s, matching, notes, shift: centre, edge };
    let mut best = unreached;
    for shift in matching.each_shift() {
        sweep.shift = s.sub(s.splat(shift), centre);
        sweep.edge.fill(if is_anchored { f32::INFINITY } else { 0.0 });
        let mut done = 0;
        if S::REGISTERS >= 32 {
            sweep.strips::<6, SLOPED, CAPPED>(sung, &mut done);
        }
        sweep.strips::<4, SLOPED, CAPPED>(sung, &mut done);
        sweep.strips::<2, SLOPED, CAPPED>(sung, &mut done);
        sweep.strips::<1, SLOPED, CAPPED>(sung, &mut done);
        let mut ends = unreached;
        for (column, totals) in sweep.edge.chunks_exact(S::LANES).enumerate() {
            let barred = s.zero_where_less(s.splat(column as f32 - 0.5), last, unreached);
            ends = s.min(ends, s.add(s.load(totals), barred));
        }
        best = s.min(best, ends);
    }
    s.div(best, s.splat(sung.len() as f32))
}

/// The mean of each melody's first `frames`, or of all that it has.
#[inline(always)]
fn opening_mean<S: Simd>(s: S, notes: &[f32], last: S::Vector, frames: usize) -> S::Vector {
    let mut sum = s.splat(0.0);
    for (at, notes) in notes.chunks_exact(S::LANES).take(frames).enumerate() {
        sum = s.add(sum, s.zero_where_less(last, s.splat(at as f32), s.load(notes)));
    }
    s.div(sum, s.min(s.add(last, s.splat(1.0)), s.splat(frames as f32)))
}

impl<S: Simd> Sweep<'_, S> {
    /// Takes as many strips of `ROWS` as the query still has.
    #[inline(always)]
    fn strips<const ROWS: usize, const SLOPED: bool, const CAPPED: bool>(&mut self, sung: &[f32], done: &mut usize) {
        while let Some(rows) = sung[*done..].first_chunk::<ROWS>() {
            self.strip::<ROWS, SLOPED, CAPPED>(rows, *done);
            *done += ROWS;
        }
    }

    #[inline(always)]
    fn strip<const ROWS: usize, const SLOPED: bool, const CAPPED: bool>(&mut self, rows: &[f32; ROWS], top: usize) {
        let Self { s, matching, shift, .. } = *self;
        let (hold, skip) = (s.splat(matching.hold_penalty), s.splat(matching.skip_penalty));
        let (cap, unreached) = (s.splat(matching.cap.unwrap_or(f32::INFINITY)), s.splat(f32::INFINITY));
        // No sloped path from the start gets further, and beyond it the edge still says so.
        let is_narrow = SLOPED && matching.anchor == Anchor::Start;
        let width = if is_narrow { self.notes.len().min(2 * (top + ROWS) * S::LANES) } else { self.notes.len() };

        let mut sung = [unreached; ROWS];
        for row in 0..ROWS {
            sung[row] = s.splat(rows[row]);
        }
        // For each row, the totals above it in the last column, and in the one before with a skip's cost.
        let (mut diagonal, mut skipped, mut bottom) = ([unreached; ROWS], [unreached; ROWS], unreached);
        if top == 0 {
            diagonal[0] = s.splat(0.0);
        }
        let columns = self.notes[..width].chunks_exact(S::LANES).zip(self.edge[..width].chunks_exact_mut(S::LANES));
        for (notes, edge) in columns {
            let (note, mut above) = (s.add(s.load(notes), shift), s.load(edge));
            for row in 0..ROWS {
                let apart = s.abs(s.sub(note, sung[row]));
                let way = if SLOPED {
                    s.min(s.min(diagonal[row], skipped[row]), s.add(above, hold))
                } else {
                    s.min(s.min(diagonal[row], if row + 1 < ROWS { diagonal[row + 1] } else { bottom }), above)
                };
                (skipped[row], diagonal[row]) = (s.add(diagonal[row], skip), above);
                above = s.add(way, if CAPPED { s.min(apart, cap) } else { apart });
            }
            bottom = above;
            s.store(edge, bottom);
        }
    }
}
