use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{file_of, outputs_of, refusal_of, values};

/// The top corner of the free end at 0.2, 0.6 and 1 s, by CalculiX 2.20 with implicit steps.
#[test]
fn the_cantilever_swings_as_in_calculix() {
    for (steps, right) in
        [(500, [0.001370715, -0.05403542]), (1500, [-0.05971542, -0.3799472]), (2500, [-0.1040461, -0.4745569])]
    {
        let moved: Vec<[f32; 2]> =
            values(&outputs_of::<Fem>(&format!("parameters = {{ time_step = 4e-4, steps = {steps} }}"))[0]);
        let corner = moved[moved.len() - 1];
        assert!((0..2).all(|axis| (corner[axis] - right[axis]).abs() < 0.005 * 0.4763), "{steps}: {corner:?}");
    }
}

#[test]
fn an_unstable_step_is_refused_and_the_largest_allowed_is_stable() {
    assert!(refusal_of::<Fem>("parameters.time_step = 6e-4").contains("below 5.70e-4"));
    let moved: Vec<f32> = values(
        &outputs_of::<Fem>("parameters = { time_step = 5.69e-4, gravity = 0, start_speed = 0.001, steps = 300 }")[0],
    );
    assert!(moved.iter().all(|value| value.abs() < 1e-3));
}

/// Five elements about one node, two of them clockwise, with a spare node and a line on the boundary.
fn star() -> String {
    let rim = (0..10).map(|at| {
        let (sine, cosine) = (f64::from(at) * std::f64::consts::PI / 5.0).sin_cos();
        let radius = if at % 2 == 0 { 1.0 } else { 1.3 };
        format!("{}, {}, {}, 0\r\n", at + 10, radius * cosine, radius * sine)
    });
    let elements = "*ELEMENT, type=T3D2\n9, 10, 11\n*Element, type=CPE4\n1, 1,10,11,12\n2, 1,14,13,12\n3, 1,14,15,16\n4, 1,18,17,16\n5, 1,18,19,10,\n";
    format!(
        "*Heading\nA star\n** A comment\n*NODE, NSET=all\n1, 0.1, 0\n7, 5, 5\n{}{elements}*NODE PRINT\nU\n",
        String::from_iter(rim)
    )
}

#[test]
fn a_mesh_from_a_file_falls_about_its_fixed_node() {
    let (_folder, path) = file_of("star.inp", star());
    let moved: Vec<[f32; 2]> =
        values(&outputs_of::<Fem>(&format!("{path}parameters = {{ steps = 15, start_speed = 0.01 }}"))[0]);
    assert_eq!([moved[1], moved[7]], [[0.0; 2]; 2]);
    assert!(moved[0][1] < 0.0 && moved[2][1] < moved[0][1]);
}

#[test]
fn a_bad_mesh_is_refused_at_its_line() {
    for (from, to, message) in [
        ("1, 0.1, 0", "1, 0.1", "line 5: a node needs"),
        ("7, 5, 5", "1, 5, 5", "line 6: a node has this number"),
        ("3, 1,14,15,16", "3, 1,14,15", "not four nodes"),
        ("3, 1,14,15,16", "3, 1,15,14,16", "not convex"),
        ("3, 1,14,15,16", "3, 1,14,15,99", "not under *NODE"),
        ("CPE4", "C3D4", "only plane elements"),
    ] {
        let (_folder, path) = file_of("star.inp", star().replace(from, to));
        assert!(refusal_of::<Fem>(&path).contains(message), "{to}");
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_file_gives_a_sound_mesh_or_an_error(at in 0..500usize, letter in "[-0-9,.*e\n]") {
        let mut text = star();
        text.insert_str(at % text.len(), &letter);
        if let Ok(mesh) = Mesh::parse(&text) {
            prop_assert!(mesh.stable_step(1.0, 1.0) > 0.0 && mesh.inverse_masses().iter().all(|inverse| inverse.is_finite()));
        }
    }
}
