//! What a wrong answer depends on. It stays on the record until that changes.

use std::collections::HashMap;
use std::path::Path;

use crate::hash;
use crate::store::{Device, Experiment, Run, Setup};
use crate::workloads::{Job, Question};

pub struct Questions<'a> {
    experiment: &'a Experiment,
    /// Where the programs run.
    folder: &'a Path,
    code_hash: &'a str,
    /// By case and device.
    questions: HashMap<(&'a str, &'a str), Question>,
}

impl<'a> Questions<'a> {
    pub fn new(experiment: &'a Experiment, jobs: &[Box<dyn Job>], folder: &'a Path, code_hash: &'a str) -> Self {
        let mut questions = HashMap::new();
        for (case, job) in experiment.cases.iter().zip(jobs) {
            let hash = hash::digest([&case.settings.to_string(), &case.data_hash]);
            let whole = || Question { hash: hash.clone(), reference: None, files: Vec::new() };
            for device in &experiment.devices {
                questions.insert((&*case.name, &*device.name), job.question(device).unwrap_or_else(whole));
            }
        }
        Self { experiment, folder, code_hash, questions }
    }

    /// Of our code, the question, the device and the files that its command names, as they are now.
    /// Seeds, limits and the machine have no part in it.
    pub fn hash(&self, case: &str, device: &str) -> Option<String> {
        let named = |name: &str| self.experiment.devices.iter().find(|device| device.name == name);
        let device = named(device)?;
        let Question { hash: question, reference, files } = self.questions.get(&(case, &device.name))?;
        let essential = Device {
            smt: false,
            prefix_items: None,
            cases: Vec::new(),
            finish_cases: Vec::new(),
            time_limit: None,
            program_hash: None,
            setup: Setup::default(),
            ..device.clone()
        };
        let programs =
            [Some(device), reference.as_deref().and_then(named)].map(|device| hash::of_program(device?, self.folder));
        let parts = serde_json::json!([essential, programs, hash::of_files(files)]);
        Some(hash::digest([self.code_hash, question, &parts.to_string()]))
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
