use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{
    file_of, outputs_of, refusal_of, scores_of, scores_with_seed, shared_answers, shared_path,
};

const CHAIN: &str =
    r#"{"limit": 12, "software": [5, 5, 9], "hardware": [7, 8, 1], "edges": [[0, 1, 30], [1, 2, 2], [2, 2, 9]]}"#;

#[test]
fn a_chain_is_cut_at_its_cheap_edge() {
    let (_folder, path) = file_of("chain.json", CHAIN);
    assert_eq!(outputs_of::<Partition>(&format!("{path}parameters.generations = 3"))[0], [1, 1, 0]);
    assert_eq!(scores_of::<Partition>(&path), [1.0, 0.0]);
}

#[test]
fn a_bad_graph_is_refused_with_its_cause() {
    for (from, to, message) in [
        ("[5, 5, 9]", "[5, 5]", "2 software and 3 hardware"),
        ("[1, 2, 2]", "[1, 3, 2]", "number them from 0"),
        ("30", "0.5", "line 1 column 80"),
        ("30", "4000000000", "scale them down"),
    ] {
        let (_folder, path) = file_of("bad.json", CHAIN.replace(from, to));
        let refusal = refusal_of::<Partition>(&path);
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
#[ignore = "needs the shared data"]
fn shared_data_is_solved_within_a_tenth_of_the_optima_of_highs() {
    for (name, answer) in shared_answers("partition")["instances"].as_object().unwrap() {
        for seed in 1..=3 {
            let [cost, gap] = scores_with_seed::<Partition>(&shared_path(&format!("partition/{name}.json")), seed)[..]
            else {
                panic!()
            };
            let over = 100.0 * (cost / answer["hardware_cost"].as_f64().unwrap() - 1.0);
            println!("{name}: {over:.2}% over the optimum, and {gap:.2}% over the bound");
            assert!((0.0..=10.0).contains(&over) && over <= gap + 1e-9, "{name}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn the_answer_is_feasible_and_the_bound_is_under_the_best_of_all(tasks in 1..13usize) {
        let graph = Graph::synthetic(tasks);
        let all = (0..1 << tasks).map(|bits: u32| graph.costs(|task| bits >> task & 1 == 1));
        let optimum = all.filter(|[load, _]| *load <= graph.limit).map(|[_, cost]| cost).min().unwrap();
        let outputs = outputs_of::<Partition>(&format!("data.tasks = {tasks}\nparameters = {{ population = 20, generations = 9 }}"));
        let [load, cost] = graph.costs(|task| outputs[0][graph.numbers[task] as usize] == 1);
        prop_assert!(load <= graph.limit && outputs[1] == cost.to_ne_bytes());
        prop_assert!(graph.lower_bound() <= optimum.into() && optimum <= cost);
    }
}
