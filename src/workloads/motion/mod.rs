//! The `motion` workload: for each 16×16 block of a video, the offset at which the frame before matches it best.

mod cuda;
mod elimination;
mod full;
mod search;
#[cfg(test)]
mod tests;
mod video;
mod y4m;

use std::cell::Cell;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::search::{BLOCK, Match, Search};
use self::video::Video;
use super::simple::{Array, Benchmark, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem};
use crate::cpu::lanes::{self, Level};
use crate::cpu::sad;
use crate::cuda::{Card, Module};
use crate::error::Result;
use crate::settings::field;
use crate::store::{Content, Figure, Picture, Quantity};
use crate::target::Engine;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    method: Method,
    /// The largest offset in each direction.
    #[serde(deserialize_with = "field::whole::<1, 64, _, _>")]
    range: usize,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { method: Method::Full, range: 16 }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Full,
    /// Global elimination: only the candidates with the least coarse costs get their SAD.
    Gea,
}

pub struct Motion {
    video: Video,
    parameters: Parameters,
    /// The full search's total, which `generate` finds.
    least_sad: Cell<u64>,
}

impl Benchmark for Motion {
    type Data = video::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("one block", "data = { size = 16, frames = 2 }"),
        ("a range wider than the frame", "data = { size = [50, 35], frames = 2 }\nparameters.range = 64"),
        ("range 1", "data = { size = [400, 48], frames = 2 }\nparameters.range = 1"),
        ("range 7", "data = { size = [176, 64], frames = 3 }\nparameters.range = 7"),
        ("range 16", "data = { size = [240, 80], frames = 2 }"),
        ("range 23", "data = { size = [112, 96], frames = 2 }\nparameters.range = 23"),
        ("ties", "data = { name = 'flat', size = [96, 64], frames = 2 }"),
        ("elimination, under 7 candidates", "data.size = [32, 16]\nparameters = { method = 'gea', range = 2 }"),
        ("elimination, range 16", "data = { size = [560, 64], frames = 3 }\nparameters.method = 'gea'"),
        ("elimination, range 64", "data = { size = 96, frames = 2 }\nparameters = { method = 'gea', range = 64 }"),
        ("elimination, ties", "data = { name = 'flat', size = [96, 64], frames = 2 }\nparameters.method = 'gea'"),
    ];
    const BENCHES: &[(&str, &str)] = &[
        ("full", "data = { size = [1280, 720], frames = 2 }"),
        ("gea", "data = { size = [1280, 720], frames = 2 }\nparameters.method = 'gea'"),
    ];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::lower("sad_total", "Total SAD"), Quantity::lower("sad_excess_percent", "SAD over the least (%)")]
    }

    fn new(data: &Self::Data, parameters: &Parameters) -> Result<Self> {
        Ok(Self { video: Video::new(data)?, parameters: *parameters, least_sad: Cell::default() })
    }
}

impl Motion {
    fn search(&self) -> Search {
        let Video { width, height, frames, .. } = self.video;
        Search { width, height, frames, range: self.parameters.range }
    }
}

impl Problem for Motion {
    fn outline(&self) -> Outline {
        let search @ Search { width, height, frames, range } = self.search();
        let method = if self.parameters.method == Method::Full { "full search" } else { "global elimination" };
        let blocks = [frames - 1, search.rows(), search.columns()];
        Outline {
            summary: format!("{method} within ±{range} in {}", self.video.summary()),
            data_hash: self.video.hash.clone(),
            inputs: vec![Layout::of::<u8>("luma", &[frames, height, width])],
            outputs: vec![
                Layout::of::<i8>("vectors", &[&blocks[..], &[2]].concat()),
                Layout::of::<u16>("sad", &blocks),
            ],
            items: search.blocks(),
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        self.video.fill(inputs[0].bytes_mut());
        let (search, luma) = (self.search(), inputs[0].bytes());
        let blocks = || (0..search.blocks()).into_par_iter().map(|index| search.block(index));
        let mut matches: Vec<Match> = blocks().map(|block| full::plain(search, luma, block)).collect();
        self.least_sad.set(matches.iter().map(|found| u64::from(found.cost())).sum());
        if self.parameters.method == Method::Gea {
            matches = blocks().map(|block| elimination::by_definition(search, luma, block)).collect();
        }
        search.write(&matches, expected);
        Ok(())
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        let (search, method) = (self.search(), self.parameters.method);
        let is_plain = engine == Engine::Textbook || method == Method::Full && !sad::is_native(level);
        let (mut matches, mut sums) = (vec![Match::NONE; search.blocks()], Vec::new());
        CpuEngine::new(if is_plain { "plain loops" } else { lanes::name(level) }, move |pool, inputs, outputs| {
            let luma = inputs[0].bytes();
            match (method, is_plain) {
                (Method::Full, true) => full::textbook(pool, search, luma, &mut matches),
                (Method::Full, false) => full::tuned(pool, level, search, luma, &mut matches),
                (Method::Gea, true) => elimination::textbook(pool, search, luma, &mut sums, &mut matches),
                (Method::Gea, false) => elimination::tuned(pool, level, search, luma, &mut sums, &mut matches),
            }
            search.write(&matches, outputs);
            Ok(())
        })
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.search(), self.parameters.method)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, self.search(), self.parameters.method)
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        let (total, least) =
            (outputs[1].values::<u16>().iter().map(|&sad| u64::from(sad)).sum::<u64>(), self.least_sad.get());
        vec![total as f64, 100.0 * (total - least) as f64 / least.max(1) as f64]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let search = self.search();
        let (width, height) = (search.columns().min(256), search.rows().min(256));
        let shade = |offset: i8| (128 + 127 * isize::from(offset) / search.range as isize) as u8;
        let picture = |(axis, caption): (usize, &str)| {
            let offset = |at: usize| outputs[0].values()[2 * (at / width * search.columns() + at % width) + axis];
            Picture {
                caption: caption.into(),
                width,
                height,
                pixels: (0..width * height).map(offset).map(shade).collect(),
            }
        };
        Some(Figure {
            title: "Motion vectors of the second frame".into(),
            caption: format!(
                "A pixel is a block of {BLOCK}×{BLOCK}. Black is an offset of −{0}, and white +{0}.",
                search.range
            ),
            content: Content::ImageGrid { images: [(0, "Across"), (1, "Down")].map(picture).into() },
        })
    }

    fn prefix(&self, blocks: usize) -> Option<Box<dyn Problem>> {
        let pairs = blocks.div_ceil(self.search().rows() * self.search().columns());
        Some(Box::new(Self {
            video: self.video.prefix(pairs + 1),
            parameters: self.parameters,
            least_sad: Cell::default(),
        }))
    }
}
