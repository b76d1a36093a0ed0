//! From an experiment file and the command line's overrides to a plan, validated before anything runs.

mod cases;
mod claims;
mod devices;
mod limits;
mod overrides;
mod programs;
mod splitting;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
pub use overrides::{Override, Overrides, written_out};

use self::cases::Variant;
use crate::error::{Error, Result};
use crate::settings::{Node, Table};
use crate::store::{self, Case, Experiment, MAX_SEEDS, Quantity};
use crate::workloads::{self, Absent, Job, Workload};
use crate::{hash, text};

const KEYS: [&str; 12] = [
    "title",
    "citation",
    "workload",
    "assumptions",
    "seeds",
    "repeat_seconds",
    "reruns",
    "case",
    "sweep",
    "device",
    "claim",
    "full",
];
/// Six pairs are the fewest that give a verdict.
const DEFAULT_SEEDS: [u64; 6] = [1, 2, 3, 4, 5, 6];
const DEFAULT_REPEAT_SECONDS: f64 = 0.25;
const DEFAULT_RERUNS: usize = 2;
const MAX_RERUNS: usize = 10;
const MAX_FILE_BYTES: u64 = 4 << 20;

pub struct Plan {
    /// The name of the experiment's folder of results.
    pub name: String,
    /// The folder that the experiment file is in.
    pub folder: PathBuf,
    pub experiment: Experiment,
    /// How long a short trial may go on repeating.
    pub repeat_seconds: f64,
    /// How often a seed may be run again, when its devices met different conditions.
    pub reruns: usize,
    /// One for each of the experiment's cases.
    pub jobs: Vec<Box<dyn Job>>,
    pub has_full_table: bool,
}

/// An experiment that is valid as far as can be told without opening its data.
struct Draft {
    workload: Box<dyn Workload>,
    /// All but the cases.
    experiment: Experiment,
    repeat_seconds: f64,
    reruns: usize,
    variants: Vec<Variant>,
}

impl Plan {
    pub fn load(path: &Path, overrides: &Overrides) -> Result<Self> {
        Self::parse(path, &read_text(path)?, overrides)
    }

    pub fn parse(path: &Path, text: &str, overrides: &Overrides) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if [store::RESERVED_NAME, "report.html"].iter().any(|taken| name.eq_ignore_ascii_case(taken)) {
            return Err(Error::in_file(path, format!("the name `{name}` is reserved; rename the file")));
        }
        let document = Node::parse_file(path, text)?;
        let Draft { mut workload, mut experiment, repeat_seconds, reruns, variants } =
            Draft::read(&document, &name, overrides.full, &overrides.values)?;
        let has_full_table = document.get("full").is_some();
        if !overrides.full && has_full_table {
            // A mistake in [full] should not wait for the long run. The overrides need not fit it.
            Draft::read(&document, &name, true, &overrides.values)
                .or_else(|_| Draft::read(&document, &name, true, &[]))?;
        }

        experiment.file_hash = Some(hash::of_text(text));
        let folder = document.place.folder().to_owned();
        programs::hash_all(&mut experiment.devices, &folder, workload.runs_commands());
        let mut jobs = Vec::new();
        for variant in variants {
            let (job, absence): (Box<dyn Job>, _) = match workload.prepare(&variant.settings, &experiment.devices) {
                Err(Error::Unavailable(reason)) => (Box::new(Absent { reason: reason.clone() }), Some(reason)),
                prepared => (prepared.map_err(|error| variant.blame(error))?, None),
            };
            let workloads::Description { summary, notes, settings, data_hash, operations, bytes, .. } = job.describe();
            let Variant { name, family, swept, .. } = variant;
            experiment.cases.push(Case {
                name,
                family,
                swept,
                summary,
                notes,
                settings,
                data_hash,
                operations,
                bytes,
                absence,
                threads: job.threads(),
            });
            jobs.push(job);
        }
        Ok(Self { name: text::file_name(&name), folder, experiment, repeat_seconds, reruns, jobs, has_full_table })
    }

    /// Builds the programs of the devices with these names, or of all if there are none.
    pub fn build(&mut self, names: &[String], tell: &dyn Fn(&str)) {
        let devices = &mut self.experiment.devices;
        if devices.iter().any(|device| !device.setup.build.is_empty()) {
            let chosen =
                Vec::from_iter(devices.iter().filter(|device| names.is_empty() || names.contains(&device.name)));
            self.jobs.iter().for_each(|job| job.build(&chosen, tell));
            programs::hash_all(devices, &self.folder, true);
        }
    }

    pub fn data_hash(&self) -> String {
        let hashes: IndexSet<&String> =
            self.experiment.cases.iter().filter(|case| case.absence.is_none()).map(|case| &case.data_hash).collect();
        if hashes.len() == 1 { hashes[0].clone() } else { hash::digest(hashes) }
    }
}

impl Draft {
    fn read(document: &Node, name: &str, full: bool, overrides: &[Override]) -> Result<Self> {
        let document = overrides::apply(document, full, overrides)?;
        let workload = workload_of(&document)?;
        let keys = [&KEYS, workload.tables()].concat();
        overrides.iter().try_for_each(|change| change.check_first_key(&keys))?;
        let root = document.table(&keys)?;
        let variants = cases::expand(root, workload.tables(), overrides)?;
        let seeds = seeds(root)?;
        limits::check_plan(&document, &variants, seeds.len())?;

        let (mut scores, mut measures) = (Vec::new(), Vec::new());
        for variant in &variants {
            let columns = workload.validate(&variant.settings).map_err(|error| variant.blame(error))?;
            add_new(&mut scores, columns.scores);
            add_new(&mut measures, columns.measures);
        }
        let mut experiment = Experiment {
            title: root.optional("title", Node::text)?.unwrap_or_else(|| name.into()),
            citation: root.optional("citation", Node::text)?,
            workload: root.require("workload")?.text()?,
            assumptions: root.optional("assumptions", Node::text)?,
            seeds,
            devices: devices::read(root, workload.as_ref(), &variants)?,
            overridden: overrides::bearing_on_verdicts(full, overrides),
            scores,
            measures,
            ..Experiment::default()
        };
        let claims = root.items("claim")?.iter().map(|claim| claims::read(claim, &experiment, &variants));
        experiment.claims = claims.collect::<Result<_>>()?;

        let reruns = root.optional("reruns", |node| node.integer(0..=MAX_RERUNS))?.unwrap_or(DEFAULT_RERUNS);
        let repeat_seconds = root.optional("repeat_seconds", Node::not_negative)?.unwrap_or(DEFAULT_REPEAT_SECONDS);
        Ok(Self { workload, experiment, repeat_seconds, reruns, variants })
    }
}

fn workload_of(document: &Node) -> Result<Box<dyn Workload>> {
    if document.get("workload").is_none() {
        // A mistyped key is a more useful finding than the missing one.
        let tables = workloads::ALL.iter().flat_map(|(_, create)| create().tables());
        document.table(&KEYS.iter().chain(tables).copied().collect::<Vec<_>>())?;
    }
    Ok(document.require("workload")?.choice(workloads::ALL)?())
}

fn seeds(root: Table) -> Result<Vec<u64>> {
    let Some(list) = root.get("seeds") else { return Ok(DEFAULT_SEEDS.into()) };
    if let Some(extra) = list.list()?.get(MAX_SEEDS) {
        return Err(extra.error(format!("the experiment passes the limit of {MAX_SEEDS} seeds; list fewer")));
    }
    let mut seeds = IndexSet::new();
    for item in list.filled_list()? {
        let seed = item.integer(0..=usize::MAX)?;
        if !seeds.insert(seed as u64) {
            return Err(item.error(format!("the seed {seed} is given twice; remove one")));
        }
    }
    Ok(seeds.into_iter().collect())
}

fn add_new(known: &mut Vec<Quantity>, more: Vec<Quantity>) {
    for quantity in more {
        if known.iter().all(|other| other.column != quantity.column) {
            known.push(quantity);
        }
    }
}

fn read_text(path: &Path) -> Result<String> {
    let unreadable = |error| {
        Error::in_file(path, format!("cannot be read ({error}); name a .toml file, or write some with `repro init`"))
    };
    if fs::metadata(path).map_err(unreadable)?.len() > MAX_FILE_BYTES {
        return Err(Error::in_file(path, "is too large to be an experiment file; name a .toml file"));
    }
    String::from_utf8(fs::read(path).map_err(unreadable)?)
        .map_err(|_| Error::in_file(path, "is not UTF-8 text; save it as UTF-8"))
}
