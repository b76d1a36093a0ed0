//! The `deblock` workload: H.264's loop filter on one 4:2:0 frame, with its boundary strengths.

mod cuda;
mod edges;
mod source;
#[cfg(test)]
mod tests;
mod textbook;
mod tuned;

use serde::{Deserialize, Deserializer, Serialize};

use self::edges::{Edges, MACROBLOCK};
use self::source::Source;
use super::simple::{
    Array, Benchmark, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem, picture,
};
use crate::cpu::ThreadPool;
use crate::cpu::lanes::{self, Level};
use crate::cuda::{Card, Module};
use crate::error::Result;
use crate::settings::field;
use crate::store::Figure;
use crate::target::Engine;

/// As the slice header and the picture parameter set have them, with the filter's already doubled.
#[derive(Default, Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Offsets {
    #[serde(deserialize_with = "offset")]
    filter_offset_a: i32,
    #[serde(deserialize_with = "offset")]
    filter_offset_b: i32,
    #[serde(deserialize_with = "offset")]
    chroma_qp_offset: i32,
}

fn offset<'de, D: Deserializer<'de>>(from: D) -> Result<i32, D::Error> {
    let fits = |offset: f64| offset.fract() == 0.0 && offset.abs() <= 12.0;
    field::number_that::<_, f64>(from, "a whole number from -12 to 12", fits).map(|offset| offset as i32)
}

pub struct Deblock {
    source: Source,
    offsets: Offsets,
}

impl Benchmark for Deblock {
    type Data = source::Data;
    type Parameters = Offsets;

    const PROBES: &[(&str, &str)] = &[
        ("one macroblock", "data = { name = 'intra', size = 16 }"),
        ("one column", "data = { name = 'intra', size = [16, 200] }"),
        ("one row", "data.size = [600, 16]"),
        ("an I frame", "data = { name = 'intra', size = [208, 400] }"),
        ("a P frame", "data.size = [336, 304]"),
        (
            "strong filtering",
            "data.size = 208\nparameters = { filter_offset_a = 12, filter_offset_b = 12, chroma_qp_offset = 9 }",
        ),
        (
            "weak filtering",
            "data.size = 112\nparameters = { filter_offset_a = -12, filter_offset_b = -5, chroma_qp_offset = -12 }",
        ),
    ];
    const BENCHES: &[(&str, &str)] =
        &[("intra", "data = { name = 'intra', size = [1920, 1088] }"), ("predicted", "data.size = [1920, 1088]")];

    fn new(data: &Self::Data, offsets: &Offsets) -> Result<Self> {
        Ok(Self { source: Source::new(data)?, offsets: *offsets })
    }
}

impl Problem for Deblock {
    fn outline(&self) -> Outline {
        let [width, height] = self.source.size;
        let frame = |name| Layout::of::<u8>(name, &[3 * height / 2, width]);
        let per_macroblock = |name| Layout::of::<u8>(name, &[height / MACROBLOCK, width / MACROBLOCK]);
        Outline {
            summary: self.source.summary(),
            data_hash: self.source.hash.clone(),
            inputs: vec![
                frame("unfiltered"),
                per_macroblock("qp"),
                per_macroblock("intra"),
                Layout::of::<u8>("coded", &[height / 4, width / 4]),
                Layout::of::<i16>("vectors", &[height / 4, width / 4, 2]),
            ],
            outputs: vec![frame("frame")],
            items: width * height,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        self.source.fill(inputs);
        textbook::filter(
            &ThreadPool::new(1)?,
            &Edges::new(inputs, self.offsets),
            inputs[0].bytes(),
            expected[0].bytes_mut(),
        );
        Ok(())
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        let offsets = self.offsets;
        CpuEngine::new(
            if engine == Engine::Tuned { lanes::name(level) } else { "plain loops" },
            move |pool, inputs, outputs| {
                let (edges, unfiltered, frame) =
                    (Edges::new(inputs, offsets), inputs[0].bytes(), outputs[0].bytes_mut());
                match engine {
                    Engine::Textbook => textbook::filter(pool, &edges, unfiltered, frame),
                    Engine::Tuned => tuned::filter(pool, level, &edges, unfiltered, frame),
                }
                Ok(())
            },
        )
        .with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.offsets)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, self.source.size)
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let (size, luma) = (self.source.size, outputs[0].bytes());
        Some(picture::figure("The filtered frame's top left", size.map(|side| side.min(256)), |x, y| {
            luma[y * size[0] + x]
        }))
    }

    fn prefix(&self, pixels: usize) -> Option<Box<dyn Problem>> {
        Some(Box::new(Self { source: self.source.prefix(pixels), ..*self }))
    }
}
