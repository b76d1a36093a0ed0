//! The `[[device]]` tables.

use std::collections::HashSet;

use super::cases::{self, Variant};
use super::{programs, splitting};
use crate::error::Result;
use crate::settings::{Node, Table};
use crate::store::{Device, Kind, Setup};
use crate::target::{Engine, Precision};
use crate::workloads::Workload;

#[rustfmt::skip]
const KEYS: [&str; 17] = [
    "name", "kind", "engine", "threads", "smt", "precision", "gpu", "gpus", "spread", "streams", "stream_per",
    "variant", "cases", "prefix_items", "finish_cases", "command", "time_limit",
];
const KINDS: [(&str, Kind); 3] = [("cpu", Kind::Cpu), ("cuda", Kind::Cuda), ("external", Kind::External)];
const ENGINES: [(&str, Engine); 2] = [("tuned", Engine::Tuned), ("textbook", Engine::Textbook)];
const PRECISIONS: [(&str, Precision); 2] = [("fp32", Precision::Fp32), ("tf32", Precision::Tf32)];
const DEFAULT_TIME_LIMIT: f64 = 600.0;
const MAX_TIME_LIMIT: f64 = 1e7;

pub fn read(root: Table, workload: &dyn Workload, variants: &[Variant]) -> Result<Vec<Device>> {
    let (mut devices, mut names) = (Vec::new(), HashSet::new());
    for node in root.require("device")?.filled_list()? {
        let device = read_one(node, workload, variants)?;
        if !names.insert(device.name.clone()) {
            return Err(node.require("name")?.error(format!("two devices are named `{}`; rename one", device.name)));
        }
        variants.iter().try_for_each(|variant| workload.validate_device(node, &variant.settings))?;
        devices.push(device);
    }
    Ok(devices)
}

fn read_one(node: &Node, workload: &dyn Workload, variants: &[Variant]) -> Result<Device> {
    let (table, always_a_command) = (node.table(&[&KEYS[..], &programs::KEYS].concat())?, workload.runs_commands());
    let kind = match table.get("kind") {
        None if always_a_command => Kind::External,
        _ => table.require("kind")?.choice(&KINDS)?,
    };
    let is_command = always_a_command || kind == Kind::External;
    let precision = table.optional("precision", |node| node.choice(&PRECISIONS))?.unwrap_or_default();
    let own_cuda = |key| (key, kind == Kind::Cuda && !is_command, "cuda devices that run our own engines");
    let of_programs = programs::KEYS.map(|key| (key, always_a_command, "the command workload"));
    for (key, fits, owners) in of_programs.into_iter().chain([
        ("threads", kind != Kind::Cuda, "cpu and external devices"),
        ("smt", kind != Kind::Cuda, "cpu and external devices"),
        ("gpu", kind == Kind::Cuda, "cuda devices"),
        own_cuda("gpus"),
        own_cuda("spread"),
        own_cuda("streams"),
        own_cuda("stream_per"),
        own_cuda("variant"),
        ("precision", kind != Kind::Cpu || precision == Precision::Fp32, "cuda and external devices"),
        ("command", is_command, "external devices and the command workload"),
        ("time_limit", is_command, "external devices and the command workload"),
        ("cases", !always_a_command, "workloads with engines of their own"),
        ("prefix_items", !always_a_command, "workloads whose work can be cut short"),
    ]) {
        if let Some(misplaced) = table.get(key).filter(|_| !fits) {
            return Err(misplaced.key_place.error(format!("`{key}` is for {owners}; remove it")));
        }
    }
    let time_limit = table.optional("time_limit", |node| node.between(0.001, MAX_TIME_LIMIT))?;
    let setup = if always_a_command { programs::setup(table, variants)? } else { Setup::default() };
    let folder = setup.folder_from(table.require("name")?.place.folder());
    let engine = table.optional("engine", |node| node.choice(&ENGINES))?.unwrap_or_default();
    let listed = |list: &Node| list.filled_list().and_then(|_| cases::named(list, variants));
    let device = Device {
        name: table.require("name")?.label()?,
        kind,
        engine,
        variant: table.optional("variant", |node| variant(node, workload, engine))?,
        cases: table.optional("cases", listed)?.unwrap_or_default(),
        // A program's may be a parameter, which each case fills in.
        threads: table
            .get("threads")
            .filter(|node| !always_a_command || node.text().is_err())
            .map(Node::count)
            .transpose()?,
        smt: table.optional("smt", Node::flag)?.unwrap_or(false),
        precision,
        gpu: table.optional("gpu", |node| node.integer(0..=usize::MAX))?.unwrap_or(0),
        prefix_items: table.optional("prefix_items", Node::count)?,
        finish_cases: table.optional("finish_cases", |list| cases::named(list, variants))?.unwrap_or_default(),
        command: if is_command { programs::words(table.require("command")?, &folder)? } else { Vec::new() },
        setup,
        time_limit: is_command.then(|| time_limit.unwrap_or(DEFAULT_TIME_LIMIT)),
        ..Device::default()
    };
    splitting::read(table, workload.splitting_keys(), device)
}

fn variant(node: &Node, workload: &dyn Workload, engine: Engine) -> Result<String> {
    let of_engine = workload.variants().iter().filter(|(of, _)| *of == engine);
    match &Vec::from_iter(of_engine.map(|&(_, name)| (name, name)))[..] {
        [] => Err(node.error("this workload has no variant of that engine; remove `variant`, or change `engine`")),
        names => node.choice(names).map(str::to_owned),
    }
}
