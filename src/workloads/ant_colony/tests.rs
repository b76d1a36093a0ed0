use proptest::prelude::*;

use super::*;
use crate::testing::{seeded, shared_data};
use crate::workloads::simple::testing::{
    file_of, outputs_of, refusal_of, scores_of, scores_with_seed, shared_answers, shared_path,
};

const SQUARE: &str = "NAME : square\r\nTYPE: TSP (ours)\nDIMENSION : 5\nEDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n\
    1 0 0\n2 30 40\n3 3e1 0\n4 0 40\n5 0 0\nEOF\n";

#[test]
fn ants_go_round_a_rectangle_with_a_doubled_corner() {
    let (_folder, path) = file_of("square.tsp", SQUARE);
    let toml = format!("{path}parameters.iterations = 30");
    assert_eq!(outputs_of::<AntColony>(&toml)[1], 140i64.to_le_bytes());
    assert_eq!(scores_of::<AntColony>(&toml), [140.0]);
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let listed =
        "DIMENSION: 2\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION\n0 1\n2 0\n";
    for (text, message) in [
        (SQUARE.replace("5 0 0\n", ""), "has 12 numbers in its NODE_COORD_SECTION, where 5 cities need 15"),
        (SQUARE.replace("3e1", "3,5"), "line 8"),
        (SQUARE.replace("TSP (", "ATSP ("), "symmetric"),
        (SQUARE.replace("EUC_2D", "XRAY1"), "unknown EDGE_WEIGHT_TYPE"),
        (listed.into(), "the same both ways"),
    ] {
        let (_folder, path) = file_of("bad.tsp", text);
        assert!(refusal_of::<AntColony>(&path).contains(message), "{message}");
    }
}

#[test]
fn a_peer_must_give_a_whole_tour_of_its_stated_length() {
    let problem = AntColony { cities: Cities::parse(SQUARE).unwrap(), parameters: Parameters::default() };
    let answer = |tour: [u32; 5], length: i64| {
        let mut arrays = Vec::from_iter(problem.outline().outputs.iter().map(Array::zeroed));
        arrays[0].assign(&tour);
        arrays[1].assign(&[length]);
        arrays
    };
    let passes = |tour, length| problem.check_peer(&[], &answer([0, 4, 2, 1, 3], 140), &answer(tour, length)).is_ok();
    assert!(passes([3, 1, 2, 4, 0], 140));
    assert!(!passes([3, 1, 2, 4, 0], 139) && !passes([3, 1, 2, 0, 0], 140) && !passes([0, 4, 1, 2, 3], 180));
}

#[test]
#[ignore = "needs the shared data"]
fn shared_data_of_every_distance_type_has_its_known_lengths() {
    for (name, answer) in shared_answers("tsplib")["instances"].as_object().unwrap() {
        let cities = Cities::read(&shared_data().join(format!("tsplib/{name}.tsp"))).unwrap();
        let length = |tour: Vec<u32>| Some(length_of(&tour, |from, to| cities.distance(from, to)));
        if let Ok(text) = std::fs::read_to_string(shared_data().join(format!("tsplib/{name}.opt.tour"))) {
            let numbers = text
                .split_once("TOUR_SECTION")
                .unwrap()
                .1
                .split_whitespace()
                .map_while(|word| word.parse::<u32>().ok());
            assert_eq!(length(numbers.map(|city| city - 1).collect()), answer["optimum"].as_u64(), "{name}");
        }
        assert_eq!(
            length((0..cities.count as u32).collect()),
            answer["length_of_tour_in_file_order"].as_u64(),
            "{name}"
        );
    }
}

/// Every engine gives the reference's tour, so one stands for all.
#[test]
#[ignore = "needs the shared data"]
fn shared_data_tours_are_as_good_as_those_of_acotsp() {
    for name in ["eil51", "d198", "lin318"] {
        let (answers, toml) = (shared_answers("tsplib"), shared_path(&format!("tsplib/{name}.tsp")));
        let theirs = answers["instances"][name]["acotsp_best_of_each_seed"].as_array().unwrap();
        let worst = theirs.iter().map(|length| length.as_f64().unwrap()).fold(0.0, f64::max);
        let ours = Vec::from_iter((1..=10).map(|seed| scores_with_seed::<AntColony>(&toml, seed)[0]));
        assert!(ours.iter().sum::<f64>() / 10.0 <= worst, "{name}: {ours:?}");
        assert!(ours.iter().all(|&length| length >= answers["instances"][name]["optimum"].as_f64().unwrap()));
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_file_gives_symmetric_distances_or_an_error(at in 0..SQUARE.len(), letter in "[-0-9:.eA \n]") {
        let mut text = SQUARE.to_owned();
        text.insert_str(at, &letter);
        if let Ok(cities) = Cities::parse(&text) {
            prop_assert!((0..cities.count).all(|city| cities.distance(0, city) == cities.distance(city, 0)));
        }
    }
}
