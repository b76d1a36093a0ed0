//! The `wavelet` workload: the integer 5/3 wavelet with adaptive directional lifting (ADL), and its exact inverse.

mod cuda;
mod lifting;
#[cfg(test)]
mod tests;
mod textbook;
mod transform;
mod tuned;

use serde::{Deserialize, Serialize};

use self::transform::{Shape, Transform};
use super::simple::picture::{self, Source};
use super::simple::{Array, Benchmark, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem};
use crate::cpu::ThreadPool;
use crate::cpu::lanes::{self, Level};
use crate::cuda::{Card, Module};
use crate::error::Result;
use crate::settings::field;
use crate::store::{Figure, Quantity};
use crate::target::{Engine, usable_threads};

/// Sides are cropped to a multiple of this, so that they can be halved at every level.
const GRAIN: usize = 32;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    #[serde(deserialize_with = "field::whole::<1, 5, _, _>")]
    levels: usize,
    /// Without it every direction is 0, which is JPEG 2000's lossless wavelet.
    adaptive: bool,
    operation: Operation,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { levels: 1, adaptive: true, operation: Operation::Forward }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Forward,
    Inverse,
}

pub struct Wavelet {
    source: Source,
    parameters: Parameters,
}

impl Benchmark for Wavelet {
    type Data = picture::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("down to one pixel", "data = { name = 'noise', size = 32 }\nparameters.levels = 5"),
        ("part blocks", "data = { name = 'noise', size = [161, 97] }\nparameters.levels = 4"),
        ("wider than a task", "data.size = [1120, 32]"),
        ("not adaptive", "data.size = [96, 160]\nparameters = { adaptive = false, levels = 2 }"),
        ("inverse", "data.size = [288, 96]\nparameters = { operation = 'inverse', levels = 3 }"),
        (
            "inverse of noise",
            "data = { name = 'noise', size = 96 }\nparameters = { operation = 'inverse', levels = 5 }",
        ),
    ];
    const BENCHES: &[(&str, &str)] = &[("1024", "data.size = 1024")];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::lower("detail_mean", "Mean absolute detail")]
    }

    fn new(data: &Self::Data, parameters: &Parameters) -> Result<Self> {
        Ok(Self { source: Source::new(data)?.cropped(GRAIN)?, parameters: *parameters })
    }
}

impl Wavelet {
    fn shape(&self) -> Shape {
        let Parameters { levels, adaptive, .. } = self.parameters;
        Shape { width: self.source.width, height: self.source.height, levels, is_adaptive: adaptive }
    }

    fn is_forward(&self) -> bool {
        self.parameters.operation == Operation::Forward
    }

    fn is_detail(&self, at: usize) -> bool {
        let Shape { width, height, levels, .. } = self.shape();
        at % width >= width >> levels || at / width >= height >> levels
    }
}

impl Problem for Wavelet {
    fn outline(&self) -> Outline {
        let shape @ Shape { width, height, levels, .. } = self.shape();
        let image = vec![Layout::of::<u8>("image", &[height, width])];
        let bands = vec![
            Layout::of::<i16>("coefficients", &[height, width]),
            Layout::of::<i8>("directions", &[shape.directions()]),
        ];
        let (action, inputs, outputs) =
            if self.is_forward() { ("", image, bands) } else { ("the inverse of ", bands, image) };
        let summary =
            format!("{action}{levels} level{} on {}", if levels == 1 { "" } else { "s" }, self.source.summary());
        Outline {
            summary,
            data_hash: self.source.hash.clone(),
            inputs,
            outputs,
            items: width * height,
            working_bytes: 6.0 * (width * height) as f64,
            ..Outline::default()
        }
    }

    /// The inverse must give back the picture itself.
    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        let (image, bands) = if self.is_forward() { (inputs, expected) } else { (expected, inputs) };
        self.source.fill_grey(image[0].bytes_mut());
        Transform::new(self.shape(), None).forward(&ThreadPool::new(usable_threads())?, &image[0], bands);
        Ok(())
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        let (level, is_forward) = ((engine == Engine::Tuned).then_some(level), self.is_forward());
        let mut transform = Transform::new(self.shape(), level);
        CpuEngine::new(level.map_or("plain loops", lanes::name), move |pool, inputs, outputs| {
            match is_forward {
                true => transform.forward(pool, &inputs[0], outputs),
                false => transform.inverse(pool, inputs, &mut outputs[0]),
            }
            Ok(())
        })
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, self.shape(), self.is_forward())
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        let Some(coefficients) = self.is_forward().then(|| outputs[0].values::<i16>()) else { return Vec::new() };
        let details = (0..coefficients.len()).filter(|&at| self.is_detail(at));
        let (sum, count) =
            details.fold((0.0, 0.0), |(sum, count), at| (sum + f64::from(coefficients[at]).abs(), count + 1.0));
        vec![sum / count]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let coefficients = self.is_forward().then(|| outputs[0].values::<i16>())?;
        let shade = |at: usize| {
            if self.is_detail(at) { coefficients[at].saturating_abs().saturating_mul(8) } else { coefficients[at] }
        };
        let title = "The bands, with the details' magnitudes 8 times as bright";
        Some(picture::figure(title, [self.source.width, self.source.height], |x, y| {
            shade(y * self.source.width + x).clamp(0, 255) as u8
        }))
    }

    fn prefix(&self, pixels: usize) -> Option<Box<dyn Problem>> {
        Some(Box::new(Self { source: self.source.prefix(pixels.next_multiple_of(GRAIN * self.source.width)), ..*self }))
    }
}
