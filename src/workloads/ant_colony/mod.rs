//! The `ant_colony` workload: the max-min ant system on a travelling salesman's problem.
//!
//! Draws come from a hash, and an ant's roulette has whole-number weights, whose sums do not depend on their order. So
//! every engine builds the same tours.

mod colony;
mod cpu;
mod cuda;
#[cfg(test)]
mod tests;
mod tsplib;

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};

use self::tsplib::{Cities, MOST_CITIES};
use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem,
};
use crate::cpu::ThreadPool;
use crate::cpu::lanes::{self, Level};
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::random;
use crate::settings::field;
use crate::store::{Content, Figure, Quantity};
use crate::target::{Engine, usable_threads};

/// An ant chooses among so many nearest cities while any is unvisited.
const CANDIDATES: usize = 20;
/// In each iteration whose number is a multiple of this, the best tour so far lays its trail.
const BEST_EVERY: usize = 25;
/// A peer's tour may be so much longer than the reference's.
const PEER_TOLERANCE: f64 = 1.1;

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
    /// Without a file, so many synthetic cities.
    #[serde(deserialize_with = "field::whole::<2, MOST_CITIES, _, _>")]
    cities: usize,
}

impl Default for Data {
    fn default() -> Self {
        Self { path: None, cities: 200 }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    #[serde(deserialize_with = "field::whole::<1, 65_536, _, _>")]
    ants: usize,
    #[serde(deserialize_with = "field::whole::<1, 10_000_000, _, _>")]
    iterations: usize,
    #[serde(deserialize_with = "evaporation")]
    evaporation: f64,
}

fn evaporation<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    field::between(from, 1e-4, 1.0)
}

impl Default for Parameters {
    fn default() -> Self {
        Self { ants: 25, iterations: 1000, evaporation: 0.02 }
    }
}

#[derive(Clone)]
pub struct AntColony {
    cities: Cities,
    parameters: Parameters,
}

/// The input arrays.
#[derive(Clone, Copy)]
struct Map<'a> {
    count: usize,
    distances: &'a [u32],
    /// Each city's nearest. Where there are too few, the city itself fills the list.
    neighbours: &'a [[u32; CANDIDATES]],
    /// The first trails, the evaporation, and the least trail as a share of the most.
    trails: [f32; 3],
    key: u32,
}

impl<'a> Map<'a> {
    fn of(inputs: &'a [Array]) -> Self {
        let (neighbours, trails) = (inputs[1].values().as_chunks().0, inputs[2].values().as_chunks().0[0]);
        Self { count: neighbours.len(), distances: inputs[0].values(), neighbours, trails, key: inputs[3].values()[0] }
    }
}

fn length_of(tour: &[u32], distance: impl Fn(usize, usize) -> u32) -> u64 {
    let next = tour.iter().cycle().skip(1);
    tour.iter().zip(next).map(|(&from, &to)| u64::from(distance(from as usize, to as usize))).sum()
}

impl Benchmark for AntColony {
    type Data = Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("two cities", "data.cities = 2\nparameters = { ants = 1, iterations = 1 }"),
        (
            "fewer cities than candidates",
            "data.cities = 7\nparameters = { ants = 3, iterations = 30, evaporation = 1 }",
        ),
        ("odd counts", "data.cities = 67\nparameters = { ants = 9, iterations = 53, evaporation = 0.3 }"),
        ("many cities", "data.cities = 523\nparameters = { ants = 37, iterations = 2 }"),
    ];
    const BENCHES: &[(&str, &str)] = &[("500", "data.cities = 500\nparameters = { ants = 500, iterations = 2 }")];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::lower("tour_length", "Length of the best tour")]
    }

    fn new(data: &Data, &parameters: &Parameters) -> Result<Self> {
        Ok(Self {
            cities: data.path.as_deref().map_or_else(|| Ok(Cities::synthetic(data.cities)), Cities::read)?,
            parameters,
        })
    }
}

impl Problem for AntColony {
    fn outline(&self) -> Outline {
        let (count, Parameters { ants, iterations, .. }) = (self.cities.count, self.parameters);
        Outline {
            summary: format!("{iterations} iterations of {ants} ants on {count} cities, {}", self.cities.label),
            data_hash: self.cities.hash.clone(),
            inputs: vec![
                Layout::of::<u32>("distances", &[count, count]),
                Layout::of::<u32>("neighbours", &[count, CANDIDATES]),
                Layout::of::<f32>("trails", &[3]),
                Layout::of::<u32>("key", &[1]),
            ],
            outputs: vec![Layout::of::<u32>("tour", &[count]), Layout::of::<i64>("length", &[1])],
            working_bytes: (count * (12 * count + 8 * ants)) as f64,
            items: ants * iterations,
            is_seeded: true,
            ..Outline::default()
        }
    }

    fn generate(&self, seed: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        let (pool, count, evaporation) =
            (ThreadPool::new(usable_threads())?, self.cities.count, self.parameters.evaporation);
        let [distances, neighbours, trails, key] = inputs else { unreachable!("there are four inputs") };
        pool.for_rows(distances.values_mut(), count, 10 * count, |from, row| {
            row.iter_mut().enumerate().for_each(|(to, distance)| *distance = self.cities.distance(from, to));
        });
        let distances = distances.values::<u32>();
        pool.for_rows(neighbours.values_mut::<u32>(), CANDIDATES, 10 * count, |from, nearest| {
            let mut others = Vec::from_iter(
                (0..count).filter(|&to| to != from).map(|to| u64::from(distances[from * count + to]) << 32 | to as u64),
            );
            others.sort_unstable();
            nearest
                .iter_mut()
                .enumerate()
                .for_each(|(at, city)| *city = others.get(at).map_or(from as u32, |&other| other as u32));
        });
        let chance = 0.05f64.powf(1.0 / count as f64);
        let first = (evaporation * colony::greedy_length(count, distances).max(1) as f64).recip();
        trails.values_mut().copy_from_slice(
            &[first, evaporation, ((1.0 - chance) / (10.0 * chance)).min(1.0)].map(|value| value as f32),
        );
        key.values_mut()[0] = random::key(seed);
        colony::Colony::new(count, self.parameters).run(&pool, None, Map::of(inputs), expected);
        Ok(())
    }

    /// A peer may draw otherwise.
    fn check_peer(&self, _: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        let mut visited = outputs[0].values::<u32>().to_vec();
        visited.sort_unstable();
        if !visited.into_iter().eq(0..self.cities.count as u32) {
            return Err(Error::Wrong("`tour` does not visit each city once".into()));
        }
        let (length, reference, stated) =
            (self.scores(outputs)[0], self.scores(expected)[0], outputs[1].values::<i64>()[0]);
        if stated as f64 != length || length > PEER_TOLERANCE * reference {
            return Err(Error::Wrong(format!(
                "`tour` has length {length}; `length` is {stated}, and the reference's {reference}"
            )));
        }
        let share = (length / reference.max(1.0) - 1.0).max(0.0) / (PEER_TOLERANCE - 1.0);
        Ok(Checked { summary: "a whole tour of the stated length, at most 10% over the reference's".into(), share })
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        let (level, mut colony) =
            ((engine == Engine::Tuned).then_some(level), colony::Colony::new(self.cities.count, self.parameters));
        CpuEngine::new(level.map_or("plain loops", lanes::name), move |pool, inputs, outputs| {
            colony.run(pool, level, Map::of(inputs), outputs);
            Ok(())
        })
        .with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, self)
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        vec![length_of(outputs[0].values(), |from, to| self.cities.distance(from, to)) as f64]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let tour = outputs[0].values::<u32>();
        let points =
            tour.iter().chain(&tour[..1]).map(|&city| self.cities.places.get(city as usize).map(|&[x, y]| (x, y)));
        let content = Content::line(["x", "y"], "tour", points.collect::<Option<_>>()?);
        Some(Figure { title: "The best tour".into(), caption: "From the first seed.".into(), content })
    }
}
