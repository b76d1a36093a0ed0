//! The `[data]` and `[matching]` tables.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::search::synthetic::LONGEST_HUM;
use super::search::{Anchor, Matching, Method, Steps};
use crate::error::Result;
use crate::settings::{Node, Table, Value};

const DATA_KEYS: [&str; 9] =
    ["name", "path", "songs", "queries", "query_limit", "melodies", "hums", "hum_seconds", "seed"];
#[rustfmt::skip]
const MATCHING_KEYS: [&str; 13] = [
    "method", "anchor", "steps", "shifts", "shift_step", "cap", "hold_penalty", "skip_penalty", "stretches",
    "frame_seconds", "query_frames", "detrend", "gpu_memory_mb",
];
/// They are made before the machine's memory is looked at, and this many take up to 5 GB.
const MOST_MELODIES: usize = 1_000_000;

#[derive(Debug, Clone, Serialize)]
pub struct Settings {
    pub data: Data,
    pub matching: Matching,
    pub gpu_memory_mb: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Data {
    /// The data's hash stands for the files, wherever they lie.
    #[serde(skip)]
    pub files: Option<Files>,
    pub query_limit: Option<usize>,
    /// Synthetic melodies fill the database up to this.
    pub melodies: usize,
    pub seed: u64,
    pub hums: usize,
    pub hum_seconds: f64,
}

#[derive(Debug, Clone)]
pub struct Files {
    /// The folder that holds the others, if one was given.
    root: Option<PathBuf>,
    songs: Option<Vec<PathBuf>>,
    queries: Option<PathBuf>,
}

impl Settings {
    pub fn read(settings: &Node) -> Result<Self> {
        let [data, matching] = ["data", "matching"].map(|name| {
            let left_out = || Node::new(name, Value::Table(Default::default()), &settings.place);
            settings.get(name).cloned().unwrap_or_else(left_out)
        });
        let table = matching.table(&MATCHING_KEYS)?;
        Ok(Self {
            data: Data::read(data.table(&DATA_KEYS)?)?,
            matching: read_matching(table)?,
            gpu_memory_mb: table.optional("gpu_memory_mb", Node::positive)?,
        })
    }
}

impl Data {
    fn read(table: Table) -> Result<Self> {
        table.optional("name", |name| name.choice(&[("synthetic", ())]))?;
        let files = Files::read(table)?;
        let melodies = table.optional("melodies", |node| node.integer(1..=MOST_MELODIES))?;
        Ok(Self {
            query_limit: table.optional("query_limit", Node::count)?,
            melodies: melodies.unwrap_or(if files.is_some() { 0 } else { 1000 }),
            seed: table.optional("seed", |node| node.integer(0..=usize::MAX))?.unwrap_or(0) as u64,
            hums: table.optional("hums", |node| node.integer(1..=10_000))?.unwrap_or(16),
            hum_seconds: table.optional("hum_seconds", |node| node.between(1.0, LONGEST_HUM))?.unwrap_or(8.0),
            files,
        })
    }
}

impl Files {
    fn read(table: Table) -> Result<Option<Self>> {
        let root = table.optional("path", Node::path)?;
        if root.is_none() {
            if table.get("songs").or(table.get("queries")).is_none() {
                return Ok(None);
            }
            table.require("songs").and(table.require("queries"))?;
        }
        let folder = |node: &Node| root.as_ref().map_or_else(|| node.path(), |root| Ok(root.join(node.label()?)));
        let songs = table.optional("songs", |node| match node.value {
            Value::List(_) => node.filled_list()?.iter().map(folder).collect(),
            _ => Ok(vec![folder(node)?]),
        })?;
        Ok(Some(Self { songs, queries: table.optional("queries", folder)?, root }))
    }

    /// Unless they are named, all the songs under the root.
    pub fn songs(&self) -> Vec<PathBuf> {
        self.songs.clone().unwrap_or_else(|| vec![self.root().into()])
    }

    /// Unless it is named, the root's folder of labelled pitch if it has one, or else all of the root.
    pub fn queries(&self) -> PathBuf {
        let labelled = Some(self.root().join("pitch")).filter(|folder| folder.is_dir());
        self.queries.clone().or(labelled).unwrap_or_else(|| self.root().into())
    }

    fn root(&self) -> &Path {
        self.root.as_deref().unwrap_or(Path::new("."))
    }
}

fn read_matching(table: Table) -> Result<Matching> {
    let usual = Matching::new(
        table.optional("method", |node| node.choice(&Method::NAMES))?.unwrap_or_default(),
        table.optional("anchor", |node| node.choice(&Anchor::NAMES))?.unwrap_or_default(),
        table.optional("steps", |node| node.choice(&Steps::NAMES))?.unwrap_or_default(),
    );
    let count = |key, most, usual| table.get(key).map_or(Ok(usual), |node| node.integer(1..=most));
    let number =
        |key, most, usual| table.get(key).map_or(Ok(usual), |node| node.between(0.0, most).map(|number| number as f32));
    let cap = |node: &Node| match node.value {
        Value::Flag(false) => Ok(None),
        _ => node.between(0.01, 127.0).map(|cap| Some(cap as f32)).map_err(|_| node.expected("0.01 to 127, or false")),
    };
    Ok(Matching {
        shifts: count("shifts", 64, usual.shifts)?,
        shift_step: number("shift_step", 12.0, usual.shift_step)?,
        cap: table.optional("cap", cap)?.unwrap_or(usual.cap),
        hold_penalty: number("hold_penalty", 127.0, usual.hold_penalty)?,
        skip_penalty: number("skip_penalty", 127.0, usual.skip_penalty)?,
        stretches: count("stretches", 128, usual.stretches)?,
        frame_seconds: table.optional("frame_seconds", |node| node.between(0.03, 1.0))?.unwrap_or(usual.frame_seconds),
        query_frames: count("query_frames", Matching::MOST_QUERY_FRAMES, usual.query_frames)?,
        detrend: number("detrend", 1.0, usual.detrend)?,
        ..usual
    })
}
