//! Plain loops, and for DTW the whole matrix. In float64 this is the reference.

use std::cell::RefCell;
use std::time::Instant;

use num_traits::Float;

use super::rank;
use crate::cpu::ThreadPool;
use crate::error::Result;
use crate::workloads::humming::search::{Anchor, Found, Matcher, Matching, Method, Query, Search, Steps, Wanted};

pub const BORDER: usize = 2;

thread_local! {
    /// Each thread reuses one DTW matrix.
    static MATRIX: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) };
}

pub struct Textbook {
    search: Search,
    pool: ThreadPool,
}

impl Textbook {
    pub fn new(threads: usize, search: &Search) -> Result<Self> {
        Ok(Self { search: search.clone(), pool: ThreadPool::new(threads)? })
    }
}

impl Matcher for Textbook {
    fn path(&self) -> String {
        "textbook".into()
    }

    fn prepare(&mut self, _: &[Query], _: Wanted) -> Result<()> {
        Ok(())
    }

    fn search(&mut self, queries: &[Query], wanted: Wanted) -> Result<Found> {
        let (Search { melodies, matching, .. }, clock) = (&self.search, Instant::now());
        let (count, mut rankings) = (melodies.count(), Vec::new());
        for batch in queries.chunks(super::BATCH) {
            let mut distances = vec![f32::NAN; batch.len() * count];
            self.pool.for_rows(
                &mut distances,
                1,
                batch[0].frames() * melodies[0].len() * matching.shifts,
                |pair, distance| {
                    let (query, melody) = (&batch[pair / count], &melodies[pair % count]);
                    distance[0] = MATRIX.with_borrow_mut(|matrix| best_fit(matching, query, melody, matrix).distance);
                },
            );
            rankings.extend(distances.chunks(count).map(|row| rank(row.iter().copied(), wanted)));
        }
        Ok(Found { rankings, compute: clock.elapsed() })
    }
}

/// The way of laying a query on a melody that costs least.
#[derive(Debug, Clone, Copy)]
pub struct Fit<F> {
    pub distance: F,
    /// What is added to the melody.
    pub shift: F,
    /// Linear scaling's version of the query, and the melody's frame under its first.
    pub version: usize,
    pub start: usize,
}

pub fn best_fit<F: Float>(matching: &Matching, query: &Query, melody: &[f32], matrix: &mut Vec<F>) -> Fit<F> {
    let mut best = Fit { distance: F::infinity(), shift: F::zero(), version: 0, start: 0 };
    for (version, sung) in query.versions().iter().enumerate() {
        let is_dtw = matching.method == Method::Dtw;
        for start in 0..if is_dtw { 1 } else { matching.starts(melody.len(), sung.len()) } {
            let notes = || (start..start + sung.len()).map(|at| float::<F>(melody[at.min(melody.len() - 1)]));
            let centre = match (is_dtw, matching.anchor) {
                (true, Anchor::Start) => mean(notes().take(melody.len())),
                (true, Anchor::Anywhere) => F::zero(),
                (false, _) => mean(notes()),
            };
            for shift in matching.each_shift().map(|shift| float::<F>(shift) - centre) {
                let distance = if is_dtw {
                    let width = fill(matching, sung, melody, shift, matrix);
                    matrix[sung.len() * width..].iter().copied().fold(F::infinity(), least) / float(sung.len() as f32)
                } else {
                    mean(
                        sung.iter().zip(notes()).map(|(&sung, note)| cost(matching, float::<F>(sung) - (note + shift))),
                    )
                };
                if distance < best.distance {
                    best = Fit { distance, shift, version, start };
                }
            }
        }
    }
    best
}

/// The least total cost of a path to each cell, with a row for each frame of the query. A row above them and
/// [`BORDER`] columns to their left say where paths may begin. Returns the length of a row.
pub fn fill<F: Float>(matching: &Matching, sung: &[f32], melody: &[f32], shift: F, matrix: &mut Vec<F>) -> usize {
    let width = BORDER + matching.reach(melody.len(), sung.len());
    matrix.resize((1 + sung.len()) * width, F::zero());
    matrix[..width].fill(if matching.anchor == Anchor::Anywhere { F::zero() } else { F::infinity() });
    matrix[..BORDER].copy_from_slice(&[F::infinity(), F::zero()]);
    let (hold, skip) = (float::<F>(matching.hold_penalty), float::<F>(matching.skip_penalty));
    for (i, &sung) in sung.iter().enumerate() {
        let (above, row) = matrix[i * width..][..2 * width].split_at_mut(width);
        row[..BORDER].fill(F::infinity());
        for j in BORDER..width {
            let way = match matching.steps {
                Steps::Sloped => least(least(above[j - 1], above[j - 2] + skip), above[j] + hold),
                Steps::ThreeNeighbour => least(least(above[j - 1], above[j]), row[j - 1]),
            };
            row[j] = way + cost(matching, float::<F>(sung) - (float::<F>(melody[j - BORDER]) + shift));
        }
    }
    width
}

fn cost<F: Float>(matching: &Matching, difference: F) -> F {
    matching.cap.map_or(difference.abs(), |cap| least(difference.abs(), float(cap)))
}

/// One instruction, where `min` takes several to treat NaN.
fn least<F: Float>(a: F, b: F) -> F {
    if a < b { a } else { b }
}

fn mean<F: Float>(values: impl Iterator<Item = F>) -> F {
    let (sum, count) = values.fold((F::zero(), F::zero()), |(sum, count), value| (sum + value, count + F::one()));
    sum / count
}

fn float<F: Float>(value: f32) -> F {
    F::from(value).expect("floats convert")
}
