//! The `greyscale` workload: a weighted average of each pixel's red, green and blue.

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

use super::simple::picture::{self, Source};
use super::simple::{
    Array, Benchmark, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, NoParameters, Outline, Problem,
};
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::error::Result;
use crate::store::Figure;
use crate::target::Engine;

pub struct Greyscale(Source);

impl Benchmark for Greyscale {
    type Data = picture::Data;
    type Parameters = NoParameters;

    const PROBES: &[(&str, &str)] = &[
        ("one pixel", "data = { name = 'noise', size = 1 }"),
        ("less than a vector", "data = { name = 'noise', size = [5, 3] }"),
        ("whole vectors", "data = { name = 'noise', size = 256 }"),
        ("odd sides", "data = { name = 'noise', size = [1021, 67] }"),
        ("one long column", "data = { name = 'noise', size = [1, 600_000] }"),
        ("a photograph", "data.name = 'chelsea'"),
    ];
    const BENCHES: &[(&str, &str)] = &[("4096", "data.size = 4096")];

    fn new(data: &Self::Data, _: &NoParameters) -> Result<Self> {
        Source::new(data).map(Self)
    }
}

impl Problem for Greyscale {
    fn outline(&self) -> Outline {
        let Source { width, height, .. } = self.0;
        Outline {
            summary: self.0.summary(),
            data_hash: self.0.hash.clone(),
            inputs: vec![Layout::of::<u8>("rgb", &[height, width, 3])],
            outputs: vec![Layout::of::<u8>("image", &[height, width])],
            items: self.0.pixels(),
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        self.0.fill_rgb(inputs[0].bytes_mut());
        let pixels = expected[0].bytes_mut().par_iter_mut().zip(inputs[0].bytes().par_chunks(3));
        pixels.for_each(|(grey, pixel)| *grey = picture::luma(pixel));
        Ok(())
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        cpu::engine(engine, level, self.0.width)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, &self.0)
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        Some(self.0.figure("The picture in grey", &outputs[0]))
    }

    fn prefix(&self, pixels: usize) -> Option<Box<dyn Problem>> {
        Some(Box::new(Self(self.0.prefix(pixels))))
    }
}
