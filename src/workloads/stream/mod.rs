//! The `stream` workload: facts arrive in micro-batches, and are filtered, joined to their customers' regions and summed
//! by window.

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::simple::{Array, Benchmark, CpuEngine, CudaEngine, DeviceArrays, Kernels, Laps, Layout, Outline, Problem};
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::settings::field;
use crate::ssb::{self, Tables};
use crate::store::Quantity;
use crate::target::Engine;

const COLUMNS: [&str; 4] = ["lo_quantity", "lo_custkey", "lo_revenue", "c_region"];
/// A fact counts if its quantity is below this.
const QUANTITY: i32 = 25;
const MOST_REGIONS: usize = 31;
const SERIAL: &str = "serial";
const STATELESS: &str = "stateless";

/// Both are in facts.
#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    #[serde(deserialize_with = "field::count")]
    batch: usize,
    #[serde(deserialize_with = "field::count")]
    window: usize,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { batch: 100_000, window: 500 }
    }
}

#[derive(Clone, Copy)]
struct Sizes {
    facts: usize,
    batch: usize,
    window: usize,
    regions: usize,
    customers: usize,
}

impl Sizes {
    fn batches(self) -> impl ExactSizeIterator<Item = Range<usize>> {
        (0..self.facts).step_by(self.batch).map(move |first| first..self.facts.min(first + self.batch))
    }

    /// The places in the outputs of the windows that these facts fall in.
    fn cells(self, facts: &Range<usize>) -> Range<usize> {
        facts.start / self.window * self.regions..facts.end.div_ceil(self.window) * self.regions
    }

    /// Facts are taken to arrive as fast as the engine can keep up, so on average one waits for half a batch to fill.
    /// `in_service` is the sum over the batches of the time from handing one over to having its sums.
    fn notes(self, total: Duration, in_service: Duration) -> Vec<f64> {
        let rate = self.facts as f64 / total.as_secs_f64();
        vec![rate, self.batch as f64 / rate / 2.0 + in_service.as_secs_f64() / self.batches().len() as f64]
    }
}

/// Adds a batch's counts and revenues to the outputs, from the cell `first` on.
fn add(first: usize, sums: &[[i64; 2]], [counts, revenues]: &mut [&mut [i64]; 2]) {
    for ((count, revenue), sum) in counts[first..].iter_mut().zip(&mut revenues[first..]).zip(sums) {
        (*count, *revenue) = (*count + sum[0], *revenue + sum[1]);
    }
}

pub struct Stream {
    tables: Arc<Tables>,
    sizes: Sizes,
}

impl Benchmark for Stream {
    type Data = ssb::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("one fact", "data.scale = 1e-7"),
        ("a window to a fact", "data.scale = 0.0002\nparameters = { batch = 77, window = 1 }"),
        ("windows across batches", "data.scale = 0.01\nparameters = { batch = 3001, window = 7000 }"),
        ("batches across windows", "data.scale = 0.03001\nparameters = { batch = 70_001, window = 333 }"),
    ];
    const BENCHES: &[(&str, &str)] = &[("1000000", "parameters = { batch = 1_000_000, window = 100_000 }")];
    const VARIANTS: &[(Engine, &str)] = &[(Engine::Tuned, SERIAL), (Engine::Tuned, STATELESS)];

    fn note_columns() -> Vec<Quantity> {
        vec![
            Quantity::higher("rows_per_second", "Rows a second"),
            Quantity::lower("latency_seconds", "Mean latency (s)"),
        ]
    }

    fn new(data: &Self::Data, &Parameters { batch, window }: &Parameters) -> Result<Self> {
        let tables = Tables::new(data, &COLUMNS)?;
        let (facts, ssb::Column { values, texts }) = (tables.facts, tables.column("c_region"));
        if texts.len() > MOST_REGIONS {
            return Err(Error::Input(format!("`c_region` has {} values; give at most {MOST_REGIONS}", texts.len())));
        }
        let sizes = Sizes {
            facts,
            batch: batch.min(facts),
            window: window.min(facts),
            regions: texts.len(),
            customers: values.len(),
        };
        Ok(Self { tables: Arc::new(tables), sizes })
    }
}

impl Problem for Stream {
    fn outline(&self) -> Outline {
        let Sizes { facts, batch, window, regions, customers } = self.sizes;
        Outline {
            summary: format!("{facts} {} in batches of {batch} and windows of {window}", self.tables.label),
            data_hash: self.tables.hash.clone(),
            inputs: COLUMNS
                .iter()
                .zip([facts, facts, facts, customers])
                .map(|(name, rows)| Layout::of::<i32>(name, &[rows]))
                .collect(),
            outputs: ["count", "revenue"]
                .map(|name| Layout::of::<i64>(name, &[facts.div_ceil(window), regions]))
                .into(),
            working_bytes: 48.0 * (batch + (batch / window + 2) * regions) as f64,
            items: facts,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        inputs.iter_mut().zip(COLUMNS).for_each(|(input, name)| self.tables.fill(name, input.values_mut()));
        let [quantities, keys, revenues, regions] = [0, 1, 2, 3].map(|at| inputs[at].values::<i32>());
        let mut outputs = cpu::outputs(expected);
        for fact in (0..self.sizes.facts).filter(|&fact| quantities[fact] < QUANTITY) {
            let cell = fact / self.sizes.window * self.sizes.regions + regions[keys[fact] as usize] as usize;
            add(cell, &[[1, revenues[fact].into()]], &mut outputs);
        }
        Ok(())
    }

    fn cpu(&self, engine: Engine, _: Level) -> CpuEngine<'_> {
        let path = if engine == Engine::Tuned { "no branches, packed sums" } else { "plain loops" };
        CpuEngine::in_modules(path, move |pool, inputs, outputs, laps: &mut Laps| {
            laps.notes = cpu::run(pool, engine, self.sizes, inputs, outputs);
            Ok(())
        })
        .with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.sizes)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, self.sizes)
    }
}
