//! What a wrong answer depends on. It stays on the record until that changes.

use std::collections::HashMap;
use std::path::Path;

use crate::hash;
use crate::store::{Device, Experiment, Run};
use crate::workloads::{Job, Question};

pub struct Questions<'a> {
    experiment: &'a Experiment,
    /// Where the programs run.
    folder: &'a Path,
    code_hash: &'a str,
    by_case: HashMap<&'a str, Question>,
}

impl<'a> Questions<'a> {
    pub fn new(experiment: &'a Experiment, jobs: &[Box<dyn Job>], folder: &'a Path, code_hash: &'a str) -> Self {
        let by_case = experiment.cases.iter().zip(jobs).map(|(case, job)| {
            let whole =
                || Question { hash: hash::digest([&case.settings.to_string(), &case.data_hash]), words: Vec::new() };
            (case.name.as_str(), job.question().unwrap_or_else(whole))
        });
        Self { experiment, folder, code_hash, by_case: by_case.collect() }
    }

    /// Of our code, the question, the device and the files that its command names, as they are now.
    /// Seeds, limits and the machine have no part in it.
    pub fn hash(&self, case: &str, device: &str) -> Option<String> {
        let device = self.experiment.devices.iter().find(|other| other.name == device)?;
        let Question { hash: question, words } = self.by_case.get(case)?;
        let essential = Device {
            smt: false,
            prefix_items: None,
            finish_cases: Vec::new(),
            time_limit: None,
            program_hash: None,
            ..device.clone()
        };
        let files = [hash::of_command(&device.command, self.folder), hash::of_command(words, self.folder)];
        Some(hash::digest([self.code_hash, question, &serde_json::json!([essential, files]).to_string()]))
    }

    pub fn record(&self, run: &mut Run, case: &str, device: &str) {
        let hash = self.hash(case, device).map(|hash| (device.to_owned(), hash));
        run.wrong_answers.entry(case.into()).or_default().extend(hash);
    }

    /// A program may have written a file that its command names, which is no change to the program.
    pub fn refresh(&self, run: &mut Run) {
        for (case, devices) in run.wrong_answers.clone() {
            devices.keys().for_each(|device| self.record(run, &case, device));
        }
    }
}
