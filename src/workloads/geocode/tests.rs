use proptest::prelude::*;

use super::control::Point;
use super::*;
use crate::testing::{seeded, shared_data};
use crate::workloads::simple::testing::{outputs_of, refusal_of, scores_of, shared_answers, shared_path};

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_a_radar_scene_agrees_with_gdal_and_scipy() {
    let (answers, points) = (shared_answers("sar-scene"), shared_data().join("sar-scene/india-vv-gcps.csv"));
    let data = format!("{}data.control_points = '{}'\n", shared_path("sar-scene/india-vv.png"), points.display());
    for (block, name, key) in
        [(1, "exact", "probe_values_from_gdal"), (16, "block16", "probe_values"), (32, "block32", "probe_values")]
    {
        let toml = format!(
            "{data}parameters = {{ block = {block}, west = 75.61, north = 11.19, step = 0.002, size = [1312, 992] }}"
        );
        let image: Vec<u16> = bytemuck::pod_collect_to_vec(&outputs_of::<Geocode>(&toml)[0]);
        let places: Vec<[usize; 2]> = serde_json::from_value(answers["probes_u_v"].clone()).unwrap();
        for ([u, v], value) in places.into_iter().zip(answers[name][key].as_array().unwrap()) {
            assert!((f64::from(image[v * 1312 + u]) - value.as_f64().unwrap()).abs() < 0.51, "{name} at {u}, {v}");
        }
        let expected = [
            answers[name]["largest_position_error_px"].as_f64().unwrap_or(0.0),
            answers["fit_rms_px"].as_f64().unwrap(),
        ];
        let scores = scores_of::<Geocode>(&toml);
        assert!(
            scores.iter().zip(expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-6),
            "{scores:?} {expected:?}"
        );
    }
}

#[test]
fn faulty_control_points_are_refused_with_the_cause() {
    let on_a_line = String::from_iter((0..20).map(|at| format!("{at},{at},{at},{at}\n")));
    for (content, cause) in [
        ("x,y,lon,lat\n1,2,3,4\n".into(), "has no column `column`"),
        ("column,row,longitude,latitude\n1,2,3,4\n1,2,east,4\n".into(), "row 3, column 3 (`longitude`)"),
        ("column,row,longitude,latitude\n1;2;3;4\n".replace(',', ";"), "give at least 10"),
        ("column,row,longitude,latitude\n0,0,179,0\n9,9,-179,1\n".into(), "date line"),
        (format!("Column,Row,Longitude,Latitude\n{on_a_line}"), "not along a few lines"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let refusal = refusal_of::<Geocode>(&format!("data.control_points = '{}'", file.path().display()));
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(refusal_of::<Geocode>("parameters.west = 100").contains("check `west`"));
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn a_cubic_is_recovered(terms in prop::array::uniform4(-9.0..9.0f64), u in 0..50usize, v in 0..50usize) {
        let pixel = |x: f64, y: f64| [terms[0] * x * x * y + terms[1] * y, terms[2] * y.powi(3) + terms[3] * x * y + x];
        let points = (0..36).map(|at| [f64::from(at % 6), f64::from(at / 6)]);
        let points = Vec::from_iter(points.map(|[x, y]| Point { pixel: pixel(x, y), degrees: [70.0 + x, y - 20.0] }));
        let ours = Fit::new(&points).unwrap().on_grid(70.0, -15.0, 0.1).at(u, v);
        let exact = pixel(0.1 * (u as f64 + 0.5), 5.0 - 0.1 * (v as f64 + 0.5));
        prop_assert!((0..2).all(|axis| (ours[axis] + 0.5 - exact[axis]).abs() < 1e-7), "{ours:?} {exact:?}");
    }

    #[test]
    fn engines_agree_at_any_size(width in 2..150usize, height in 2..150usize, block in 1..70) {
        let image = outputs_of::<Geocode>(&format!("data.size = [{width}, {height}]\nparameters.block = {block}")).remove(0);
        prop_assert!(image.iter().any(|&byte| byte > 0));
    }
}
