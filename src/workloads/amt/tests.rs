use proptest::prelude::*;

use super::edi::Station;
use super::inversion::Solver;
use super::*;
use crate::settings::Node;
use crate::testing::{seeded, shared_data};
use crate::workloads::simple::testing::{outputs_of, refusal_of, shared_answers, shared_path, values};

/// Each is an apparent resistivity and a phase in degrees. `tolerance` is a share of the one and degrees of the other.
#[track_caller]
fn assert_responses(toml: &str, right: &[[f64; 2]], tolerance: [f64; 2]) {
    let found = Vec::from_iter(
        values::<[f64; 2]>(&outputs_of::<Amt>(toml)[1]).iter().map(|[size, phase]| [size.exp(), phase.to_degrees()]),
    );
    let is_near =
        |(a, b): (&[f64; 2], &[f64; 2])| (a[0] / b[0] - 1.0).abs() < tolerance[0] && (a[1] - b[1]).abs() < tolerance[1];
    assert!(found.len() == right.len() && found.iter().zip(right).all(is_near), "{found:.2?}\n{right:?}");
}

#[test]
fn a_layered_earth_gives_the_analytic_responses() {
    let toml = "[data]\nstations = 1\nfrequencies = [1, 10, 100, 1000, 10000]\nground = []\nbodies = [\
        { x = [-1e9, 1e9], depth = [200, 600], resistivity = 10 }, { x = [-1e9, 1e9], depth = [600, 1e9], resistivity = 1000 }]\n\
        [parameters]\niterations = 0\nfirst_layer = 4\ngrowth = 1.08\ncell_width = 9000";
    let right = [[53.635, 16.339], [16.348, 46.694], [52.831, 64.598], [114.585, 47.837], [100.007, 45.021]];
    assert_responses(toml, &right.repeat(2), [0.01, 0.5]);
}

#[test]
#[ignore = "needs the shared data"]
fn shared_data_has_the_responses_of_simpeg_for_a_block_and_a_hill() {
    let (answers, mesh) =
        (shared_answers("mt"), "parameters = { iterations = 0, cell_width = 25, first_layer = 10, growth = 1.08 }");
    let right = |sets: &[&serde_json::Value]| {
        let of = |set: &serde_json::Value| {
            Vec::from_iter((0..5).map(|at| ["simpeg_rho", "simpeg_phase"].map(|name| set[name][at].as_f64().unwrap())))
        };
        Vec::from_iter(["TE", "TM"].iter().flat_map(|mode| sets.iter().flat_map(move |set| of(&set[mode]))))
    };
    let block = "stations = [0, 500, 1000, 2000, 4000], ground = [], bodies = [{ x = [-500, 500], depth = [250, 2250], resistivity = 0.5 }]";
    let sets = [&answers["commemi_2d1"]["hz_10"], &answers["commemi_2d1"]["hz_0_1"]];
    assert_responses(&format!("data = {{ frequencies = [10, 0.1], {block} }}\n{mesh}"), &right(&sets), [0.03, 1.0]);
    let hill =
        "stations = [0, 100, 1200, 1500, 2000], bodies = [], ground = [[-1000, 0], [-225, 450], [225, 450], [1000, 0]]";
    assert_responses(
        &format!("data = {{ frequencies = [10], {hill} }}\n{mesh}"),
        &right(&[&answers["hill"]]),
        [0.03, 1.0],
    );
}

fn problem(toml: &str) -> (Amt, Vec<Array>, Vec<Array>) {
    let settings = Node::parse_file("test".as_ref(), toml).unwrap();
    let problem =
        Amt::new(&settings.get("data").unwrap().read().unwrap(), &settings.get("parameters").unwrap().read().unwrap())
            .unwrap();
    let [mut inputs, mut expected] = [problem.outline().inputs, problem.outline().outputs]
        .map(|layouts| Vec::from_iter(layouts.iter().map(Array::zeroed)));
    problem.generate(1, &mut inputs, &mut expected).unwrap();
    (problem, inputs, expected)
}

#[test]
fn sensitivities_agree_with_differences() {
    let (problem, inputs, _) =
        problem("data = { stations = 3, frequencies = 2 }\nparameters = { iterations = 0, growth = 1.6 }");
    let (sizes, pool, truth) = (problem.mesh.sizes, ThreadPool::new(1).unwrap(), inputs[5].values::<f64>());
    let mut solver = textbook::Textbook::new(sizes, true);
    for cell in [[10.0, 1.0], [-190.0, 1.0], [100.0, 200.0]].map(|place| problem.mesh.cell_at(place).unwrap()) {
        let [below, above, _] = [-1e-4, 1e-4, 0.0].map(|change| {
            let (mut logarithms, mut responses) = (truth.to_vec(), vec![0.0; sizes.data()]);
            logarithms[cell] += change;
            solver.forward(&pool, Model::new(sizes, &inputs, &logarithms), &mut responses);
            responses
        });
        solver.sensitivities(&pool, Model::new(sizes, &inputs, truth), &vec![1.0; sizes.data()]);
        for (datum, row) in solver.jacobian.chunks(sizes.cells()).enumerate() {
            assert!((row[cell] - (above[datum] - below[datum]) / 2e-4).abs() < 1e-7, "cell {cell}, datum {datum}");
        }
    }
}

#[test]
fn a_buried_block_is_recovered_from_noisy_data() {
    let (problem, _, found) =
        problem("data = { stations = 8, frequencies = 6 }\nparameters = { iterations = 6, growth = 1.3 }");
    let (misfits, at) =
        (found[2].values::<f64>(), |place| found[0].values::<f64>()[problem.mesh.cell_at(place).unwrap()]);
    assert!(misfits[0] > 5.0 && misfits[6] < 1.1, "{misfits:?}");
    let (inside, outside) = (at([0.0, 300.0]), [[-650.0, 300.0], [650.0, 300.0], [0.0, 30.0]].map(at));
    assert!(
        (5.0..20.0).contains(&inside) && outside.iter().all(|value| (60.0..170.0).contains(value)),
        "{inside}, {outside:?}"
    );
}

#[test]
#[ignore = "needs the shared data"]
fn shared_data_from_the_field_is_read_as_mt_metadata_does_and_inverted() {
    for (name, answer) in shared_answers("mt")["field"]["stations"].as_object().unwrap() {
        let (station, number) = (Station::read(&shared_data().join(format!("mt/{name}.edi"))).unwrap(), |key: &str| {
            answer[key].as_f64().unwrap()
        });
        assert!(
            (station.degrees[0] - number("lat")).abs() + (station.degrees[1] - number("lon")).abs() < 2e-5,
            "{name}"
        );
        assert_eq!((station.height, station.samples.len() as f64), (number("elevation"), number("frequencies")));
        for mode in 0..2 {
            let [size, phase, _] = station.sounding(mode, number("hz"), 347.5).unwrap();
            assert!((size.exp() - answer["rho_xy_yx"][mode].as_f64().unwrap()).abs() < 1e-3, "{name}");
            assert!(
                (phase.to_degrees() - answer["phase_xy_yx"][mode].as_f64().unwrap().rem_euclid(180.0)).abs() < 1e-2,
                "{name}"
            );
        }
    }
    let misfits: Vec<f64> =
        values(&outputs_of::<Amt>(&format!("{}data.frequencies = 6\nparameters.growth = 1.4", shared_path("mt")))[2]);
    assert!(misfits.is_sorted_by(|a, b| a > b) && misfits[5] < 0.7 * misfits[0], "{misfits:?}");
}

const EDI: &str = ">HEAD\n LAT=-0:30:00\n LONG=10.5\n ELEV=12\n EMPTY=1.0E32\n>!A comment!\n>FREQ //3\n100 10\n1\n>ZXYR ROT=NONE //3\n\
    100 31.6228 1.0E32\n>ZXYI //3\n100 31.6228 10\n>ZYXR //3\n-50 -15.8114 -5\n>ZYXI //3\n-50, -15.8114, -5D0\n>END\n";

#[test]
fn a_station_is_interpolated_and_turned_to_the_strike() {
    let station = Station::parse(EDI).unwrap();
    let resistivity = |mode, hertz, strike| station.sounding(mode, hertz, strike).map(|datum| datum[0].exp().round());
    assert_eq!((station.degrees, station.height), ([-0.5, 10.5], 12.0));
    assert_eq!(
        [resistivity(0, 30.0, 0.0), resistivity(1, 30.0, 0.0), resistivity(0, 30.0, 90.0)],
        [40.0, 10.0, 10.0].map(Some)
    );
    assert_eq!(
        [resistivity(0, 3.0, 0.0), resistivity(1, 3.0, 0.0), resistivity(1, 200.0, 0.0)],
        [None, Some(10.0), None]
    );
}

#[test]
fn a_bad_survey_is_refused_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.edi"), EDI).unwrap();
    for (from, to, message) in [
        ("", "", "within a metre of a.edi"),
        (">ZYXR", ">SPECTRA", "no >ZYXR"),
        ("100 10", "100", "2 frequencies"),
        ("LAT", "LOT", "no LAT"),
    ] {
        std::fs::write(folder.path().join("b.EDI"), EDI.replacen(from, to, 1)).unwrap();
        assert!(
            refusal_of::<Amt>(&format!("data.path = '{}'", folder.path().display())).contains(message),
            "{message}"
        );
    }
    for (key, message) in [
        ("data.stations = [2, 1]", "must rise"),
        ("data.band = [0, 9]", "a frequency"),
        ("parameters.growth = 1", "rows of nodes"),
    ] {
        assert!(refusal_of::<Amt>(key).contains(message), "{key}");
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_file_gives_numbers_or_an_error(at in 0..EDI.len(), letter in "[-0-9:=>.EN \n]") {
        let mut text = EDI.to_owned();
        text.insert_str(at, &letter);
        let datum = Station::parse(&text).ok().and_then(|station| station.sounding(1, 20.0, 30.0));
        prop_assert!(datum.is_none_or(|datum| datum.iter().all(|value| value.is_finite())));
    }
}
