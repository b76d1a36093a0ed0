//! The `[data]` and `[matching]` tables.

use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

use super::search::synthetic::LONGEST_HUM;
use super::search::{Anchor, Matching, Method, Steps};
use crate::error::Result;
use crate::settings::{Form, Node, Value, expected, field};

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

#[derive(Default, Deserialize)]
#[serde(default)]
struct DataTable {
    #[serde(rename = "name")]
    _name: Option<BuiltIn>,
    #[serde(deserialize_with = "field::path")]
    path: Option<PathBuf>,
    /// Where these two lie depends on `path`, so [`Files`] reads them.
    songs: Option<IgnoredAny>,
    queries: Option<IgnoredAny>,
    #[serde(deserialize_with = "field::count")]
    query_limit: Option<usize>,
    #[serde(deserialize_with = "field::whole::<1, MOST_MELODIES, _, _>")]
    melodies: Option<usize>,
    #[serde(deserialize_with = "field::whole::<1, 10_000, _, _>")]
    hums: Option<usize>,
    #[serde(deserialize_with = "hum_seconds")]
    hum_seconds: Option<f64>,
    seed: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum BuiltIn {
    Synthetic,
}

/// What is left out comes from [`Matching::new`], whose defaults depend on the first three.
#[derive(Default, Deserialize)]
#[serde(default)]
struct MatchingTable {
    method: Method,
    anchor: Anchor,
    steps: Steps,
    #[serde(deserialize_with = "field::whole::<1, 64, _, _>")]
    shifts: Option<usize>,
    #[serde(deserialize_with = "field::up_to::<12, _, _>")]
    shift_step: Option<f64>,
    #[serde(deserialize_with = "cap")]
    cap: Option<Option<f32>>,
    #[serde(deserialize_with = "field::up_to::<127, _, _>")]
    hold_penalty: Option<f64>,
    #[serde(deserialize_with = "field::up_to::<127, _, _>")]
    skip_penalty: Option<f64>,
    #[serde(deserialize_with = "field::whole::<1, 128, _, _>")]
    stretches: Option<usize>,
    #[serde(deserialize_with = "frame_seconds")]
    frame_seconds: Option<f64>,
    #[serde(deserialize_with = "field::whole::<1, { Matching::MOST_QUERY_FRAMES }, _, _>")]
    query_frames: Option<usize>,
    #[serde(deserialize_with = "field::up_to::<1, _, _>")]
    detrend: Option<f64>,
    #[serde(deserialize_with = "field::positive")]
    gpu_memory_mb: Option<f64>,
}

fn hum_seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    field::between(from, 1.0, LONGEST_HUM)
}

fn frame_seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    field::between(from, 0.03, 1.0)
}

fn cap<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Option<f32>>, D::Error> {
    let form = <Form>::deserialize(from)?;
    match (form.number(), form) {
        (_, Form::Flag(false)) => Ok(Some(None)),
        (Some(cap @ 0.01..=127.0), _) => Ok(Some(Some(cap as f32))),
        _ => Err(expected("0.01 to 127, or false")),
    }
}

impl Settings {
    pub fn read(settings: &Node) -> Result<Self> {
        let matching: MatchingTable = settings.get("matching").map(Node::read).transpose()?.unwrap_or_default();
        let data: DataTable = settings.get("data").map(Node::read).transpose()?.unwrap_or_default();
        let has_files = data.path.is_some() || data.songs.is_some() || data.queries.is_some();
        let data = Data {
            files: has_files.then(|| Files::read(settings.require("data")?, data.path)).transpose()?,
            query_limit: data.query_limit,
            melodies: data.melodies.unwrap_or(if has_files { 0 } else { 1000 }),
            seed: data.seed,
            hums: data.hums.unwrap_or(16),
            hum_seconds: data.hum_seconds.unwrap_or(8.0),
        };
        Ok(Self { data, matching: matching.resolve(), gpu_memory_mb: matching.gpu_memory_mb })
    }
}

impl MatchingTable {
    fn resolve(&self) -> Matching {
        let defaults = Matching::new(self.method, self.anchor, self.steps);
        let or = |given: Option<f64>, default| given.map_or(default, |given| given as f32);
        Matching {
            shifts: self.shifts.unwrap_or(defaults.shifts),
            shift_step: or(self.shift_step, defaults.shift_step),
            cap: self.cap.unwrap_or(defaults.cap),
            hold_penalty: or(self.hold_penalty, defaults.hold_penalty),
            skip_penalty: or(self.skip_penalty, defaults.skip_penalty),
            stretches: self.stretches.unwrap_or(defaults.stretches),
            frame_seconds: self.frame_seconds.unwrap_or(defaults.frame_seconds),
            query_frames: self.query_frames.unwrap_or(defaults.query_frames),
            detrend: or(self.detrend, defaults.detrend),
            ..defaults
        }
    }
}

impl Files {
    fn read(data: &Node, root: Option<PathBuf>) -> Result<Self> {
        let [songs, queries] = ["songs", "queries"]
            .map(|key| if root.is_some() { Ok(data.get(key)) } else { data.require(key).map(Some) });
        let folder = |node: &Node| root.as_ref().map_or_else(|| node.path(), |root| Ok(root.join(node.label()?)));
        let folders = |node: &Node| match node.value {
            Value::List(_) => node.filled_list()?.iter().map(folder).collect(),
            _ => Ok(vec![folder(node)?]),
        };
        Ok(Self { songs: songs?.map(folders).transpose()?, queries: queries?.map(folder).transpose()?, root })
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
