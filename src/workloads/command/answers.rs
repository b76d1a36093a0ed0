//! The answers of one seed's runs, held to the first device's once every device has had its turn.

use std::collections::HashMap;

use super::agreement::Agreement;
use super::hints::{self, Side};
use super::output::Part;
use super::program::Program;
use super::{CommandJob, run};
use crate::error::Error;
use crate::store::Answer;
use crate::workloads::Unsettled;

#[derive(Default)]
pub struct Answers {
    /// Each device's different answers, by seed and device, in the order in which they came.
    given: HashMap<(u64, String), Vec<Vec<Part>>>,
    /// By device, the files that it was seen to write though its answer is not taken from files.
    written: HashMap<String, Vec<String>>,
}

impl Answers {
    pub fn add(&mut self, program: &Program, seed: u64, answer: Vec<Part>, written: Vec<String>) {
        let known = self.given.entry((seed, program.device.name.clone())).or_default();
        if program.output.agreement == Agreement::None {
            known.clear();
        }
        if !known.contains(&answer) {
            known.push(answer);
        }
        if !written.is_empty() {
            self.written.insert(program.device.name.clone(), written);
        }
    }

    pub fn latest(&self, program: &Program, seed: u64) -> &[Part] {
        self.given.get(&(seed, program.device.name.clone())).and_then(|known| known.last()).map_or(&[], Vec::as_slice)
    }

    pub fn judge(&mut self, job: &CommandJob, seed: u64, turns: &mut [Unsettled]) {
        let of_seed = self.given.extract_if(|&(of, _), _| of == seed);
        let mut given: HashMap<String, _> = of_seed.map(|((_, device), answers)| (device, answers)).collect();
        let is_compared = |program: &&Program| program.output.agreement != Agreement::None;
        let mut compared = job.programs.iter().filter(is_compared);
        // A device that had no turn is run for its answer, untimed. With no answer to judge, none may be allowed to.
        let has_answers = compared.clone().any(|program| given.contains_key(&program.device.name));
        let first = compared.find(|program| {
            let name = &program.device.name;
            if has_answers && turns.iter().all(|turn| turn.placement.device.name != *name) {
                given.extend(answer_alone(job, program, seed).map(|answer| (name.clone(), vec![answer])));
            }
            given.contains_key(name)
        });
        let sides = Vec::from_iter(job.programs.iter().filter(is_compared).filter_map(|program| {
            let written = self.written.get(&program.device.name).map_or(&[][..], Vec::as_slice);
            Some(Side { program, answers: given.get(&program.device.name)?, written })
        }));
        let has_rival = job.programs.len() == 1 || job.programs.iter().filter(is_compared).count() > 1;

        for Unsettled { placement, outcome } in turns {
            let program = job.program(placement.device);
            let side = sides.iter().find(|side| side.program.device.name == program.device.name);
            let Some((side, first)) = side.zip(first) else {
                if let Ok(outcome) = outcome {
                    (outcome.answer, outcome.checked) =
                        (Answer::Unchecked, "nothing, since output.compare is \"none\"".into());
                }
                continue;
            };
            let (agreement, expected) = (program.output.agreement, &sides[0].answers[0]);
            let whose = match program.device.name == first.device.name {
                true => "its own first one".into(),
                false => format!("that of {}", first.device.name),
            };
            let compare = |answer: &Vec<Part>| agreement.compare(answer, expected, &program.output.files);
            if let Err(difference) = side.answers.iter().try_for_each(compare) {
                let hint = hints::suggest(side, &sides).map(|hint| format!(". {hint}")).unwrap_or_default();
                *outcome = Err(Error::Wrong(format!("its output differs from {whose}: {difference}{hint}")));
            } else if let Ok(outcome) = outcome {
                (outcome.answer, outcome.checked) = if let Some(reason) = emptiness(side) {
                    (Answer::Empty, format!("nothing, since {reason}"))
                } else {
                    let source =
                        if program.output.files.is_empty() { "output".into() } else { program.output.source() };
                    let answer = if has_rival { Answer::Passed } else { Answer::Unchecked };
                    (answer, format!("every run's {source} against {whose}: {agreement}"))
                };
            }
        }
    }
}

fn answer_alone(job: &CommandJob, program: &Program, seed: u64) -> Option<Vec<Part>> {
    job.builds.borrow().outcome(program).and_then(|()| run::check_ready(program)).ok()?;
    Some(run::execute(program, &program.invocation(seed).ok()?, true).ok()?.answer)
}

/// Why an answer that agrees shows nothing, if that is so.
fn emptiness(Side { program, answers, written }: &Side) -> Option<String> {
    let output = &program.output;
    let pointer =
        written.first().map(|file| format!("; if it is in {file}, name that in output.files")).unwrap_or_default();
    if output.agreement.is_empty(&answers[0]) {
        let place = if output.files.is_empty() { "printed no answer" } else { "left no answer in their files" };
        return Some(format!("the programs {place}{pointer}"));
    }
    // With the times taken out, two programs can agree on their banners alone.
    let is_filtered = output.keep.is_empty() && !(output.ignore.is_empty() && program.timing.patterns().is_empty());
    (is_filtered && !written.is_empty() && !hints::holds_a_number(&answers[0]))
        .then(|| format!("the programs printed words but no answer{pointer}"))
}
