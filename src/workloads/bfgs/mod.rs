//! The `bfgs` workload: a dense network fitted to a table by full-batch BFGS, and scored on held-out rows.

pub mod bench;
mod data;
mod figures;
mod fitter;
mod model;
mod peer;
mod prefix;
mod scaling;
mod session;
mod solver;
mod source;
mod tables;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use serde::Serialize;
use serde_json::json;

use self::model::Model;
use self::session::BfgsSession;
use self::solver::probes::{self, Prepared};
use self::solver::{Problem, memory};
use self::source::{DataSet, Source};
use super::{Columns, Description, Evidence, Job, Placement, Probe, Session, Unsettled, Workload};
use crate::error::Result;
use crate::settings::Node;
use crate::store::{Device, Figure, Kind};
use crate::target::Engine;
use crate::{cuda, machine};

const MAX_ITERATIONS: usize = 1_000_000;
const MAX_PAIRS: usize = 10_000;

#[derive(Default)]
pub struct Bfgs {
    /// The data loaded so far, which cases share.
    loaded: Vec<(Source, Rc<DataSet>)>,
}

/// The `[training]` table.
#[derive(Debug, Clone, Copy, Serialize)]
struct Recipe {
    iterations: usize,
    memory: Option<usize>,
    gradient_goal: f64,
    /// In percent, as `train_error`.
    error_goal: f64,
}

struct BfgsJob {
    source: Source,
    data: Rc<DataSet>,
    model: Model,
    recipe: Recipe,
    problem: Problem,
    /// The bytes of host memory that open sessions hold for their H. Peers stay open beside the others.
    held: Cell<f64>,
    /// What each device did for the seed at hand.
    efforts: RefCell<HashMap<String, prefix::Effort>>,
}

impl Workload for Bfgs {
    fn tables(&self) -> &'static [&'static str] {
        &["data", "network", "training"]
    }

    fn step_name(&self) -> Option<&'static str> {
        Some("An iteration")
    }

    fn validate(&self, settings: &Node) -> Result<Columns> {
        Source::read(settings.require("data")?)?;
        model::architecture(settings.require("network")?)?;
        Recipe::read(settings.require("training")?)?;
        Ok(session::columns())
    }

    fn validate_device(&self, device: &Node, _: &Node) -> Result<()> {
        match device.get("precision") {
            Some(precision) if precision.text()? == "tf32" => {
                Err(precision.error("`bfgs` runs only in float64; remove `precision`"))
            }
            _ => Ok(()),
        }
    }

    fn prepare(&mut self, settings: &Node, devices: &[Device]) -> Result<Box<dyn Job>> {
        let trained = model::trained_inputs(settings.require("network")?)?;
        let source = Source::read(settings.require("data")?)?.for_weights(trained);
        let known = self.loaded.iter().find(|(other, _)| *other == source).map(|(_, data)| data.clone());
        let data = match known {
            Some(data) => data,
            None => {
                let data = Rc::new(source.load(settings.require("data")?)?);
                self.loaded.push((source.clone(), data.clone()));
                data
            }
        };
        let (network, recipe) = (settings.require("network")?, Recipe::read(settings.require("training")?)?);
        let model = Model::build(network, &data)?;
        let problem = Problem { network: model.network.clone(), rows: data.training_rows(), memory: recipe.memory };
        fits_somewhere(&problem, devices).map_err(|fault| network.get("layers").unwrap_or(network).error(fault))?;
        Ok(Box::new(BfgsJob {
            source,
            data,
            model,
            recipe,
            problem,
            held: Cell::new(0.0),
            efforts: RefCell::default(),
        }))
    }

    fn probes(&self, steps: Option<usize>) -> Vec<Probe> {
        let probe = |(name, problem): (&str, Problem)| {
            let prepare = move || Ok((Prepared::new(problem.clone()), steps));
            Probe::new(name, prepare, |(prepared, steps), target, path| {
                let mut engine = solver::engine(target, &prepared.problem)?;
                *path = engine.path();
                match steps {
                    Some(steps) => prepared.check_briefly(engine.as_mut(), target, *steps),
                    None => prepared.check(engine.as_mut()),
                }
            })
        };
        probes::all().into_iter().map(probe).collect()
    }
}

/// Refuses a case that no device could hold. One that only some can hold fails on the others as they open.
fn fits_somewhere(problem: &Problem, devices: &[Device]) -> Result<()> {
    let host = machine::memory_bytes().unwrap_or(f64::INFINITY);
    let least =
        if devices.iter().any(|device| device.engine == Engine::Tuned) { Engine::Tuned } else { Engine::Textbook };
    memory::admit(problem, least, host, "this machine has").or_else(|refusal| {
        let has_cuda = devices.iter().any(|device| device.kind == Kind::Cuda);
        let gpus = has_cuda.then(cuda::inventory).and_then(Result::ok).map(|found| found.gpus).unwrap_or_default();
        let fits = gpus.iter().any(|gpu| gpu.memory_bytes as f64 >= memory::inverse_bytes(problem, least));
        if fits { Ok(()) } else { Err(refusal) }
    })
}

impl Recipe {
    fn read(node: &Node) -> Result<Self> {
        let table = node.table(&["iterations", "memory", "gradient_goal", "error_goal"])?;
        Ok(Self {
            iterations: table.require("iterations")?.integer(1..=MAX_ITERATIONS)?,
            // Zero is allowed so that a sweep can compare the two methods.
            memory: table.optional("memory", |node| node.integer(0..=MAX_PAIRS))?.filter(|&pairs| pairs > 0),
            gradient_goal: table.optional("gradient_goal", Node::not_negative)?.unwrap_or(1e-10),
            error_goal: table.optional("error_goal", Node::not_negative)?.unwrap_or(0.0),
        })
    }
}

impl Job for BfgsJob {
    fn describe(&self) -> Description {
        let Self { data, model, recipe, problem, .. } = self;
        let (weights, rows) = (problem.weights(), problem.rows);
        let method = recipe.memory.map_or("BFGS".into(), |pairs| format!("L-BFGS with memory {pairs}"));
        let [tuned, textbook] = [Engine::Tuned, Engine::Textbook].map(|engine| memory::inverse_bytes(problem, engine));
        let details = vec![
            format!("{rows} training and {} test rows", data.test_rows),
            format!("{weights} parameters in all, in float64"),
            format!(
                "{method} holds {} on a tuned engine, and {} on a textbook one",
                memory::size(tuned),
                memory::size(textbook)
            ),
        ];
        let values = data.inputs.rows() * (data.inputs.names.len() + data.targets.names.len());
        Description {
            summary: format!(
                "{}, {weights} weights, {} iterations{}{}",
                model.outline(),
                recipe.iterations,
                recipe.memory.map_or(String::new(), |pairs| format!(", memory {pairs}")),
                if self.source.is_synthetic() { ", synthetic data" } else { "" }
            ),
            settings: json!({ "data": self.source, "network": model.to_json(), "training": recipe }),
            data_hash: data.hash.clone(),
            details,
            notes: data.remarks.notes.clone(),
            warnings: data.remarks.warnings.clone(),
            // H is admitted for each device as it opens. Each thread has the weights in a few forms.
            memory_bytes: Some(8.0 * (4 * values + 5 * weights * crate::target::usable_threads()) as f64),
            has_weights: true,
            uses_float64: true,
            // With no count of operations there is no roofline, whose ceilings are those of float32.
            ..Description::default()
        }
    }

    fn open<'a>(&'a self, placement: Placement<'a>) -> Result<Box<dyn Session + 'a>> {
        Ok(Box::new(BfgsSession::open(self, placement)?))
    }

    fn settle(&self, _: u64, turns: &mut [Unsettled]) {
        prefix::scale(&self.efforts.take(), self.recipe.iterations, turns);
    }

    fn figures(&self, evidence: &[Evidence]) -> Vec<Figure> {
        figures::draw(self, evidence)
    }
}
