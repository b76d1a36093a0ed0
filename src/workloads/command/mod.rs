//! The `command` workload: each device is a program, and their outputs must agree.

mod answers;
mod output;
mod session;
mod template;

use std::cell::RefCell;
use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::Serialize;

use self::answers::Answers;
use self::output::Agreement;
use self::session::CommandSession;
use super::{Columns, Description, Job, Placement, Question, Session, Unsettled, Workload};
use crate::error::Result;
use crate::settings::{Node, Table, Value};
use crate::store::{self, Device, Quantity};
use crate::{hash, process};

const SEED: &str = "seed";

pub struct Command;

#[derive(Serialize)]
struct Settings {
    parameters: IndexMap<String, String>,
    agreement: Agreement,
    scores: Vec<Quantity>,
    /// Whether the programs say how long they took.
    reported_times: bool,
    warm_up: bool,
}

struct CommandJob {
    settings: Settings,
    /// In the file's order. The first that runs gives the output which the others must match.
    devices: Vec<Device>,
    /// The arguments that hold parameters, filled in, and a hash of the files that they name.
    filled_words: Vec<String>,
    files_hash: String,
    answers: RefCell<Answers>,
}

impl Workload for Command {
    fn tables(&self) -> &'static [&'static str] {
        &["parameters", "output", "timing"]
    }

    fn runs_commands(&self) -> bool {
        true
    }

    fn validate(&self, settings: &Node) -> Result<Columns> {
        Ok(Columns { scores: Settings::read(settings)?.scores, measures: Vec::new() })
    }

    fn validate_device(&self, device: &Node, settings: &Node) -> Result<()> {
        let settings = Settings::read(settings)?;
        let (program, arguments) = device.require("command")?.filled_list()?.split_first().expect("a filled list");
        // What `repro check` shows must be the program that runs.
        if template::fill(&program.text()?, &IndexMap::new()).is_err() {
            return Err(program.error("the program cannot hold a placeholder; give each program a device of its own"));
        }
        let values = settings.values(0);
        for word in arguments {
            template::fill(&word.to_plain_text().unwrap_or_default(), &values).map_err(|fault| word.error(fault))?;
        }
        Ok(())
    }

    fn prepare(&mut self, settings: &Node, devices: &[Device]) -> Result<Box<dyn Job>> {
        let (folder, settings) = (settings.place.folder(), Settings::read(settings)?);
        // Words with no placeholder are in the device's own hash. Those with the seed do not fill, and are left out.
        let filled = |word: &String| template::fill(word, &settings.parameters).ok().filter(|filled| filled != word);
        let words: BTreeSet<_> = devices.iter().flat_map(|device| &device.command).filter_map(filled).collect();
        let filled_words = Vec::from_iter(words);
        let files = hash::named_files(&filled_words, folder);
        let files_hash = if files.is_empty() { String::new() } else { hash::of_files(files) };
        let (devices, answers) = (devices.into(), RefCell::default());
        Ok(Box::new(CommandJob { settings, devices, filled_words, files_hash, answers }))
    }
}

impl Settings {
    fn read(settings: &Node) -> Result<Self> {
        let empty = Node::new("", Value::Table(IndexMap::new()), &settings.place);
        let section = |key| settings.get(key).unwrap_or(&empty);
        let output = section("output").table(&["compare", "tolerance", "absolute_tolerance", "scores"])?;
        let timing = section("timing").table(&["source", "warm_up"])?;
        let source = |node: &Node| node.choice(&[("wall", false), ("reported", true)]);
        Ok(Self {
            parameters: section("parameters").entries()?.iter().map(parameter).collect::<Result<_>>()?,
            agreement: Agreement::read(output)?,
            scores: scores(output)?,
            reported_times: timing.optional("source", source)?.unwrap_or(false),
            warm_up: timing.optional("warm_up", Node::flag)?.unwrap_or(true),
        })
    }

    /// What the placeholders stand for.
    fn values(&self, seed: u64) -> IndexMap<String, String> {
        self.parameters.clone().into_iter().chain([(SEED.into(), seed.to_string())]).collect()
    }
}

fn parameter((name, node): (&String, &Node)) -> Result<(String, String)> {
    if name == SEED || !template::is_name(name) {
        return Err(node
            .key_place
            .error("a parameter's name is made of letters, digits and `_`, and is not `seed`; rename it"));
    }
    let value = node.to_plain_text().ok_or_else(|| node.expected("one value (put several under [sweep])"))?;
    Ok((name.clone(), value))
}

fn scores(output: Table) -> Result<Vec<Quantity>> {
    let score = |item: &Node| {
        let (name, higher_is_better) = match item.value {
            Value::Table(_) => {
                let table = item.table(&["name", "higher_is_better"])?;
                (table.require("name")?, table.optional("higher_is_better", Node::flag)?.unwrap_or(true))
            }
            _ => (item, true),
        };
        let column = name.text()?;
        let is_taken = store::is_taken_column(&column);
        if is_taken || !template::is_name(&column) || column.ends_with("_delta") || column.ends_with("_ratio") {
            return Err(
                name.error(format!("`{column}` is not free to name a score; use another, of letters, digits and `_`"))
            );
        }
        Ok(Quantity { label: column.clone(), column, higher_is_better })
    };
    output.items("scores")?.iter().map(score).collect()
}

impl Job for CommandJob {
    fn describe(&self) -> Description {
        let Settings { parameters, agreement, reported_times, .. } = &self.settings;
        let assignments: Vec<String> = parameters.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        let clock = if *reported_times {
            "the programs report their times"
        } else {
            "the programs are timed from start to exit"
        };
        Description {
            summary: if assignments.is_empty() { "no parameters".into() } else { assignments.join(", ") },
            settings: serde_json::json!(self.settings),
            data_hash: self.files_hash.clone(),
            details: vec![clock.into(), agreement.to_string()],
            ..Description::default()
        }
    }

    /// An answer is wrong only beside the first program's, so that program is part of the question.
    fn question(&self) -> Option<Question> {
        let (Settings { parameters, agreement, scores, .. }, first) = (&self.settings, &self.devices[0].command);
        let hash = hash::digest([serde_json::json!([parameters, agreement, scores, first]).to_string()]);
        Some(Question { hash, words: [&first[..], &self.filled_words].concat() })
    }

    fn open<'a>(&'a self, placement: Placement<'a>) -> Result<Box<dyn Session + 'a>> {
        process::locate(&placement.device.command[0], placement.folder)?;
        Ok(Box::new(CommandSession::new(self, placement)))
    }

    fn settle(&self, seed: u64, turns: &mut [Unsettled]) {
        self.answers.borrow_mut().judge(self, seed, turns);
    }
}
