//! The textbook CPU engine: plain loops, and Jacobi's rotations for the eigenvectors.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Sizes, normaliser};
use crate::cpu::ThreadPool;
use crate::workloads::simple::CpuEngine;

pub const MOST_SWEEPS: usize = 60;
/// Two rows are orthogonal if their cosine is below this. A row shorter than this share of the trace counts as zero.
const SMALL: f64 = 1e-9;

pub fn engine(Sizes { train, test, pixels, components }: Sizes) -> CpuEngine<'static> {
    let (mut faces, mut eigenfaces) = (vec![0f32; (train + test) * pixels], vec![0f32; components * pixels]);
    CpuEngine::in_modules("plain loops, Jacobi's rotations", move |pool, inputs, outputs, laps| {
        let mut sums = vec![0; pixels];
        for face in inputs[0].bytes().chunks(pixels) {
            sums.iter_mut().zip(face).for_each(|(sum, &pixel)| *sum += u32::from(pixel));
        }
        let (mean, bytes) =
            (Vec::from_iter(sums.iter().map(|&sum| sum as f32 / train as f32)), [inputs[0].bytes(), inputs[1].bytes()]);
        pool.for_rows(&mut faces, pixels, pixels, |at, face| {
            let from = if at < train { &bytes[0][at * pixels..] } else { &bytes[1][(at - train) * pixels..] };
            face.iter_mut().zip(from).zip(&mean).for_each(|((value, &pixel), mean)| *value = f32::from(pixel) - mean);
        });
        laps.mark();

        let (face, mut gram) = (|at: usize| &faces[at * pixels..][..pixels], vec![0.0; train * train]);
        pool.for_rows(&mut gram, train, train * pixels, |row, values| {
            (0..=row).for_each(|column| values[column] = dot(face(row), face(column)));
        });
        (0..train * train)
            .filter(|at| at % train > at / train)
            .for_each(|at| gram[at] = gram[at % train * train + at / train]);
        laps.mark();

        orthogonalise(pool, &mut gram, train);
        let mut rows = Vec::from_iter(gram.chunks(train).map(|row| (dot(row, row).sqrt(), row)));
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let variances = outputs[1].values_mut::<f32>().iter_mut().zip(&rows);
        variances.for_each(|(variance, (value, _))| *variance = (value / (train - 1) as f64) as f32);
        laps.mark();

        pool.for_rows(&mut eigenfaces, pixels, train * pixels, |component, eigenface| {
            let (value, row) = rows[component];
            eigenface.fill(0.0);
            for (at, weight) in row.iter().enumerate() {
                let weight = (weight * normaliser(value, rows[0].0) / value.max(SMALL)) as f32;
                eigenface.iter_mut().zip(face(at)).for_each(|(sum, pixel)| *sum += weight * pixel);
            }
        });
        let mut places = vec![0.0; (train + test) * components];
        pool.for_rows(&mut places, components, components * pixels, |at, place| {
            place.iter_mut().zip(eigenfaces.chunks(pixels)).for_each(|(x, eigenface)| *x = dot(face(at), eigenface));
        });
        laps.mark();

        let ((known, unknown), people) = (places.split_at(train * components), inputs[2].values::<i32>());
        pool.for_rows(outputs[0].values_mut::<i32>(), 1, train * components, |at, label| {
            let own = &unknown[at * components..];
            let distances =
                known.chunks(components).map(|other| other.iter().zip(own).map(|(a, b)| (a - b).powi(2)).sum());
            label[0] = distances.zip(people).min_by(|a, b| f64::total_cmp(&a.0, &b.0)).map_or(0, |(_, &person)| person);
        });
        laps.mark();
        Ok(())
    })
}

fn dot<T: Copy + Into<f64>>(a: &[T], b: &[T]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| a.into() * b.into()).sum()
}

/// One-sided Jacobi: rotates pairs of rows until all are orthogonal. Each is then an eigenvector times its eigenvalue.
/// Neighbours swap as they rotate, so that in `side` rounds every row meets every other.
fn orthogonalise(pool: &ThreadPool, matrix: &mut [f64], side: usize) {
    let least = (SMALL * matrix.iter().step_by(side + 1).sum::<f64>()).powi(2);
    for _ in 0..MOST_SWEEPS {
        let rotated = AtomicBool::new(false);
        for round in 0..side {
            pool.for_rows(&mut matrix[round % 2 * side..], 2 * side, 16 * side, |_, pair| {
                let (a, b) = pair.split_at_mut(side);
                let (aa, bb, ab, mut tangent) = (dot(a, a), dot(b, b), dot(a, b), 0.0);
                if ab.abs() > SMALL * (aa * bb).sqrt() && aa.min(bb) > least {
                    let ratio = (bb - aa) / (2.0 * ab);
                    tangent = ratio.signum() / (ratio.abs() + (1.0 + ratio * ratio).sqrt());
                    rotated.store(true, Ordering::Relaxed);
                }
                let cosine = f64::sqrt(1.0 + tangent * tangent).recip();
                for (a, b) in a.iter_mut().zip(b) {
                    (*b, *a) = (cosine * (*a - tangent * *b), cosine * (*b + tangent * *a));
                }
            });
        }
        if !rotated.into_inner() {
            return;
        }
    }
}
