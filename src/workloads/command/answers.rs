//! The answers of one seed's runs, held to the first device's once every device has had its turn.

use std::collections::HashMap;

use super::output::Agreement;
use super::{CommandJob, session};
use crate::error::Error;
use crate::store::{Answer, Device};
use crate::workloads::Unsettled;

/// Each device's different answers, by seed and device, in the order in which they came.
#[derive(Default)]
pub struct Answers(HashMap<(u64, String), Vec<Vec<u8>>>);

impl Answers {
    pub fn add(&mut self, job: &CommandJob, seed: u64, device: &Device, answer: Vec<u8>) {
        let known = self.0.entry((seed, device.name.clone())).or_default();
        if !matches!(job.settings.agreement, Agreement::None) && !known.contains(&answer) {
            known.push(answer);
        }
    }

    pub fn judge(&mut self, job: &CommandJob, seed: u64, turns: &mut [Unsettled]) {
        let of_seed = self.0.extract_if(|&(of, _), _| of == seed);
        let given: HashMap<String, Vec<Vec<u8>>> = of_seed.map(|((_, device), answers)| (device, answers)).collect();
        let agreement = job.settings.agreement;
        if matches!(agreement, Agreement::None) {
            for outcome in turns.iter_mut().flat_map(|turn| &mut turn.outcome) {
                (outcome.answer, outcome.checked) =
                    (Answer::Unchecked, "nothing, since output.compare is \"none\"".into());
            }
            return;
        }
        // A device that had no turn is run for its answer, untimed. With no answer to judge, none may be allowed to.
        let answer_of = |device: &Device| match turns.iter().any(|turn| turn.placement.device.name == device.name) {
            true => given.get(&device.name)?.first().cloned(),
            false => Some(session::execute(job, device, turns.first()?.placement.folder, seed).ok()?.0.answer),
        };
        let mut candidates = job.devices.iter().filter(|_| !given.is_empty());
        let Some((expected, first)) = candidates.find_map(|device| answer_of(device).zip(Some(device))) else { return };

        for Unsettled { placement, outcome } in turns {
            let Some(answers) = given.get(&placement.device.name) else { continue };
            let whose = match placement.device.name == first.name {
                true => "its own first one".into(),
                false => format!("that of {}", first.name),
            };
            if let Err(difference) = answers.iter().try_for_each(|answer| agreement.compare(answer, &expected)) {
                *outcome = Err(Error::Wrong(format!("its output differs from {whose}: {difference}")));
            } else if let Ok(outcome) = outcome {
                (outcome.answer, outcome.checked) = match agreement.is_empty(&expected) {
                    true => (Answer::Empty, "nothing, since the programs printed no answer".into()),
                    false => (Answer::Passed, format!("every run's output against {whose}: {agreement}")),
                };
            }
        }
    }
}
