//! The `fem` workload: large deformations of a plane body, by four-node elements and central differences.

mod cuda;
mod mesh;
mod patches;
#[cfg(test)]
mod tests;
mod textbook;
mod tuned;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use self::mesh::Mesh;
use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem, within,
};
use crate::cpu::ThreadPool;
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::settings::field;
use crate::store::{Axis, Content, Figure, Line, Quantity};
use crate::target::{Engine, usable_threads};

const MOST_ELEMENTS: usize = 1 << 25;
/// Of the largest displacement.
const TOLERANCE: f64 = 1e-3;
/// The default step's share of the stable one, which shrinks as elements stretch.
const STEP_SHARE: f64 = 0.7;
const SHOWN_NODES: usize = 600;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
}

/// In SI units, or any that agree with each other.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    #[serde(deserialize_with = "field::positive")]
    length: f64,
    #[serde(deserialize_with = "field::positive")]
    height: f64,
    #[serde(deserialize_with = "elements")]
    elements: [usize; 2],
    #[serde(deserialize_with = "field::positive")]
    young: f64,
    #[serde(deserialize_with = "poisson")]
    poisson: f64,
    #[serde(deserialize_with = "field::positive")]
    density: f64,
    #[serde(deserialize_with = "field::not_negative")]
    gravity: f64,
    /// Each free node starts with a synthetic random velocity, of at most this along each axis.
    #[serde(deserialize_with = "field::not_negative")]
    start_speed: f64,
    #[serde(deserialize_with = "field::positive")]
    time_step: Option<f64>,
    #[serde(deserialize_with = "field::whole::<1, 100_000_000, _, _>")]
    steps: usize,
}

fn elements<'de, D: Deserializer<'de>>(from: D) -> Result<[usize; 2], D::Error> {
    field::one_or_two::<MOST_ELEMENTS, _, _>(from, "the number along each side, or [along, across]")
}

fn poisson<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    field::number_that(from, "a number from 0 to below 0.5", |ratio| (0.0..0.5).contains(&ratio))
}

impl Default for Parameters {
    fn default() -> Self {
        Self {
            length: 1.0,
            height: 0.1,
            elements: [40, 4],
            young: 1e6,
            poisson: 0.3,
            density: 1000.0,
            gravity: 2.0,
            start_speed: 0.0,
            time_step: None,
            steps: 2500,
        }
    }
}

/// What a step needs, as the kernels take it. Lamé's constants are divided by the density, so masses are areas.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Constants {
    lambda: f32,
    mu: f32,
    gravity: f32,
    time_step: f32,
    /// A slower node is taken to be at rest. Its products would be denormal, and slow.
    least_speed: f32,
}

impl Constants {
    /// Velocities are half a step behind, so their first change is half as large.
    fn kick(self, step: usize) -> f32 {
        if step == 0 { self.time_step / 2.0 } else { self.time_step }
    }
}

#[derive(Clone)]
pub struct Fem {
    mesh: Arc<Mesh>,
    constants: Constants,
    start_speed: f64,
    steps: usize,
}

fn pairs(array: &Array) -> &[[f32; 2]] {
    array.values().as_chunks().0
}

impl Benchmark for Fem {
    type Data = Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("one element", "parameters = { elements = 1, steps = 1 }"),
        ("a chain", "parameters = { elements = [701, 1], length = 70.0, start_speed = 0.1, steps = 2 }"),
        ("several patches", "parameters = { elements = [131, 37], start_speed = 0.3, steps = 27 }"),
        ("a long swing", "parameters = { elements = [10, 2], steps = 400 }"),
    ];
    const BENCHES: &[(&str, &str)] =
        &[("100000", "parameters = { elements = [1000, 100], start_speed = 0.1, steps = 10 }")];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::lower("largest_displacement", "Largest displacement")]
    }

    fn validate(parameters: &Parameters) -> Result<(), (&'static str, String)> {
        match parameters.elements {
            [along, across] if along * across > MOST_ELEMENTS => {
                Err(("elements", "that is over 2²⁵ elements; use fewer".into()))
            }
            _ => Ok(()),
        }
    }

    fn new(data: &Data, parameters: &Parameters) -> Result<Self> {
        let Parameters { length, height, elements, young, poisson, density, gravity, start_speed, steps, .. } =
            *parameters;
        let mesh = data.path.as_deref().map_or_else(|| Mesh::beam([length, height], elements), Mesh::read)?;
        let mu = young / density / (2.0 * (1.0 + poisson));
        let lambda = 2.0 * mu * poisson / (1.0 - 2.0 * poisson);
        let stable = mesh.stable_step(lambda, mu);
        let time_step = parameters.time_step.unwrap_or(STEP_SHARE * stable);
        if time_step > stable {
            return Err(Error::Input(format!(
                "a step of {time_step:e} is unstable on this mesh; lower `parameters.time_step` below {stable:.2e}, or remove it"
            )));
        }
        let least_speed = 1e-9 * (gravity * time_step).max(start_speed);
        let [lambda, mu, gravity, time_step, least_speed] =
            [lambda, mu, gravity, time_step, least_speed].map(|value| value as f32);
        if !(mu.is_normal() && time_step.is_normal() && (lambda + gravity + least_speed).is_finite()) {
            return Err(Error::Input(
                "the material's constants are beyond float32; give `parameters` in other units".into(),
            ));
        }
        let constants = Constants { lambda, mu, gravity, time_step, least_speed };
        Ok(Self { mesh: Arc::new(mesh), constants, start_speed, steps })
    }
}

impl Problem for Fem {
    fn outline(&self) -> Outline {
        let (nodes, elements) = (self.mesh.nodes.len(), self.mesh.elements.len());
        Outline {
            summary: format!(
                "{} steps of {:.2e} s on {elements} elements of {}",
                self.steps, self.constants.time_step, self.mesh.label
            ),
            data_hash: self.mesh.hash.clone(),
            inputs: vec![
                Layout::of::<f32>("nodes", &[nodes, 2]),
                Layout::of::<u32>("elements", &[elements, 4]),
                Layout::of::<f32>("inverse_mass", &[nodes]),
                Layout::of::<f32>("velocity", &[nodes, 2]),
                Layout::of::<f32>("constants", &[5]),
            ],
            outputs: vec![Layout::of::<f32>("displacement", &[nodes, 2])],
            working_bytes: 160.0 * nodes.max(elements) as f64,
            items: elements * self.steps,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        let (inverse_masses, mut random) = (self.mesh.inverse_masses(), Stream::new(0, 0));
        inputs[0].values_mut().copy_from_slice(self.mesh.nodes.as_flattened());
        inputs[1].values_mut().copy_from_slice(self.mesh.elements.as_flattened());
        inputs[2].values_mut().copy_from_slice(&inverse_masses);
        for (velocity, _) in
            inputs[3].values_mut().chunks_mut(2).zip(inverse_masses).filter(|&(_, inverse)| inverse > 0.0)
        {
            velocity.fill_with(|| random.symmetric(self.start_speed) as f32);
        }
        inputs[4].bytes_mut().copy_from_slice(bytemuck::bytes_of(&self.constants));
        let displacement = expected[0].values_mut::<f32>();
        textbook::Solver::<f64>::new(self).run(&ThreadPool::new(usable_threads())?, inputs, displacement);
        match displacement.iter().all(|value| value.is_finite()) {
            true => Ok(()),
            false => Err(Error::Failed("the motion became unstable; lower `parameters.time_step`, or the load".into())),
        }
    }

    fn check(&self, _: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        within::<f32>(&expected[0], &outputs[0], TOLERANCE * self.scores(expected)[0], "0.1% of the largest")
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        if engine == Engine::Tuned {
            return tuned::engine(level, self).with_short_loops(engine);
        }
        let mut solver = textbook::Solver::<f32>::new(self);
        CpuEngine::new("plain loops", move |pool, inputs, outputs| {
            solver.run(pool, inputs, outputs[0].values_mut());
            Ok(())
        })
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        match engine {
            Engine::Textbook => cuda::textbook(&modules[0], arrays, self),
            Engine::Tuned => cuda::tuned(&modules[0], arrays, self),
        }
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        vec![
            pairs(&outputs[0])
                .iter()
                .map(|&[x, y]| f64::from(x).powi(2) + f64::from(y).powi(2))
                .fold(0.0, f64::max)
                .sqrt(),
        ]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let (nodes, moved) = (&self.mesh.nodes, pairs(&outputs[0]));
        let line = |name: &str, share: f32| {
            let place = |at: usize| [0, 1].map(|axis| f64::from(nodes[at][axis] + share * moved[at][axis])).into();
            let points = (0..nodes.len()).step_by(nodes.len().div_ceil(SHOWN_NODES)).map(place).collect();
            Line { name: name.into(), points, scattered: true }
        };
        let [x, y] = ["x", "y"].map(|label| Axis { label: label.into(), logarithmic: false });
        let content = Content::Series { x, y, lines: vec![line("at rest", 0.0), line("at the end", 1.0)] };
        Some(Figure { title: "The body".into(), caption: "Its nodes, or some of them.".into(), content })
    }

    fn prefix(&self, element_steps: usize) -> Option<Box<dyn Problem>> {
        Some(Box::new(Self { steps: self.steps.min(element_steps.div_ceil(self.mesh.elements.len())), ..self.clone() }))
    }
}
