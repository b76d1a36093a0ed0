//! The `geocode` workload: a radar scene resampled onto a grid of longitude and latitude, by an affine map to a block.

mod control;
mod cpu;
mod cuda;
mod map;
mod scene;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::control::Fit;
use self::map::{Affine, Cubic, Warp};
use self::scene::Scene;
use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem, picture,
};
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::settings::field;
use crate::store::{Figure, Quantity};
use crate::target::Engine;

/// Rounding accounts for a half. At a sharp edge of a bright scene, places in float32 can account for the rest.
const LARGEST_ERROR: f32 = 1.5;
/// An engine that truncated would pass this error in four pixels of ten.
const USUAL_ERROR: f32 = 0.6;
const MOST_UNUSUAL_SHARE: f64 = 0.1;
const LONGEST_SIDE: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    #[serde(deserialize_with = "field::whole::<1, 256, _, _>")]
    block: usize,
    /// The output's top left corner and its pixel, in degrees. By default it covers the control points.
    west: Option<f64>,
    north: Option<f64>,
    #[serde(deserialize_with = "field::positive")]
    step: Option<f64>,
    #[serde(deserialize_with = "picture::size")]
    size: Option<[usize; 2]>,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { block: 32, west: None, north: None, step: None, size: None }
    }
}

#[derive(Clone)]
pub struct Geocode {
    scene: Scene,
    warp: Warp,
    cubic: Cubic,
    fit_error: f64,
    /// Inside the scene. `generate` finds it.
    position_error: Cell<f64>,
}

impl Benchmark for Geocode {
    type Data = scene::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("a tiny scene", "data.size = 2"),
        ("odd sides", "data.size = [301, 187]"),
        ("blocks of 16", "data.size = 200\nparameters.block = 16"),
        ("odd blocks", "data.size = 150\nparameters.block = 21"),
        ("the exact map", "data.size = 60\nparameters.block = 1"),
        ("long blocks", "data.size = [700, 90]\nparameters.block = 200"),
        ("far beyond the scene", "data.size = 100\nparameters = { step = 3.0, west = -100, north = 100, size = 70 }"),
    ];
    const BENCHES: &[(&str, &str)] = &[("2048", "data.size = 2048")];

    fn score_columns() -> Vec<Quantity> {
        vec![
            Quantity::lower("position_error_px", "Largest distance from the exact map (pixels)"),
            Quantity::lower("fit_rms_px", "Error at the control points (pixels)"),
        ]
    }

    fn validate(parameters: &Parameters) -> Result<(), (&'static str, String)> {
        let corner = [("west", parameters.west), ("north", parameters.north)];
        match corner.into_iter().find(|(_, value)| value.is_some_and(|value| !value.is_finite())) {
            Some((key, _)) => Err((key, format!("`{key}` must be a number of degrees"))),
            None => Ok(()),
        }
    }

    fn new(data: &Self::Data, parameters: &Parameters) -> Result<Self> {
        let (scene, points) = Scene::new(data)?;
        let fit = Fit::new(&points).map_err(|fault| data.blame_points(fault))?;
        let ([least, most], step) = (fit.bounds, parameters.step.unwrap_or(fit.pixel_degrees()));
        let (west, north) = (parameters.west.unwrap_or(least[0]), parameters.north.unwrap_or(most[1]));
        let covering = [most[0] - west, north - least[1]].map(|degrees| (degrees / step).ceil());
        if parameters.size.is_none() && !covering.iter().all(|side| (1.0..=LONGEST_SIDE).contains(side)) {
            let [width, height] = covering;
            return Err(Error::Input(format!(
                "the output would have {width}×{height} pixels; check `west`, `north` and `step`, or give `parameters.size`"
            )));
        }
        let size = parameters.size.unwrap_or(covering.map(|side| side as usize));
        let warp = Warp { from: scene.size, to: size, block: parameters.block };
        let cubic = fit.on_grid(west, north, step);
        Ok(Self { scene, warp, cubic, fit_error: fit.error, position_error: Cell::default() })
    }
}

impl Problem for Geocode {
    fn outline(&self) -> Outline {
        let Warp { from, to: [width, height], block } = self.warp;
        Outline {
            summary: format!("{} onto {width}×{height}, in blocks of {block}", self.scene.summary()),
            data_hash: self.scene.hash.clone(),
            inputs: vec![Layout::of::<u16>("scene", &[from[1], from[0]]), Layout::of::<f64>("cubic", &[2, 4, 4])],
            outputs: vec![Layout::of::<u16>("image", &[height, width])],
            items: width * height,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        self.scene.fill(inputs[0].values_mut());
        inputs[1].values_mut().copy_from_slice(self.cubic.0.as_flattened().as_flattened());
        let (scene, warp @ Warp { block, .. }, cubic) = (inputs[0].values::<u16>(), self.warp, &self.cubic);
        // The reference is not rounded, so either side of a tie is right.
        expected[0] = Array::zeroed(&Layout::of::<f32>("image", &[warp.to[1], warp.to[0]]));
        let rows = expected[0].values_mut::<f32>().par_chunks_mut(warp.to[0]).enumerate();
        let errors = rows.map(|(v, row)| {
            let mut error = 0f64;
            for (left, part) in (0..).step_by(block).zip(row.chunks_mut(block)) {
                let affine = Affine::of_block(cubic, left, v / block * block, block);
                for (u, pixel) in part.iter_mut().enumerate() {
                    let (at, exact) = (affine.at(u, v % block), cubic.at(left + u, v));
                    if (0..2).all(|axis| (0.0..warp.from[axis] as f64).contains(&exact[axis])) {
                        error = error.max((at[0] - exact[0]).hypot(at[1] - exact[1]));
                    }
                    *pixel = warp.sample(scene, at) as f32;
                }
            }
            error
        });
        self.position_error.set(errors.reduce(|| 0.0, f64::max));
        Ok(())
    }

    fn check(&self, _: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        let pairs = || expected[0].values::<f32>().par_iter().zip(outputs[0].values::<u16>());
        let errors = || pairs().map(|(expected, &output)| (expected - f32::from(output)).abs());
        if let Some(at) = errors().position_first(|error| error.is_nan() || error > LARGEST_ERROR) {
            let place = [at / self.warp.to[0], at % self.warp.to[0]];
            return Err(Error::Wrong(format!("`image` differs from the reference, first at {place:?}")));
        }
        let (unusual, pixels) = (errors().filter(|&error| error > USUAL_ERROR).count(), errors().len());
        if unusual as f64 > MOST_UNUSUAL_SHARE * pixels as f64 + 1.0 {
            return Err(Error::Wrong(format!("`image` is not rounded to the nearest in {unusual} of {pixels} pixels")));
        }
        let summary = format!("all of `image` against float64, within {LARGEST_ERROR}, and 90% within {USUAL_ERROR}");
        Ok(Checked { summary, share: (errors().reduce(|| 0.0, f32::max) / LARGEST_ERROR).into() })
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        cpu::engine(engine, level, self.warp)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.warp)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, self.warp)
    }

    fn scores(&self, _: &[Array]) -> Vec<f64> {
        vec![self.position_error.get(), self.fit_error]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let image = outputs[0].values::<u16>();
        let lit = image.iter().filter(|&&value| value > 0).count().max(1);
        let mean = (image.iter().map(|&value| u64::from(value)).sum::<u64>() / lit as u64).max(1);
        let shade = |x: usize, y: usize| (110 * u64::from(image[y * self.warp.to[0] + x]) / mean).min(255) as u8;
        Some(picture::figure("The scene, with north up", self.warp.to, shade))
    }

    fn prefix(&self, pixels: usize) -> Option<Box<dyn Problem>> {
        let [width, height] = self.warp.to;
        Some(Box::new(Self {
            warp: Warp { to: [width, pixels.div_ceil(width).min(height)], ..self.warp },
            ..self.clone()
        }))
    }
}
