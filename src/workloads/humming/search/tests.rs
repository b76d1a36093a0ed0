//! The reference against a search of all paths, the engines against the reference, and the check against faults.

use std::sync::Arc;

use proptest::prelude::*;

use super::alignment::align;
use super::check::{Check, reference};
use super::cpu::textbook::{BORDER, fill};
use super::probes::probes;
use super::*;
use crate::cpu::Level;
use crate::target::{Engine, Target};
use crate::testing::seeded;

fn search(matching: Matching, melodies: &[Vec<f32>]) -> Search {
    Search { melodies: Arc::new(melodies.iter().collect()), matching, gpu_bytes: None }
}

fn query(frames: &[f32]) -> Query {
    Query::of_versions([frames].into_iter().collect())
}

fn matchings() -> impl Strategy<Value = Matching> {
    let variant = (0..2usize, 0..2usize, 0..2usize, 1..5usize, prop::option::of(1.0f32..5.0));
    variant.prop_map(|(method, anchor, steps, shifts, cap)| {
        let usual = Matching::new(
            Method::NAMES[method].1,
            Anchor::NAMES[anchor].1,
            [Steps::Sloped, Steps::ThreeNeighbour][steps],
        );
        Matching { shifts, cap, stretches: 1, ..usual }
    })
}

fn contour(longest: usize) -> impl Strategy<Value = Vec<f32>> {
    prop::collection::vec(-6.0f32..6.0, 1..=longest)
}

/// The least cost of any path onwards from the first frames of both.
fn walk(matching: &Matching, sung: &[f32], notes: &[f64]) -> f64 {
    let Some(note) = notes.first() else { return f64::INFINITY };
    let here = (f64::from(sung[0]) - note).abs().min(matching.cap.map_or(f64::INFINITY, f64::from));
    let moves = match matching.steps {
        _ if sung.len() == 1 => return here,
        Steps::Sloped => [(1, 1, 0.0), (1, 0, matching.hold_penalty), (1, 2, matching.skip_penalty)],
        Steps::ThreeNeighbour => [(1, 1, 0.0), (1, 0, 0.0), (0, 1, 0.0)],
    };
    let onwards = moves.map(|(down, along, penalty)| {
        f64::from(penalty) + walk(matching, &sung[down..], notes.get(along..).unwrap_or_default())
    });
    here + onwards.into_iter().fold(f64::INFINITY, f64::min)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_reference_dtw_finds_the_cheapest_of_all_paths(matching in matchings(), sung in contour(5), melody in contour(11)) {
        let matching = Matching { method: Method::Dtw, ..matching };
        let (heard, is_anchored) = (&melody[..melody.len().min(sung.len())], matching.anchor == Anchor::Start);
        let centre = if is_anchored { heard.iter().copied().map(f64::from).sum::<f64>() / heard.len() as f64 } else { 0.0 };
        let mut least = f64::INFINITY;
        for shift in matching.each_shift() {
            let notes = melody.iter().take(if is_anchored { 2 * sung.len() } else { usize::MAX });
            let notes: Vec<f64> = notes.map(|&note| f64::from(note) + f64::from(shift) - centre).collect();
            for start in 0..notes.len() {
                let entry = match start {
                    1 if is_anchored && matching.steps == Steps::Sloped => f64::from(matching.skip_penalty),
                    1.. if is_anchored => f64::INFINITY,
                    _ => 0.0,
                };
                least = least.min(entry + walk(&matching, &sung, &notes[start..]));
            }
        }
        let found = reference(&search(matching, &[melody]), &query(&sung), 0);
        prop_assert!((found - least / sung.len() as f64).abs() < 1e-12, "{found}, {least}");
    }

    #[test]
    fn the_cells_counted_are_those_that_a_path_reaches(matching in matchings(), sung in contour(12), melody in contour(30)) {
        let (matching, mut matrix) = (Matching { method: Method::Dtw, ..matching }, Vec::new());
        let width = fill(&matching, &sung, &melody, 0.0f64, &mut matrix);
        let reached = matrix.chunks(width).skip(1).flat_map(|row| &row[BORDER..]).filter(|total| total.is_finite());
        let counted = matching.cells(&[query(&sung)], &[melody].into_iter().collect());
        prop_assert_eq!(counted, (reached.count() * matching.shifts) as f64);
    }

    #[test]
    fn every_instruction_set_matches_float64(
        matching in matchings(),
        sung in contour(20),
        melodies in prop::collection::vec(contour(45), 1..20),
    ) {
        let search = search(matching, &melodies);
        let check = Check::new(&search, vec![query(&sung)], usize::MAX);
        for level in Level::testable() {
            let outcome = check.run(cpu::tuned_at(level, 1, &search).unwrap().as_mut());
            prop_assert!(outcome.is_ok(), "{level:?}: {outcome:?}");
        }
    }
}

#[test]
fn the_cpu_engines_pass_every_probe() {
    for probe in probes() {
        let prepared = probe.prepare();
        for engine in [Engine::Textbook, Engine::Tuned] {
            let outcome = prepared.run_twice(Target::Cpu { engine, threads: 3 }, &mut String::new());
            assert!(outcome.is_ok(), "{}, {engine:?}: {outcome:?}", probe.name);
        }
    }
}

#[test]
fn the_check_catches_a_wrong_distance_and_a_wrong_ranking() {
    let prepared = probes()[0].prepare();
    let mut engine = matcher(Target::Cpu { engine: Engine::Tuned, threads: 1 }, &prepared.search).unwrap();
    let sound = prepared.check.search(engine.as_mut()).unwrap();
    assert!(prepared.check.judge(&sound).is_ok());
    fn furthest(ranking: &mut Ranking) -> &mut f32 {
        ranking.distances.iter_mut().max_by(|a, b| a.total_cmp(b)).unwrap()
    }
    let faults: [fn(&mut Ranking); 6] = [
        |ranking| *furthest(ranking) = f32::NAN,
        |ranking| *furthest(ranking) *= 1.0001,
        |ranking| ranking.distances.truncate(20),
        |ranking| ranking.hits.swap(4, 5),
        |ranking| ranking.hits.truncate(9),
        |ranking| ranking.hits.clear(),
    ];
    for (number, fault) in faults.into_iter().enumerate() {
        let mut rankings = sound.clone();
        fault(rankings.last_mut().unwrap());
        assert!(prepared.check.judge(&rankings).is_err(), "fault {number}");
    }
}

#[test]
fn a_passage_is_found_and_aligned_only_where_it_may_begin() {
    let melody = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 3.0, -3.0, 5.0, -5.0, 0.0, 0.0];
    let passage = query(&melody[9..13]);
    for (method, steps) in
        [(Method::Dtw, Steps::Sloped), (Method::Dtw, Steps::ThreeNeighbour), (Method::LinearScaling, Steps::Sloped)]
    {
        let matching = |anchor| Matching { shifts: 3, stretches: 1, ..Matching::new(method, anchor, steps) };
        let distance = |anchor| reference(&search(matching(anchor), &[melody.into()]), &passage, 0);
        assert!(distance(Anchor::Anywhere) == 0.0 && distance(Anchor::Start) > 3.0);
        assert_eq!(
            align(&matching(Anchor::Anywhere), &passage, &melody),
            [(9, 3.0), (10, -3.0), (11, 5.0), (12, -5.0)]
        );
    }
}

#[test]
fn hums_of_2_to_30_seconds_find_their_songs() {
    for (method, seconds) in [(Method::Dtw, 2.0), (Method::Dtw, 8.0), (Method::Dtw, 30.0), (Method::LinearScaling, 8.0)]
    {
        let matching = Matching::new(method, Anchor::Start, Steps::default());
        let melodies: Vec<_> = (0..50).map(|index| matching.melody(&synthetic::melody(3, index))).collect();
        let hums: Vec<_> = (0..6).map(|index| synthetic::hum(1, index, (3, 50), seconds)).collect();
        let queries = hums.iter().map(|hum| Query::new(&pitch::track(&hum.samples, pitch::RATE), &matching).unwrap());
        let mut engine =
            matcher(Target::Cpu { engine: Engine::Tuned, threads: 1 }, &search(matching, &melodies)).unwrap();
        let rankings = engine.search(&queries.collect::<Vec<_>>(), Wanted::ALL).unwrap().rankings;
        let places: Vec<usize> =
            hums.iter().zip(&rankings).map(|(hum, ranking)| ranking.place_of(hum.song, 50).unwrap()).collect();
        // Two seconds hold about four notes, which many melodies share.
        let needed = if seconds < 3.0 { 10 } else { 1 };
        assert!(places.iter().filter(|&&place| place <= needed).count() >= 5, "{method:?}, {seconds} s: {places:?}");
    }
}
