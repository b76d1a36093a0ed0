//! What can be tested with no GPU: how work is cut up, and that every kernel compiles.

use std::collections::HashSet;

use proptest::prelude::*;
use rayon::prelude::*;

use super::memory::cut;
use super::tuned::{LaneLayout, NEAREST, Strips, dtw_program, scaling_program};
use super::*;
use crate::cuda::cubin;
use crate::testing::seeded;
use crate::workloads::humming::search::Method;
use crate::workloads::humming::search::probes::probes;

#[test]
fn every_query_fits_a_warp_and_no_strip_is_empty_or_two_rows_short() {
    for matching in Anchor::NAMES.map(|(_, anchor)| Matching { anchor, ..Matching::default() }) {
        for frames in 1..=Matching::MOST_QUERY_FRAMES {
            let LaneLayout { lanes, strips: Strips { bands, rows } } = LaneLayout::of(frames, &matching);
            let (strips, spare) = (lanes * bands, lanes * bands * rows - frames);
            assert!(lanes <= 32 && bands * rows <= 32 && spare < strips && (spare == 0 || rows > 1), "{frames}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn pieces_cover_the_database_within_the_memory(
        lengths in prop::collection::vec(1..300usize, 1..60),
        (batch, bytes) in (1..33usize, 0..40_000usize),
    ) {
        let melodies: Contours = lengths.iter().map(|&length| vec![0.0; length]).collect();
        let needed = |frames: usize, count: usize| 4 * (frames + count + 1 + batch * count);
        match cut(&melodies, batch, bytes) {
            Err(_) => prop_assert!(needed(melodies.longest(), 1) > bytes),
            Ok(pieces) => {
                prop_assert!(pieces.iter().cloned().flatten().eq(0..lengths.len()));
                let frames = pieces.iter().map(|piece| melodies.span(piece.clone()).len()).max().unwrap();
                prop_assert!(needed(frames, pieces.iter().map(Range::len).max().unwrap()) <= bytes);
                prop_assert_eq!(pieces.len() == 1, needed(melodies.frames().len(), lengths.len()) <= bytes);
            }
        }
    }
}

/// The newest card compiles every probe's programs, and the older ones those of each probe's longest query.
#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_kernel() {
    let mut programs = HashSet::new();
    for (probe, architecture) in probes().iter().flat_map(|probe| [75, 80, 90].map(|card| (probe, card))) {
        let matching = &probe.matching;
        let lengths = probe.queries.iter().rev().take(if architecture == 90 { usize::MAX } else { 1 });
        let tuned = lengths.map(|&frames| match matching.method {
            Method::Dtw => dtw_program(matching, LaneLayout::of(frames, matching).strips),
            Method::LinearScaling => scaling_program(matching),
        });
        let shared = [program(textbook::FILE, matching), program(NEAREST, &Matching::default())];
        programs.extend(tuned.chain(shared).map(|program| (program, architecture)));
    }
    programs.par_iter().for_each(|(program, architecture)| match cubin(program, *architecture) {
        Ok(cubin) => assert!(cubin.starts_with(b"\x7fELF")),
        Err(error) => panic!("sm_{architecture}: {error}\n{program:?}"),
    });
}
