use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{
    file_of, outputs_of, refusal_of, scores_of, shared_answers, shared_path, values,
};

const METHODS: [&str; 2] = ["parameters.method = 'direct'\n", "parameters.method = 'fft'\n"];

#[test]
fn a_table_gives_the_sums_worked_by_hand() {
    let (_folder, path) = file_of("signals.csv", "time;left;right\n0,0;1;4\n0,5;2;0\n1,0;3;-1\n");
    for method in METHODS {
        let found: Vec<f32> =
            values(&outputs_of::<Correlation>(&format!("{path}{method}data.columns = ['left', 3]"))[0]);
        assert!(found.iter().zip([-1.0, -2.0, 1.0, 8.0, 12.0]).all(|(a, b)| (a - b).abs() < 1e-4), "{found:?}");
    }
    assert!(refusal_of::<Correlation>(&path).contains("has 3 columns, where 2 can be used; choose with `columns`"));
    assert!(
        refusal_of::<Correlation>(&format!("{path}data.columns = [2, 3]\ndata.window = [2, 4]"))
            .contains("has 3 samples")
    );
}

#[test]
fn signals_that_float32_cannot_correlate_are_refused() {
    for (rows, message) in
        [("0,1\n0,2\n", "all zeros"), ("1e-21,1\n2e-21,2\n", "scale it"), ("1e300,1\n1,2\n", "scale it")]
    {
        let (_folder, path) = file_of("signals.csv", rows);
        assert!(refusal_of::<Correlation>(&path).contains(message), "{rows}");
    }
}

/// One running float32 sum would drift past the tolerance.
#[test]
fn constant_signals_stay_within_the_tolerance() {
    let (_folder, path) = file_of("signals.csv", "0.1,0.7\n0.1,0.7\n");
    assert_eq!(scores_of::<Correlation>(&format!("{path}{}data.size = 30_000", METHODS[0])), [0.0]);
}

#[test]
#[ignore = "needs the shared data"]
fn shared_data_gives_the_delay_of_gw150914() {
    let (answers, path) = (shared_answers("signal"), shared_path("signal/gw150914-h1-l1.wav"));
    for (part, window, method) in [("whole", "", 1), ("around_the_event", "data.window = [15872, 16640]", 0)] {
        let (answer, toml) = (&answers[part], format!("{path}{}{window}", METHODS[method]));
        let found: Vec<f32> = values(&outputs_of::<Correlation>(&toml)[0]);
        for (lag, sum) in answer["values"].as_object().unwrap() {
            let place = lag.parse::<i64>().unwrap() - answer["lags"][0].as_i64().unwrap();
            let error = f64::from(found[place as usize]) * 2f64.powi(30) - sum.as_f64().unwrap();
            assert!(error.abs() < TOLERANCE * answer["norm_x_times_norm_y"].as_f64().unwrap(), "{part}, {lag}");
        }
        assert_eq!(scores_of::<Correlation>(&toml), [answer["lag_of_largest_magnitude"].as_f64().unwrap()]);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn both_methods_find_the_planted_lag(x in 300..3000usize, y in 300..3000usize, method in 0..2usize) {
        let toml = format!("{}data.size = [{x}, {y}]", METHODS[method]);
        prop_assert_eq!(outputs_of::<Correlation>(&toml)[0].len(), 4 * (x + y - 1));
        prop_assert_eq!(scores_of::<Correlation>(&toml), [(x / 7) as f64]);
    }
}
