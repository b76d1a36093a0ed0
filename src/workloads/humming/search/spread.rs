//! A search over several cards. Each takes a part of the database and every query, or all of the
//! database and some of the queries. A distance does not depend on its neighbours, so the ranking is one card's.

use std::ops::Range;
use std::sync::Arc;

use super::{Contours, Found, Hit, Matcher, Query, Ranking, Search, Wanted};
use crate::cuda::DeviceThreads;
use crate::error::Result;
use crate::target::Partition;

pub struct Spreader {
    /// A card that the database is too small for has no matcher.
    device_threads: DeviceThreads<Option<Box<dyn Matcher>>>,
    /// Each card's melodies.
    parts: Vec<Range<usize>>,
    spread: Partition,
    path: String,
}

impl Spreader {
    /// `open` makes the matcher of one of the `count` cards. `cards` names them all, for the record.
    pub fn new(
        search: &Search,
        spread: Partition,
        count: usize,
        cards: &str,
        open: impl Fn(usize, Search) -> Result<Box<dyn Matcher>> + Sync,
    ) -> Result<Self> {
        let (parts, shared) = match spread {
            Partition::Resident => (cut(&search.melodies, count), "the database"),
            Partition::Requests => (vec![0..search.melodies.count(); count], "the queries"),
        };
        let device_threads = DeviceThreads::new(count, |rank| {
            let melodies = match spread {
                Partition::Resident => Arc::new(parts[rank].clone().map(|melody| &search.melodies[melody]).collect()),
                Partition::Requests => search.melodies.clone(),
            };
            (!parts[rank].is_empty()).then(|| open(rank, Search { melodies, ..search.clone() })).transpose()
        })?;
        let paths = device_threads.each(|_, matcher| Ok(matcher.as_ref().map(|matcher| matcher.path())))?;
        let path = format!("{}; {shared} over {cards}", paths.into_iter().flatten().next().unwrap_or_default());
        Ok(Self { device_threads, parts, spread, path })
    }

    /// The indices of each card's queries. They are dealt by length, so that the cards have like work.
    fn deal(&self, queries: &[Query]) -> Vec<Vec<usize>> {
        let (mut order, count) = (Vec::from_iter(0..queries.len()), self.parts.len());
        if self.spread == Partition::Resident {
            return vec![order; count];
        }
        order.sort_by_key(|&index| queries[index].frames());
        (0..count).map(|rank| order.iter().copied().skip(rank).step_by(count).collect()).collect()
    }

    /// Runs `work` on each card that has melodies and queries.
    fn each<R: Send>(
        &self,
        queries: &[Query],
        hands: &[Vec<usize>],
        work: impl Fn(&mut dyn Matcher, &[Query]) -> Result<R> + Sync,
    ) -> Result<Vec<Option<R>>> {
        self.device_threads.each(|rank, matcher| {
            let own = Vec::from_iter(hands[rank].iter().map(|&index| queries[index].clone()));
            matcher.as_mut().filter(|_| !own.is_empty()).map(|matcher| work(matcher.as_mut(), &own)).transpose()
        })
    }
}

/// Consecutive melodies, with about as many frames in each part.
fn cut(melodies: &Contours, parts: usize) -> Vec<Range<usize>> {
    let ends = Vec::from_iter((1..=melodies.count()).map(|count| melodies.span(0..count).len()));
    let start = |part: usize| match part {
        0 => 0,
        _ => ends.partition_point(|&end| end * parts <= melodies.frames().len() * part),
    };
    (0..parts).map(|part| start(part)..start(part + 1)).collect()
}

impl Matcher for Spreader {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn prepare(&mut self, queries: &[Query], wanted: Wanted) -> Result<()> {
        self.each(queries, &self.deal(queries), |matcher, own| matcher.prepare(own, wanted)).map(drop)
    }

    fn search(&mut self, queries: &[Query], wanted: Wanted) -> Result<Found> {
        let hands = self.deal(queries);
        let answers = self.each(queries, &hands, |matcher, own| matcher.search(own, wanted))?;
        let compute = answers.iter().flatten().map(|found| found.compute).max().unwrap_or_default();
        let mut rankings = vec![Ranking::default(); queries.len()];
        for ((answer, hand), part) in answers.into_iter().zip(hands).zip(&self.parts) {
            for (index, Ranking { hits, distances }) in
                hand.into_iter().zip(answer.into_iter().flat_map(|found| found.rankings))
            {
                rankings[index]
                    .merge(hits.into_iter().map(|hit| Hit { melody: part.start + hit.melody, ..hit }), wanted.hits);
                rankings[index].distances.extend(distances);
            }
        }
        Ok(Found { rankings, compute })
    }

    /// The most on any one card.
    fn gpu_bytes(&self) -> Option<usize> {
        let each = self.device_threads.each(|_, matcher| Ok(matcher.as_ref().and_then(|matcher| matcher.gpu_bytes())));
        each.ok()?.into_iter().flatten().max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{Engine, Target};
    use crate::workloads::humming::search::{matcher, probes};

    /// The CPU's engine stands in for each card's.
    #[test]
    fn either_way_gives_the_ranking_of_one_matcher() {
        let one = Target::Cpu { engine: Engine::Tuned, threads: 1 };
        for probe in probes::probes().into_iter().filter(|probe| probe.is_spread) {
            let prepared = probe.prepare();
            let expected = prepared.check.search(matcher(one, &prepared.search).unwrap().as_mut()).unwrap();
            for (spread, count) in [(Partition::Resident, 3), (Partition::Requests, 3), (Partition::Resident, 1)] {
                let mut spreader =
                    Spreader::new(&prepared.search, spread, count, "", |_, part| matcher(one, &part)).unwrap();
                assert_eq!(prepared.check.search(&mut spreader).unwrap(), expected, "{}, {spread:?}", probe.name);
            }
        }
    }
}
