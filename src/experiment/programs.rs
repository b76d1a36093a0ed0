//! The keys of a device that is another program, and hashes of its files, so that a changed program is timed again.

use std::path::{self, Path};

use indexmap::{IndexMap, IndexSet};

use super::cases::Variant;
use crate::error::Result;
use crate::settings::{Node, Table};
use crate::store::{Device, Setup};
use crate::{hash, process};

/// Those that only the `command` workload's devices have.
pub const KEYS: [&str; 7] = ["folder", "build", "env", "stdin", "timing", "output", "container"];

/// A program and its arguments, to be run in `folder`.
pub fn words(node: &Node, folder: &Path) -> Result<Vec<String>> {
    let one_to_an_item = |line: &str| {
        let items = shell_words::split(line).unwrap_or_else(|_| vec!["program".into(), "argument".into()]);
        format!(
            "no shell is used, so write `{}` as a list, with each argument an item of its own: {items:?}",
            node.name
        )
    };
    if let Ok(line) = node.text() {
        return Err(node.error(one_to_an_item(&line)));
    }
    let words = node.filled_list()?;
    let (program, is_found) = (words[0].label()?, |name: &str| process::locate(name, folder).is_ok());
    if program
        .split_once(' ')
        .is_some_and(|(first, _)| is_found(first) && !folder.join(first).is_dir() && !is_found(&program))
    {
        return Err(words[0].error(one_to_an_item(&program)));
    }
    words.iter().map(|word| word.to_plain_text().ok_or_else(|| word.expected("a list of words"))).collect()
}

pub fn setup(device: Table, variants: &[Variant]) -> Result<Setup> {
    let mut env = device.optional("env", process::variables::read)?.unwrap_or_default();
    let env_hash = (!env.is_empty()).then(|| hash::digest(env.iter().flat_map(|(name, value)| [name, value])));
    env.retain(|name, _| process::variables::affects_speed(name));

    let output_tables = variants.iter().map(|variant| variant.settings.get("output")).chain([device.get("output")]);
    let files = output_tables.filter_map(|table| table?.get("files")?.list().ok()).flatten();
    let outputs: IndexSet<String> = files.filter_map(Node::to_plain_text).collect();
    let own = |key: &str| Some((key.to_owned(), device.get(key)?.to_json()));
    let tables: IndexMap<_, _> = ["timing", "output", "container"].into_iter().filter_map(own).collect();

    let (folder, stdin) = (device.optional("folder", folder)?, device.optional("stdin", Node::label)?);
    let mut setup = Setup { folder, build: Vec::new(), stdin, env, env_hash, outputs: Vec::from_iter(outputs), tables };
    if let Some(build) = device.get("build") {
        let folder = setup.folder_from(device.require("name")?.place.folder());
        setup.build = match build.list() {
            Ok(steps) if steps.iter().all(|step| step.list().is_ok()) => {
                steps.iter().map(|step| words(step, &folder)).collect::<Result<_>>()?
            }
            _ => vec![words(build, &folder)?],
        };
    }
    Ok(setup)
}

/// One from the command line is relative to the current folder, and not to the file's.
fn folder(node: &Node) -> Result<String> {
    match node.place.is_in_file() {
        true => node.label(),
        false => Ok(path::absolute(node.path()?).map_err(|error| node.error(error))?.to_string_lossy().into()),
    }
}

/// `first_is_reference` if the other programs' answers are checked against the first one's.
pub fn hash_all(devices: &mut [Device], folder: &Path, first_is_reference: bool) {
    for device in devices.iter_mut() {
        device.program_hash = hash::of_program(device, folder);
    }
    if let (true, [first, others @ ..]) = (first_is_reference, devices) {
        // A trial passed against the first program, so it no longer counts if that one changes.
        let reference = serde_json::json!([first.command, first.setup, first.program_hash]).to_string();
        for device in others {
            device.program_hash = Some(hash::digest([&reference].into_iter().chain(&device.program_hash)));
        }
    }
}
