//! What a workload sees of an engine.

use std::sync::Arc;
use std::time::Duration;

use super::{Contours, Matching, Query};
use crate::error::Result;

/// What stays the same from query to query.
#[derive(Debug, Clone)]
pub struct Search {
    pub melodies: Arc<Contours>,
    pub matching: Matching,
    /// The bytes that a card may spend on melodies, matrices and distances. `None` is half of what it has free.
    pub gpu_bytes: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hit {
    pub melody: usize,
    /// The mean cost of a frame of the query, in semitones.
    pub distance: f32,
}

/// The answer to one query.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ranking {
    /// The nearest first, and equals in the order of their melodies.
    pub hits: Vec<Hit>,
    /// To each melody, if they were asked for.
    pub distances: Vec<f32>,
}

#[derive(Debug, Clone, Copy)]
pub struct Wanted {
    pub hits: usize,
    pub distances: bool,
}

pub struct Found {
    pub rankings: Vec<Ranking>,
    /// Without transfers.
    pub compute: Duration,
}

pub trait Matcher {
    /// Which kernels run, for the record.
    fn path(&self) -> String;

    /// Compiles and allocates what these queries need, which [`Self::search`] would otherwise do on the clock.
    fn prepare(&mut self, _queries: &[Query], _wanted: Wanted) -> Result<()> {
        Ok(())
    }

    fn search(&mut self, queries: &[Query], wanted: Wanted) -> Result<Found>;

    /// What it has allocated on a card.
    fn gpu_bytes(&self) -> Option<usize> {
        None
    }
}

impl Search {
    /// The same search of its first melodies.
    pub fn first(&self, melodies: usize) -> Self {
        Self { melodies: Arc::new(self.melodies.iter().take(melodies).collect()), ..self.clone() }
    }
}

impl Wanted {
    /// What a timed search returns.
    pub const TOP_TEN: Self = Self { hits: 10, distances: false };
    pub const ALL: Self = Self { distances: true, ..Self::TOP_TEN };
}

impl Ranking {
    /// Keeps the `most` nearest of its hits and these. Parts of a database may be merged in any order.
    pub fn merge(&mut self, hits: impl IntoIterator<Item = Hit>, most: usize) {
        let is_before = |a: &Hit, b: &Hit| a.distance.total_cmp(&b.distance).then(a.melody.cmp(&b.melody)).is_lt();
        for hit in hits {
            if self.hits.len() < most || self.hits.last().is_some_and(|last| is_before(&hit, last)) {
                self.hits.insert(self.hits.partition_point(|other| is_before(other, &hit)), hit);
                self.hits.truncate(most);
            }
        }
    }

    /// Ranks the distances to the melodies from `first` on.
    pub fn merge_distances(&mut self, first: usize, distances: impl IntoIterator<Item = f32>, most: usize) {
        self.merge((first..).zip(distances).map(|(melody, distance)| Hit { melody, distance }), most);
    }

    /// A melody's place from 1, behind all that tie with it. `None` if the hits alone cannot tell.
    pub fn place_of(&self, melody: usize, melodies: usize) -> Option<usize> {
        if let Some(own) = self.distances.get(melody) {
            return Some(self.distances.iter().filter(|&other| other <= own).count());
        }
        let own = self.hits.iter().find(|hit| hit.melody == melody)?.distance;
        let place = self.hits.iter().filter(|hit| hit.distance <= own).count();
        (place < self.hits.len() || place == melodies).then_some(place)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn parts_merge_into_the_sorted_whole_and_ties_count_against_us(
            distances in prop::collection::vec((0..12u8).prop_map(f32::from), 1..30),
            cut in 0..30usize,
        ) {
            let (count, cut) = (distances.len(), cut % distances.len());
            let mut ranking = Ranking::default();
            ranking.merge_distances(cut, distances[cut..].iter().copied(), 10);
            ranking.merge_distances(0, distances[..cut].iter().copied(), 10);
            let mut order: Vec<usize> = (0..count).collect();
            order.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
            prop_assert!(ranking.hits.iter().map(|hit| hit.melody).eq(order.iter().copied().take(10)));

            let place = 1 + order.iter().rposition(|&other| distances[other] == distances[cut]).unwrap();
            prop_assert_eq!(ranking.place_of(cut, count), (place < 10 || count <= 10).then_some(place));
            prop_assert_eq!(Ranking { distances, ..ranking }.place_of(cut, count), Some(place));
        }
    }
}
