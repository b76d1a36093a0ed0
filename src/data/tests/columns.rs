//! Categories, missing cells, columns that are left out, and the many ways to write one table. All are synthetic.

use super::*;
use crate::data::fixtures::folder_of;
use crate::data::table::{Column, Missing, Remarks, TextEncoding};

fn halves() -> Options {
    Options { test_fraction: Some(0.5), ..Options::default() }
}

/// The inputs of the training rows, which are every second one of a class, and of the test rows.
fn opened(table: impl AsRef<[u8]>, options: &Options) -> Result<([Images; 2], Remarks)> {
    let folder = folder_of(&[("t.csv", table)]);
    let path = folder.path().join("t.csv");
    Ok((read(&path, options)?, Source::open(&path, options)?.remarks()))
}

/// A table of 40 rows with a column `c` beside `x` and the label.
fn with_column(name: &str, cell: impl Fn(usize) -> String) -> String {
    format!(
        "{name},x,label\n{}",
        String::from_iter((0..40).map(|at| format!("{},{}.5,{}\n", cell(at), at % 7, at / 20)))
    )
}

#[test]
fn every_way_to_write_a_table_gives_the_same_samples() {
    let rows = [
        ["1.5", "red oak", "True", "0"],
        ["-2", "élan", "False", "0"],
        ["3.25", "élan", "True", "1"],
        ["4", "red oak", "False", "1"],
    ];
    let write = |header: &str, line: &dyn Fn(usize, [&str; 4]) -> String| {
        format!("{header}\n{}", String::from_iter((0..16).map(|at| line(at + 1, rows[(at % 4) ^ (at / 8)]) + "\n")))
    };
    let quoted = |row: [&str; 4]| row.map(|cell| format!("\"{cell}\""));
    let clean = write("span,kind,old,label", &|_, row| row.join(","));
    let (expected, _) = opened(&clean, &halves()).unwrap();
    assert_eq!(expected[1].floats().unwrap()[..8], [1.5, 1.0, 0.0, 1.0, 3.25, 0.0, 1.0, 1.0]);

    let numbered = Options { label: Some(Column::Numbered(4)), ..halves() };
    let by_either = [
        clean.replace(',', "\t"),
        clean.replace(',', "|"),
        clean.replace(',', ", ").replace('\n', "\r"),
        clean.replace(',', ";").replace('.', ",").replace("True", "TRUE").replace('\n', ";\r\n"),
        format!("\u{feff}sep=,\nTrees\n\n{clean}\n,,,\n").replace("red oak", "red\u{a0}oak"),
        clean.replacen("red oak", "Red  Oak ", 2).replace('-', "\u{2212}").replace("False", "0"),
        write("\"span\",\"kind\",\"old\",\"label\"", &|_, row| quoted(row).join(",").replace('.', ",")),
        write("span, kind, old, label", &|_, row| quoted(row).join(", ")),
        write("# span kind old label", &|_, [a, b, c, d]| format!("  {a:>6} \"{b}\"\t{c}  {d}.0")),
        write("span kind old label", &|_, [a, b, c, d]| format!("{} \"{b}\" {c} {d}", a.replace('.', ","))),
    ];
    for table in &by_either {
        for options in [&halves(), &numbered] {
            assert_eq!(opened(table, options).unwrap().0, expected, "{table}");
        }
    }
    for table in [
        write(",span,kind,old,label", &|at, row| format!("{at},{}", row.join(","))),
        write("n,span,kind,old,label", &|at, row| format!("{},{}", 500 - at, row.join(","))),
        write("\"span\" \"kind\" \"old\" \"label\"", &|at, row| format!("\"{at}\" {}", quoted(row).join(" "))),
        write("span,kind,old,label", &|at, row| format!("tree {at},{}", row.join(","))),
    ] {
        assert_eq!(opened(&table, &halves()).unwrap().0, expected, "{table}");
    }
    for header in ["", "0,1,2,3"] {
        assert_eq!(opened(write(header, &|_, row| row.join(",")), &numbered).unwrap().0, expected, "{header}");
    }
}

#[test]
fn a_table_of_words_with_no_header_loses_no_row() {
    let options = Options { label: Some(Column::Numbered(1)), ..halves() };
    let ([train, test], _) = opened("p,x,s\ne,x,y\np,b,s\ne,b,y\n".repeat(2), &options).unwrap();
    assert_eq!((train.count(), test.count()), (4, 4));
}

#[test]
fn the_encoding_is_said_and_can_be_given() {
    let table = encoding_rs::SHIFT_JIS.encode("長さ,種類\n1,0\n2,0\n").0;
    let named = Options { label: Some(Column::Named("種類".into())), ..halves() };
    assert!(opened(&table, &named).unwrap_err().to_string().contains("`encoding` can name another"));
    let given = Options { encoding: Some(TextEncoding(encoding_rs::SHIFT_JIS)), ..named };
    assert_eq!(opened(&table, &given).unwrap().1.notes[0], "inputs: 長さ");
}

#[test]
fn categories_and_means_come_from_the_training_rows_alone() {
    let table = "x,c,label\n900,new,0\n1,b,0\nNA,,0\n2,a,0\n900,a,0\n6,a,0\n1,a,0\n?,a,0\n";
    let ([train, test], remarks) = opened(table, &Options { missing: Some(Missing::Mean), ..halves() }).unwrap();
    assert_eq!(train.floats().unwrap(), [1.0, 0.0, 1.0, 2.0, 1.0, 0.0, 6.0, 1.0, 0.0, 3.0, 1.0, 0.0]);
    assert_eq!(test.floats().unwrap()[..6], [900.0, 0.0, 0.0, 3.0, 0.75, 0.25]);
    assert!(remarks.warnings[0].starts_with("no training row has `new` in `c`"), "{remarks:?}");

    let (sets, remarks) =
        opened(format!("{table}1,a,\n"), &Options { missing: Some(Missing::Drop), ..halves() }).unwrap();
    assert_eq!(sets.map(|set| set.count()), [3, 3]);
    assert!(remarks.notes.concat().contains("missing cell: 3 of 9"), "{remarks:?}");
    assert!(opened(table, &halves()).unwrap_err().to_string().contains("row 4, column 1 (`x`): `NA` marks a missing"));
}

#[test]
fn a_column_is_taken_left_out_or_refused_by_what_it_holds() {
    let one_odd = |odd: &'static str| move |at: usize| if at == 9 { odd.into() } else { (at * 17 % 47).to_string() };
    type Cells<'a> = &'a dyn Fn(usize) -> String;
    let cases: [(&str, Cells, &str); 13] = [
        ("c", &|at| ["2", "4", "more"][at % 3].into(), "inputs: c (categories: 2, 4, more), x"),
        ("c", &|at| (at * 17 % 47).to_string(), "inputs: c, x"),
        ("c", &|at| (at * 17 % 40).to_string(), "left out: c (counts the rows)"),
        ("c", &|at| (at * 10).to_string(), "inputs: c, x"),
        ("c", &|at| (at + at / 10).to_string(), "left out: c (counts the rows)"),
        ("patient_id", &|at| (at * 170 % 401).to_string(), "patient_id (gives each row a number of its own)"),
        ("c", &|at| format!("{}{}", ["PC ", "", "", ""][at % 4], 1000 + at * 7), "c (has too many different texts"),
        ("c", &|at| format!("2020-01-{at}"), "c (has too many different texts"),
        ("c", &|_| String::new(), "left out: c (is empty)"),
        ("c", &one_odd("1O"), "row 11, column 1 (`c`): `1O` is not a finite number"),
        ("c", &one_odd("-"), "row 11, column 1 (`c`): `-` marks a missing value"),
        ("c", &one_odd("1e39"), "`c` has a value that is missing or too large"),
        ("c", &|at| format!("{at}%"), "`0%` is not a finite number; write numbers with no unit"),
    ];
    for (name, cell, finding) in cases {
        let said = opened(with_column(name, cell), &halves())
            .map_or_else(|fault| fault.to_string(), |(_, remarks)| remarks.notes.concat());
        assert!(said.contains(finding), "no {finding:?} in: {said}");
    }
    let named = Options { inputs: Some(vec![Column::Named("c".into())]), ..halves() };
    assert_eq!(opened(with_column("c", |at| at.to_string()), &named).unwrap().0[1].floats().unwrap()[..2], [0.0, 2.0]);
}

#[test]
fn labels_keep_their_numbers_only_where_those_fit_the_outputs() {
    let labels = |labels: [&str; 3], outputs: usize| {
        let table = format!("x,label\n{}", String::from_iter(labels.map(|label| format!("0.5,{label}\n").repeat(2))));
        opened(table, &Options { outputs: Some(outputs), ..halves() }).map(|([train, _], _)| train.labels().to_vec())
    };
    assert_eq!(labels(["1", "2", "3"], 4), Ok(vec![1, 2, 3]));
    assert_eq!(labels(["1", "2", "3"], 3), Ok(vec![0, 1, 2]));
    assert_eq!(labels(["10", "-1", "2.0"], 3), Ok(vec![2, 0, 1]));
    assert!(labels(["ash", "elm", "elm."], 2).unwrap_err().to_string().contains("`elm.` in 2; mend any stray label"));
}

#[test]
fn a_number_that_names_another_column_is_refused() {
    let options = Options { inputs: Some(vec![Column::Numbered(1)]), ..halves() };
    assert!(opened("0,1,label\n1,2,0\n3,4,0\n", &options).unwrap_err().to_string().contains("give names in quotes"));
}
