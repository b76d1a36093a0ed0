//! What the command line changes in an experiment: `--full`, `--set` and `--data`.

use std::path::Path;

use indexmap::IndexSet;

use super::{KEYS, cases};
use crate::error::{Error, Result};
use crate::settings::{Node, Place, Value, check_key};

/// Keys that leave the work, the devices and the claims as they are.
const HARMLESS: [&str; 6] = ["title", "citation", "assumptions", "seeds", "repeat_seconds", "reruns"];

#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub full: bool,
    pub values: Vec<Override>,
}

#[derive(Debug, Clone)]
pub struct Override {
    pub(super) path: Vec<String>,
    pub(super) value: Node,
}

impl Override {
    /// Parses the `KEY=VALUE` of a `--set`. A part of the key that holds `.` or `=` goes in double quotes.
    pub fn parse(argument: &str) -> Result<Self> {
        let place = Place::argument(format!("--set {argument}"));
        let (mut path, mut part, mut quoted) = (Vec::new(), String::new(), false);
        for (at, character) in argument.char_indices() {
            match character {
                '"' => quoted = !quoted,
                '.' | '=' if !quoted => {
                    if part.trim().is_empty() {
                        break;
                    }
                    path.push(std::mem::take(&mut part).trim().to_owned());
                    if character == '=' {
                        check_key(&path.join("."), &place)?;
                        return Ok(Self::new(path, Node::parse_argument(argument[at + 1..].trim(), &place)?));
                    }
                }
                '[' if !quoted => {
                    let (key, value) = argument.split_once('=').unwrap_or((argument, "VALUE"));
                    let dotted = key.replace(".[", "[").replace('[', ".").replace(']', "");
                    return Err(place.error(format!("a list's item follows a dot, without brackets: {dotted}={value}")));
                }
                _ => part.push(character),
            }
        }
        Err(place.error("write it as KEY=VALUE, such as training.epochs=2"))
    }

    pub fn data(path: &Path) -> Self {
        let place = Place::argument(format!("--data {}", path.display()));
        let value = Node::new("", Value::Text(path.to_string_lossy().into()), &place);
        Self::new(vec!["data".into(), "path".into()], value)
    }

    fn new(mut path: Vec<String>, mut value: Node) -> Self {
        // The keys of a sweep are themselves dotted paths.
        if let Some(sweep) = path[..path.len() - 1].iter().position(|part| part == "sweep") {
            let swept = path.split_off(sweep + 1).join(".");
            path.push(swept);
        }
        if let (Value::List(items), Some(key)) = (&mut value.value, path.last()) {
            items.iter_mut().for_each(|item| item.name.clone_from(key));
        }
        Self { path, value }
    }

    pub(super) fn check_first_key(&self, known: &[&str]) -> Result<()> {
        let entries = [(self.path[0].clone(), self.value.clone())];
        Node::new("", Value::Table(entries.into()), &self.value.place).table(known).map(drop)
    }

    /// Whether it changes a workload's settings, and so must come after each case's own.
    pub(super) fn is_for_cases(&self) -> bool {
        !KEYS.contains(&self.path[0].as_str())
    }
}

/// The overridden keys through which a verdict may stop being about what the file describes.
pub(super) fn bearing_on_verdicts(full: bool, overrides: &[Override]) -> Vec<String> {
    let bears = |path: &[String]| match path {
        [first, rest @ ..] if first == "full" => full && rest.first().is_none_or(|key| !HARMLESS.contains(&&**key)),
        _ => !HARMLESS.contains(&path[0].as_str()),
    };
    let keys = overrides.iter().filter(|change| bears(&change.path)).map(|change| change.path.join("."));
    keys.collect::<IndexSet<_>>().into_iter().collect()
}

/// The document with `[full]` laid over it or dropped, and with the overrides that are not for cases.
pub(super) fn apply(document: &Node, full: bool, overrides: &[Override]) -> Result<Node> {
    let mut document = document.clone();
    let (for_full, others): (Vec<_>, Vec<_>) = overrides.iter().partition(|change| change.path[0] == "full");
    for change in for_full {
        document.assign(&change.path, &change.value)?;
    }
    cases::flatten_sweep(&mut document);
    if let Some(mut larger) = document.remove("full").filter(|_| full) {
        if let Some(nested) = larger.entries()?.get("full") {
            return Err(nested.key_place.error("`full` cannot hold another `full`; move its keys up"));
        }
        cases::flatten_sweep(&mut larger);
        document.lay(&larger)?;
    }
    for change in others.into_iter().filter(|change| !change.is_for_cases()) {
        document.assign(&change.path, &change.value)?;
    }
    Ok(document)
}

/// The text of an experiment that holds the overrides itself.
pub fn written_out(path: &Path, text: &str, overrides: &[Override]) -> Result<String> {
    let mut document = Node::parse_file(path, text)?;
    for change in overrides {
        document.assign(&change.path, &change.value)?;
        if let Value::Table(entries) = &mut document.value {
            entries.get_mut("sweep").and_then(|sweep| sweep.remove(&change.path.join(".")));
        }
    }
    toml::to_string(&document.to_json()).map_err(|error| Error::in_file(path, format!("cannot be written ({error})")))
}
