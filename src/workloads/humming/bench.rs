//! A search of synthetic melodies for hums of 128 frames. Its elements are cells.

use std::sync::Arc;

use super::search::{self, Anchor, Matching, Method, Query, Search, Steps, Wanted, pitch, synthetic};
use crate::bench::{Case, on_each_engine};
use crate::error::Result;
use crate::target::{Engine, Target};

const HUMS: usize = 4;

pub struct Searches {
    pub name: &'static str,
    matching: Matching,
}

pub fn searches() -> [Searches; 3] {
    [
        ("humming-dtw", Method::Dtw, Steps::Sloped),
        ("humming-plain-dtw", Method::Dtw, Steps::ThreeNeighbour),
        ("humming-linear-scaling", Method::LinearScaling, Steps::default()),
    ]
    .map(|(name, method, steps)| Searches {
        name,
        matching: Matching { query_frames: 128, ..Matching::new(method, Anchor::Start, steps) },
    })
}

impl Searches {
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        on_each_engine(self.name, |name, target| self.case(name, target))
    }

    fn case(&self, name: &str, target: Target) -> Result<Case> {
        // Enough to fill each engine, and few enough for the slow ones.
        let count = match target {
            Target::Cpu { engine: Engine::Textbook, .. } => 100,
            Target::Cuda { engine: Engine::Tuned, gpu, .. } => crate::cuda::Gpu::open(gpu).map(|_| 100_000)?,
            _ => 4000,
        };
        let matching = self.matching;
        let melodies = Arc::new((0..count).map(|index| matching.melody(&synthetic::melody(0, index))).collect());
        let search = Search { melodies, matching, gpu_bytes: None };
        let hums =
            (0..HUMS).map(|index| pitch::track(&synthetic::hum(1, index, (0, count), 13.5).samples, pitch::RATE));
        let queries: Vec<Query> = hums.map(|pitch| Query::new(&pitch, &matching).expect("hums have a voice")).collect();
        let mut matcher = search::matcher(target, &search)?;
        let elements = matching.cells(&queries, &search.melodies) as u64;
        let run = move |iterations| {
            (0..iterations)
                .map(|_| matcher.search(&queries, Wanted::TOP_TEN).expect("the engine searches").compute)
                .sum()
        };
        Ok(Case { name: name.into(), elements, run: Box::new(run) })
    }
}
