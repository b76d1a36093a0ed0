//! Searching on one device, under the clock. Pitch is tracked beforehand, on the host and alike for every device,
//! and a database that fits is on the device before the clock starts.

use std::rc::Rc;
use std::time::Instant;

use super::HummingJob;
use super::corpus::Asked;
use super::search::check::{self, Check};
use super::search::{self, Matcher, Query, Ranking, Search, Wanted};
use crate::error::{Error, Result};
use crate::sort;
use crate::store::{COMMUNICATION, Quantity, Sample, median};
use crate::workloads::{Columns, Outcome, Placement, Session};

/// The melodies whose distances are compared with float64's before any timing.
const CHECKED_MELODIES: usize = 32;

pub struct HummingSession<'a> {
    job: &'a HummingJob,
    /// The job's, or for a short prefix its first melodies.
    search: Search,
    matcher: Box<dyn Matcher>,
    is_spread: bool,
    /// The most queries to time.
    prefix: usize,
    /// The seed whose queries are ready.
    seed: Option<u64>,
    asked: Rc<Asked>,
    rankings: Vec<Ranking>,
    samples: Vec<Sample>,
}

pub fn columns() -> Columns {
    Columns {
        scores: vec![
            Quantity::higher("top1", "Song ranked first (%)"),
            Quantity::higher("top10", "Song in the first ten (%)"),
            Quantity::higher("mrr", "Mean reciprocal rank"),
        ],
        measures: vec![
            Quantity::lower("query_ms", "Time a query (ms)"),
            Quantity::higher("cells_per_second", "Cells a second"),
            Quantity::higher("compute_cells_per_second", "Cells a second, without transfers"),
            Quantity::lower("gpu_memory_mb", "GPU memory allocated (MB)"),
        ],
    }
}

impl<'a> HummingSession<'a> {
    /// An item of a prefix is a step: one query against one melody.
    pub fn open(job: &'a HummingJob, placement: Placement) -> Result<Self> {
        let target =
            placement.device.target().ok_or_else(|| Error::Input("`humming` has no external devices".into()))?;
        let (pairs, melodies) = (placement.prefix_items.unwrap_or(usize::MAX), job.search.melodies.count());
        let search = if pairs < melodies { job.search.first(pairs) } else { job.search.clone() };
        let mut session = Self {
            job,
            matcher: search::matcher(target, &search)?,
            search,
            is_spread: target.is_split(),
            prefix: pairs.div_ceil(melodies),
            seed: None,
            asked: job.sample.clone(),
            rankings: Vec::new(),
            samples: Vec::new(),
        };
        // So that compiling counts as setup.
        session.prepare()?;
        Ok(session)
    }

    fn prepare(&mut self) -> Result<()> {
        self.matcher.prepare(first(&self.asked, self.prefix), Wanted::TOP_TEN)
    }

    /// The place of each query's song. Where the hits leave it open, all the distances are fetched, off the clock.
    fn places(&mut self) -> Result<Vec<usize>> {
        let (melodies, asked) = (self.search.melodies.count(), &self.asked);
        let place = |((ranking, query), &song): ((&Ranking, &Query), &usize)| {
            if let Some(place) = ranking.place_of(song, melodies) {
                return Ok(place);
            }
            let again = self.matcher.search(std::slice::from_ref(query), Wanted::ALL)?.rankings;
            let place = again
                .first()
                .filter(|again| again.hits == ranking.hits)
                .and_then(|again| again.place_of(song, melodies));
            place.ok_or_else(|| Error::Wrong("the engine ranked one query in two ways".into()))
        };
        self.rankings.iter().zip(&asked.queries).zip(&asked.songs).map(place).collect()
    }
}

fn first(asked: &Asked, most: usize) -> &[Query] {
    &asked.queries[..most.min(asked.queries.len())]
}

/// In the order of [`columns`]. The queries that have no place are misses.
fn scores(places: &[usize], queries: usize) -> [f64; 3] {
    let within = |most| 100.0 * places.iter().filter(|&&place| place <= most).count() as f64;
    let reciprocals = places.iter().map(|&place| 1.0 / place as f64).sum();
    [within(1), within(10), reciprocals].map(|total| total / queries as f64)
}

impl Session for HummingSession<'_> {
    fn path(&self) -> String {
        self.matcher.path()
    }

    /// Takes the shortest query and the longest. Each of the others has its best hit checked after every trial.
    fn check(&mut self, seed: u64) -> Result<()> {
        self.prepare_seed(seed)?;
        let mut queries: Vec<&Query> = first(&self.asked, self.prefix).iter().collect();
        sort::by_key(&mut queries, |query| query.frames());
        let ends = queries.first().into_iter().chain(queries.iter().skip(1).next_back()).map(|&query| query.clone());
        Check::new(&self.search, ends.collect(), CHECKED_MELODIES).run(self.matcher.as_mut()).map(drop)
    }

    fn warm_up(&mut self, seed: u64) -> Result<()> {
        self.prepare_seed(seed)?;
        self.matcher.search(first(&self.asked, 1), Wanted::TOP_TEN).map(drop)
    }

    fn prepare_seed(&mut self, seed: u64) -> Result<()> {
        if self.seed.replace(seed) == Some(seed) {
            return Ok(());
        }
        self.asked = self.job.asked(seed);
        self.prepare()
    }

    fn time(&mut self, _: u64) -> Result<Sample> {
        let clock = Instant::now();
        let found = self.matcher.search(first(&self.asked, self.prefix), Wanted::TOP_TEN)?;
        let total = clock.elapsed();
        let sample = Sample { seconds: total.as_secs_f64(), compute_seconds: found.compute.min(total).as_secs_f64() };
        self.rankings = found.rankings;
        self.samples.push(sample);
        Ok(sample)
    }

    fn conclude(&mut self) -> Result<Outcome> {
        let (asked, matching) = (self.asked.clone(), self.search.matching);
        let timed = first(&asked, self.prefix);
        check::best_hits(&self.search, timed, &self.rankings)?;
        let cells = matching.cells(timed, &self.search.melodies);
        let work_fraction = cells / matching.cells(&asked.queries, &self.job.search.melodies);
        // Each query is sent, and its hits are fetched, however many melodies it meets.
        let transfer_fraction = Some(timed.len() as f64 / asked.queries.len() as f64);
        let (total, compute): (Vec<f64>, Vec<f64>) =
            self.samples.drain(..).map(|sample| (sample.seconds, sample.compute_seconds)).unzip();
        let measures = [
            1e3 * median(&total) / work_fraction / asked.queries.len() as f64,
            cells / median(&total),
            cells / median(&compute),
        ];
        let measures = measures.into_iter().chain(self.matcher.gpu_bytes().map(|bytes| bytes as f64 / 1e6));
        let names = |quantities: Vec<Quantity>| quantities.into_iter().map(|quantity| quantity.column);
        let measures = names(columns().measures).zip(measures).collect();
        let steps = (timed.len() * self.search.melodies.count()) as u64;
        let mut outcome = Outcome {
            steps,
            work_fraction,
            transfer_fraction,
            measures,
            checked: check::describe(),
            ..Outcome::default()
        };
        if self.is_spread {
            let copying = Vec::from_iter(total.iter().zip(&compute).map(|(total, compute)| total - compute));
            outcome.measures.insert(COMMUNICATION.into(), median(&copying));
        }
        if work_fraction == 1.0 {
            let (places, queries) = (self.places()?, asked.queries.len() + asked.unusable.len());
            outcome.scores = names(columns().scores).zip(scores(&places, queries)).collect();
            outcome.evidence = Some(places.into());
        }
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unusable_query_is_a_miss() {
        assert_eq!(scores(&[1, 2, 8, 16], 5), [20.0, 60.0, 1.6875 / 5.0]);
    }
}
