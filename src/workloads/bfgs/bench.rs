//! The two modules of a BFGS iteration, timed within real fits. Their elements are weights.

use std::time::Duration;

use super::solver::probes::{Prepared, problem};
use super::solver::{self, Engine, Spent, Turn};
use crate::bench::{Case, on_each_engine};
use crate::error::Result;
use crate::nn::verify::probes::{TANH, dense};
use crate::target::Target;

pub struct Module {
    pub name: &'static str,
    /// The inputs, two hidden layers and the outputs.
    widths: [usize; 4],
    rows: usize,
    /// Runs the module so many times on a restarted engine.
    repeat: fn(&mut dyn Engine, u64) -> Result<Duration>,
}

pub fn modules() -> [Module; 3] {
    [
        Module { name: "bfgs-evaluation-n668", widths: [3, 20, 20, 8], rows: 8760, repeat: evaluations },
        Module { name: "bfgs-evaluation-n10000", widths: [7, 88, 96, 8], rows: 4096, repeat: evaluations },
        Module { name: "bfgs-update-n10000", widths: [7, 88, 96, 8], rows: 256, repeat: updates },
    ]
}

fn evaluations(engine: &mut dyn Engine, count: u64) -> Result<Duration> {
    let Spent { loss_and_gradient: before, .. } = engine.spent()?;
    (0..count).try_for_each(|_| engine.probe(1e-3).map(drop))?;
    Ok(engine.spent()?.loss_and_gradient - before)
}

/// Short steps give true pairs to learn from, and never reach the minimum.
fn updates(engine: &mut dyn Engine, count: u64) -> Result<Duration> {
    let Spent { direction_and_update: before, .. } = engine.spent()?;
    for _ in 0..count {
        // Where the loss curves downwards, the step grows until it has crossed that stretch.
        let mut step = 1e-5;
        while engine.probe(step)?.curvature <= 0.0 {
            step *= 4.0;
            assert!(step < 1e12, "the loss is bounded below, so it must curve upwards somewhere");
        }
        engine.advance(Turn::Learn)?;
    }
    Ok(engine.spent()?.direction_and_update - before)
}

impl Module {
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        on_each_engine(self.name, |name, target| self.case(name, target))
    }

    fn case(&self, name: &str, target: Target) -> Result<Case> {
        let ([inputs, first, second, outputs], repeat) = (self.widths, self.repeat);
        let Prepared { problem, samples, start } =
            Prepared::new(problem(inputs, &[dense(first), TANH, dense(second), TANH, dense(outputs)], self.rows, None));
        let mut engine = solver::engine(target, &problem)?;
        engine.start(&samples, &start)?;
        engine.probe(0.0)?;
        engine.advance(Turn::Restart)?;
        // The fit goes on from one sample to the next, so that samples of a few updates also meet their share of folds.
        let run = move |count| repeat(engine.as_mut(), count).expect("the engine runs");
        Ok(Case { name: name.into(), elements: start.len() as u64, run: Box::new(run) })
    }
}
