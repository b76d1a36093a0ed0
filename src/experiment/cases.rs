//! `[[case]]` and `[sweep]` expanded into named variants of the workload's settings.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Override;
use super::limits::{MAX_CASES, MAX_SWEPT_KEYS, check_bytes};
use crate::error::{Error, Result};
use crate::settings::{Node, Table, Value, check_key};
use crate::text::suggest;

const DEFAULT_NAME: &str = "default";

pub struct Variant {
    pub name: String,
    pub family: String,
    pub swept: IndexMap<String, serde_json::Value>,
    /// The workload's tables, with every overlay applied.
    pub settings: Node,
    /// Whether the command line changed the sweep, and with it the names that the file knows its cases by.
    pub is_renamed: bool,
}

#[derive(Default)]
struct Sweep<'a> {
    axes: Vec<Axis<'a>>,
    is_overridden: bool,
}

/// One swept key.
struct Axis<'a> {
    path: Vec<String>,
    values: &'a [Node],
}

impl Variant {
    fn may_have_been(&self, name: &str) -> bool {
        let family = name.strip_prefix(&self.family).is_some_and(|rest| rest.starts_with(','));
        self.is_renamed && name.contains('=') && (family || self.family == DEFAULT_NAME)
    }

    /// Adds the case to a fault in its settings, since the same line may serve other cases well.
    pub fn blame(&self, error: Error) -> Error {
        if self.name == DEFAULT_NAME { error } else { Error::Input(format!("{error}\n(in the case `{}`)", self.name)) }
    }
}

pub fn expand(root: Table, tables: &[&str], overrides: &[Override]) -> Result<Vec<Variant>> {
    let is_for_cases = |change: &&Override| change.is_for_cases() || tables.contains(&change.path[0].as_str());
    let overrides: Vec<&Override> = overrides.iter().filter(is_for_cases).collect();
    let entries = tables.iter().filter_map(|&key| Some((key.to_owned(), root.get(key)?.clone())));
    let base = Node::new("", Value::Table(entries.collect()), &root.require("workload")?.place.whole());

    let cases = root.items("case")?;
    let (mut variants, mut bytes) = (Vec::new(), 0);
    if cases.is_empty() {
        sweep(None, &base, &axes(&[root.get("sweep")], &overrides)?, &overrides, &mut variants, &mut bytes)?;
    }
    let mut families = HashSet::new();
    for case in cases {
        let mut case = case.clone();
        flatten_sweep(&mut case);
        let name = case.table(&[&["name", "sweep"], tables].concat())?.require("name")?.clone();
        if !families.insert(name.label()?) {
            return Err(name.error(format!("two cases are named `{}`; rename one", name.label()?)));
        }
        case.remove("name");
        let own_sweep = case.remove("sweep");
        let mut settings = base.clone();
        settings.lay(&case)?;
        let axes = axes(&[root.get("sweep"), own_sweep.as_ref()], &overrides)?;
        sweep(Some(name.label()?), &settings, &axes, &overrides, &mut variants, &mut bytes)?;
    }

    let mut names = HashSet::new();
    for variant in &variants {
        variant.settings.table(tables)?;
        if !names.insert(&variant.name) {
            return Err(base.error(format!("two cases come out as `{}`; rename one", variant.name)));
        }
    }
    Ok(variants)
}

/// The cases that a list names, one by one or by family. One that the command line did away with is passed over.
pub fn named(list: &Node, variants: &[Variant]) -> Result<Vec<String>> {
    let mut chosen = HashSet::new();
    let known: HashSet<&String> = variants.iter().flat_map(|variant| [&variant.name, &variant.family]).collect();
    for item in list.list()? {
        let name = item.text()?;
        if !known.contains(&name) && !variants.iter().any(|variant| variant.may_have_been(&name)) {
            let names: Vec<&str> = variants.iter().map(|variant| variant.name.as_str()).collect();
            return Err(item.error(format!("there is no case `{name}`; {}", suggest(&name, &names))));
        }
        chosen.insert(name);
    }
    let covered = variants.iter().filter(|variant| chosen.contains(&variant.name) || chosen.contains(&variant.family));
    Ok(covered.map(|variant| variant.name.clone()).collect())
}

/// Makes `training.batch = [..]` under `sweep`, which TOML nests, the same as `"training.batch" = [..]`.
pub fn flatten_sweep(owner: &mut Node) {
    fn collect(prefix: &str, entries: &IndexMap<String, Node>, flat: &mut IndexMap<String, Node>) {
        for (key, node) in entries {
            match &node.value {
                Value::Table(inner) => collect(&format!("{prefix}{key}."), inner, flat),
                _ => drop(flat.insert(format!("{prefix}{key}"), node.clone())),
            }
        }
    }
    if let Value::Table(keys) = &mut owner.value
        && let Some(Node { value: Value::Table(entries), .. }) = keys.get_mut("sweep")
    {
        collect("", &std::mem::take(entries), entries);
    }
}

/// The keys of `sweeps`, later ones winning, less those that an override fixes.
fn axes<'a>(sweeps: &[Option<&'a Node>], overrides: &[&Override]) -> Result<Sweep<'a>> {
    let mut lists: IndexMap<&String, &Node> = IndexMap::new();
    for sweep in sweeps.iter().flatten() {
        lists.extend(sweep.entries()?);
    }
    let mut sweep = Sweep::default();
    if let Some((_, extra)) = lists.get_index(MAX_SWEPT_KEYS) {
        return Err(extra
            .key_place
            .error(format!("the sweep passes the limit of {MAX_SWEPT_KEYS} keys; set the fixed ones outside it")));
    }
    for (key, list) in lists {
        check_key(key, &list.key_place)?;
        let axis = Axis { path: key.split('.').map(String::from).collect(), values: list.filled_list()? };
        let mut seen = HashSet::new();
        for (index, value) in axis.values.iter().enumerate() {
            let label = axis.label(index);
            if label.contains(char::is_control) {
                return Err(value.expected("one line of text"));
            }
            if !seen.insert(label) {
                return Err(value.error(format!("`{key}` is given this value twice; remove one")));
            }
        }
        let is_fixed = overrides.iter().any(|change| {
            let rest = axis.path.strip_prefix(&change.path[..]);
            rest.is_some_and(|rest| rest.iter().try_fold(&change.value, |node, key| node.get(key)).is_some())
        });
        sweep.is_overridden |= is_fixed || axis.values.iter().any(|value| !value.place.is_in_file());
        if !is_fixed {
            sweep.axes.push(axis);
        }
    }
    Ok(sweep)
}

/// Adds a variant for every combination of the axes' values, and their size to `bytes`.
fn sweep(
    family: Option<String>,
    base: &Node,
    Sweep { axes, is_overridden }: &Sweep,
    overrides: &[&Override],
    variants: &mut Vec<Variant>,
    bytes: &mut usize,
) -> Result<()> {
    let combinations = axes.iter().fold(1usize, |count, axis| count.saturating_mul(axis.values.len()));
    let place = axes.first().map_or(&base.place, |axis| &axis.values[0].key_place);
    if combinations > MAX_CASES - variants.len() {
        return Err(place.error(format!("the experiment passes the limit of {MAX_CASES} cases; sweep fewer values")));
    }
    // An override wins, but one that replaces a whole list must leave room for a sweep inside that list.
    let (before, after): (Vec<&Override>, Vec<&Override>) =
        overrides.iter().partition(|change| axes.iter().any(|axis| axis.path.starts_with(&change.path)));
    let short_keys: Vec<String> = axes.iter().map(|axis| axis.short_key(axes)).collect();
    for combination in 0..combinations {
        let mut settings = base.clone();
        before.iter().try_for_each(|change| settings.assign(&change.path, &change.value))?;
        let (mut parts, mut swept) = (Vec::from_iter(family.clone()), IndexMap::new());
        let (mut period, mut swept_bytes) = (combinations, 0);
        for (axis, short_key) in axes.iter().zip(&short_keys) {
            period /= axis.values.len();
            let index = combination / period % axis.values.len();
            settings.assign(&axis.path, &axis.values[index])?;
            swept_bytes += axis.values[index].bytes();
            parts.push(format!("{short_key}={}", axis.label(index)));
            swept.insert(axis.path.join("."), axis.values[index].to_json());
        }
        after.iter().try_for_each(|change| settings.assign(&change.path, &change.value))?;
        let name = if parts.is_empty() { DEFAULT_NAME.into() } else { parts.join(",") };
        let family = family.clone().unwrap_or(DEFAULT_NAME.into());
        // A swept value is also kept as JSON.
        *bytes += settings.bytes() + swept_bytes + name.len() + family.len();
        check_bytes(*bytes, place)?;
        variants.push(Variant { name, family, swept, settings, is_renamed: *is_overridden });
    }
    Ok(())
}

impl Axis<'_> {
    /// The shortest ending of the key that no other swept key shares.
    fn short_key(&self, axes: &[Axis]) -> String {
        let is_unique = |ending: &&[String]| axes.iter().filter(|axis| axis.path.ends_with(ending)).count() == 1;
        let mut endings = (0..self.path.len()).rev().map(|start| &self.path[start..]);
        endings.find(is_unique).unwrap_or(&self.path).join(".")
    }

    /// A list or table is too long for a name, so its place in the sweep stands for it.
    fn label(&self, index: usize) -> String {
        self.values[index].to_plain_text().unwrap_or_else(|| format!("#{}", index + 1))
    }
}
