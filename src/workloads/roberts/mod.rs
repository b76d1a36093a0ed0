//! The `roberts` workload: edges, as the length of each pixel's two diagonal differences.

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;

use super::simple::picture::{self, Source};
use super::simple::{
    Array, Benchmark, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, NoParameters, Outline, Problem,
};
use crate::cpu::lanes::Level;
use crate::cpu::parallel;
use crate::cuda::{Card, Module};
use crate::error::Result;
use crate::store::Figure;
use crate::target::Engine;

pub struct Roberts(Source);

impl Benchmark for Roberts {
    type Data = picture::Data;
    type Parameters = NoParameters;

    const PROBES: &[(&str, &str)] = &[
        ("one pixel", "data = { name = 'noise', size = 1 }"),
        ("one row", "data = { name = 'noise', size = [777, 1] }"),
        ("rows shorter than a vector", "data = { name = 'noise', size = [5, 300] }"),
        ("a row and a pixel to a vector", "data = { name = 'noise', size = [15, 99] }"),
        ("rows longer than a task", "data = { name = 'noise', size = [40_002, 3] }"),
        ("whole vectors", "data = { name = 'noise', size = [4096, 2048] }"),
        ("odd sides", "data = { name = 'noise', size = [1021, 67] }"),
        ("one long column", "data = { name = 'noise', size = [1, 600_000] }"),
        ("a photograph", "data.name = 'chelsea'"),
    ];
    const BENCHES: &[(&str, &str)] = &[("4096", "data.size = 4096")];

    fn new(data: &Self::Data, _: &NoParameters) -> Result<Self> {
        Source::new(data).map(Self)
    }
}

impl Problem for Roberts {
    fn outline(&self) -> Outline {
        let Source { width, height, .. } = self.0;
        Outline {
            summary: self.0.summary(),
            data_hash: self.0.hash.clone(),
            inputs: vec![Layout::of::<u8>("grey", &[height, width])],
            outputs: vec![Layout::of::<u8>("image", &[height, width])],
            items: self.0.pixels(),
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        self.0.fill_grey(inputs[0].bytes_mut());
        let (Source { width, height, .. }, grey) = (&self.0, inputs[0].bytes());
        let at = |y: usize, x: usize| grey[y.min(height - 1) * width + x.min(width - 1)];
        parallel::for_chunks(expected[0].bytes_mut(), *width, |y, row| {
            for (x, edge) in row.iter_mut().enumerate() {
                *edge = magnitude(at(y, x).abs_diff(at(y + 1, x + 1)), at(y, x + 1).abs_diff(at(y + 1, x)));
            }
        });
        Ok(())
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        cpu::engine(engine, level, self.0.width)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.0.width)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, &self.0)
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        Some(self.0.figure("Edges by the Roberts cross", &outputs[0]))
    }

    fn prefix(&self, pixels: usize) -> Option<Box<dyn Problem>> {
        Some(Box::new(Self(self.0.prefix(pixels))))
    }
}

/// The reference's rounded root, in whole numbers: half of the root of four times the square, rounded up.
fn magnitude(a: u8, b: u8) -> u8 {
    (4 * (u32::from(a).pow(2) + u32::from(b).pow(2))).isqrt().div_ceil(2).min(255) as u8
}
