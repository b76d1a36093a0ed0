//! One device's program in one case, with the device's tables laid over the case's.

use std::env;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde_json::json;

use super::container::Container;
use super::figures::Timing;
use super::output::Output;
use super::template::{self, SEED};
use crate::error::{Error, Result};
use crate::hash;
use crate::process::variables;
use crate::settings::{Node, Value};
use crate::store::Device;
use crate::target::usable_threads;
use crate::text::quoted;

const THREADS: &str = "threads";

pub struct Tables {
    pub timing: Timing,
    pub output: Output,
    pub container: Container,
}

pub struct Program {
    pub device: Device,
    pub folder: PathBuf,
    /// In this case.
    pub threads: Option<usize>,
    pub timing: Timing,
    pub output: Output,
    pub container: Container,
    /// With their placeholders.
    pub env: IndexMap<String, String>,
    /// What every placeholder but the seed's stands for.
    values: IndexMap<String, String>,
}

/// A program with every placeholder filled.
#[derive(Clone, PartialEq)]
pub struct Invocation {
    pub words: Vec<String>,
    /// Beside those that it inherits.
    pub variables: IndexMap<String, String>,
    pub stdin: Option<String>,
    pub files: Vec<String>,
}

impl Tables {
    pub fn read(settings: &Node, device: Option<&Node>) -> Result<Self> {
        Ok(Self {
            timing: Timing::read(&merged("timing", settings, device)?)?,
            output: Output::read(&merged("output", settings, device)?)?,
            container: Container::read(&merged("container", settings, device)?, device)?,
        })
    }
}

fn merged(key: &str, settings: &Node, device: Option<&Node>) -> Result<Node> {
    let empty = || Node::new(key, Value::Table(IndexMap::new()), &settings.place);
    let mut table = settings.get(key).cloned().unwrap_or_else(empty);
    device.and_then(|device| device.get(key)).map_or(Ok(()), |own| table.lay(own))?;
    Ok(table)
}

/// A device's threads in a case, and what the placeholders stand for. A parameter may be called `threads` too, and wins.
fn threads_and_values(device: &Node, settings: &Node) -> Result<(Option<usize>, IndexMap<String, String>)> {
    let mut values = template::parameters(settings)?;
    let read = |node: &Node| match (&node.value, device.get("kind").and_then(Node::to_plain_text).as_deref()) {
        (_, Some("cuda")) => Err(node.error("`threads` is for cpu and external devices; remove it")),
        (Value::Text(text), _) => {
            let filled = template::fill(text, &values).map_err(|fault| node.error(fault))?;
            let unfit = || node.error(format!("`threads` must come to a whole number of 1 or more, not {filled:?}"));
            filled.parse().ok().filter(|&count| count > 0).ok_or_else(unfit)
        }
        _ => node.count(),
    };
    let threads = device.get(THREADS).map(read).transpose()?;
    values.entry(THREADS.into()).or_insert(threads.unwrap_or_else(usable_threads).to_string());
    Ok((threads, values))
}

/// Refuses a placeholder that is unknown or out of place, and any mistake in the device's own tables.
pub fn check(device: &Node, settings: &Node) -> Result<()> {
    Tables::read(settings, Some(device))?;
    let (_, mut values) = threads_and_values(device, settings)?;
    values.insert(SEED.into(), "0".into());
    let (program, arguments) = device.require("command")?.filled_list()?.split_first().expect("a filled list");
    // What `repro check` shows must be the program that runs.
    if template::fill(&program.text()?, &IndexMap::new()).is_err() {
        return Err(program.error("the program cannot hold a placeholder; give each program a device of its own"));
    }
    let output = merged("output", settings, Some(device))?;
    let others = [device.get("env"), device.get("stdin"), output.get("files")].into_iter().flatten();
    for word in arguments.iter().chain(others.flat_map(leaves)) {
        template::fill(&word.to_plain_text().unwrap_or_default(), &values).map_err(|fault| word.error(fault))?;
    }
    let holds_one =
        |word: &&Node| word.text().is_ok_and(|text| values.keys().any(|name| text.contains(&format!("{{{name}}}"))));
    match ["build", "folder"].into_iter().filter_map(|key| device.get(key)).flat_map(leaves).find(holds_one) {
        Some(word) => Err(word.error("a program is built once, for all cases; give each variant a device of its own")),
        None => Ok(()),
    }
}

fn leaves(node: &Node) -> Vec<&Node> {
    match &node.value {
        Value::List(items) => items.iter().flat_map(leaves).collect(),
        Value::Table(entries) => entries.values().flat_map(leaves).collect(),
        _ => vec![node],
    }
}

impl Program {
    /// `node` is the device's table in the case that has these `settings`.
    pub fn read(device: &Device, node: &Node, settings: &Node) -> Result<Self> {
        let Tables { timing, output, container } = Tables::read(settings, Some(node))?;
        let (threads, values) = threads_and_values(node, settings)?;
        let env = node.get("env").map(variables::read).transpose()?.unwrap_or_default();
        let folder = device.setup.folder_from(settings.place.folder());
        Ok(Self { device: device.clone(), folder, threads, timing, output, container, env, values })
    }

    pub fn invocation(&self, seed: u64) -> Result<Invocation> {
        let values = self.values.clone().into_iter().chain([(SEED.into(), seed.to_string())]).collect();
        let fill = |word: &String| template::fill(word, &values).map_err(Error::Failed);
        let mut variables = self.thread_variables();
        for (name, value) in &self.env {
            variables.insert(name.clone(), fill(value)?);
        }
        Ok(Invocation {
            words: self.device.command.iter().map(fill).collect::<Result<_>>()?,
            variables,
            stdin: self.device.setup.stdin.as_ref().map(fill).transpose()?,
            files: self.output.files.iter().map(fill).collect::<Result<_>>()?,
        })
    }

    fn thread_variables(&self) -> IndexMap<String, String> {
        let all = |count: usize| variables::THREADS.map(|name| (name.to_owned(), count.to_string()));
        self.threads.into_iter().flat_map(all).collect()
    }

    /// The paths that its parameters may name. Words with no placeholder are in the device's own hash, and those with
    /// the seed do not fill.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let filled = |word: &String| template::fill(word, &self.values).ok().filter(|filled| filled != word);
        let words = Vec::from_iter(self.device.command.iter().chain(&self.device.setup.stdin).filter_map(filled));
        let outputs = self.output.files.iter().filter_map(|name| template::fill(name, &self.values).ok());
        hash::named_inputs(words.iter(), &Vec::from_iter(outputs), &self.folder)
    }

    /// The settings that bear on its answer. The patterns for times do, since what they match is left out of it.
    pub fn essentials(&self) -> serde_json::Value {
        let Self { device: Device { command, setup, .. }, threads, timing, output, container, env, .. } = self;
        json!([command, setup.folder, setup.build, setup.stdin, env, threads, timing.patterns(), output, container])
    }

    /// Its command line for the record, after the variables that affect its speed.
    pub fn record(&self) -> String {
        let own = self.invocation(0).map(|invocation| invocation.variables).unwrap_or_default();
        let inherited = |name| env::var(name).ok().filter(|_| self.container.is_descendant());
        // One of those that `threads` sets stands for the rest.
        let is_implied =
            |name| self.threads.is_some() && variables::THREADS[1..].contains(&name) && !self.env.contains_key(name);
        let setting = |name| Some(format!("{name}={}", own.get(name).cloned().or_else(|| inherited(name))?));
        let settings = variables::of_speed().filter(|&name| !is_implied(name)).filter_map(setting);
        let line = quoted(&Vec::from_iter(settings.chain(self.device.command.clone())));
        self.container.describe().map_or(line.clone(), |container| format!("{line}, {container}"))
    }

    /// For `repro check`: all that would be run, and how it is judged.
    pub fn describe(&self) -> String {
        let setup = &self.device.setup;
        let assignments = Vec::from_iter(self.env.iter().map(|(name, value)| format!("{name}={value}")));
        let one = |word: &String| quoted(std::slice::from_ref(word));
        let mut parts = Vec::from_iter(setup.folder.iter().map(|folder| format!("in {}", one(folder))));
        parts.extend(setup.build.iter().map(|step| format!("built by {}", quoted(step))));
        parts.extend((!assignments.is_empty()).then(|| format!("with {}", quoted(&assignments))));
        parts.extend(setup.stdin.iter().map(|file| format!("reading {}", one(file))));
        parts.extend(self.threads.map(|threads| format!("threads = {threads}")));
        parts.extend(self.container.describe());
        parts.push(if self.timing.is_reported { "reports its time" } else { "timed from start to exit" }.into());
        parts.push(format!("answers in {}", self.output.source()));
        format!("{}; {}", parts.join(", "), self.output.agreement)
    }
}
