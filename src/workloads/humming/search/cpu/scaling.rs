//! Linear scaling on a block of melodies. One pass over the frames serves several shifts.

use super::blocks::Block;
use crate::cpu::Simd;
use crate::workloads::humming::search::{Matching, Query};

/// Shifts whose sums stay in registers together.
const TOGETHER: usize = 3;

#[inline(always)]
pub fn distances<S: Simd>(s: S, matching: &Matching, query: &Query, block: &Block) -> S::Vector {
    let (longest, lengths) = (block.frames.len() / S::LANES, s.load(&block.lengths));
    let (unreached, cap) = (s.splat(f32::INFINITY), s.splat(matching.cap.unwrap_or(f32::INFINITY)));
    let shifts: Vec<f32> = matching.each_shift().collect();
    let mut best = unreached;
    for start in 0..matching.starts(longest, query.versions()[0].len()) {
        let (notes, held) = (&block.frames[start * S::LANES..], &block.frames[(longest - 1) * S::LANES..]);
        // The versions grow longer, so each one's sum of notes goes on from the one before.
        let (mut sum, mut summed) = (s.splat(0.0), 0);
        for sung in query.versions().iter().take_while(|sung| start < matching.starts(longest, sung.len())) {
            for at in summed..sung.len() {
                sum = s.add(sum, s.load(if start + at < longest { &notes[at * S::LANES..] } else { held }));
            }
            summed = sung.len();
            let count = s.splat(sung.len() as f32);
            let (centre, mut least) = (s.div(sum, count), unreached);
            for shifts in shifts.chunks(TOGETHER) {
                let mut costs = Costs { s, cap, shifts: [centre; TOGETHER], sums: [s.splat(0.0); TOGETHER] };
                for (at, shift) in costs.shifts.iter_mut().enumerate() {
                    *shift = s.sub(s.splat(shifts[at.min(shifts.len() - 1)]), centre);
                }
                let (within, beyond) = sung.split_at(sung.len().min(longest - start));
                for (&sung, notes) in within.iter().zip(notes.chunks_exact(S::LANES)) {
                    costs.add(sung, notes);
                }
                for &sung in beyond {
                    costs.add(sung, held);
                }
                for sum in costs.sums {
                    least = s.min(least, sum);
                }
            }
            let end = if start == 0 { 0 } else { start + sung.len() };
            let barred = s.zero_where_less(s.splat(end as f32 - 0.5), lengths, unreached);
            best = s.min(best, s.add(s.div(least, count), barred));
        }
    }
    best
}

struct Costs<S: Simd> {
    s: S,
    cap: S::Vector,
    shifts: [S::Vector; TOGETHER],
    sums: [S::Vector; TOGETHER],
}

impl<S: Simd> Costs<S> {
    #[inline(always)]
    fn add(&mut self, sung: f32, notes: &[f32]) {
        let s = self.s;
        let apart = s.sub(s.splat(sung), s.load(notes));
        for at in 0..TOGETHER {
            self.sums[at] = s.add(self.sums[at], s.min(s.abs(s.sub(apart, self.shifts[at])), self.cap));
        }
    }
}
