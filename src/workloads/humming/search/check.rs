//! An engine against float64, through the call that is timed.

use rayon::prelude::*;

use super::cpu::textbook::best_fit;
use super::{Hit, Matcher, Query, Ranking, Search, Wanted};
use crate::cpu::parallel;
use crate::error::{Error, Result};

/// A distance may be off by this share of itself, or of a semitone if it is less than that. Float32 sums of a
/// thousand frames keep within it, and one wrong note among them does not.
const TOLERANCE: f64 = 2e-5;

pub fn describe() -> String {
    format!("a sample of distances, and each query's best hit, against float64, within {TOLERANCE:e}")
}

pub fn reference(search: &Search, query: &Query, melody: usize) -> f64 {
    best_fit(&search.matching, query, &search.melodies[melody], &mut Vec::<f64>::new()).distance
}

/// Float64 distances from some queries to some of the melodies.
pub struct Check {
    search: Search,
    queries: Vec<Query>,
    /// For each query, melodies with their distances.
    expected: Vec<Vec<(usize, f64)>>,
}

impl Check {
    /// Takes `sample` melodies, evenly spread from the first to the last.
    pub fn new(search: &Search, queries: Vec<Query>, sample: usize) -> Self {
        let count = search.melodies.count();
        let sample = sample.min(count);
        let melodies = (0..sample).into_par_iter().map(|at| at * (count - 1) / (sample - 1).max(1));
        let of_query = |query| melodies.clone().map(|melody| (melody, reference(search, query, melody))).collect();
        Self { search: search.clone(), expected: queries.iter().map(of_query).collect(), queries }
    }

    /// Returns the largest error as a share of what is allowed.
    pub fn run(&self, matcher: &mut dyn Matcher) -> Result<f64> {
        self.judge(&self.search(matcher)?)
    }

    pub(super) fn search(&self, matcher: &mut dyn Matcher) -> Result<Vec<Ranking>> {
        Ok(matcher.search(&self.queries, Wanted::ALL)?.rankings)
    }

    pub(super) fn judge(&self, rankings: &[Ranking]) -> Result<f64> {
        let mut worst = best_hits(&self.search, &self.queries, rankings)?;
        for ((query, expected), Ranking { hits, distances }) in self.queries.iter().zip(&self.expected).zip(rankings) {
            if distances.len() != self.search.melodies.count() || !distances.iter().all(|distance| distance.is_finite())
            {
                return Err(failure(query, "some distances are missing or not finite"));
            }
            // With the distances right, their order can differ from float64's only within the tolerance.
            let mut sorted = Ranking::default();
            sorted.merge_distances(0, distances.iter().copied(), Wanted::ALL.hits);
            if *hits != sorted.hits {
                return Err(failure(query, "its hits are not the melodies with the least distances"));
            }
            for &(melody, expected) in expected {
                worst = worst.max(compare(query, Hit { melody, distance: distances[melody] }, expected)?);
            }
        }
        Ok(worst)
    }
}

/// Compares the distance of each query's best hit, which is cheap enough to do after every trial.
pub fn best_hits(search: &Search, queries: &[Query], rankings: &[Ranking]) -> Result<f64> {
    let of_query = |(index, query)| {
        let best = rankings.get(index).and_then(|ranking: &Ranking| ranking.hits.first());
        let best =
            best.filter(|hit| hit.melody < search.melodies.count()).ok_or_else(|| failure(query, "it has no hit"))?;
        compare(query, *best, reference(search, query, best.melody))
    };
    let shares: Vec<Result<f64>> = parallel::map(queries.len(), |at| of_query((at, &queries[at])));
    shares.into_iter().try_fold(0.0, |worst, share| Ok(share?.max(worst)))
}

fn compare(query: &Query, Hit { melody, distance }: Hit, expected: f64) -> Result<f64> {
    let share = (f64::from(distance) - expected).abs() / (TOLERANCE * expected.max(1.0));
    if share <= 1.0 {
        return Ok(share);
    }
    Err(failure(query, &format!("the distance to melody {melody} is {distance}, and in float64 {expected}")))
}

fn failure(query: &Query, fault: &str) -> Error {
    Error::Wrong(format!("the engine failed its check on a query of {} frames: {fault}", query.frames()))
}
