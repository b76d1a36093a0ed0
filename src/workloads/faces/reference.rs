//! The answer in float64, and the check against it.

use rayon::prelude::*;

use super::eigen::{Tridiagonal, add, dot, pitch};
use super::{Sizes, normaliser};
use crate::cpu::lanes::Level;
use crate::cpu::{ThreadPool, parallel};
use crate::error::{Error, Result};
use crate::target::usable_threads;
use crate::workloads::simple::{Array, Checked, Layout};

/// An eigenvalue may be off by the first share of itself, and the second of the largest.
const RELATIVE_ERROR: f64 = 1e-4;
const FLOOR: f64 = 1e-5;
/// Squared distances this close are a tie.
const TIE: f64 = 1e-3;

/// In place of each label, `expected[0]` gets a row that marks the people who are nearest.
pub fn solve(sizes: Sizes, people: usize, inputs: &[Array], expected: &mut [Array]) -> Result<()> {
    let (Sizes { train, test, pixels, components }, pool) = (sizes, ThreadPool::new(usable_threads())?);
    let rows = |split: usize| inputs[split].bytes().chunks(pixels);
    let mut mean = vec![0.0; pixels];
    rows(0).for_each(|face| mean.iter_mut().zip(face).for_each(|(sum, &pixel)| *sum += f64::from(pixel)));
    let centred = |face: &[u8]| {
        let values = face.iter().zip(&mean).map(|(&pixel, sum)| f64::from(pixel) - sum / train as f64);
        Vec::from_iter(values.chain(std::iter::repeat(0.0)).take(pitch(pixels)))
    };
    let (faces, mut gram) = (Vec::from_iter(rows(0).map(centred)), vec![0.0; train * pitch(train)]);
    parallel::for_chunks(&mut gram, 8 * pitch(train), |group, rows| {
        for (column, other) in faces.iter().enumerate().take(8 * group + 8) {
            rows.chunks_mut(pitch(train))
                .zip(&faces[8 * group..])
                .for_each(|(row, face)| row[column] = dot(face, other));
        }
    });
    let reduced = Tridiagonal::new(&pool, Level::new(), &mut gram, train);
    let values = reduced.eigenvalues(&pool, train);
    let variances = expected[1].values_mut::<f32>().iter_mut().zip(&values);
    variances.for_each(|(variance, value)| *variance = (value / (train - 1) as f64) as f32);

    // Float32 cannot tell on which side of the cut a component lies, if another is as large.
    let noise = FLOOR * values[0].max(1.0);
    let sure = values.iter().take_while(|&&value| value > values[components] + noise).count();
    let unsure = values.iter().take_while(|&&value| value >= values[components - 1] - noise).count();
    let vectors = reduced.eigenvectors(&pool, &values[..unsure]);
    let eigenface = |(vector, &value): (&[f64], &f64)| {
        let (mut eigenface, scale) = (vec![0.0; pitch(pixels)], normaliser(value, values[0]));
        faces.iter().zip(vector).for_each(|(face, weight)| add(&mut eigenface, weight * scale, face));
        eigenface
    };
    let eigenfaces: Vec<_> =
        parallel::map(unsure, |at| eigenface((&vectors[at * pitch(train)..][..pitch(train)], &values[at])));
    let project = |face: &Vec<f64>| Vec::from_iter(eigenfaces.iter().map(|eigenface| dot(eigenface, face)));
    let (known, labels): (Vec<_>, &[i32]) = (parallel::map(faces.len(), |at| project(&faces[at])), inputs[2].values());

    expected[0] = Array::zeroed(&Layout::of::<u8>("labels", &[test, people]));
    expected[0].bytes_mut().par_chunks_mut(people).zip(inputs[1].bytes().par_chunks(pixels)).for_each(
        |(marks, face)| {
            let own = project(&centred(face));
            let distance = |other: &[f64]| own.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
            let least = known.iter().map(|other| distance(other)).fold(f64::INFINITY, f64::min);
            let bound = (1.0 + TIE) * least + TIE * noise / train as f64;
            for (other, &person) in known.iter().zip(labels) {
                marks[person as usize] |= u8::from(distance(&other[..sure]) <= bound);
            }
        },
    );
    Ok(())
}

pub fn check(expected: &[Array], outputs: &[Array]) -> Result<Checked> {
    let (exact, mut share) = (expected[1].values::<f32>(), 0f64);
    for (at, (&value, &found)) in exact.iter().zip(outputs[1].values::<f32>()).enumerate() {
        let error = f64::from((found - value).abs())
            / (RELATIVE_ERROR * f64::from(value) + FLOOR * f64::from(exact[0].max(1.0)));
        if error.is_nan() || error > 1.0 {
            return Err(Error::Wrong(format!("eigenvalue {at} is {found}, not {value}")));
        }
        share = share.max(error);
    }
    let marks = expected[0].bytes().chunks(expected[0].layout().shape[1]);
    let is_wrong = |(marks, &label): (&[u8], &i32)| marks.get(label as usize) != Some(&1);
    if let Some(at) = marks.zip(outputs[0].values::<i32>()).position(is_wrong) {
        return Err(Error::Wrong(format!("`labels` differs from the reference, first at [{at}]")));
    }
    let summary =
        format!("all `labels` against float64, but for ties within {TIE}; `eigenvalues` within {RELATIVE_ERROR}");
    Ok(Checked { summary, share })
}
