//! A [`Benchmark`] as a [`Workload`], with its probes and its cases for `cargo bench`.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::json;

use super::job::{SimpleJob, Work};
use super::session::{Start, measure_columns};
use super::{Benchmark, Problem};
use crate::bench::{Case, on_each_engine};
use crate::error::Result;
use crate::settings::{Node, Value};
use crate::store::{Device, Quantity};
use crate::target::{Engine, Target};
use crate::workloads::{Columns, Job, Probe, Session, Workload};

const TABLES: &[&str] = &["data", "parameters"];

/// A case's settings, read but with no file opened.
struct Settings {
    json: serde_json::Value,
    load: Box<dyn FnOnce() -> Result<Box<dyn Problem>>>,
}

#[derive(Clone, Copy)]
pub struct Adapter {
    pub name: &'static str,
    pub(super) probes: &'static [(&'static str, &'static str)],
    pub(super) benches: &'static [(&'static str, &'static str)],
    pub(super) modules: &'static [&'static str],
    pub(super) variants: &'static [(Engine, &'static str)],
    pub(super) splits: bool,
    pub(super) score_columns: fn() -> Vec<Quantity>,
    pub(super) note_columns: fn() -> Vec<Quantity>,
    read: fn(&Node) -> Result<Settings>,
}

impl Adapter {
    pub const fn of<B: Benchmark>(name: &'static str) -> Self {
        Self {
            name,
            probes: B::PROBES,
            benches: B::BENCHES,
            modules: B::MODULES,
            variants: B::VARIANTS,
            splits: B::SPLITS,
            score_columns: B::score_columns,
            note_columns: B::note_columns,
            read: read::<B>,
        }
    }

    pub fn workload(self) -> Box<dyn Workload> {
        Box::new(Adapted { adapter: self, illustrated: HashSet::new() })
    }

    pub(super) fn work(self, toml: &str) -> Result<Work> {
        let settings = Node::parse_file(Path::new(self.name), toml)?;
        settings.table(TABLES)?;
        Ok(Work::new(self, ((self.read)(&settings)?.load)()?))
    }

    /// Each group's name, and its case on each engine. They time the computation alone, from cold caches.
    pub fn bench_groups(self) -> impl Iterator<Item = (String, Vec<Case>)> {
        self.benches.iter().map(move |(name, toml)| {
            let group = format!("{}-{name}", self.name);
            let work: &Work = Box::leak(Box::new(self.work(toml).expect("a benchmark's settings are valid")));
            let cases = on_each_engine(&group, |name, target| {
                let mut session = work.open(target, None)?;
                session.check(1)?;
                let mut seconds = move || session.time(1).expect("the engine runs").compute_seconds;
                let run = move |iterations| Duration::from_secs_f64((0..iterations).map(|_| seconds()).sum());
                Ok(Case { name: name.into(), elements: work.outline.items as u64, run: Box::new(run) })
            });
            (group.clone(), cases.collect())
        })
    }
}

fn read<B: Benchmark>(settings: &Node) -> Result<Settings> {
    let (data, parameters): (B::Data, B::Parameters) = (table(settings, "data")?, table(settings, "parameters")?);
    B::validate(&parameters).map_err(|(key, fault)| {
        let table = settings.get("parameters").unwrap_or(settings);
        table.get(key).unwrap_or(table).error(fault)
    })?;
    let json = json!({ "data": data, "parameters": parameters });
    Ok(Settings { json, load: Box::new(move || Ok(Box::new(B::new(&data, &parameters)?))) })
}

/// A table that is left out is an empty one.
fn table<T: DeserializeOwned>(settings: &Node, key: &str) -> Result<T> {
    settings.get(key).unwrap_or(&Node::new(key, Value::Table(Default::default()), &settings.place)).read()
}

struct Adapted {
    adapter: Adapter,
    /// The data and parameters that have a figure already. The same data at another size gets no second one.
    illustrated: HashSet<(String, String)>,
}

impl Workload for Adapted {
    fn tables(&self) -> &'static [&'static str] {
        TABLES
    }

    fn splitting_keys(&self) -> &'static [&'static str] {
        if self.adapter.splits { &["gpus"] } else { &[] }
    }

    fn variants(&self) -> &'static [(Engine, &'static str)] {
        self.adapter.variants
    }

    fn validate(&self, settings: &Node) -> Result<Columns> {
        (self.adapter.read)(settings)?;
        Ok(Columns { scores: (self.adapter.score_columns)(), measures: measure_columns(&self.adapter) })
    }

    fn validate_device(&self, device: &Node, _: &Node) -> Result<()> {
        match device.get("precision").filter(|precision| precision.text().is_ok_and(|text| text != "fp32")) {
            Some(precision) => {
                Err(precision.error(format!("`{}` has one precision; remove this key", self.adapter.name)))
            }
            None => Ok(()),
        }
    }

    fn prepare(&mut self, settings: &Node, devices: &[Device]) -> Result<Box<dyn Job>> {
        let Settings { json, load } = (self.adapter.read)(settings)?;
        let mut work = Work::new(self.adapter, load()?);
        work.has_figure = self.illustrated.insert((work.outline.data_hash.clone(), json["parameters"].to_string()));
        Ok(Box::new(SimpleJob::new(json, work, devices)))
    }

    fn probes(&self, steps: Option<usize>) -> Vec<Probe> {
        let (adapter, runs) = (self.adapter, if steps.is_some() { 1 } else { 2 });
        let probe =
            |&(name, toml): &(&str, &'static str)| Probe::new(name, move || Ok((adapter.work(toml)?, runs)), verify);
        adapter.probes.iter().map(probe).collect()
    }
}

fn verify((work, runs): &(Work, usize), target: Target, path: &mut String) -> Result<f64> {
    let (starts, mut worst) = ([Start::UNTIMED, Start { is_cold: false, ..Start::TIMED }], 0.0);
    for (target, variant) in work.arrangements(target).into_iter().rev() {
        let mut session = work.open(target, variant)?;
        *path = session.path();
        for &start in &starts[..*runs] {
            worst = session.verify(1, start)?.share.max(worst);
        }
    }
    Ok(worst)
}
