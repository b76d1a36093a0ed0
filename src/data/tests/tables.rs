//! Samples from CSV.

use proptest::prelude::*;

use super::*;
use crate::data::Shape;
use crate::data::Values;
use crate::data::fixtures::{folder_of, gzip};
use crate::data::table::Column;
use crate::testing::{mutated, mutations, seeded};

/// Rows of 8×8 pixels that count up from the row's number, which starts at 1. The labels are 7, 0 and 3.
fn digits(header: bool, labelled: bool) -> String {
    let line = |first: &str, pixel: &dyn Fn(usize) -> String| {
        Vec::from_iter(labelled.then(|| first.to_owned()).into_iter().chain((0..64).map(pixel))).join(",") + "\n"
    };
    let rows = ["7", "0", "3"].iter().enumerate().map(|(row, label)| line(label, &|at| (row + at + 1).to_string()));
    header.then(|| line("label", &|at| format!("pixel{at}"))).into_iter().chain(rows).collect()
}

fn pair(train: impl AsRef<[u8]>, test: impl AsRef<[u8]>) -> tempfile::TempDir {
    folder_of(&[("my_train.csv", train.as_ref()), ("Test.CSV", test.as_ref()), ("sample_submission.csv", b"")])
}

fn labelled_by(name: &str) -> Options {
    Options { label: Some(Column::Named(name.into())), ..Options::default() }
}

#[test]
fn pixel_tables_as_people_save_them_read_alike() {
    let clean = digits(true, true);
    let expected = read(pair(&clean, &clean), &Options::default()).unwrap();
    assert_eq!((expected[1].shape(), expected[1].labels()), (Shape::new(1, 8, 8), &[7, 0, 3][..]));
    assert_eq!(expected[1].image(2), Vec::from_iter(3..67));
    let indexed = clean.lines().zip(["", "0", "1", "2"]).map(|(line, index)| format!("{index},{line}\n"));
    let reversed = clean.lines().map(|line| Vec::from_iter(line.rsplit(',')).join(",") + "\n");
    for test in [
        digits(false, true).into_bytes(),
        gzip(clean.as_bytes()),
        format!("\u{feff}My digits\n\n{}", clean.to_uppercase()).replace(',', ";").replace('\n', "\r\n").into(),
        clean.replace("\n7,1,", "\n7.0,1.0,").into(),
        indexed.collect::<String>().into(),
        reversed.collect::<String>().into(),
        clean.replace('\n', ",remark\n").into(),
    ] {
        assert_eq!(read(pair(&clean, &test), &Options::default()).as_ref(), Ok(&expected));
        assert_eq!(read(pair(&test, &test), &Options::default()).as_ref(), Ok(&expected));
    }
}

#[test]
fn a_word_inside_another_does_not_swap_the_files() {
    let (train, test) = (digits(true, true), digits(true, true).replace("\n7,", "\n3,"));
    for pattern in ["latest_#.csv", "#_latest.csv", "strain-#.csv", "digits#.csv"] {
        let folder = folder_of(&[(pattern.replace('#', "train"), &train), (pattern.replace('#', "test"), &test)]);
        let [train, test] = read(&folder, &Options::default()).unwrap();
        assert_eq!([train.labels(), test.labels()], [[7, 0, 3], [3, 0, 3]], "{pattern}");
    }
}

#[test]
fn pixels_named_by_row_and_column_give_the_shape_and_may_be_fractions() {
    let table = "pixel_1_0,pixel_0_0,label\n0.5,0.25,0\n";
    let [train, _] = read(pair(table, table), &Options::default()).unwrap();
    assert_eq!((train.shape(), train.floats()), (Shape::new(1, 2, 1), Some(&[0.25, 0.5][..])));
}

#[test]
fn other_tables_in_the_folder_are_named() {
    let source = Source::open(pair("x,label\n1,0\n", "x,label\n1,0\n").path(), &Options::default()).unwrap();
    assert!(source.remarks().warnings[0].ends_with("sample_submission.csv"));
}

#[test]
fn a_file_with_no_labels_keeps_its_first_pixel_and_cannot_train() {
    for header in [true, false] {
        let folder = pair(digits(header, true), digits(header, false));
        let [train, test] = read(&folder, &Options::default()).unwrap();
        assert!(train.is_labelled() && !test.is_labelled() && train.pixels() == test.pixels());

        let alone = folder.path().join("Test.CSV");
        assert_refused(&alone, &Options::default(), "has no labels");
        let source = Source::open(&alone, &Options { only_tested: true, ..Options::default() }).unwrap();
        assert_eq!(source.load(Split::Test, None), Ok(test));
        assert!(source.remarks().warnings[0].contains("not scored"));
    }
}

#[test]
fn named_labels_are_numbered_alike_in_both_files() {
    let folder = pair("Id;x;Kind;y\n1;4,5;dog;0\n2;4,7;cat;1000\n", "y,kind,x\n0,dog,5.1\n");
    let [train, test] = read(&folder, &labelled_by("kind")).unwrap();
    assert_eq!((train.shape(), train.labels(), test.labels()), (Shape::flat(2), &[1, 0][..], &[1][..]));
    assert_eq!((train.floats().unwrap(), test.class_name(0).as_str()), (&[4.5, 0.0, 4.7, 1000.0][..], "cat"));
    assert_eq!(test.floats().unwrap(), [5.1, 0.0]);

    let signs = "label,x\n-1,0\n1.0,1\n";
    let listed = |names: [&str; 2]| Options { classes: Some(names.map(String::from).into()), ..Options::default() };
    assert_eq!(read(pair(signs, signs), &listed(["1", "-1"])).unwrap()[0].labels(), [1, 0]);
    assert_refused(pair(signs, signs), &listed(["no", "yes"]), "`-1` is not among `classes`");
}

#[test]
fn a_label_that_occurs_once_is_pointed_out() {
    let warnings = |last: &str| {
        let table = format!("label,x\n{}{last},1\n", "cat,0\ndog,1\n".repeat(6));
        Source::open(pair(table, "label,x\ncat,0\n").path(), &Options::default()).unwrap().remarks().warnings.concat()
    };
    assert!(warnings("dog.").contains("the label \"dog.\"") && !warnings("dog").contains("the label"));
}

#[test]
fn what_is_unclear_or_would_be_altered_is_refused_at_its_place() {
    let label_last = digits(false, false).replace('\n', ",5\n").replace("\n2,", "\n1,").replace("\n3,", "\n1,");
    for (table, finding) in [
        (digits(true, true).replace("\n0,2,3,", "\n0,2,256,"), "row 3, column 3 (`pixel1`): 256 is no whole number"),
        (digits(true, true).replace("\n0,2,3,", "\n0,2,0.5,"), "0.5 is no whole number"),
        (digits(true, true).replace("\n0,2,3,", "\n0,2,,"), "row 3, column 3 (`pixel1`): is empty"),
        (digits(true, true).replace("\n0,", "\nO,"), "row 3, column 1 (`label`): the label `O` is no class number"),
        (digits(true, true).replace("pixel9,", "pixel99,"), "go from `pixel8` to `pixel10`"),
        (label_last, "one value throughout its first column"),
        ("1,2,3\n4,5,6\n".into(), "set `label` to the label's column"),
        ("x,kind\n1,a\n".into(), "has no labels"),
        ("label,x\n0.5,1\n".into(), "`0.5` is no class number"),
        ("label,x\ncat,1\nCat,2\n".into(), "row 3, column 1 (`label`): the label `Cat` differs"),
        ("label,x\ncat,1\nNA,2\n".into(), "`NA` marks a missing value"),
        ("label\n1\n".into(), "needs input columns"),
        (String::new(), "no rows"),
    ] {
        assert_refused(pair(&table, &table), &Options::default(), finding);
    }
    assert_refused(pair("label,x\ncat,1\n", "label,x\ndog,1\n"), &Options::default(), "Test.CSV: row 2, column 1");
    assert_refused(pair("label,x\n0,1\n", "label,z\n0,1\n"), &Options::default(), "Test.CSV: has no column `x`");
}

#[test]
fn one_table_is_cut_and_its_keys_choose_the_columns() {
    let rows: String =
        (0..10).map(|row| format!("{},{}\n", f64::from(row).sqrt(), ["a", "b"][row as usize / 5])).collect();
    let folder = folder_of(&[("flowers.data", rows)]);
    let options = Options { label: Some(Column::Numbered(2)), values: Some(Values::Rounded), ..Options::default() };
    let [train, test] = read(folder.path().join("flowers.data"), &options).unwrap();
    assert_eq!((train.count(), test.labels()), (8, &[0, 1][..]));
    assert_eq!(test.floats().unwrap(), [2f32.sqrt(), 7f32.sqrt()]);

    let table = "name,label,x\nAnn,0,1\nBob,1,2\n";
    let chosen = Options { inputs: Some(vec![Column::Named("x".into())]), ..Options::default() };
    assert_eq!(read(pair(table, table), &chosen).unwrap()[0].floats().unwrap(), [1.0, 2.0]);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_table_is_read_or_refused_by_name(changes in mutations(), kind in 0..3usize, is_test: bool) {
        let clean = [digits(true, true), digits(false, true), "label,x,y\ncat,1.5,2\ndog,-3,4e2\n".into()][kind].clone();
        let damaged = mutated(clean.clone().into(), &changes);
        let folder = if is_test { pair(&clean, &damaged) } else { pair(&damaged, &clean) };
        match read(&folder, &Options::default()) {
            Ok([train, test]) => prop_assert_eq!(train.shape(), test.shape()),
            Err(fault) => prop_assert!(fault.to_string().starts_with(folder.path().to_str().unwrap())),
        }
    }
}
