//! The `sar_imaging` workload: a sliding-spotlight radar's echoes, focused by deramping and chirp scaling.

mod cpu;
mod cuda;
mod echo;
mod quality;
mod radar;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::OnceLock;

use num_complex::Complex32;
use serde::{Deserialize, Serialize};

use self::radar::Radar;
use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem, picture, within,
};
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::settings::field;
use crate::store::{Content, Figure, Quantity};
use crate::target::Engine;
use crate::{hash, text};

/// Of the image's largest value.
const TOLERANCE: f64 = 2e-5;
const SERIAL: &str = "serial";
const SHOWN_TARGETS: usize = 8;
const SHOWN_DECIBELS: f32 = 50.0;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
}

pub struct SarImaging {
    radar: Radar,
    /// A file's name and echoes. Without one they are simulated.
    recorded: Option<(String, Vec<Complex32>)>,
    /// The reference's largest real or imaginary part.
    largest: OnceLock<f32>,
}

fn complex(array: &Array) -> &[Complex32] {
    bytemuck::cast_slice(array.values::<f32>())
}

fn complex_mut(array: &mut Array) -> &mut [Complex32] {
    bytemuck::cast_slice_mut(array.values_mut::<f32>())
}

impl Benchmark for SarImaging {
    type Data = Data;
    type Parameters = Radar;

    const PROBES: &[(&str, &str)] = &[
        ("one sample", "parameters = { pulses = 1, range_samples = 1, targets = [[0, 0]] }"),
        ("odd sides", "parameters = { pulses = 75, range_samples = 301, targets = [[0, 0], [9, 20]] }"),
        (
            "two passes, two frames",
            "parameters = { pulses = 700, range_samples = 200, frames = 2, targets = [[3, 0]] }",
        ),
        ("long rows", "parameters = { pulses = 9, range_samples = 8000, targets = [[0, 700]] }"),
        ("rows beyond shared memory", "parameters = { pulses = 3, range_samples = 16_390, targets = [[0, 0]] }"),
    ];
    const BENCHES: &[(&str, &str)] = &[("2048", "")];
    const VARIANTS: &[(Engine, &str)] = &[(Engine::Tuned, SERIAL)];

    fn score_columns() -> Vec<Quantity> {
        vec![
            Quantity::lower("azimuth_width_m", "Azimuth resolution (m)"),
            Quantity::lower("range_width_m", "Range resolution (m)"),
            Quantity::lower("pslr_db", "Highest sidelobe (dB)"),
            Quantity::lower("width_error_percent", "Worst width against theory (%)"),
            Quantity::lower("position_error_pixels", "Worst error of position (pixels)"),
        ]
    }

    fn validate(radar: &Radar) -> Result<(), (&'static str, String)> {
        radar.validate()
    }

    fn new(data: &Data, radar: &Radar) -> Result<Self> {
        let (mut radar, mut recorded) = (radar.clone(), None);
        if let Some(path) = &data.path {
            let (sides, echoes) = echo::read(path)?;
            [radar.pulses, radar.range_samples] = sides;
            radar.targets.get_or_insert_default();
            radar.validate().map_err(|(_, fault)| Error::in_file(path, format!("does not suit the radar: {fault}")))?;
            recorded = Some((text::name_of(path), echoes));
        }
        radar.check_targets().map_err(Error::Input)?;
        Ok(Self { radar, recorded, largest: OnceLock::new() })
    }
}

impl Problem for SarImaging {
    fn outline(&self) -> Outline {
        let (Radar { pulses, range_samples: samples, frames, .. }, rows) = (&self.radar, self.radar.rows());
        let origin = self.recorded.as_ref().map_or("synthetic point targets", |(name, _)| name);
        let times = if *frames > 1 { format!(", {frames} times") } else { String::new() };
        Outline {
            summary: format!("{pulses} pulses of {samples} samples of {origin}{times}"),
            data_hash: hash::digest(self.recorded.iter().map(|(_, echoes)| bytemuck::cast_slice::<_, u8>(echoes))),
            inputs: vec![
                Layout::of::<f32>("echo", &[*pulses, *samples, 2]),
                Layout::of::<f32>("azimuth_factors", &[2, rows, 2]),
                Layout::of::<f64>("range_phases", &[rows, 3, 3]),
            ],
            outputs: vec![Layout::of::<f32>("image", &[rows, *samples, 2])],
            working_bytes: 16.0 * (rows * self.radar.range_length()) as f64,
            items: frames * pulses * samples,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        match &self.recorded {
            Some((_, echoes)) => complex_mut(&mut inputs[0]).copy_from_slice(echoes),
            None => echo::simulate(&self.radar, complex_mut(&mut inputs[0])),
        }
        complex_mut(&mut inputs[1]).copy_from_slice(&self.radar.azimuth_factors());
        let phases = bytemuck::cast_slice_mut(inputs[2].values_mut::<f64>());
        phases.iter_mut().enumerate().for_each(|(row, phases)| *phases = self.radar.range_phases(row));
        cpu::reference(&self.radar, inputs, complex_mut(&mut expected[0]))
    }

    fn check(&self, _: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        within::<f32>(
            &expected[0],
            &outputs[0],
            TOLERANCE * f64::from(self.largest(&expected[0])),
            "2×10⁻⁵ of its peak",
        )
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        match engine {
            Engine::Textbook => cpu::textbook(&self.radar),
            Engine::Tuned => cpu::tuned(level, &self.radar),
        }
        .with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, card: Card) -> Kernels {
        cuda::kernels(engine, card, &self.radar)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, &self.radar)
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        quality::scores(&self.radar, complex(&outputs[0]))
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let (radar, image, largest) = (&self.radar, complex(&outputs[0]), self.largest(&outputs[0]));
        let shade = |value: Complex32| (255.0 * (1.0 + 20.0 * (value.norm() / largest).log10() / SHOWN_DECIBELS)) as u8;
        let width = radar.range_samples;
        if radar.targets().is_empty() {
            return Some(picture::figure("The image, over 50 dB", [width, radar.rows()], |x, y| {
                shade(image[y * width + x])
            }));
        }
        let patches = radar.targets().iter().take(SHOWN_TARGETS).map(|&target| {
            let (patch, caption) =
                (quality::Patch::around(radar, image, target), format!("{} m, {} m", target[0], target[1]));
            picture::reduced(caption, [quality::SIDE; 2], |x, y| shade(patch.at([y, x])))
        });
        let (caption, images) = ("Over 50 dB. Range runs across, and azimuth down.".into(), patches.collect());
        Some(Figure { title: "Focused targets".into(), caption, content: Content::ImageGrid { images } })
    }
}

impl SarImaging {
    fn largest(&self, image: &Array) -> f32 {
        *self.largest.get_or_init(|| image.values::<f32>().iter().fold(0.0, |largest, part| part.abs().max(largest)))
    }
}
