//! What stored trials say: intervals, ratios and verdicts. It knows no workload.

mod case;
mod change;
mod claims;
mod group;
mod interval;
mod ladder;
mod names;
pub mod numbers;
mod outcome;
mod paired;
mod ratios;
mod roofline;
mod scaling;
mod sentences;
mod student;
mod sweep;
mod verdict;

#[cfg(test)]
pub mod synthetic;
#[cfg(test)]
mod tests;

pub use case::CaseTrials;
pub use change::{Change, Direction, changes, count_comparisons};
pub use claims::{JudgedClaim, Judgement, Metric};
pub use group::{Clock, Group};
pub use interval::{Estimate, median, round_off};
pub use ladder::{Cause, Rung};
pub use names::case_label;
pub use paired::Speedup;
pub use ratios::{Ratio, Role};
pub use sweep::Sweep;
pub use verdict::Verdict;

use std::collections::HashMap;

use crate::store::{Experiment, Results, Trial};

/// One experiment's trials, sorted by case and device, with its claims judged.
pub struct Analysis<'a> {
    pub results: &'a Results,
    pub experiment: &'a Experiment,
    /// Only the cases that have trials, in the experiment's order.
    pub cases: Vec<CaseTrials<'a>>,
    pub claims: Vec<JudgedClaim<'a>>,
}

impl<'a> Analysis<'a> {
    pub fn new(results: &'a Results) -> Self {
        let experiment = &results.run.experiment;
        let mut by_case: HashMap<&str, Vec<&Trial>> = HashMap::new();
        for trial in &results.trials {
            by_case.entry(&trial.case).or_default().push(trial);
        }
        let cases: Vec<_> = (experiment.cases.iter())
            .filter_map(|case| Some(CaseTrials::new(&results.run, case, by_case.get(case.name.as_str())?)))
            .collect();
        let claims = experiment.claims.iter().map(|claim| JudgedClaim::new(claim, experiment, &cases)).collect();
        Self { results, experiment, cases, claims }
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group<'a>> + Clone {
        self.cases.iter().flat_map(|case| &case.groups)
    }

    /// The same case and device as a group of another run.
    pub fn counterpart(&self, group: &Group) -> Option<&Group<'a>> {
        self.cases.iter().find(|trials| trials.case.name == group.case.name)?.on(&group.device.name)
    }

    pub fn sweeps(&self) -> Vec<Sweep<'_>> {
        sweep::find(&self.cases)
    }
}
