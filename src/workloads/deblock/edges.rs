//! Each edge's boundary strength and thresholds, by clause 8.7 of H.264.

use super::Offsets;
use crate::workloads::simple::Array;

pub const MACROBLOCK: usize = 16;
pub const MOST_QP: u8 = 51;

// Tables 8-16, 8-17 and 8-15, from index 16 or 30 on.
const ALPHA: [u8; 36] = [
    4, 4, 5, 6, 7, 8, 9, 10, 12, 13, 15, 17, 20, 22, 25, 28, 32, 36, 40, 45, 50, 56, 63, 71, 80, 90, 101, 113, 127,
    144, 162, 182, 203, 226, 255, 255,
];
const BETA: [u8; 36] = [
    2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 6, 6, 7, 7, 8, 8, 9, 9, 10, 10, 11, 11, 12, 12, 13, 13, 14, 14, 15, 15, 16, 16, 17,
    17, 18, 18,
];
const CLIP: [[u8; 36]; 3] = [
    [0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6, 6, 7, 8, 9, 10, 11, 13],
    [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 8, 10, 11, 12, 13, 15, 17],
    [
        0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6, 6, 7, 8, 9, 10, 11, 13, 14, 16, 18, 20,
        23, 25,
    ],
];
const CHROMA_QP: [u8; 22] = [29, 30, 31, 32, 32, 33, 34, 34, 35, 35, 36, 36, 37, 37, 37, 38, 38, 38, 39, 39, 39, 39];

#[derive(Clone, Copy)]
pub struct Thresholds {
    pub alpha: u8,
    pub beta: u8,
    /// The most that a pixel moves, at strengths 1 to 3.
    pub clips: [u8; 3],
}

impl Offsets {
    /// For the mean of the two sides' QP.
    pub fn thresholds(self, qp: u8) -> Thresholds {
        let index = |offset: i32| ((i32::from(qp) + offset).clamp(0, MOST_QP.into()) as usize).checked_sub(16);
        let (a, b) = (index(self.filter_offset_a), index(self.filter_offset_b));
        let clips = CLIP.map(|clips| a.map_or(0, |a| clips[a]));
        Thresholds { alpha: a.map_or(0, |a| ALPHA[a]), beta: b.map_or(0, |b| BETA[b]), clips }
    }

    pub fn chroma_qp(self, qp: u8) -> u8 {
        let qp = (i32::from(qp) + self.chroma_qp_offset).clamp(0, MOST_QP.into()) as usize;
        qp.checked_sub(30).map_or(qp as u8, |at| CHROMA_QP[at])
    }
}

/// An axis is 0 for vertical edges, which are crossed along x, and 1 for horizontal ones.
pub struct Edges<'a> {
    /// In macroblocks.
    pub columns: usize,
    pub rows: usize,
    qp: &'a [u8],
    intra: &'a [u8],
    coded: &'a [u8],
    vectors: &'a [[i16; 2]],
    /// By QP, with the offsets applied.
    thresholds: [Thresholds; 64],
    chroma_qp: [u8; 64],
}

impl<'a> Edges<'a> {
    pub fn new(inputs: &'a [Array], offsets: Offsets) -> Self {
        let ([qp, intra, coded], shape) = ([1, 2, 3].map(|at| inputs[at].bytes()), &inputs[1].layout().shape);
        let thresholds = std::array::from_fn(|qp| offsets.thresholds(qp as u8));
        let (chroma_qp, vectors) =
            (std::array::from_fn(|qp| offsets.chroma_qp(qp as u8)), inputs[4].values().as_chunks().0);
        Self { columns: shape[1], rows: shape[0], qp, intra, coded, vectors, thresholds, chroma_qp }
    }

    /// The macroblock's index, and that of the one on the edge's other side.
    #[inline(always)]
    fn sides(&self, [x, y]: [usize; 2], axis: usize, edge: usize) -> [usize; 2] {
        let here = y * self.columns + x;
        [here, if edge > 0 { here } else { here.saturating_sub([1, self.columns][axis]) }]
    }

    /// At the frame's border, and beside an intra macroblock.
    #[inline(always)]
    fn fixed_strength(&self, place: [usize; 2], axis: usize, edge: usize) -> Option<u8> {
        if edge == 0 && place[axis] == 0 {
            return Some(0);
        }
        self.sides(place, axis, edge).iter().any(|&side| self.intra[side] != 0).then_some(if edge == 0 { 4 } else { 3 })
    }

    /// For each axis and each row of blocks in macroblock row `y`, the strengths as if no macroblock were intra.
    #[inline(always)]
    pub fn between_blocks(&self, y: usize, strengths: &mut [u8]) {
        let (width, count) = (4 * self.columns, strengths.len() / 2);
        for (strengths, step) in strengths.chunks_mut(count).zip([1, width]) {
            let first = (y * count).max(step);
            let strengths = &mut strengths[first - y * count..];
            let [coded, earlier] = [first, first - step].map(|at| &self.coded[at..][..strengths.len()]);
            let [q, p] = [first, first - step].map(|at| &self.vectors[at..][..strengths.len()]);
            for at in 0..strengths.len() {
                strengths[at] = inter_strength(coded[at] | earlier[at], p[at], q[at]);
            }
        }
    }

    #[inline(always)]
    pub fn override_for_intra(&self, place: [usize; 2], axis: usize, strengths: &mut [[u8; 4]; 4]) {
        if let Some(strength) = self.fixed_strength(place, axis, 1) {
            *strengths = [[strength; 4]; 4];
        }
        if let Some(strength) = self.fixed_strength(place, axis, 0) {
            strengths[0] = [strength; 4];
        }
    }

    /// Of each four pixels along one of a macroblock's four edges.
    #[inline(always)]
    pub fn strengths(&self, place: [usize; 2], axis: usize, edge: usize) -> [u8; 4] {
        if let Some(strength) = self.fixed_strength(place, axis, edge) {
            return [strength; 4];
        }
        let steps = [1, 4 * self.columns];
        let (first, mut strengths) = (4 * (place[1] * steps[1] + place[0]) + edge * steps[axis], [0; 4]);
        for (along, strength) in strengths.iter_mut().enumerate() {
            let q = first + along * steps[1 - axis];
            let p = q - steps[axis];
            *strength = inter_strength(self.coded[p] | self.coded[q], self.vectors[p], self.vectors[q]);
        }
        strengths
    }

    #[inline(always)]
    pub fn thresholds(&self, place: [usize; 2], axis: usize, edge: usize, is_chroma: bool) -> Thresholds {
        let qp = |side: usize| if is_chroma { self.chroma_qp[usize::from(self.qp[side]) % 64] } else { self.qp[side] };
        let [q, p] = self.sides(place, axis, edge);
        self.thresholds[usize::from(qp(p) + qp(q)).div_ceil(2) % 64]
    }
}

#[inline(always)]
fn inter_strength(coded: u8, p: [i16; 2], q: [i16; 2]) -> u8 {
    let has_moved = (q[0].abs_diff(p[0]) | q[1].abs_diff(p[1])) >= 4;
    (2 * u8::from(coded != 0)).max(has_moved.into())
}
