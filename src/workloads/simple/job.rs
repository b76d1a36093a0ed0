//! One case, and the prefixes of it that its devices ask for.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::instance::Instance;
use super::peer::PeerExecutor;
use super::session::{self, SimpleSession};
use super::{Adapter, Layout, Outline, Problem};
use crate::error::Result;
use crate::store::{Device, Figure};
use crate::target::{Cards, Engine, Partition, Target};
use crate::workloads::{Description, Evidence, Job, Placement, Session};

/// A problem, with the input of the latest seed.
pub struct Work {
    pub adapter: Adapter,
    pub problem: Box<dyn Problem>,
    pub outline: Outline,
    /// Its share of the case: below 1 for a prefix.
    pub fraction: f64,
    pub has_figure: bool,
    latest: RefCell<Option<(u64, Rc<Instance>)>>,
}

impl Work {
    pub fn new(adapter: Adapter, problem: Box<dyn Problem>) -> Self {
        let outline = problem.outline();
        Self { adapter, problem, outline, fraction: 1.0, has_figure: false, latest: RefCell::default() }
    }

    pub fn instance(&self, seed: u64) -> Result<Rc<Instance>> {
        let kept = self.latest.take().filter(|(latest, _)| *latest == seed || !self.outline.is_seeded);
        let instance = match kept {
            Some((_, instance)) => instance,
            None => Rc::new(Instance::new(self.problem.as_ref(), seed)?),
        };
        self.latest.replace(Some((seed, instance.clone())));
        Ok(instance)
    }

    pub fn open(&self, target: Target, variant: Option<&str>) -> Result<SimpleSession<'_>> {
        Ok(SimpleSession::new(self, session::built_in(self, target, variant)?))
    }

    /// The target as it is, and in every other way that its engine can be arranged.
    pub fn arrangements(&self, target: Target) -> Vec<(Target, Option<&'static str>)> {
        let Target::Cuda { engine, precision, gpu } = target else { return vec![(target, None)] };
        let split = Target::Cards { precision, cards: Cards::new([gpu; 3]), spread: Partition::Resident };
        let targets = [target].into_iter().chain((self.adapter.splits && engine == Engine::Tuned).then_some(split));
        let variants = self.adapter.variants.iter().filter(|(of, _)| *of == engine).map(|&(_, name)| Some(name));
        targets.flat_map(|target| [None].into_iter().chain(variants.clone()).map(move |name| (target, name))).collect()
    }

    /// `None` if it would be the whole.
    fn prefix(&self, items: usize) -> Option<Self> {
        let prefix = Self::new(self.adapter, self.problem.prefix(items)?);
        let fraction = prefix.outline.items as f64 / self.outline.items as f64;
        (fraction < 1.0).then_some(Self { fraction, ..prefix })
    }
}

pub struct SimpleJob {
    /// Both tables, with their defaults filled in.
    settings: serde_json::Value,
    whole: Work,
    /// By `prefix_items`.
    prefixes: BTreeMap<usize, Work>,
}

impl SimpleJob {
    pub fn new(settings: serde_json::Value, whole: Work, devices: &[Device]) -> Self {
        let lengths = devices.iter().filter_map(|device| device.prefix_items);
        let prefixes = lengths.filter_map(|items| Some((items, whole.prefix(items)?))).collect();
        Self { settings, whole, prefixes }
    }
}

impl Job for SimpleJob {
    fn describe(&self) -> Description {
        let Outline { summary, data_hash, inputs, outputs, working_bytes, operations, .. } = &self.whole.outline;
        let known_bytes = |layouts: &[Layout]| -> f64 {
            layouts.iter().filter(|layout| !layout.varies).map(|layout| layout.bytes() as f64).sum()
        };
        let named = |layouts: &[Layout]| {
            let name = |layout: &Layout| match layout.varies {
                true => format!("`{}`", layout.name),
                false => format!("`{}` {:?}", layout.name, layout.shape),
            };
            Vec::from_iter(layouts.iter().map(name)).join(", ")
        };
        Description {
            summary: summary.clone(),
            settings: self.settings.clone(),
            data_hash: data_hash.clone(),
            operations: *operations,
            bytes: Some(known_bytes(inputs) + known_bytes(outputs)),
            details: vec![format!("from {} to {}", named(inputs), named(outputs))],
            // Each array has a pinned or a peer's copy, and each output the reference's too.
            memory_bytes: Some(2.0 * known_bytes(inputs) + 3.0 * known_bytes(outputs) + working_bytes),
            warnings: self.whole.outline.warnings.clone(),
            has_outputs: true,
            uses_float64: self.whole.outline.uses_float64,
            ..Description::default()
        }
    }

    fn open<'a>(&'a self, placement: Placement<'a>) -> Result<Box<dyn Session + 'a>> {
        let work = placement.prefix_items.and_then(|items| self.prefixes.get(&items)).unwrap_or(&self.whole);
        Ok(Box::new(match placement.device.target() {
            Some(target) => work.open(target, placement.device.variant.as_deref())?,
            None => {
                let peer =
                    PeerExecutor::open(placement, work.adapter.name, &self.settings["parameters"], work.instance(0)?)?;
                SimpleSession::new(work, Box::new(peer))
            }
        }))
    }

    fn figures(&self, evidence: &[Evidence]) -> Vec<Figure> {
        let shown = evidence.iter().rev().min_by_key(|evidence| evidence.device.target().is_none());
        let figure = shown.and_then(|Evidence { device, content, .. }| {
            let figure: Figure = serde_json::from_value(content.clone()).ok()?;
            Some(Figure { caption: format!("{} It was computed on `{}`.", figure.caption, device.name), ..figure })
        });
        figure.into_iter().collect()
    }
}
