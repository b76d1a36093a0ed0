use npyz::WriterBuilder;
use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{file_of, outputs_of, refusal_of, scores_of};

/// The widths of the first target are those of a NumPy run in float64.
#[test]
fn five_targets_focus_as_theory_says() {
    let [azimuth, range, sidelobe, width_error, position_error] = scores_of::<SarImaging>("")[..] else { panic!() };
    assert!((azimuth - 0.2212).abs() < 1e-3 && (range - 0.4426).abs() < 2e-3, "{azimuth}, {range}");
    assert!((sidelobe + 13.26).abs() < 0.5 && width_error < 3.0 && position_error < 0.1);
}

#[test]
fn a_file_of_the_simulated_echoes_gives_the_same_image() {
    let toml = "parameters = { pulses = 20, range_samples = 30, targets = [[0, 1]] }";
    let radar: Radar = toml::from_str("pulses = 20\nrange_samples = 30\ntargets = [[0.0, 1.0]]").unwrap();
    let mut echoes = vec![Complex32::ZERO; 600];
    echo::simulate(&radar, &mut echoes);
    let mut bytes = Vec::new();
    let options = npyz::WriteOptions::new().default_dtype().shape(&[20, 30]).order(npyz::Order::Fortran);
    let mut file = options.writer(&mut bytes).begin_nd().unwrap();
    file.extend((0..600).map(|at| echoes[at % 20 * 30 + at / 20])).unwrap();
    file.finish().unwrap();

    let (_folder, path) = file_of("echo.npy", &bytes);
    assert_eq!(outputs_of::<SarImaging>(&path), outputs_of::<SarImaging>(toml));
    assert!(scores_of::<SarImaging>(&path).is_empty());
    let (_folder, path) = file_of("echo.npy", &bytes[..bytes.len() - 1]);
    assert!(refusal_of::<SarImaging>(&path).contains("is cut off"));
}

#[test]
fn an_impossible_radar_is_refused() {
    for (key, message) in [
        ("padded_pulses = 3000", "a power of two"),
        ("rotation_range = 10", "beyond the scene"),
        ("pulses = 100_000", "Doppler band"),
        ("range_samples = 64", "outside the image"),
    ] {
        assert!(refusal_of::<SarImaging>(&format!("parameters.{key}")).contains(message), "{key}");
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn engines_agree_at_any_size(pulses in 1..90usize, samples in 1..90usize) {
        let toml = format!("parameters = {{ pulses = {pulses}, range_samples = {samples}, targets = [[0, 0]] }}");
        prop_assert!(outputs_of::<SarImaging>(&toml)[0].iter().any(|&byte| byte != 0));
        prop_assert!(scores_of::<SarImaging>(&toml).iter().all(|score| score.is_finite()));
    }
}
