//! The iterations and the trails, which both CPU engines share.

use fearless_simd::Level;

use super::{BEST_EVERY, CANDIDATES, Map, Parameters, cpu};
use crate::cpu::{ThreadPool, dispatch};
use crate::random::draw;
use crate::workloads::simple::Array;

/// A city's heaviest candidate gets this weight, so that all of them sum to under 2³¹.
const HEAVIEST: f32 = (1 << 26) as f32;

const PADDED: usize = CANDIDATES.next_multiple_of(16);

/// What a city knows of the ways out of it.
#[derive(Clone)]
pub struct Ways {
    trails: Vec<f32>,
    /// One over the square of the distance, nearly.
    appeals: Vec<f32>,
    /// The nearest cities, and their weights as whole numbers. Zeros fill the last vector.
    pub candidates: [u32; PADDED],
    pub weights: [u32; PADDED],
}

impl Ways {
    #[inline(always)]
    pub fn weight(&self, to: usize) -> f32 {
        self.trails[to] * self.appeals[to]
    }

    #[inline(always)]
    fn weigh(&mut self, own: usize) {
        let mut weights = [0.0; CANDIDATES];
        for (weight, &to) in weights.iter_mut().zip(&self.candidates).filter(|&(_, &to)| to as usize != own) {
            *weight = self.weight(to as usize);
        }
        let heaviest = weights.into_iter().fold(f32::MIN_POSITIVE, f32::max);
        self.weights
            .iter_mut()
            .zip(weights)
            .for_each(|(whole, weight)| *whole = ((weight / heaviest * HEAVIEST) as u32).max(1));
    }

    /// `ends` are this city's neighbours in the tour that lays `deposit`.
    #[inline(always)]
    fn update(&mut self, kept: f32, ends: [u32; 2], deposit: f32, [least, most]: [f32; 2]) {
        let laid = ends.map(|to| (self.trails[to as usize] * kept + deposit).clamp(least, most));
        self.trails.iter_mut().for_each(|trail| *trail = (*trail * kept).clamp(least, most));
        ends.into_iter().zip(laid).for_each(|(to, trail)| self.trails[to as usize] = trail);
    }
}

#[derive(Clone, Default)]
pub struct Ant {
    pub tour: Vec<u32>,
    pub length: u64,
    /// For each city, whatever tells the engine whether it was visited.
    pub marks: Vec<u32>,
}

pub struct Colony {
    parameters: Parameters,
    ways: Vec<Ways>,
    ants: Vec<Ant>,
}

impl Colony {
    pub fn new(count: usize, parameters: Parameters) -> Self {
        let ways =
            Ways { trails: vec![0.0; count], appeals: vec![0.0; count], candidates: [0; PADDED], weights: [0; PADDED] };
        let ant = Ant { tour: vec![0; count], length: 0, marks: vec![0; count] };
        Self { parameters, ways: vec![ways; count], ants: vec![ant; parameters.ants] }
    }

    /// With a `level` it is the tuned engine.
    pub fn run(&mut self, pool: &ThreadPool, level: Option<Level>, map: Map, outputs: &mut [Array]) {
        let (Self { parameters, ways, ants }, Map { count, trails: [first, evaporation, least_share], .. }) =
            (self, map);
        pool.for_rows(ways, 1, 4 * count, |city, ways| {
            ways[0].trails.fill(first);
            for (appeal, &distance) in ways[0].appeals.iter_mut().zip(&map.distances[city * count..]) {
                *appeal = 1.0 / ((distance as i32 as f32 + 0.1) * (distance as i32 as f32 + 0.1));
            }
            ways[0].candidates[..CANDIDATES].copy_from_slice(&map.neighbours[city]);
            ways[0].weigh(city);
        });
        let (mut best, mut ends) = (Ant { length: u64::MAX, ..Ant::default() }, vec![[0; 2]; count]);
        for iteration in 1..=parameters.iterations {
            let (key, group) =
                (draw(map.key, iteration), level.map_or(1, |_| cpu::TOGETHER.min(ants.len().div_ceil(pool.threads()))));
            pool.for_rows(ants, group, CANDIDATES * count, |at, ants| match level {
                Some(level) => dispatch!(level, simd => cpu::walk_together(simd, map, ways, key, at * group, ants)),
                None => cpu::walk(map, ways, draw(key, at), &mut ants[0]),
            });
            let shortest = ants.iter().min_by_key(|ant| ant.length).expect("there is an ant");
            if shortest.length < best.length {
                best.clone_from(shortest);
            }
            let Ant { tour, length, .. } = if iteration % BEST_EVERY == 0 { &best } else { shortest };
            for (at, &city) in tour.iter().enumerate() {
                ends[city as usize] =
                    [*tour.get(at + 1).unwrap_or(&tour[0]), tour[at.checked_sub(1).unwrap_or(count - 1)]];
            }
            let (deposit, most) = (1.0 / (*length).max(1) as f32, 1.0 / (evaporation * best.length.max(1) as f32));
            pool.for_rows(ways, 1, count / 4 + 200, |city, ways| {
                let (kept, limits, ways) = (1.0 - evaporation, [most * least_share, most], &mut ways[0]);
                match level {
                    Some(level) => dispatch!(level, _ => ways.update(kept, ends[city], deposit, limits)),
                    None => ways.update(kept, ends[city], deposit, limits),
                }
                ways.weigh(city);
            });
        }
        outputs[0].values_mut().copy_from_slice(&best.tour);
        outputs[1].values_mut()[0] = best.length as i64;
    }
}

/// Of the tour that always goes to the nearest unvisited city, from the first.
pub fn greedy_length(count: usize, distances: &[u32]) -> u64 {
    let mut tour = Vec::from_iter(0..count as u32);
    for step in 1..count {
        let row = &distances[tour[step - 1] as usize * count..];
        let nearest = (step..count).min_by_key(|&at| row[tour[at] as usize]).unwrap_or(step);
        tour.swap(step, nearest);
    }
    super::length_of(&tour, |from, to| distances[from * count + to])
}
