//! The `amt` workload: a two-dimensional inversion of audio-magnetotelluric soundings, over uneven ground.

mod band;
mod cuda;
mod edi;
mod forward;
mod inversion;
mod mesh;
mod panels;
mod survey;
#[cfg(test)]
mod tests;
mod textbook;
mod tuned;

use serde::{Deserialize, Serialize};

use self::forward::Model;
use self::inversion::Inversion;
use self::mesh::{Mesh, Sizes};
use self::survey::Survey;
use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem, picture,
};
use crate::cpu::ThreadPool;
use crate::cpu::lanes::{self, Level};
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::settings::field;
use crate::store::{Figure, Quantity};
use crate::target::{Engine, usable_threads};

/// Of each value, or of 1 for a smaller one.
const TOLERANCE: f64 = 1e-5;
const SHOWN_SIZE: [usize; 2] = [256, 128];

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    /// With none, a synthetic survey's own model gives the responses.
    #[serde(deserialize_with = "field::whole::<0, 100, _, _>")]
    iterations: usize,
    /// The weight of roughness, for each unit of the squared misfit.
    #[serde(deserialize_with = "smoothing")]
    smoothing: f64,
    #[serde(deserialize_with = "field::positive")]
    cell_width: Option<f64>,
    #[serde(deserialize_with = "field::positive")]
    first_layer: Option<f64>,
    #[serde(deserialize_with = "growth")]
    growth: f64,
}

fn smoothing<'de, D: serde::Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    field::between(from, 0.01, 1e6)
}

fn growth<'de, D: serde::Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    field::between(from, 1.0, 2.0)
}

impl Default for Parameters {
    fn default() -> Self {
        Self { iterations: 5, smoothing: 1.0, cell_width: None, first_layer: None, growth: 1.2 }
    }
}

pub struct Amt {
    survey: Survey,
    mesh: Mesh,
    parameters: Parameters,
}

impl Benchmark for Amt {
    type Data = survey::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        (
            "one station",
            "data = { stations = 1, frequencies = 1, band = [50, 50] }\nparameters = { iterations = 1, growth = 2 }",
        ),
        ("responses only", "data = { stations = 3, frequencies = 2 }\nparameters = { iterations = 0, growth = 1.05 }"),
        (
            "odd counts",
            "data = { stations = 9, frequencies = 3, band = [30, 900] }\nparameters = { iterations = 2, growth = 1.7, cell_width = 400 }",
        ),
    ];
    const BENCHES: &[(&str, &str)] = &[("8", "data = { stations = 8, frequencies = 6 }\nparameters.iterations = 1")];
    const MODULES: &[&str] = &["forward", "sensitivities", "solve"];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::lower("rms_misfit", "Misfit (root mean square, in errors)")]
    }

    fn new(data: &Self::Data, &parameters: &Parameters) -> Result<Self> {
        let survey = Survey::new(data)?;
        Ok(Self { mesh: Mesh::new(&survey, parameters).map_err(Error::Input)?, survey, parameters })
    }
}

impl Problem for Amt {
    fn outline(&self) -> Outline {
        let sizes @ Sizes { columns, layers, air, stations, frequencies } = self.mesh.sizes;
        let (cells, data, iterations) =
            (sizes.cells(), 4 * frequencies * stations.next_multiple_of(8), self.parameters.iterations);
        let dense = if iterations > 0 { cells.max(data).pow(2) + 2 * cells * data } else { 0 };
        let per_datum = |name| Layout::of::<f64>(name, &[2, frequencies, stations, 2]);
        Outline {
            summary: format!(
                "{iterations} iterations on {cells} cells, for {stations} stations and {frequencies} frequencies, {}",
                self.survey.label
            ),
            data_hash: self.survey.hash.clone(),
            warnings: self.survey.warnings.clone(),
            inputs: vec![
                Layout::of::<f64>("elements", &[columns, air + layers, 2, 4, 4]),
                Layout::of::<f64>("stations", &[stations, 2]),
                Layout::of::<f64>("omega_mu", &[frequencies]),
                per_datum("observed"),
                per_datum("weights"),
                Layout::of::<f64>("start", &[columns, layers]),
            ],
            outputs: vec![
                Layout::of::<f64>("resistivity", &[columns, layers]),
                per_datum("responses"),
                Layout::of::<f64>("misfits", &[iterations + 1]),
            ],
            working_bytes: 8.0 * dense as f64
                + 32.0 * (frequencies * sizes.nodes()) as f64 * (2 * sizes.pitch() + stations + 20) as f64,
            items: iterations.max(1),
            uses_float64: true,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        let (Self { survey, mesh, parameters }, pool) = (self, ThreadPool::new(usable_threads())?);
        inputs[0].values_mut().copy_from_slice(mesh.elements(survey).as_flattened().as_flattened().as_flattened());
        inputs[1].values_mut().copy_from_slice(mesh.stations(survey).as_flattened());
        inputs[2].values_mut().iter_mut().zip(&survey.hertz).for_each(|(to, hertz)| *to = hertz * survey::TWO_PI_MU);
        let truth = mesh.sample(|place| survey.resistivity_at(place).ln());
        let mut solver = textbook::Textbook::new(mesh.sizes, parameters.iterations > 0);
        let (observed, weights) = survey.soundings(|responses| {
            inversion::Solver::forward(&mut solver, &pool, Model::new(mesh.sizes, inputs, &truth), responses)
        });
        inputs[3].values_mut().copy_from_slice(&observed);
        inputs[4].values_mut().copy_from_slice(&weights);
        let start = inputs[5].values_mut();
        if parameters.iterations == 0 {
            start.copy_from_slice(&truth)
        } else {
            start.fill(survey.resistivity.ln())
        }
        Inversion { sizes: mesh.sizes, parameters: *parameters }.run(
            &mut solver,
            &pool,
            inputs,
            expected,
            &mut Default::default(),
        );
        match expected.iter().flat_map(Array::values::<f64>).all(|value| value.is_finite()) {
            true => Ok(()),
            false => Err(Error::Failed("the inversion diverged; raise `parameters.smoothing`".into())),
        }
    }

    fn check(&self, _: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        let mut share = 0f64;
        for (expected, output) in expected.iter().zip(outputs) {
            for (at, (right, found)) in expected.values::<f64>().iter().zip(output.values::<f64>()).enumerate() {
                match (found - right).abs() / (TOLERANCE * right.abs().max(1.0)) {
                    own @ ..=1.0 => share = share.max(own),
                    _ => {
                        return Err(Error::Wrong(format!(
                            "value {at} of `{}` is {found}, not {right}",
                            expected.layout().name
                        )));
                    }
                }
            }
        }
        Ok(Checked {
            summary: "the model, its responses and each misfit against the reference, to 10⁻⁵".into(), share
        })
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        let (sizes, parameters) = (self.mesh.sizes, self.parameters);
        let (path, mut solver): (_, Box<dyn inversion::Solver + Send>) = match engine {
            Engine::Textbook => (
                "plain loops, in model space".into(),
                Box::new(textbook::Textbook::new(sizes, parameters.iterations > 0)),
            ),
            Engine::Tuned => {
                (format!("in data space, {}", lanes::name(level)), Box::new(tuned::Tuned::new(level, sizes)))
            }
        };
        CpuEngine::in_modules(path, move |pool, inputs, outputs, laps| {
            Inversion { sizes, parameters }.run(solver.as_mut(), pool, inputs, outputs, laps);
            Ok(())
        })
        .with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.mesh.sizes)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, self.mesh.sizes, self.parameters)
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        vec![outputs[2].values()[self.parameters.iterations]]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let (survey, resistivity) = (&self.survey, outputs[0].values::<f64>());
        let [left, right] = survey.extent();
        let top = survey.ground.iter().fold(f64::MIN, |top, point| top.max(point[1]));
        let shade = |x: usize, y: usize| {
            let [x, down] = [x, y].map(|pixel| (pixel as f64 + 0.5) / SHOWN_SIZE[0] as f64 * (right - left));
            let cell = self.mesh.cell_at([left + x, survey.height_at(left + x) - top + down]);
            cell.map_or(255, |cell| (128.0 + 100.0 * (resistivity[cell] / survey.resistivity).log10()).min(240.0) as u8)
        };
        let caption = format!(
            "Under the profile's {:.0} m, to scale. Darker ground conducts better; the air is white.",
            right - left
        );
        Some(Figure { caption, ..picture::figure("Resistivity", SHOWN_SIZE, shade) })
    }
}
