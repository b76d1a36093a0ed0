//! `repro hum`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{show, tell};
use crate::error::{Error, Result};
use crate::target::Target;
use crate::text::printable;
use crate::workloads::humming::search::files::{self, Songs};
use crate::workloads::humming::search::formats::pv;
use crate::workloads::humming::search::{self, Anchor, Matching, Method, Query, Search, Steps, Wanted, check};

#[derive(clap::Args)]
pub struct Arguments {
    /// Recordings (.wav, .m4a, .mp3, .flac) or pitch vectors (.pv)
    #[arg(required = true, value_name = "QUERY")]
    queries: Vec<PathBuf>,
    /// A folder with MIDI files at any depth; may be repeated
    #[arg(long, value_name = "DIR", required_unless_present = "save_pitch")]
    songs: Vec<PathBuf>,
    /// How a query is matched
    #[arg(long, default_value = "dtw", value_parser = one_of(&Method::NAMES))]
    method: Method,
    /// Where in a song a query may begin
    #[arg(long, default_value = "start", value_parser = one_of(&Anchor::NAMES))]
    anchor: Anchor,
    /// The songs to print for each query
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    top: u16,
    /// The engine. A GPU repays its start-up only on a large collection
    #[arg(long, default_value = "cpu", value_parser = Target::plain(0).map(|(name, _)| name))]
    device: String,
    /// The index of the card for the CUDA engines
    #[arg(long, default_value_t = 0)]
    gpu: usize,
    /// Write the one query's tracked pitch to this .pv file
    #[arg(long, value_name = "FILE")]
    save_pitch: Option<PathBuf>,
}

fn one_of<T: Copy + Send + Sync + 'static>(choices: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let choose = |name: String| choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or("unknown");
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).try_map(choose)
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    if let Some(file) = &arguments.save_pitch {
        save_pitch(&arguments.queries, file)?;
        if arguments.songs.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
    }
    let matching = Matching::new(arguments.method, arguments.anchor, Steps::default());
    let (mut names, mut queries) = (Vec::new(), Vec::new());
    for file in &arguments.queries {
        let query = |pitch: Vec<f32>| Query::new(&pitch, &matching).map_err(|fault| Error::in_file(file, fault));
        match files::read_pitch(file).and_then(query) {
            Ok(query) => {
                names.push(file);
                queries.push(query);
            }
            Err(fault) if arguments.queries.len() == 1 => return Err(fault),
            Err(fault) => tell(format!("error: {fault}")),
        }
    }

    let songs = Songs::read(&arguments.songs, &matching)?;
    songs.unreadable.iter().for_each(|fault| tell(format!("Warning: a song is left out: {fault}.")));
    songs.warnings.iter().for_each(|warning| tell(format!("Warning: {warning}.")));
    let search = Search { melodies: Arc::new(songs.melodies.iter().collect()), matching, gpu_bytes: None };
    let wanted = Wanted { hits: arguments.top.into(), distances: false };
    let rankings = search::matcher(arguments.target(), &search)?.search(&queries, wanted)?.rankings;
    check::best_hits(&search, &queries, &rankings)?;

    for (file, ranking) in names.iter().zip(&rankings) {
        if arguments.queries.len() > 1 {
            show(format!("\n{}", printable(&file.to_string_lossy())));
        }
        show("Rank  Distance  Song");
        for (rank, hit) in (1..).zip(&ranking.hits) {
            show(format!(
                "{rank:>4}  {:>8.3}  {}",
                hit.distance,
                printable(&songs.files[hit.melody].to_string_lossy())
            ));
        }
    }
    tell(format!("Songs searched: {}, unreadable: {}.", songs.files.len(), songs.unreadable.len()));
    match arguments.queries.len() - queries.len() {
        0 => Ok(ExitCode::SUCCESS),
        unusable => Err(Error::Input(format!("{unusable} of {} queries could not be used", arguments.queries.len()))),
    }
}

impl Arguments {
    fn target(&self) -> Target {
        let named = Target::plain(self.gpu).into_iter().find(|(name, _)| *name == self.device);
        named.expect("clap admits only these names").1
    }
}

fn save_pitch(queries: &[PathBuf], file: &Path) -> Result<()> {
    let [query] = queries else { return Err(Error::Input("--save-pitch takes one query; name only one".into())) };
    if file.extension().is_none_or(|extension| extension != "pv") {
        return Err(Error::in_file(file, "would not be read back as pitch; end its name with .pv"));
    }
    fs::write(file, pv::encode(&files::read_pitch(query)?))
        .map_err(|error| Error::in_file(file, format!("cannot be written ({error}); choose another folder")))
}
