//! The awkward searches of `repro verify`: lengths on each side of every lane, strip, block, batch and piece.

use std::sync::Arc;

use super::check::Check;
use super::{Anchor, Contours, Matcher, Matching, Method, Query, Search, Steps, matcher};
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::target::{Engine, Target};

#[derive(Clone)]
pub struct Probe {
    pub name: String,
    /// Whether it is also spread over several cards.
    pub is_spread: bool,
    pub(super) matching: Matching,
    /// The frames of each query.
    pub(super) queries: Vec<usize>,
    melodies: usize,
    longest_melody: usize,
    gpu_bytes: Option<usize>,
}

pub struct Prepared {
    pub(super) search: Search,
    pub(super) check: Check,
}

pub fn probes() -> Vec<Probe> {
    let probe = |name: &str, matching: Matching, queries: &[usize], melodies, longest_melody| Probe {
        name: format!("{}, {name}", matching.outline()),
        is_spread: false,
        matching,
        queries: queries.to_vec(),
        melodies,
        longest_melody,
        gpu_bytes: None,
    };
    let mut probes = Vec::new();
    for anchor in [Anchor::Start, Anchor::Anywhere] {
        for steps in [Steps::Sloped, Steps::ThreeNeighbour] {
            let matching = Matching::new(Method::Dtw, anchor, steps);
            probes.push(probe("1 to 128 frames", matching, &[1, 17, 32, 33, 63, 67, 125, 128], 21, 300));
            probes.push(probe("up to 1024 frames", Matching { shifts: 1, ..matching }, &[257, 513, 1024], 3, 2100));
        }
        let scaling = Matching::new(Method::LinearScaling, anchor, Steps::default());
        probes.push(probe("1 to 40 frames", scaling, &[1, 9, 40], 19, 100));
        let wide = Matching { shifts: 5, stretches: 3, cap: None, ..scaling };
        probes.push(probe("5 shifts, no cap", wide, &[20, 300], 5, 700));
    }
    let sloped = Matching { shifts: 3, ..Matching::default() };
    let capped = Matching { steps: Steps::ThreeNeighbour, cap: Some(1.0), ..sloped };
    let scaling = Matching { method: Method::LinearScaling, stretches: 2, ..sloped };
    probes.push(probe("capped", capped, &[40], 17, 90));
    let first_spread = probes.len();
    probes.push(probe("no cap, one melody", Matching { cap: None, ..sloped }, &[40], 1, 90));
    probes.push(probe("35 queries", sloped, &[[17; 20].as_slice(), &[33; 15]].concat(), 9, 70));
    probes.push(probe("2500 melodies", sloped, &[17], 2500, 40));
    for matching in [sloped, scaling] {
        probes.push(Probe { gpu_bytes: Some(60_000), ..probe("in pieces", matching, &[5, 9], 700, 60) });
    }
    probes[first_spread..].iter_mut().for_each(|probe| probe.is_spread = true);
    probes
}

impl Probe {
    /// With only its last query, and not at all if it is there for its many launches.
    pub fn shortened(mut self) -> Option<Self> {
        self.queries = self.queries.split_off(self.queries.len() - 1);
        self.gpu_bytes.is_none().then_some(self)
    }

    pub fn prepare(&self) -> Prepared {
        let mut stream = Stream::new(self.melodies as u64, 0);
        let mut melodies: Vec<Vec<f32>> = Vec::new();
        for index in 0..self.melodies {
            let length = match index {
                0 => self.longest_melody,
                3 => 1,
                _ => 1 + stream.below(self.longest_melody),
            };
            // Copies tie with the melody that the queries come from.
            melodies.push(if index % 400 == 7 { melodies[0].clone() } else { wander(&mut stream, length) });
        }
        let queries = self.queries.iter().map(|&frames| {
            // In quarters of the song's tempo. At twice, the best path runs along the edge of what it can reach.
            let tempo = if frames % 2 == 0 { 8 } else { 5 };
            let versions = self.matching.versions();
            let lengths = (0..versions).map(|version| frames + version * frames / versions);
            let mut sung = |length: usize| -> Vec<f32> {
                (0..length)
                    .map(|at| {
                        melodies[0][(at * tempo + tempo / 2) / 4 % self.longest_melody] + stream.symmetric(0.7) as f32
                    })
                    .collect()
            };
            Query::of_versions(lengths.map(&mut sung).collect())
        });
        let queries = queries.collect();
        let melodies = Arc::new(Contours::from_iter(&melodies));
        let search = Search { melodies, matching: self.matching, gpu_bytes: self.gpu_bytes };
        Prepared { check: Check::new(&search, queries, usize::MAX), search }
    }
}

/// Notes of a few frames each, within an octave.
fn wander(stream: &mut Stream, frames: usize) -> Vec<f32> {
    let notes = std::iter::repeat_with(|| vec![stream.symmetric(6.0) as f32; 1 + stream.below(4)]);
    notes.flatten().take(frames).collect()
}

impl Prepared {
    /// Returns the engine's error as a share of what is allowed.
    pub fn run(&self, target: Target, path: &mut String) -> Result<f64> {
        self.check.run(self.open(target, path)?.as_mut())
    }

    /// Also demands the same bits from a second search, and from one card in place of several.
    pub fn run_twice(&self, target: Target, path: &mut String) -> Result<f64> {
        let mut matcher = self.open(target, path)?;
        let first = self.check.search(matcher.as_mut())?;
        let share = self.check.judge(&first)?;
        if self.check.search(matcher.as_mut())? != first {
            return Err(Error::Failed("a second search gave other distances".into()));
        }
        if let Target::Cards { precision, cards, .. } = target {
            let one = Target::Cuda { engine: Engine::Tuned, precision, gpu: cards.to_vec()[0] };
            if self.check.search(self.open(one, &mut String::new())?.as_mut())? != first {
                return Err(Error::Failed("one card alone gave another ranking".into()));
            }
        }
        Ok(share)
    }

    fn open(&self, target: Target, path: &mut String) -> Result<Box<dyn Matcher>> {
        matcher(target, &self.search).inspect(|matcher| *path = matcher.path())
    }
}
