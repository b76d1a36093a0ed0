use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{outputs_of, shared_answers, shared_path, values};

#[test]
#[ignore = "needs the shared data"]
fn shared_data_gives_the_windows_of_duckdb() {
    let answers = shared_answers("ssb");
    let column = |at: usize| {
        Vec::from_iter(answers["stream"]["rows"].as_array().unwrap().iter().map(|row| row[at].as_i64().unwrap()))
    };
    for batch in [77, 1000, 100_000] {
        let outputs = outputs_of::<Stream>(&format!("{}parameters.batch = {batch}", shared_path("ssb")));
        assert_eq!([values::<i64>(&outputs[0]), values(&outputs[1])], [column(2), column(3)]);
    }
}

#[test]
fn the_largest_and_the_least_revenues_are_summed_exactly() {
    for revenue in [i32::MAX, i32::MIN] {
        let folder = tempfile::tempdir().unwrap();
        let facts =
            format!("lo_custkey,lo_quantity,lo_revenue\n7,25,1\n{}", format!("7,24,{revenue}\n").repeat(70_000));
        std::fs::write(folder.path().join("lineorder.csv"), facts).unwrap();
        std::fs::write(folder.path().join("customer.csv"), "c_custkey,c_region\n7,ASIA\n").unwrap();
        let outputs =
            outputs_of::<Stream>(&format!("data.path = '{}'\nparameters.window = 99_999", folder.path().display()));
        assert_eq!(values::<i64>(&outputs.concat()), [70_000, 70_000 * i64::from(revenue)]);
    }
}

#[test]
fn latency_counts_the_wait_for_a_batch_to_fill() {
    let sizes = Sizes { facts: 1000, batch: 100, window: 1, regions: 1, customers: 1 };
    assert_eq!(sizes.notes(Duration::from_secs(10), Duration::from_secs(20)), [100.0, 2.5]);
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_batch_does_not_change_the_answer(batch in 50..40_000usize, window in 1..9000usize) {
        let run = |batch| outputs_of::<Stream>(&format!("data.scale = 0.005\nparameters = {{ batch = {batch}, window = {window} }}"));
        prop_assert_eq!(run(batch), run(30_000));
    }
}
