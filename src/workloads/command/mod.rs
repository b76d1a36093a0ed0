//! The `command` workload: each device is a program, and their answers must agree.

mod agreement;
mod answers;
mod array;
mod builds;
mod container;
pub mod context;
mod figures;
mod hints;
mod output;
mod program;
mod run;
mod session;
mod template;

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use self::answers::Answers;
use self::builds::Builds;
use self::program::{Program, Tables};
use self::session::CommandSession;
use super::{Columns, Description, Job, Placement, Question, Session, Unsettled, Workload};
use crate::error::Result;
use crate::hash;
use crate::settings::Node;
use crate::store::Device;

#[derive(Default)]
pub struct Command {
    builds: Rc<RefCell<Builds>>,
}

struct CommandJob {
    parameters: IndexMap<String, String>,
    /// What holds for a device with no tables of its own.
    shared: Tables,
    /// In the file's order. The first that runs gives the answer which the others must match.
    programs: Vec<Program>,
    data_hash: String,
    builds: Rc<RefCell<Builds>>,
    answers: RefCell<Answers>,
}

impl Workload for Command {
    /// With the devices among them, a case or a sweep can set their `threads`.
    fn tables(&self) -> &'static [&'static str] {
        &["parameters", "output", "timing", "container", "device"]
    }

    fn runs_commands(&self) -> bool {
        true
    }

    fn validate(&self, settings: &Node) -> Result<Columns> {
        template::parameters(settings)?;
        let mut scores = Tables::read(settings, None)?.output.scores;
        for device in device_nodes(settings).iter().filter(|device| device.get("output").is_some()) {
            scores.extend(Tables::read(settings, Some(device))?.output.scores);
        }
        let scores = scores.into_iter().map(|score| score.quantity).collect();
        Ok(Columns { scores, measures: session::measures() })
    }

    fn validate_device(&self, device: &Node, settings: &Node) -> Result<()> {
        let name = device.require("name")?.text()?;
        let in_case = node_of(&name, settings)?;
        // What `repro check` shows of a device must be what runs.
        let is_changed = |key: &&String| in_case.get(key).map(Node::to_json) != device.get(key).map(Node::to_json);
        let keys = in_case.entries()?.keys().chain(device.entries()?.keys());
        if let Some(key) = keys.filter(|&key| key != "threads").find(is_changed) {
            let fault = "a case or a sweep may change only a device's `threads`; use a parameter, or another device";
            return Err(in_case.get(key).unwrap_or(in_case).error(fault));
        }
        program::check(in_case, settings)
    }

    fn prepare(&mut self, settings: &Node, devices: &[Device]) -> Result<Box<dyn Job>> {
        let program = |device: &Device| Program::read(device, node_of(&device.name, settings)?, settings);
        let programs: Vec<Program> = devices.iter().map(program).collect::<Result<_>>()?;
        let inputs: IndexSet<PathBuf> =
            programs.iter().flat_map(Program::inputs).filter(|path| path.is_file()).collect();
        Ok(Box::new(CommandJob {
            parameters: template::parameters(settings)?,
            shared: Tables::read(settings, None)?,
            programs,
            data_hash: if inputs.is_empty() { String::new() } else { hash::of_files(&Vec::from_iter(inputs)) },
            builds: self.builds.clone(),
            answers: RefCell::default(),
        }))
    }
}

fn device_nodes(settings: &Node) -> &[Node] {
    settings.get("device").and_then(|list| list.list().ok()).unwrap_or_default()
}

/// A device's table as it stands in a case.
fn node_of<'a>(name: &str, settings: &'a Node) -> Result<&'a Node> {
    let is_named = |node: &&Node| node.get("name").and_then(Node::to_plain_text).as_deref() == Some(name);
    let list = settings.require("device")?;
    device_nodes(settings).iter().find(is_named).ok_or_else(|| list.error(format!("a case cannot take `{name}` away")))
}

impl CommandJob {
    fn program(&self, device: &Device) -> &Program {
        self.programs.iter().find(|program| program.device.name == device.name).expect("one of the plan's devices")
    }
}

impl Job for CommandJob {
    fn describe(&self) -> Description {
        let assignments = Vec::from_iter(self.parameters.iter().map(|(name, value)| format!("{name} = {value}")));
        let details = self.programs.iter().map(|program| format!("{}: {}", program.device.name, program.describe()));
        let Tables { timing, output, container } = &self.shared;
        Description {
            summary: if assignments.is_empty() { "no parameters".into() } else { assignments.join(", ") },
            settings: json!({ "parameters": self.parameters, "timing": timing, "output": output, "container": container }),
            data_hash: self.data_hash.clone(),
            details: details.collect(),
            has_outputs: true,
            ..Description::default()
        }
    }

    fn threads(&self) -> IndexMap<String, usize> {
        let varying = self.programs.iter().filter(|program| program.threads != program.device.threads);
        varying.filter_map(|program| Some((program.device.name.clone(), program.threads?))).collect()
    }

    /// An answer is wrong only beside the first program's, so that program is part of the question.
    fn question(&self, device: &Device) -> Option<Question> {
        let sides = [self.program(device), &self.programs[0]];
        Some(Question {
            hash: hash::digest([json!([self.parameters, sides.map(Program::essentials)]).to_string()]),
            reference: Some(sides[1].device.name.clone()),
            files: sides.into_iter().flat_map(Program::inputs).collect(),
        })
    }

    /// The first device gives the expected answer even if it is not chosen.
    fn build(&self, devices: &[&Device], tell: &dyn Fn(&str)) {
        let chosen = devices.iter().map(|device| self.program(device));
        self.builds.borrow_mut().run(&Vec::from_iter([&self.programs[0]].into_iter().chain(chosen)), tell);
    }

    fn open<'a>(&'a self, placement: Placement<'a>) -> Result<Box<dyn Session + 'a>> {
        let program = self.program(placement.device);
        self.builds.borrow().outcome(program)?;
        run::check_ready(program)?;
        Ok(Box::new(CommandSession::new(self, program)))
    }

    fn settle(&self, seed: u64, turns: &mut [Unsettled]) {
        self.answers.borrow_mut().judge(self, seed, turns);
    }
}
