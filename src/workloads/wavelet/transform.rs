//! The passes of each level on the CPU: down the picture, and then down the transposes of its two bands.

use fearless_simd::Level;

use super::lifting::{BLOCK_COLUMNS, BLOCK_ROWS, Band, Plane, Step};
use super::{textbook, tuned};
use crate::cpu::{ThreadPool, dispatch};
use crate::workloads::simple::Array;

/// The rows that a task of a transposition writes: a cache line of each row that it reads.
const TRANSPOSED_ROWS: usize = 32;

#[derive(Clone, Copy)]
pub struct Shape {
    pub width: usize,
    pub height: usize,
    pub levels: usize,
    pub is_adaptive: bool,
}

/// One level's part of the coefficients, at their top left.
#[derive(Clone, Copy)]
pub struct Region {
    pub width: usize,
    pub height: usize,
    /// Where the directions of each of its three passes start, and where the last end.
    pub directions: [usize; 4],
}

impl Shape {
    pub fn regions(self) -> Vec<Region> {
        let blocks = |rows: usize, columns: usize| (rows / 2).div_ceil(BLOCK_ROWS) * columns.div_ceil(BLOCK_COLUMNS);
        let region = |first: &mut usize, level| {
            let (width, height) = (self.width >> level, self.height >> level);
            let (down, across) = (blocks(height, width), blocks(width, height / 2));
            let directions = [0, down, down + across, down + 2 * across].map(|count| *first + count);
            *first = directions[3];
            Some(Region { width, height, directions })
        };
        (0..self.levels).scan(0, region).collect()
    }

    pub fn directions(self) -> usize {
        self.regions()[self.levels - 1].directions[3]
    }
}

pub struct Transform {
    shape: Shape,
    /// `None` for the textbook engine.
    level: Option<Level>,
    planes: [Vec<i16>; 3],
}

#[derive(Clone, Copy)]
struct Passes<'a> {
    pool: &'a ThreadPool,
    level: Option<Level>,
}

impl Transform {
    pub fn new(shape: Shape, level: Option<Level>) -> Self {
        Self { shape, level, planes: [(); 3].map(|()| vec![0; shape.width * shape.height]) }
    }

    pub fn forward(&mut self, pool: &ThreadPool, image: &Array, bands: &mut [Array]) {
        let [coefficients, directions] = bands else { unreachable!("the outline has two") };
        let (coefficients, directions) = (coefficients.values_mut::<i16>(), directions.values_mut::<i8>());
        let (passes, Shape { width: pitch, is_adaptive, .. }) = (Passes { pool, level: self.level }, self.shape);
        directions.fill(0);
        for Region { width, height, directions: starts } in self.shape.regions() {
            let ([input, split, output], half) =
                (self.planes.each_mut().map(|plane| &mut plane[..width * height]), width * height / 2);
            match width == pitch {
                true => convert(pool, image.bytes(), pitch, input, width, i16::from),
                false => convert(pool, coefficients, pitch, input, width, |value| value),
            }
            passes.split(Plane::dense(input, width), is_adaptive, &mut directions[starts[0]..], split);
            for (band, values) in split.chunks(half).enumerate() {
                let (input, output) = (&mut input[..half], &mut output[..half]);
                passes.transpose(Plane::dense(values, width), input, height / 2);
                passes.split(Plane::dense(input, height / 2), is_adaptive, &mut directions[starts[1 + band]..], output);
                let rows = &mut coefficients[band * height / 2 * pitch..][..height / 2 * pitch];
                passes.transpose(Plane::dense(output, height / 2), rows, pitch);
            }
        }
    }

    pub fn inverse(&mut self, pool: &ThreadPool, bands: &[Array], image: &mut Array) {
        let (coefficients, mut directions) = (bands[0].values::<i16>(), bands[1].values::<i8>().to_vec());
        let (passes, pitch) = (Passes { pool, level: self.level }, self.shape.width);
        for (done, Region { width, height, directions: starts }) in self.shape.regions().into_iter().rev().enumerate() {
            let ([low, split, work], half) =
                (self.planes.each_mut().map(|plane| &mut plane[..width * height]), width * height / 2);
            for (band, values) in split.chunks_mut(half).enumerate() {
                let (input, spare) = work.split_at_mut(half);
                for (side, input) in input.chunks_mut(half / 2).enumerate() {
                    let values = &coefficients[band * height / 2 * pitch + side * width / 2..];
                    let quadrant = match (band, side, done) {
                        (0, 0, 1..) => Plane::dense(&low[..half / 2], width / 2),
                        _ => Plane { values, pitch, rows: height / 2, columns: width / 2 },
                    };
                    passes.transpose(quadrant, input, height / 2);
                }
                passes.merge(input, height / 2, &mut directions[starts[1 + band]..], spare);
                passes.transpose(Plane::dense(input, height / 2), values, width);
            }
            passes.merge(split, width, &mut directions[starts[0]..], work);
            match width == pitch {
                true => convert(pool, split, width, image.bytes_mut(), width, |value| value as u8),
                false => convert(pool, split, width, low, width, |value| value),
            }
        }
    }
}

/// Copies `columns` of each row.
fn convert<A: Copy + Sync, B: Send>(
    pool: &ThreadPool,
    from: &[A],
    from_pitch: usize,
    to: &mut [B],
    columns: usize,
    value: impl Fn(A) -> B + Sync,
) {
    pool.for_rows(to, columns, columns / 8, |y, row| {
        row.iter_mut().zip(&from[y * from_pitch..]).for_each(|(to, &from)| *to = value(from));
    });
}

impl Passes<'_> {
    /// Leaves the low band above the high one.
    fn split(self, plane: Plane, chooses: bool, directions: &mut [i8], bands: &mut [i16]) {
        let ((low, high), even) = (bands.split_at_mut(bands.len() / 2), plane.every_other(0));
        self.lift(Step::PREDICT, [even, plane.every_other(1)], chooses, directions, high);
        self.lift(Step::UPDATE, [Plane::dense(high, plane.columns), even], false, directions, low);
    }

    /// Undoes [`Self::split`] in place.
    fn merge(self, bands: &mut [i16], columns: usize, directions: &mut [i8], spare: &mut [i16]) {
        let (low, high) = bands.split_at(bands.len() / 2);
        let ((even, odd), [low, high]) =
            (spare.split_at_mut(low.len()), [low, high].map(|band| Plane::dense(band, columns)));
        self.lift(Step::UPDATE.undone(), [high, low], false, directions, even);
        self.lift(Step::PREDICT.undone(), [Plane::dense(even, columns), high], false, directions, odd);
        let halves = [&*even, &*odd];
        self.pool.for_rows(bands, columns, columns / 8, |y, row| {
            row.copy_from_slice(&halves[y % 2][y / 2 * columns..][..columns])
        });
    }

    fn lift(self, step: Step, [source, base]: [Plane; 2], chooses: bool, directions: &mut [i8], lifted: &mut [i16]) {
        let parts = lifted
            .chunks_mut(BLOCK_ROWS * base.columns)
            .zip(directions.chunks_mut(base.columns.div_ceil(BLOCK_COLUMNS)));
        let band = |(top, (lifted, directions))| Band { step, source, base, top, chooses, directions, lifted };
        let mut bands = Vec::from_iter((0..).step_by(BLOCK_ROWS).zip(parts).map(band));
        self.pool.for_rows(&mut bands, 1, BLOCK_ROWS * base.columns, |_, band| match self.level {
            Some(level) => dispatch!(level, simd => tuned::lift(simd, &mut band[0])),
            None => textbook::lift(&mut band[0]),
        });
    }

    fn transpose(self, from: Plane, to: &mut [i16], pitch: usize) {
        self.pool.for_rows(to, TRANSPOSED_ROWS * pitch, 4 * from.rows, |task, to| match self.level {
            Some(level) => dispatch!(level, simd => tuned::transpose(simd, from, task * TRANSPOSED_ROWS, to, pitch)),
            None => textbook::transpose(from, task * TRANSPOSED_ROWS, to, pitch),
        });
    }
}
