//! The `olap` workload: the 13 queries of the Star Schema Benchmark, on the CPU, on the GPU, or shared between them.

mod cpu;
mod cuda;
mod plan;
mod queries;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::plan::Plan;
use self::queries::Query;
use super::simple::{Array, Benchmark, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem};
use crate::cpu::ThreadPool;
use crate::cpu::lanes::{self, Level};
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::ssb::{self, Tables};
use crate::store::{Categories, Content, Figure, Quantity};
use crate::target::{Engine, usable_threads};

const SHARED: &str = "shared";
const SHOWN_GROUPS: usize = 12;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    query: Query,
}

pub struct Olap {
    tables: Arc<Tables>,
    plan: Arc<Plan>,
}

impl Benchmark for Olap {
    type Data = ssb::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("one fact", "data.scale = 1e-7\nparameters.query = '1.3'"),
        ("no group", "data.scale = 0.01231\nparameters.query = '1.1'"),
        ("an empty answer", "data.scale = 0.0001\nparameters.query = '3.4'"),
        ("two groups", "data.scale = 0.0503\nparameters.query = '2.1'"),
        ("every dimension", "data.scale = 0.4001\nparameters.query = '4.3'"),
    ];
    const BENCHES: &[(&str, &str)] = &[("2.1", "parameters.query = '2.1'")];
    const VARIANTS: &[(Engine, &str)] = &[(Engine::Tuned, SHARED)];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::higher("groups", "Rows of the answer")]
    }

    fn new(data: &Self::Data, &Parameters { query }: &Parameters) -> Result<Self> {
        let tables = Tables::new(data, &query.columns())?;
        Ok(Self { plan: Arc::new(Plan::new(query, &tables)?), tables: Arc::new(tables) })
    }
}

impl Problem for Olap {
    fn outline(&self) -> Outline {
        let Plan { query, columns, facts, .. } = &*self.plan;
        let rows = |name| ssb::key_to(name).map_or(*facts, |_| self.tables.column(name).values.len());
        let inputs = columns.iter().map(|&name| Layout::of::<i32>(name, &[rows(name)]));
        let keys = query.groups.iter().map(|name| Layout::of::<i32>(name, &[self.plan.most_groups()]));
        let sums = Layout::of::<i64>(query.measure.name(), &[self.plan.most_groups()]);
        Outline {
            summary: format!("query {} on {facts} {}", query.name, self.tables.label),
            data_hash: self.tables.hash.clone(),
            inputs: inputs.chain([Layout::of::<i32>("filters", &[self.plan.filters.len(), 5])]).collect(),
            outputs: keys.chain([sums]).map(Layout::varying).collect(),
            working_bytes: 32.0 * self.plan.most_groups() as f64,
            items: *facts,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        for (input, name) in inputs.iter_mut().zip(&self.plan.columns) {
            self.tables.fill(name, input.values_mut());
        }
        let filters = self
            .plan
            .filters
            .iter()
            .flat_map(|filter| [[filter.column as i32].as_slice(), filter.ranges.as_flattened()].concat());
        inputs[self.plan.columns.len()].values_mut().copy_from_slice(&Vec::from_iter(filters));
        let columns = cpu::columns(inputs);
        if !self.plan.sums_fit(&columns) {
            return Err(Error::Input("the query's sum could pass 64 bits; scale the prices down".into()));
        }
        let (keys, sums) = cpu::textbook(&ThreadPool::new(usable_threads())?, &self.plan, &columns);
        expected.iter_mut().zip(&keys).for_each(|(to, keys)| to.assign(keys));
        expected[keys.len()].assign(&sums);
        Ok(())
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        CpuEngine::new(
            if engine == Engine::Tuned { lanes::name(level) } else { "plain loops" },
            move |pool, inputs, outputs| {
                let (keys, sums) = match engine {
                    Engine::Textbook => cpu::textbook(pool, &self.plan, &cpu::columns(inputs)),
                    Engine::Tuned => cpu::tuned(pool, level, &self.plan, &cpu::columns(inputs)),
                };
                outputs.iter_mut().try_for_each(|output| output.set_rows(sums.len()))?;
                outputs.iter_mut().zip(&keys).for_each(|(to, keys)| to.values_mut().copy_from_slice(keys));
                outputs[keys.len()].values_mut().copy_from_slice(&sums);
                Ok(())
            },
        )
        .with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, card: Card) -> Kernels {
        cuda::kernels(engine, card, &self.plan)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, &self.plan)
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        vec![outputs[0].layout().shape[0] as f64]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let (query, sums) = (self.plan.query, outputs.last()?.values::<i64>());
        let shown = &sums[..sums.len().min(SHOWN_GROUPS)];
        let names = (0..shown.len()).map(|row| {
            let keys =
                query.groups.iter().zip(outputs).map(|(name, keys)| self.tables.column(name).show(keys.values()[row]));
            Vec::from_iter(keys).join(", ")
        });
        let rows = Categories { label: query.groups.join(", "), names: names.collect() };
        let columns = Categories { label: "Sum".into(), names: vec![query.measure.name().into()] };
        let content = Content::Matrix { rows, columns, values: shown.iter().map(|&sum| vec![sum as f64]).collect() };
        (shown.len() > 1).then(|| Figure { title: "The answer".into(), caption: "Its first rows.".into(), content })
    }

    fn prefix(&self, facts: usize) -> Option<Box<dyn Problem>> {
        let plan = Plan { facts: facts.min(self.plan.facts), ..(*self.plan).clone() };
        Some(Box::new(Self { tables: self.tables.clone(), plan: Arc::new(plan) }))
    }
}
