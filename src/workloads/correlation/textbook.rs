//! A sum for each lag, and the whole signals through a library's FFT. In float64 the latter is the reference.

use num_complex::Complex;
use num_traits::Float;
use rustfft::FftNum;

use super::RUN;
use crate::cpu::ThreadPool;
use crate::cpu::fft::Transform;
use crate::workloads::simple::CpuEngine;

pub fn direct() -> CpuEngine<'static> {
    CpuEngine::new("plain loops", |pool, inputs, outputs| {
        let (x, y) = (inputs[0].values::<f32>(), inputs[1].values::<f32>());
        pool.for_rows(outputs[0].values_mut::<f32>(), 1, x.len().min(y.len()), |place, value| {
            let (x, y) = (&x[place.saturating_sub(y.len() - 1)..], &y[(y.len() - 1).saturating_sub(place)..]);
            let mut total = 0.0;
            for (x, y) in x.chunks(RUN).zip(y.chunks(RUN)) {
                total += f64::from(x.iter().zip(y).map(|(x, y)| x * y).sum::<f32>());
            }
            value[0] = total as f32;
        });
        Ok(())
    })
}

pub fn by_fft(lags: usize) -> CpuEngine<'static> {
    let mut engine = ByFft::new(lags, Transform::new);
    CpuEngine::new("rustfft, whole signals", move |pool, inputs, outputs| {
        engine.run(pool, inputs[0].values(), inputs[1].values(), outputs[0].values_mut());
        Ok(())
    })
}

pub struct ByFft<T> {
    transform: Transform<T>,
    /// For each signal, its spectrum and the transform's scratch.
    spectra: [[Vec<Complex<T>>; 2]; 2],
    length: usize,
}

impl<T: FftNum + Float + From<f32>> ByFft<T> {
    pub fn new(lags: usize, transform: fn(usize) -> Transform<T>) -> Self {
        let length = lags.next_power_of_two();
        Self { transform: transform(length), spectra: Default::default(), length }
    }

    pub fn run(&mut self, pool: &ThreadPool, x: &[f32], y: &[f32], values: &mut [f32]) {
        let Self { transform, spectra: [of_x, of_y], length } = self;
        let forward = |signal: &[f32], [spectrum, scratch]: &mut [Vec<Complex<T>>; 2]| {
            spectrum.clear();
            spectrum.extend(signal.iter().map(|&sample| Complex::new(sample.into(), T::zero())));
            spectrum.resize(*length, Complex::new(T::zero(), T::zero()));
            transform.forward(spectrum, scratch);
        };
        pool.for_rows(&mut [(x, &mut *of_x), (y, &mut *of_y)], 1, *length, |_, task| forward(task[0].0, task[0].1));
        let ([product, scratch], scale): (_, T) = (of_x, (*length as f32).recip().into());
        product.iter_mut().zip(&of_y[0]).for_each(|(x, y)| *x = *x * scale * y.conj());
        transform.inverse(product, scratch);
        // Negative lags wrap around to the end.
        for (place, value) in values.iter_mut().enumerate() {
            *value = product[(place + *length + 1 - y.len()) & (*length - 1)].re.to_f32().unwrap_or(f32::NAN);
        }
    }
}
