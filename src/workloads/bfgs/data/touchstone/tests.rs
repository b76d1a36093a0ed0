use proptest::collection::vec;
use proptest::prelude::*;

use super::parse::parse;
use super::*;
use crate::testing::{seeded, shared_data};

fn assert_near(found: &[Complex64], expected: &[Complex64], label: &str) {
    assert_eq!(found.len(), expected.len(), "{label}");
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).norm() < 1e-9), "{label}: {found:?}, not {expected:?}");
}

/// 50 Ω in series and then 100 Ω to ground, between ports of 50 Ω.
#[test]
fn every_kind_of_parameter_describes_the_same_divider() {
    let version_2 = |options, row| {
        format!(
            "[Version] 2.0\n# {options}\n[Number of Ports] 2\n[Two-Port Data Order] 12_21\n[Network Data]\n{row}\n[End]"
        )
    };
    for text in [
        "# MHz S RI\n2 0.25 0 0.5 0 0.5 0 0 0\n! noise\n1 0.7 0.6 69 0.4".into(),
        "# kHz DB\n2000 -12.041199826559 0 -6.0205999132796 0\n-6.0205999132796 360 -inf 0".into(),
        "# Hz Z MA R 50\n2e6 3 0 2 0 2 0 2 0".into(),
        "# Y RI\n0.002 1 0 -1 0 -1 0 1.5 0".into(),
        "# MHz H MA\n2 1 0 1 180 1 0 0.5 0".into(),
        version_2("MHz Z RI", "2 150 0 100 0 100 0 100 0"),
        version_2("MHz H RI", "2 50 0 1 0 -1 0 0.01 0"),
        version_2("MHz G RI", "2 0.00666666666667 0 -0.666666666667 0 0.666666666667 0 33.3333333333 0"),
        "[Version] 2.0\n# MHz Y RI\n[Number of Ports] 2\n[Matrix Format] Upper\n[Network Data]\n2 .02 0 -.02 0\n.03 0"
            .into(),
    ] {
        let sweep = parse(&text, Some(2)).unwrap();
        assert_eq!(sweep.hertz, [2e6], "{text}");
        assert_near(&sweep.parameters, &[0.25, 0.5, 0.5, 0.0].map(Complex64::from), &text);
    }
}

#[test]
fn a_two_port_lists_21_before_12() {
    let frame = parse("# RI\n1 1 2 3 4 5 6 7 8", Some(2)).unwrap().frame();
    assert_eq!(frame.names[3..6], ["s12_re", "s12_im", "s21_re"]);
    assert_eq!(frame.columns.concat(), [1e9, 1.0, 2.0, 5.0, 6.0, 3.0, 4.0, 7.0, 8.0]);
}

#[test]
fn what_is_not_read_is_named() {
    for (text, ports, finding) in [
        ("[Version] 2.0\n#\n[Mixed-Mode Order] D2,1 C2,1", None, "line 3: mixed-mode parameters"),
        ("# GHz ABCD RI", Some(2), "`ABCD` is no unit, format or kind"),
        ("# H\n1 0 0", Some(1), "H-parameters are converted only for two ports"),
        ("# Z RI\n1 -1 0", Some(1), "no finite S-parameters"),
        ("#\n1 0 0\n2 0 0\n3 0 0", Some(2), "line 3: its numbers do not make up the 9"),
        ("#\n1 0 0 0 0", Some(2), "ends within"),
        ("#\n1 0 nan", Some(1), "`nan` is not a number"),
        ("1 0 0", Some(1), "option line"),
        ("#\n1 0 0", None, "number of ports"),
        ("[Version] 2.0\n#\n[Number of Frequencies] 2\n1 0 0", Some(1), "promises 2 frequencies"),
        ("[Version] 2.0\n#\n1 0 0 0 0 0 0 0 0", Some(2), "Two-Port Data Order"),
    ] {
        let fault = parse(text, ports).unwrap_err();
        assert!(fault.contains(finding), "{text}: {fault}");
    }
}

#[test]
#[ignore = "needs the shared data"]
fn shared_data_files_read_as_scikit_rf_reads_them() {
    let folder = shared_data().join("touchstone");
    let expected: serde_json::Map<_, _> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert_eq!(expected.len(), 20);
    for (name, expected) in &expected {
        let sweep = read_sweep(&folder.join(name)).unwrap();
        let (ports, points) = (sweep.references.len(), sweep.hertz.len());
        assert!(expected["ports"] == ports && expected["points"] == points, "{name}");
        for (end, at) in [("first", 0), ("last", points - 1)] {
            let hertz = expected[format!("f_{end}_hz")].as_f64().unwrap();
            assert!((sweep.hertz[at] - hertz).abs() <= 1e-12 * hertz, "{name}");
            let matrix: Vec<Vec<[f64; 2]>> = serde_json::from_value(expected[format!("s_{end}")].clone()).unwrap();
            let matrix: Vec<_> = matrix.concat().into_iter().map(|[re, im]| Complex64::new(re, im)).collect();
            assert_near(&sweep.parameters[at * ports * ports..][..ports * ports], &matrix, name);
        }
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_lines_are_read_whole_or_refused(
        lines in vec(r"#( [sz]| db| r 7)*|\[(version|number of ports|reference|network data|noise data)\] [0-3]|\[matrix format\] lower|( -?[0-2]){1,9}|[é#\[!]{1,3}", 0..8),
        ports in 0..4usize,
    ) {
        match parse(&lines.join("\n"), Some(ports)) {
            Ok(sweep) => prop_assert!(sweep.frame().columns.iter().all(|column| !column.is_empty() && column.iter().all(|value| value.is_finite()))),
            Err(fault) => prop_assert!(fault.contains("; "), "no remedy: {fault}"),
        }
    }
}
