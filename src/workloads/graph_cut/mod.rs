//! The `graph_cut` workload: the maximum flow through a picture's grid of pixels, and the cut that it saturates.

mod cuda;
mod grid;
mod push_relabel;
mod search_trees;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::grid::Grid;
use super::simple::picture::{self, Source};
use super::simple::{Array, Benchmark, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem};
use crate::cpu::ThreadPool;
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::settings::field;
use crate::store::{Figure, Quantity};
use crate::target::{Engine, usable_threads};

/// Pixels and heights are counted in 32 bits.
const MOST_PIXELS: usize = 1 << 29;

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    /// An edge's two directions together must fit 16 bits.
    #[serde(deserialize_with = "field::up_to::<30_000, _, _>")]
    lambda: f64,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { lambda: 50.0 }
    }
}

pub struct GraphCut {
    source: Source,
    grid: Grid,
    lambda: f64,
}

impl Benchmark for GraphCut {
    type Data = picture::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("one pixel", "data = { name = 'noise', size = 1 }"),
        ("one row", "data = { name = 'noise', size = [300, 1] }"),
        ("one column", "data = { name = 'noise', size = [1, 300] }"),
        ("odd sides", "data = { name = 'noise', size = [67, 131] }\nparameters.lambda = 3000"),
        ("weak edges", "data = { name = 'noise', size = 64 }\nparameters.lambda = 0"),
        ("only the source", "data = { name = 'camera', size = 40 }"),
        ("the strongest edges", "data = { name = 'coins', size = [90, 70] }\nparameters.lambda = 30_000"),
        ("a photograph", "data = { name = 'chelsea', size = [200, 150] }\nparameters.lambda = 400"),
    ];
    const BENCHES: &[(&str, &str)] = &[("coins", "data.name = 'coins'")];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::higher("flow", "Maximum flow")]
    }

    fn new(data: &Self::Data, &Parameters { lambda }: &Parameters) -> Result<Self> {
        let source = Source::new(data)?;
        if source.pixels() > MOST_PIXELS {
            return Err(Error::Input(format!("a graph has at most {MOST_PIXELS} pixels; lower `data.size`")));
        }
        Ok(Self { grid: Grid::new(source.width, source.height, lambda), source, lambda })
    }
}

impl Problem for GraphCut {
    fn outline(&self) -> Outline {
        let shape = [self.grid.height, self.grid.width];
        Outline {
            summary: format!("{}, with λ = {}", self.source.summary(), self.lambda),
            data_hash: self.source.hash.clone(),
            inputs: vec![Layout::of::<u8>("image", &shape)],
            outputs: vec![Layout::of::<u8>("mask", &shape), Layout::of::<i64>("flow", &[1])],
            working_bytes: 44.0 * self.source.pixels() as f64,
            items: self.source.pixels(),
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        self.source.fill_grey(inputs[0].bytes_mut());
        let (image, mask, pool) = (inputs[0].bytes(), expected[0].bytes_mut(), ThreadPool::new(usable_threads())?);
        let flow = search_trees::solve(&pool, &self.grid, image, &mut Vec::new(), mask);
        // No flow exceeds any cut, so a cut of the same size proves both.
        if flow != self.grid.cut(image, mask) {
            return Err(Error::Failed("the reference's flow is not that of its cut; please report this".into()));
        }
        expected[1].values_mut()[0] = flow;
        Ok(())
    }

    fn cpu(&self, engine: Engine, _: Level) -> CpuEngine<'_> {
        let path = if engine == Engine::Tuned { "Boykov-Kolmogorov in merging strips" } else { "push-relabel" };
        let mut nodes = Vec::new();
        CpuEngine::new(path, move |pool, inputs, outputs| {
            let (image, mask) = (inputs[0].bytes(), outputs[0].bytes_mut());
            outputs[1].values_mut()[0] = match engine {
                Engine::Textbook => push_relabel::solve(pool, &self.grid, image, mask),
                Engine::Tuned => search_trees::solve(pool, &self.grid, image, &mut nodes, mask),
            };
            Ok(())
        })
        .with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, &self.grid)
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        vec![outputs[1].values::<i64>()[0] as f64]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let shade = |x, y| if outputs[0].bytes()[y * self.grid.width + x] == 0 { 255 } else { 0 };
        Some(picture::figure("The cut, with the sink's side in black", self.source.tile_size(), shade))
    }
}
