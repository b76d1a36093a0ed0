//! Another program's optimiser, through the protocol of `docs/bfgs.md`.

use std::time::Instant;

use serde::Deserialize;
use serde_json::json;

use super::BfgsJob;
use super::fitter::{Fit, Fitter};
use super::solver::check::Reference;
use super::solver::{Goals, Minimised, Problem, Samples, Spent, Stop};
use crate::error::{Error, Result};
use crate::workloads::Placement;
use crate::workloads::peer::{Channel, Files, duration};

const FILES: [&str; 5] = ["inputs", "targets", "parameters", "gradient", "curve"];
const WARM_UP_ITERATIONS: usize = 3;

pub struct Peer {
    channel: Channel,
    files: Files,
    path: String,
}

#[derive(Deserialize)]
struct Evaluated {
    loss: f64,
}

#[derive(Deserialize)]
struct Fitted {
    stop: Stop,
    iterations: usize,
    evaluations: usize,
    seconds: f64,
    evaluation_seconds: f64,
}

impl Peer {
    pub fn set_up(job: &BfgsJob, placement: Placement) -> Result<Self> {
        let (files, Problem { network, rows, memory }) = (Files::new()?, &job.problem);
        let request = json!({
            "workload": "bfgs", "rows": rows, "inputs": network.input().size(), "outputs": network.outputs(),
            "layers": job.model.to_json()["layers"], "memory": memory, "files": files.paths(&FILES),
        });
        let (channel, path) = Channel::set_up(placement, request)?;
        Ok(Self { channel, files, path })
    }

    fn hand_over(&self, samples: &Samples, parameters: &[f64]) -> Result<()> {
        self.files.write("inputs", &samples.inputs)?;
        self.files.write("targets", &samples.targets)?;
        self.files.write("parameters", parameters)
    }
}

impl Fitter for Peer {
    fn path(&self) -> String {
        self.path.clone()
    }

    /// Its line search is its own, so only the loss and the gradient can be compared.
    fn check(&mut self, problem: &Problem, samples: &Samples, start: &[f64]) -> Result<()> {
        self.hand_over(samples, start)?;
        let (Evaluated { loss }, mut gradient) =
            (self.channel.ask(&json!({ "op": "evaluate" }))?, vec![0.0; start.len()]);
        self.files.take("gradient", &mut gradient)?;
        let compared = Reference::new(problem, samples)?.compare(start, loss, &gradient);
        compared.map_err(|fault| Error::Wrong(format!("failed its check: {fault}")))?;
        self.fit(samples, start, Goals { iterations: WARM_UP_ITERATIONS, gradient: 0.0, error: 0.0 }).map(drop)
    }

    fn fit(&mut self, samples: &Samples, start: &[f64], goals: Goals) -> Result<Fit> {
        self.hand_over(samples, start)?;
        let request = json!({ "op": "fit", "iterations": goals.iterations, "gradient_goal": goals.gradient, "error_goal": goals.error });
        let clock = Instant::now();
        let Fitted { stop, iterations, evaluations, seconds, evaluation_seconds } = self.channel.ask(&request)?;
        let whole = duration("seconds", Some(seconds))?.min(clock.elapsed());
        if iterations > goals.iterations {
            return Err(Error::Failed(format!(
                "the peer took {iterations} iterations, where {} were asked for",
                goals.iterations
            )));
        }
        let loss_and_gradient = duration("evaluation_seconds", Some(evaluation_seconds))?.min(whole);
        let (mut parameters, mut curve) = (start.to_vec(), vec![[0.0; 2]; iterations + 1]);
        self.files.take("parameters", &mut parameters)?;
        self.files.take("curve", curve.as_flattened_mut())?;
        Ok(Fit {
            parameters,
            minimised: Minimised { stop, iterations, evaluations, restarts: 0 },
            seconds: whole.as_secs_f64(),
            compute_seconds: whole.as_secs_f64(),
            spent: Spent { loss_and_gradient, direction_and_update: whole - loss_and_gradient },
            curve,
        })
    }
}
