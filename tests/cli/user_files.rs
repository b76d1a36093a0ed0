//! Each folder of `tests/files`, run as it is.

use std::fs;

use crate::assert_has;
use crate::support::{Scratch, fixture};

#[derive(Clone, Copy)]
enum Right {
    Score(&'static str, f64),
    Under(&'static str, f64),
    /// Where the classes overlap.
    Over(&'static str, f64),
    /// It runs, and `repro check` or the run says this.
    Says(&'static str),
    Refused(&'static str),
}
use Right::*;

const ALL_RIGHT: Right = Score("test_accuracy", 100.0);
const ALL_FOUND: Right = Score("mrr", 1.0);

const FOLDERS: [(&str, &[Right]); 24] = [
    ("headerless-bfgs", &[Says("inputs: column 1, column 2"), Under("test_error", 5.0)]),
    ("headerless-inputs-by-number", &[Says("48 training and 12 test rows"), ALL_RIGHT]),
    ("labels-not-from-zero", &[Says("classes from 0: 1, 2, 3"), Over("test_accuracy", 60.0)]),
    ("midi-extension-dropped", &[Says("among 3 songs\n"), ALL_FOUND]),
    ("midi-small-defect", &[Says("among 3 songs\n"), ALL_FOUND]),
    ("missing-cells", &[Refused("row 6, column 2 (`depth`): `?` marks a missing value; set `missing =")]),
    ("numpy-arrays", &[Says("20 training and 4 test images"), ALL_RIGHT]),
    ("opposite-phase-stereo", &[ALL_FOUND]),
    ("phone-recordings-dropped", &[Says("3 queries among"), ALL_FOUND]),
    ("picture-format", &[ALL_RIGHT]),
    ("pictures-below-class-folder", &[Says("the 4 pictures in set"), ALL_RIGHT]),
    ("pitch-file-with-times", &[ALL_FOUND]),
    ("pixel-names-by-row-and-column", &[Says("as pictures of 1×8×8"), ALL_RIGHT]),
    ("r-write-table-row-names", &[Says("inputs: span, depth\n"), Over("test_accuracy", 80.0)]),
    ("regression-target", &[Refused("name it in `targets`")]),
    ("rounding-flattens-column", &[Says("such as 99999"), ALL_RIGHT]),
    ("row-number-as-input", &[Says("left out: rownames (counts the rows)"), Under("test_accuracy", 80.0)]),
    ("safetensors-half", &[Score("test_accuracy", 10.0)]),
    ("safetensors-names", &[Score("test_accuracy", 10.0)]),
    ("space-separated-table", &[ALL_RIGHT]),
    ("split-folders-taken-as-classes", &[Refused("has no classes")]),
    ("stray-label-blames-network", &[Says("classes from 0: birch, red oak)"), ALL_RIGHT]),
    ("test-folder-name", &[Says("12 training and 6 test images"), ALL_RIGHT]),
    ("text-input-column", &[Says("group (categories: day, night)"), ALL_RIGHT]),
];

#[test]
fn every_folder_gives_its_right_result() {
    let folders = fs::read_dir(fixture("files")).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), FOLDERS.len());
    // They share its cache.
    let scratch = Scratch::new();
    for (folder, rights) in FOLDERS {
        println!("{folder}");
        let file = fixture(&format!("files/{folder}/experiment.toml"));
        let status = if matches!(rights, [Refused(_)]) { 2 } else { 0 };
        let quick = ["--set", "seeds=[1]", "--set", "repeat_seconds=0", "--set", "reruns=0"];
        let printed = scratch.repro(&["check", &file], status).replace(&fixture(&format!("files/{folder}/")), "");
        scratch.repro(&[&["run", &file, "--out", folder], &quick[..]].concat(), status);
        let score =
            |column: &str| scratch.rows(&format!("{folder}/experiment/trials.csv"))[0][column].parse::<f64>().unwrap();
        for &right in rights {
            match right {
                Score(column, value) => assert_eq!(score(column), value),
                Under(column, most) => assert!(score(column) < most, "{}", score(column)),
                Over(column, least) => assert!(score(column) > least, "{}", score(column)),
                Says(words) | Refused(words) => assert_has(&printed, words),
            }
        }
    }
}
