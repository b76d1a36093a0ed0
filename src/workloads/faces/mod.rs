//! The `faces` workload: recognition by the nearest neighbour among the faces' principal components.

mod cuda;
mod eigen;
mod gallery;
mod reference;
mod synthetic;
#[cfg(test)]
mod tests;
mod textbook;
mod tuned;

use serde::{Deserialize, Serialize};

use self::gallery::Gallery;
use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem, picture,
};
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::error::Result;
use crate::settings::field;
use crate::store::{Content, Figure, Quantity};
use crate::target::{Engine, usable_threads};

const SHOWN_FACES: usize = 8;

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    #[serde(deserialize_with = "field::count")]
    components: usize,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { components: 40 }
    }
}

#[derive(Clone, Copy)]
struct Sizes {
    train: usize,
    test: usize,
    pixels: usize,
    components: usize,
}

/// A component with less than this share of the first one's variance is rounding error, and is left out.
const LEAST_VARIANCE: f64 = 1e-6;

/// What turns an eigenvector of the Gram matrix into the weights of a unit eigenface.
fn normaliser(eigenvalue: f64, largest: f64) -> f64 {
    if eigenvalue > LEAST_VARIANCE * largest.max(1.0) { eigenvalue.sqrt().recip() } else { 0.0 }
}

pub struct Faces {
    gallery: Gallery,
    sizes: Sizes,
}

impl Benchmark for Faces {
    type Data = gallery::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("two faces", "data = { people = 2, pictures = 2, shape = [1, 9, 7] }"),
        ("one pixel", "data = { people = 5, pictures = 4, shape = [1, 1, 1] }"),
        ("more faces than pixels", "data = { people = 11, pictures = 7, shape = [1, 6, 5] }"),
        ("one component", "data = { people = 9, pictures = 4, shape = [1, 31, 23] }\nparameters.components = 1"),
        ("odd counts", "data = { people = 23, pictures = 5, shape = [1, 37, 29] }\nparameters.components = 17"),
        ("many tests", "data = { people = 4, pictures = 40, train = 2, shape = [3, 20, 16] }"),
    ];
    const BENCHES: &[(&str, &str)] = &[("100", "data.people = 20")];
    const MODULES: &[&str] = &["mean", "gram", "eigenvectors", "projection", "nearest"];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::higher("test_accuracy", "Test accuracy (%)")]
    }

    fn new(data: &Self::Data, parameters: &Parameters) -> Result<Self> {
        let gallery = Gallery::new(data)?;
        let [train, test] = gallery.people.each_ref().map(Vec::len);
        let components = parameters.components.min(train - 1);
        Ok(Self { sizes: Sizes { train, test, pixels: gallery.shape.size(), components }, gallery })
    }
}

impl Problem for Faces {
    fn outline(&self) -> Outline {
        let Sizes { train, test, pixels, components } = self.sizes;
        let floats = (train + test + components) * pixels + (usable_threads() + 8) * train * train;
        Outline {
            summary: format!("{components} components of {}", self.gallery.summary()),
            data_hash: self.gallery.hash.clone(),
            warnings: self.gallery.warnings.clone(),
            inputs: vec![
                Layout::of::<u8>("train", &[train, pixels]),
                Layout::of::<u8>("test", &[test, pixels]),
                Layout::of::<i32>("people", &[train]),
            ],
            outputs: vec![Layout::of::<i32>("labels", &[test]), Layout::of::<f32>("eigenvalues", &[components])],
            working_bytes: 4.0 * floats as f64,
            items: train + test,
            operations: Some((pixels * (train * train + 2 * components * (2 * train + test))) as f64),
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        for (split, faces) in inputs[..2].iter_mut().enumerate() {
            self.gallery.fill(split, faces.bytes_mut());
        }
        inputs[2].values_mut().copy_from_slice(&self.gallery.people[0]);
        reference::solve(self.sizes, self.gallery.names.len(), inputs, expected)
    }

    fn check(&self, _: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        reference::check(expected, outputs)
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        match engine {
            Engine::Textbook => textbook::engine(self.sizes),
            Engine::Tuned => tuned::engine(level, self.sizes),
        }
        .with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.sizes)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        match engine {
            Engine::Textbook => cuda::textbook(&modules[0], arrays, self.sizes),
            Engine::Tuned => cuda::tuned(&modules[0], arrays, self.sizes),
        }
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        let right = outputs[0].values::<i32>().iter().zip(&self.gallery.people[1]).filter(|(a, b)| a == b).count();
        vec![100.0 * right as f64 / self.sizes.test as f64]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let (gallery, shape) = (&self.gallery, self.gallery.shape);
        let shown = (0..self.sizes.test).step_by(self.sizes.test.div_ceil(SHOWN_FACES)).map(|at| {
            let mut face = vec![0; shape.size()];
            gallery.draw(1, at, &mut face);
            let [truth, label] = [gallery.people[1][at], outputs[0].values()[at]].map(|of| &gallery.names[of as usize]);
            let caption = format!("{truth}, taken for {label}");
            picture::reduced(caption, [shape.width, shape.height], |x, y| face[y * shape.width + x])
        });
        let content = Content::ImageGrid { images: shown.collect() };
        Some(Figure { title: "Test faces".into(), caption: "Some of them, evenly spaced.".into(), content })
    }
}
