//! Which of an experiment's trials a run covers.

use crate::store::{Case, Device, Experiment, Shard, Sharding};

/// An empty list chooses all.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Names of cases, or of the families that they were swept from.
    pub cases: Vec<String>,
    pub devices: Vec<String>,
    /// A share of the chosen cases' seeds.
    pub shard: Option<Shard>,
}

impl Selection {
    fn has_case(&self, case: &Case) -> bool {
        self.cases.is_empty() || self.cases.iter().any(|name| *name == case.name || *name == case.family)
    }

    pub fn devices<'a>(&self, experiment: &'a Experiment) -> Vec<&'a Device> {
        let is_chosen = |device: &&Device| self.devices.is_empty() || self.devices.contains(&device.name);
        experiment.devices.iter().filter(is_chosen).collect()
    }

    /// The seeds to run, for each of the experiment's cases.
    pub fn seeds(&self, experiment: &Experiment) -> Vec<Vec<u64>> {
        let shard = self.shard.unwrap_or(Shard::WHOLE);
        let chosen = experiment.cases.iter().filter(|case| self.has_case(case)).count();
        let mut places = 0..;
        let seeds_of = |case| {
            let place = self.has_case(case).then(|| places.next()).flatten();
            let is_held = |round| place.is_some_and(|place| shard.holds(place, chosen, round));
            experiment.seeds.iter().enumerate().filter(|&(round, _)| is_held(round)).map(|(_, &seed)| seed).collect()
        };
        experiment.cases.iter().map(seeds_of).collect()
    }

    pub fn count_trials(&self, experiment: &Experiment) -> usize {
        let devices = self.devices(experiment);
        let running = |case: &Case| devices.iter().filter(|device| device.runs(&case.name)).count();
        experiment.cases.iter().zip(self.seeds(experiment)).map(|(case, seeds)| seeds.len() * running(case)).sum()
    }

    pub(super) fn sharding(&self, experiment: &Experiment) -> Option<Sharding> {
        self.shard.map(|shard| Sharding {
            count: shard.count,
            cases: experiment.cases.iter().filter(|case| self.has_case(case)).map(|case| case.name.clone()).collect(),
            devices: self.devices(experiment).iter().map(|device| device.name.clone()).collect(),
            seeds: experiment.seeds.clone(),
        })
    }
}
