//! The `partition` workload: tasks shared between hardware and software by a genetic algorithm with repair.
//!
//! Draws come from a hash and costs are whole numbers, so every engine breeds the same individuals.

mod cuda;
mod graph;
mod search;
#[cfg(test)]
mod tests;
mod tuned;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use self::graph::{Graph, MOST_TASKS};
use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem,
};
use crate::cpu::ThreadPool;
use crate::cpu::lanes::{self, Level};
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::random;
use crate::settings::field;
use crate::store::Quantity;
use crate::target::{Engine, usable_threads};

const ONE_STREAM: &str = "one-stream";
/// The tasks that change sides in each child.
const MUTATIONS: usize = 3;
/// A peer's hardware may cost so much more than the reference's.
const PEER_TOLERANCE: f64 = 1.1;

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
    /// Without a file, a synthetic graph of so many.
    #[serde(deserialize_with = "field::whole::<1, MOST_TASKS, _, _>")]
    tasks: usize,
}

impl Default for Data {
    fn default() -> Self {
        Self { path: None, tasks: 200 }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    #[serde(deserialize_with = "field::whole::<1, 65_536, _, _>")]
    population: usize,
    #[serde(deserialize_with = "field::whole::<1, 1_000_000, _, _>")]
    generations: usize,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { population: 256, generations: 200 }
    }
}

pub struct Partition {
    graph: Arc<Graph>,
    parameters: Parameters,
    bound: OnceLock<f64>,
}

impl Benchmark for Partition {
    type Data = Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("one task", "data.tasks = 1\nparameters = { population = 1, generations = 1 }"),
        ("whole words", "data.tasks = 64\nparameters = { population = 32, generations = 8 }"),
        ("odd counts", "data.tasks = 1077\nparameters = { population = 37, generations = 5 }"),
    ];
    const BENCHES: &[(&str, &str)] =
        &[("2000", "data.tasks = 2000\nparameters = { population = 1024, generations = 4 }")];
    const VARIANTS: &[(Engine, &str)] = &[(Engine::Textbook, ONE_STREAM)];

    fn score_columns() -> Vec<Quantity> {
        vec![
            Quantity::lower("hardware_cost", "Hardware cost"),
            Quantity::lower("gap_percent", "Over a proved lower bound (%)"),
        ]
    }

    fn new(data: &Data, &parameters: &Parameters) -> Result<Self> {
        let graph = data.path.as_deref().map_or_else(|| Ok(Graph::synthetic(data.tasks)), Graph::read)?;
        Ok(Self { graph: Arc::new(graph), parameters, bound: OnceLock::new() })
    }
}

impl Problem for Partition {
    fn outline(&self) -> Outline {
        let (Parameters { population, generations }, graph, tasks) =
            (self.parameters, &self.graph, self.graph.tasks.len());
        Outline {
            summary: format!(
                "{generations} generations of {population} on {tasks} tasks and {} edges, {}",
                graph.edges.len(),
                graph.label
            ),
            data_hash: graph.hash.clone(),
            inputs: vec![
                Layout::of::<i32>("tasks", &[tasks, 4]),
                Layout::of::<i32>("links", &[graph.links.len(), 2]),
                Layout::of::<i32>("limit", &[1]),
                Layout::of::<u32>("key", &[1]),
                Layout::of::<u32>("numbers", &[tasks]),
            ],
            outputs: vec![Layout::of::<u8>("assignment", &[tasks]), Layout::of::<i32>("cost", &[1])],
            working_bytes: (population * (tasks + 64)) as f64,
            items: population * generations,
            is_seeded: true,
            ..Outline::default()
        }
    }

    fn generate(&self, seed: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        inputs[0].bytes_mut().copy_from_slice(bytemuck::cast_slice(&self.graph.tasks));
        inputs[1].values_mut().copy_from_slice(self.graph.links.as_flattened());
        inputs[2].values_mut()[0] = self.graph.limit;
        inputs[3].values_mut()[0] = random::key(seed);
        inputs[4].values_mut().copy_from_slice(&self.graph.numbers);
        search::search(&ThreadPool::new(usable_threads())?, &self.graph, self.parameters, None, inputs, expected);
        Ok(())
    }

    /// A peer may search otherwise.
    fn check_peer(&self, _: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        let (assignment, limit) = (outputs[0].bytes(), self.graph.limit);
        let [load, cost] = self.graph.costs(|task| assignment[self.graph.numbers[task] as usize] == 1);
        let [stated, reference] = [outputs, expected].map(|arrays| arrays[1].values::<i32>()[0]);
        let ratio = f64::from(cost) / f64::from(reference).max(f64::MIN_POSITIVE);
        if assignment.iter().any(|&side| side > 1) || load > limit || cost != stated || ratio > PEER_TOLERANCE {
            return Err(Error::Wrong(format!(
                "`assignment` takes {load} of {limit} and costs {cost}; `cost` is {stated}, and the reference's {reference}"
            )));
        }
        let share = (ratio - 1.0).max(0.0) / (PEER_TOLERANCE - 1.0);
        Ok(Checked {
            summary: "a feasible partition of the stated cost, at most 10% over the reference's".into(),
            share,
        })
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        let level = (engine == Engine::Tuned).then_some(level);
        CpuEngine::new(level.map_or("plain loops", lanes::name), move |pool, inputs, outputs| {
            search::search(pool, &self.graph, self.parameters, level, inputs, outputs);
            Ok(())
        })
        .with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        match engine {
            Engine::Textbook => cuda::with_the_cpu(&modules[0], arrays, self),
            Engine::Tuned => cuda::tuned(&modules[0], arrays, self),
        }
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        let (cost, bound) =
            (f64::from(outputs[1].values::<i32>()[0]), *self.bound.get_or_init(|| self.graph.lower_bound()));
        vec![cost, 100.0 * (cost - bound) / bound.max(1.0)]
    }
}
