//! A case's songs and queries, from files or from the generator.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rayon::prelude::*;

use super::search::files::{self, QUERY_EXTENSIONS, Songs};
use super::search::{Contours, Matching, Query, pitch, synthetic};
use super::settings::{Data, Settings};
use crate::cpu::parallel;
use crate::error::{Error, Result};
use crate::hash;

/// What the cases of an experiment share, by the settings that it depends on.
#[derive(Default)]
pub struct CorpusCache(HashMap<String, Rc<Corpus>>);

pub struct Corpus {
    pub melodies: Arc<Contours>,
    /// Those of the first melodies. The rest are synthetic.
    pub song_files: Vec<PathBuf>,
    pub unreadable_songs: Vec<Error>,
    /// Of files that were passed over.
    pub warnings: Vec<String>,
    pub hash: String,
    data: Data,
    /// By seed. Recordings from files serve every seed, and stand under `None`.
    recordings: RefCell<HashMap<Option<u64>, Vec<Recording>>>,
}

struct Recording {
    name: String,
    /// The index of its song and its pitch, or why it cannot be used.
    content: Result<(usize, Vec<f32>)>,
}

/// A trial's queries.
#[derive(Default)]
pub struct Asked {
    pub queries: Vec<Query>,
    /// For each query, its name and the index of its song.
    pub names: Vec<String>,
    pub songs: Vec<usize>,
    /// The further queries that cannot be searched for. Each counts as a miss.
    pub unusable: Vec<Error>,
}

impl CorpusCache {
    pub fn load(&mut self, settings: &Settings) -> Result<Rc<Corpus>> {
        let Matching { anchor, frame_seconds, query_frames, detrend, .. } = settings.matching;
        let key = format!("{:?}", (&settings.data, anchor, frame_seconds, query_frames, detrend));
        if let Some(corpus) = self.0.get(&key) {
            return Ok(corpus.clone());
        }
        Ok(self.0.entry(key).or_insert(Rc::new(Corpus::load(&settings.data, &settings.matching)?)).clone())
    }
}

impl Corpus {
    fn load(data: &Data, matching: &Matching) -> Result<Self> {
        let songs =
            data.files.as_ref().map(|files| Songs::read(&files.songs(), matching)).transpose()?.unwrap_or_default();
        let found = data.files.as_ref().map(|files| files::find(&files.queries(), &QUERY_EXTENSIONS)).transpose()?;
        let given = found.as_ref().map(|found| read_recordings(&found.files, data.query_limit, &songs)).transpose()?;
        let made: Vec<Vec<f32>> = (songs.files.len()..data.melodies)
            .into_par_iter()
            .map(|index| matching.melody(&synthetic::melody(data.seed, index)))
            .collect();

        let of_songs = songs.melodies.iter().map(|melody| bytemuck::cast_slice(melody).to_vec());
        let of_queries = given.iter().flatten().map(|recording| match &recording.content {
            Ok((song, pitch)) => [&song.to_le_bytes()[..], bytemuck::cast_slice(pitch)].concat(),
            Err(_) => Vec::new(),
        });
        Ok(Self {
            // The settings stand for what is synthetic.
            hash: if given.is_some() { hash::digest(of_songs.chain(of_queries)) } else { "synthetic".into() },
            melodies: Arc::new(songs.melodies.into_iter().chain(made).collect()),
            song_files: songs.files,
            unreadable_songs: songs.unreadable,
            warnings: songs.warnings.into_iter().chain(found.and_then(|found| found.warning)).collect(),
            data: data.clone(),
            recordings: RefCell::new(given.into_iter().map(|given| (None, given)).collect()),
        })
    }

    pub fn is_synthetic(&self) -> bool {
        self.data.files.is_none()
    }

    pub fn song_name(&self, index: usize) -> String {
        self.song_files.get(index).map_or_else(|| format!("synthetic melody {index}"), |file| files::stem(file))
    }

    pub fn asked(&self, seed: u64, matching: &Matching) -> Asked {
        let mut recordings = self.recordings.borrow_mut();
        let recordings =
            recordings.entry(self.is_synthetic().then_some(seed)).or_insert_with(|| hums(&self.data, seed));
        let mut asked = Asked::default();
        for Recording { name, content } in recordings.iter() {
            let query = content.as_ref().map_err(Clone::clone).and_then(|(song, pitch)| {
                Ok((*song, Query::new(pitch, matching).map_err(|fault| Error::in_file(Path::new(name), fault))?))
            });
            match query {
                Ok((song, query)) => {
                    asked.queries.push(query);
                    asked.names.push(name.clone());
                    asked.songs.push(song);
                }
                Err(fault) => asked.unusable.push(fault),
            }
        }
        asked
    }
}

fn hums(data: &Data, seed: u64) -> Vec<Recording> {
    let (tunes, seconds) = ((data.seed, data.melodies), data.hum_seconds);
    let record = |index| {
        let hum = synthetic::hum(seed, index, tunes, seconds);
        let content = Ok((hum.song, pitch::track(&hum.samples, pitch::RATE)));
        Recording { name: format!("synthetic hum {index} of seed {seed}"), content }
    };
    parallel::map(data.hums.min(data.query_limit.unwrap_or(usize::MAX)), record).into_iter().collect()
}

fn read_recordings(found: &[PathBuf], limit: Option<usize>, songs: &Songs) -> Result<Vec<Recording>> {
    let mut by_stem: HashMap<String, Vec<usize>> = HashMap::new();
    songs.files.iter().enumerate().for_each(|(index, file)| by_stem.entry(files::stem(file)).or_default().push(index));
    let record = |file: &PathBuf| {
        let (stem, name) = (files::stem(file), file.display().to_string());
        let content = match by_stem.get(&stem).map(Vec::as_slice) {
            Some(&[song]) => files::read_pitch(file).map(|pitch| (song, pitch)),
            Some(&[one, other, ..]) => {
                let [one, other] = [one, other].map(|song| songs.files[song].display());
                return Err(Error::in_file(file, format!("could be of {one} or of {other}; rename one of them")));
            }
            _ => Err(Error::in_file(file, format!("has no readable song `{stem}`; name it after its MIDI file"))),
        };
        Ok(Recording { name, content })
    };
    let recordings: Vec<Result<Recording>> =
        parallel::map(found.len().min(limit.unwrap_or(usize::MAX)), |at| record(&found[at]));
    recordings.into_iter().collect()
}
