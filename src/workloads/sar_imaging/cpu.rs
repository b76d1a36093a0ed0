//! The CPU engines. The textbook one in float64 is the reference.

use std::f64::consts::TAU;

use fearless_simd::Level;
use num_complex::{Complex, Complex32};
use num_traits::{AsPrimitive, Float};
use rustfft::FftNum;

use super::radar::Radar;
use super::{complex, complex_mut};
use crate::cpu::fft::{self, Transform};
use crate::cpu::{ThreadPool, lanes};
use crate::error::Result;
use crate::target::usable_threads;
use crate::workloads::simple::{Array, CpuEngine};

const TASK_ROWS: usize = 16;

fn phases(inputs: &[Array]) -> &[[[f64; 3]; 3]] {
    bytemuck::cast_slice(inputs[2].values::<f64>())
}

pub fn reference(radar: &Radar, inputs: &[Array], image: &mut [Complex32]) -> Result<()> {
    let (pool, mut precise) = (ThreadPool::new(usable_threads())?, vec![Complex::<f64>::ZERO; image.len()]);
    focus(&pool, radar, &[radar.rows(), radar.range_length()].map(Transform::precise), inputs, &mut precise);
    image.iter_mut().zip(precise).for_each(|(to, from)| *to = Complex32::new(from.re as f32, from.im as f32));
    Ok(())
}

pub fn textbook(radar: &Radar) -> CpuEngine<'_> {
    let transforms = [radar.rows(), radar.range_length()].map(Transform::new);
    CpuEngine::new("rustfft, a pass to a step", move |pool, inputs, outputs| {
        (0..radar.frames).for_each(|_| focus(pool, radar, &transforms, inputs, complex_mut(&mut outputs[0])));
        Ok(())
    })
}

fn focus<T: FftNum + Float>(
    pool: &ThreadPool,
    radar: &Radar,
    transforms: &[Transform<T>; 2],
    inputs: &[Array],
    image: &mut [Complex<T>],
) where
    f64: AsPrimitive<T>,
{
    let ([azimuth, range], width, length) = (transforms, radar.range_samples, radar.range_length());
    let (echo, factors, phases) = (complex(&inputs[0]), complex(&inputs[1]), phases(inputs));
    let (zero, wide) =
        (Complex::new(T::zero(), T::zero()), |z: Complex32| Complex::new(f64::from(z.re).as_(), f64::from(z.im).as_()));
    pool.for_rows(image, width, width, |row, values| {
        for (column, value) in values.iter_mut().enumerate() {
            *value = echo.get(row * width + column).map_or(zero, |&sample| wide(sample) * wide(factors[row]));
        }
    });
    fft::map_columns(pool, None, image, width, &|_, column, scratch| azimuth.forward(column, scratch));
    pool.for_rows(image, width, width, |row, values| {
        values.iter_mut().for_each(|value| *value = *value * wide(factors[radar.rows() + row]));
    });
    fft::map_columns(pool, None, image, width, &|_, column, scratch| azimuth.forward(column, scratch));
    pool.for_rows(image, width, 100 * width, |row, values| {
        let rotate = |values: &mut [Complex<T>], step: usize, first: f64| {
            let [a, b, c] = phases[row][step];
            for (column, value) in values.iter_mut().enumerate() {
                let x = first + column as f64;
                *value = *value * Complex::cis((TAU * (a + b * x + c * x * x).fract()).as_());
            }
        };
        rotate(values, 0, 0.0);
        let (mut padded, scratch) = (values.to_vec(), &mut Vec::new());
        padded.resize(length, zero);
        range.forward(&mut padded, scratch);
        rotate(&mut padded[..length / 2], 1, 0.0);
        rotate(&mut padded[length / 2..], 1, -((length / 2) as f64));
        range.inverse(&mut padded, scratch);
        values.copy_from_slice(&padded[..width]);
        rotate(values, 2, 0.0);
    });
    fft::map_columns(pool, None, image, width, &|_, column, scratch| azimuth.inverse(column, scratch));
}

/// Three passes over memory, with the phases in vectors.
pub fn tuned(level: Level, radar: &Radar) -> CpuEngine<'_> {
    let (width, length) = (radar.range_samples, radar.range_length());
    let (azimuth, range) = (Transform::new(radar.rows()), Transform::new(length));
    CpuEngine::new(format!("rustfft, three passes, {}", lanes::name(level)), move |pool, inputs, outputs| {
        let (image, phases) = (complex_mut(&mut outputs[0]), phases(inputs));
        let (deramp, residual) = complex(&inputs[1]).split_at(radar.rows());
        for _ in 0..radar.frames {
            fft::map_columns(pool, Some(complex(&inputs[0])), image, width, &|_, column, scratch| {
                fft::multiply(level, &mut column[..radar.pulses], deramp);
                azimuth.forward(column, scratch);
                fft::multiply(level, column, residual);
                azimuth.forward(column, scratch);
            });
            pool.for_rows(image, TASK_ROWS * width, 100 * width, |task, rows| {
                let (mut padded, scratch) = (Vec::new(), &mut Vec::new());
                for (values, phases) in rows.chunks_mut(width).zip(&phases[task * TASK_ROWS..]) {
                    fft::rotate(level, values, 0, phases[0]);
                    let mut compress = |values: &mut [Complex32]| {
                        range.forward(values, scratch);
                        fft::rotate(level, &mut values[..length / 2], 0, phases[1]);
                        fft::rotate(level, &mut values[length / 2..], -((length / 2) as i32), phases[1]);
                        range.inverse(values, scratch);
                    };
                    if width == length {
                        compress(values);
                    } else {
                        values.clone_into(&mut padded);
                        padded.resize(length, Complex32::ZERO);
                        compress(&mut padded);
                        values.copy_from_slice(&padded[..width]);
                    }
                    fft::rotate(level, values, 0, phases[2]);
                }
            });
            fft::map_columns(pool, None, image, width, &|_, column, scratch| azimuth.inverse(column, scratch));
        }
        Ok(())
    })
}
