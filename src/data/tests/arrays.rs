//! NumPy files.

use std::io::{Cursor, Write};

use proptest::prelude::*;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::*;
use crate::data::Shape;
use crate::data::array::Array;
use crate::data::fixtures::folder_of;
use crate::data::table::Column;
use crate::testing::{mutated, mutations, seeded};

fn npy(kind: &str, shape: &str, values: &[u8]) -> Vec<u8> {
    let (order, shape) = shape.strip_prefix('F').map_or(("False", shape), |shape| ("True", shape));
    let header = format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), values].concat()
}

fn npz(arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in arrays {
        archive.start_file(format!("{name}.npy"), SimpleFileOptions::default()).unwrap();
        archive.write_all(array).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn halves() -> Options {
    Options { test_fraction: Some(0.5), ..Options::default() }
}

#[test]
fn pictures_are_read_under_their_usual_names_with_channels_first() {
    let x = npy("|u1", "(1, 2, 1, 3)", &[1, 2, 3, 4, 5, 6]);
    let [y, one_hot] = [npy(">i2", "(1, 1)", &[0, 1]), npy("|b1", "(1, 2)", &[0, 1])];
    for files in [
        vec![("set.npz", npz(&[("x_train", &x), ("y_train", &y), ("x_test", &x), ("y_test", &one_hot)]))],
        vec![("set.npz", npz(&[("train_images", &x), ("train_labels", &y), ("val_images", &x), ("val_labels", &y)]))],
        ["train.npz", "test.npz"].map(|name| (name, npz(&[("arr_0", &x), ("arr_1", &y)]))).into(),
        vec![
            ("trainX.npy", x.clone()),
            ("trainY.npy", y.clone()),
            ("X_test.npy", x.clone()),
            ("y_test.npy", y.clone()),
        ],
    ] {
        let shape = Shape::new(3, 2, 1);
        let expected = Images::new(shape, vec![1, 4, 2, 5, 3, 6], vec![1]);
        let options = Options { shape: Some(shape), ..Options::default() };
        assert_eq!(read(folder_of(&files), &options), Ok([expected.clone(), expected]));
    }
}

#[test]
fn a_matrix_holds_real_numbers_in_either_order() {
    let numbers = |values: &[f64]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let (x, y) = (npy("<f8", "F(2, 2)", &numbers(&[0.5, -3.0, 7.0, 7.0])), npy("<f8", "(2,)", &numbers(&[2.5, 4.5])));
    let folder = folder_of(&[("X.npy", x), ("y.npy", y)]);
    let regressed = Options { targets: Some(vec![Column::Named("y".into())]), ..halves() };
    let [train, _] = read(folder.path().join("X.npy"), &regressed).unwrap();
    assert_eq!((train.floats(), train.targets()), (Some(&[-3.0, 7.0][..]), Some(&[4.5][..])));
    let [train, _] =
        read(folder.path().join("X.npy"), &Options { label: Some(Column::Numbered(2)), ..halves() }).unwrap();
    assert_eq!((train.floats(), train.labels()), (Some(&[-3.0][..]), &[7][..]));
}

#[test]
fn a_faulty_array_is_named() {
    let (x, y) = (npy("|u1", "(2, 1)", &[1, 2]), npy("|u1", "(2,)", &[0, 0]));
    for (arrays, finding) in [
        ([("x", &x[..]), ("y", &npy("|u1", "(1,)", &[0]))], "`y` has the shape [1], which does not fit 2"),
        ([("x", &x[..x.len() - 1]), ("y", &y)], "`x` is cut off"),
        ([("x", &npy("|O", "(2, 1)", &[])), ("y", &y)], "astype(float)"),
        ([("x", &npy("|u1", "(2, 9999999999)", &[])), ("y", &y)], "passes the limit"),
        ([("x", &npy("<f2", "(2, 1)", &[0, 0, 0, 0x7e])), ("y", &y)], "input 1 has a value that is missing"),
        ([("a", &x), ("b", &y)], "has no inputs among a, b"),
    ] {
        assert_refused(folder_of(&[("set.npz", npz(&arrays))]), &halves(), finding);
    }
    let folder = folder_of(&[("set.npz", npz(&[("x", &x), ("y", &y), ("extra", &y)]))]);
    assert!(Source::open(folder.path(), &halves()).unwrap().remarks().warnings[0].ends_with(": extra"));
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_damaged_array_is_refused_or_has_all_its_values(changes in mutations()) {
        let file = mutated(npy("<u2", "F(2, 3)", &[7; 12]), &changes);
        if let Ok(array) = Array::decode(&mut &file[..]) {
            let count: usize = array.sides.iter().product();
            prop_assert!(count == 0 || !array.text(count - 1).contains('\n'));
        }
    }
}
