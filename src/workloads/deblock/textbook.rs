//! The filter as the standard orders it, in plain loops. It is also the reference.

use super::edges::{Edges, MACROBLOCK, Thresholds};
use crate::cpu::ThreadPool;

/// Only the three planes are independent in this order.
pub fn filter(pool: &ThreadPool, edges: &Edges, unfiltered: &[u8], frame: &mut [u8]) {
    frame.copy_from_slice(unfiltered);
    let macroblocks = edges.rows * edges.columns;
    let mut strengths = vec![[[[0; 4]; 4]; 2]; macroblocks];
    pool.for_rows(&mut strengths, 1, 256, |at, strengths| {
        let place = [at % edges.columns, at / edges.columns];
        strengths[0] = [0, 1].map(|axis| [0, 1, 2, 3].map(|edge| edges.strengths(place, axis, edge)));
    });
    let (luma, chroma) = frame.split_at_mut(macroblocks * MACROBLOCK * MACROBLOCK);
    let (blue, red) = chroma.split_at_mut(chroma.len() / 2);
    pool.for_rows(&mut [luma, blue, red], 1, 4096 * macroblocks, |plane, pixels| {
        let (is_chroma, side) = (plane > 0, if plane > 0 { MACROBLOCK / 2 } else { MACROBLOCK });
        let steps = [1, edges.columns * side];
        for (at, strengths) in strengths.iter().enumerate() {
            let place = [at % edges.columns, at / edges.columns];
            for (axis, strengths) in strengths.iter().enumerate() {
                for edge in (0..4).step_by(MACROBLOCK / side) {
                    let thresholds = edges.thresholds(place, axis, edge, is_chroma);
                    let first = side * (place[1] * steps[1] + place[0]) + edge * side / 4 * steps[axis];
                    for line in 0..side {
                        let strength = strengths[edge][4 * line / side];
                        if strength > 0 {
                            filter_line(
                                pixels[0],
                                first + line * steps[1 - axis],
                                steps[axis],
                                strength,
                                thresholds,
                                is_chroma,
                            );
                        }
                    }
                }
            }
        }
    });
}

/// `at` is the first pixel past the edge.
#[inline]
fn filter_line(pixels: &mut [u8], at: usize, step: usize, strength: u8, thresholds: Thresholds, is_chroma: bool) {
    let places = [[1, 2, 3, 4].map(|back| at - back * step), [0, 1, 2, 3].map(|on| at + on * step)];
    let sides @ [p, q] = places.map(|places| places.map(|place| i32::from(pixels[place])));
    let (alpha, beta) = (i32::from(thresholds.alpha), i32::from(thresholds.beta));
    if (p[0] - q[0]).abs() >= alpha || (p[1] - p[0]).abs() >= beta || (q[1] - q[0]).abs() >= beta {
        return;
    }
    let is_smooth = sides.map(|side| !is_chroma && (side[2] - side[0]).abs() < beta);
    for (side, sign) in [(0, 1), (1, -1)] {
        let (own, other) = (sides[side], sides[1 - side]);
        let mut set = |distance: usize, value: i32| pixels[places[side][distance]] = value.clamp(0, 255) as u8;
        if strength < 4 {
            let clip = i32::from(thresholds.clips[usize::from(strength) - 1]);
            let limit = clip + i32::from(is_chroma) + i32::from(is_smooth[0]) + i32::from(is_smooth[1]);
            set(0, own[0] + sign * ((4 * (q[0] - p[0]) + p[1] - q[1] + 4) >> 3).clamp(-limit, limit));
            if is_smooth[side] {
                set(1, own[1] + ((own[2] + ((p[0] + q[0] + 1) >> 1) - 2 * own[1]) >> 1).clamp(-clip, clip));
            }
        } else if is_smooth[side] && (p[0] - q[0]).abs() < (alpha >> 2) + 2 {
            set(0, (own[2] + 2 * own[1] + 2 * own[0] + 2 * other[0] + other[1] + 4) >> 3);
            set(1, (own[2] + own[1] + own[0] + other[0] + 2) >> 2);
            set(2, (2 * own[3] + 3 * own[2] + own[1] + own[0] + other[0] + 4) >> 3);
        } else {
            set(0, (2 * own[1] + own[0] + other[1] + 2) >> 2);
        }
    }
}
