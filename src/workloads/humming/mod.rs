//! The `humming` workload: each query is searched for among all the melodies. A step is one query against one melody.

pub mod bench;
mod corpus;
mod figure;
pub mod search;
mod session;
mod settings;

use std::rc::Rc;

use self::corpus::{Asked, Corpus, CorpusCache};
use self::search::probes::{self, Prepared};
use self::search::{Query, Search};
use self::session::HummingSession;
use self::settings::Settings;
use super::{Columns, Description, Evidence, Job, Placement, Probe, Session, Workload};
use crate::error::{Error, Result};
use crate::settings::Node;
use crate::store::{Device, Figure};
use crate::target::{Precision, Target};

/// Whose queries stand for those of all seeds in a description.
const SAMPLE_SEED: u64 = 1;

#[derive(Default)]
pub struct Humming {
    corpora: CorpusCache,
}

struct HummingJob {
    settings: Settings,
    corpus: Rc<Corpus>,
    search: Search,
    sample: Rc<Asked>,
}

impl Workload for Humming {
    fn tables(&self) -> &'static [&'static str] {
        &["data", "matching"]
    }

    fn splitting_keys(&self) -> &'static [&'static str] {
        &["gpus", "spread"]
    }

    fn validate(&self, settings: &Node) -> Result<Columns> {
        Settings::read(settings)?;
        Ok(session::columns())
    }

    fn validate_device(&self, device: &Node, _: &Node) -> Result<()> {
        match device.get("command") {
            Some(command) => {
                Err(command.key_place.error("`humming` runs on `cpu` and `cuda` devices; remove this one"))
            }
            None => Ok(()),
        }
    }

    fn prepare(&mut self, settings: &Node, _: &[Device]) -> Result<Box<dyn Job>> {
        let settings = Settings::read(settings)?;
        let corpus = self.corpora.load(&settings)?;
        let sample = Rc::new(corpus.asked(SAMPLE_SEED, &settings.matching));
        if let ([], [first, ..]) = (&sample.queries[..], &sample.unusable[..]) {
            return Err(Error::Input(format!("no query can be used: {first}")));
        }
        let gpu_bytes = settings.gpu_memory_mb.map(|megabytes| (megabytes * 1e6) as usize);
        let search = Search { melodies: corpus.melodies.clone(), matching: settings.matching, gpu_bytes };
        Ok(Box::new(HummingJob { settings, corpus, search, sample }))
    }

    fn probes(&self, steps: Option<usize>) -> Vec<Probe> {
        let all = probes::probes().into_iter();
        match steps {
            None => all.map(|own| probe(own, Prepared::run_twice)).collect(),
            Some(_) => all.filter_map(probes::Probe::shortened).map(|own| probe(own, Prepared::run)).collect(),
        }
    }
}

fn probe(own: probes::Probe, run: fn(&Prepared, Target, &mut String) -> Result<f64>) -> Probe {
    let is_spread = own.is_spread;
    let probe = Probe::new(own.name.clone(), move || Ok(own.prepare()), run);
    let suits = |target: Target| target.precision() == Precision::Fp32 && !matches!(target, Target::Streams { .. });
    if is_spread { Probe { suits, ..probe } } else { probe }
}

impl HummingJob {
    fn asked(&self, seed: u64) -> Rc<Asked> {
        let is_the_sample = seed == SAMPLE_SEED || !self.corpus.is_synthetic();
        if is_the_sample { self.sample.clone() } else { Rc::new(self.corpus.asked(seed, &self.search.matching)) }
    }

    fn summary(&self) -> String {
        let (corpus, sample) = (&self.corpus, &self.sample);
        let (songs, melodies) = (corpus.song_files.len(), corpus.melodies.count());
        let queries = sample.queries.len() + sample.unusable.len();
        let aside = |count: usize, what: &str| if count == 0 { String::new() } else { format!(" ({count} {what})") };
        let data = if corpus.is_synthetic() {
            format!("synthetic: {queries} hums, {melodies} melodies")
        } else {
            let unusable = aside(sample.unusable.len(), "unusable");
            let unreadable = aside(corpus.unreadable_songs.len(), "more unreadable");
            let filling =
                if melodies > songs { format!(" and {} synthetic melodies", melodies - songs) } else { String::new() };
            format!("{queries} queries{unusable} among {songs} songs{unreadable}{filling}")
        };
        format!("{}, {data}", self.search.matching.outline())
    }
}

impl Job for HummingJob {
    fn describe(&self) -> Description {
        let (Search { melodies, matching, .. }, queries) = (&self.search, &self.sample.queries);
        let (frames, longest) = (melodies.frames().len(), queries.iter().map(Query::frames).max().unwrap_or(0));
        let left_out = self.corpus.unreadable_songs.iter().map(|fault| format!("a song is left out: {fault}"));
        let missed = self.sample.unusable.iter().map(|fault| format!("a query counts as a miss: {fault}"));
        let matrix = longest * matching.reach(melodies.longest(), longest);
        Description {
            summary: self.summary(),
            settings: serde_json::json!(self.settings),
            data_hash: self.corpus.hash.clone(),
            details: vec![
                format!("{frames} frames of melody; queries of up to {longest} frames, at {} shifts", matching.shifts),
                format!("about {:.2e} cells a trial", matching.cells(queries, melodies)),
            ],
            warnings: left_out.chain(missed).chain(self.corpus.warnings.iter().cloned()).collect(),
            // The frames and an engine's copy, a batch's distances, and a float64 matrix.
            memory_bytes: Some((8 * frames + 4 * 32 * melodies.count() + 8 * matrix) as f64),
            ..Description::default()
        }
    }

    fn open<'a>(&'a self, placement: Placement<'a>) -> Result<Box<dyn Session + 'a>> {
        Ok(Box::new(HummingSession::open(self, placement)?))
    }

    fn figures(&self, evidence: &[Evidence]) -> Vec<Figure> {
        evidence.first().and_then(|evidence| figure::alignment(self, evidence)).into_iter().collect()
    }
}
