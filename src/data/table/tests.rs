use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

/// Each column in a vector.
fn numbers(table: &Table, columns: &[usize]) -> Result<Vec<Vec<f64>>> {
    let mut values = vec![Vec::new(); columns.len()];
    table.for_each_row(|row| {
        columns.iter().zip(&mut values).try_for_each(|(&at, values)| row.number(at).map(|value| values.push(value)))
    })?;
    Ok(values)
}

fn read(text: &str, names: &[&str]) -> Result<Vec<Vec<f64>>> {
    let table = Table::new(Path::new("t.csv"), text.into(), names);
    numbers(&table, &names.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?)
}

#[test]
fn ordinary_files_read_as_the_clean_one() {
    for text in [
        "vb,freq_hz\n0.5,1e9\n-2,3\n",
        "VB ; Freq Hz\n0,5;1e9\n-2;3",
        "sep=;\nvb;freq_hz\n0.5;1E+09\n-2;3",
        "vb\tnote\tfreq_hz\n0,5\ta, b\t1,0e9\n-2\t\t3\n",
        "Measured, at 25, in May\n\nfreq_hz,vb\n\n1e9,0.5\n,\n3,-2\n\n",
        "Temperature;25;\nvb;freq_hz;\n0,5;1e9;\n;;\n-2;3;\n",
        "vb;freq_hz\n0,5;1e9\n\u{2212}2,0;3\n",
        "  vb    freq_hz\n 5.0D-01 1.0D+09\n-2 3",
        "# vb,freq_hz\n5.0e-01, 1e9\n-2, 3\n",
        ",\"vb\",note,freq_hz\n0,\"0.5\",\"a;\nb\",1e9\n1,-2,c;d,+3\n",
    ] {
        assert_eq!(read(text, &["vb", "freq_hz"]), Ok(vec![vec![0.5, -2.0], vec![1e9, 3.0]]), "{text}");
    }
}

#[test]
fn faults_name_their_place() {
    for (text, finding) in [
        ("Title\na,b\n1,2\n\n3,\n", "t.csv: row 5, column 2 (`b`): is empty"),
        ("a,b\n1,2\nn/a,4\n", "row 3, column 1 (`a`): `n/a` is not a finite number"),
        ("a,b\n1,NaN\n", "`NaN` is not a finite number"),
        ("a,b\n\"1,500\",2\n", "decimals or thousands"),
        ("a,b\n1,5,2,5\n", "row 2 has 4 cells, but the table has 2 columns"),
        ("a,b,c\n1,2,3\n4,5", "row 3 has 2 cells"),
        ("a;b\n1,5;2\n1.500;3\n", "row 3, column 1 (`a`): `1.500` has another decimal mark"),
        ("a\tb\n1,500\t2\n", "decimals or thousands"),
        ("a,b,c\n1,2,\"x\n3,4,y\n", "row 2 opens a quote"),
        ("a,b,b\n1,2,3\n", "`b` as columns 2 and 3"),
        ("a,bb\n1,2\n", "no column `b`; did you mean `bb`?"),
        ("1,2\n3,4\n", "has no header"),
        ("a;b\n950;2\n1.050;3\n", "points that could mark decimals or thousands"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
        ("a\tb\n\u{2212}1,500\t2\n", "decimals or thousands"),
    ] {
        let fault = read(text, &["a", "b"]).unwrap_err().to_string();
        assert!(fault.contains(finding), "{text}: {fault}");
    }
}

#[test]
fn a_header_is_found_without_its_names_and_no_row_is_taken_for_one() {
    let open = |text: &str| Table::new(Path::new(""), text.into(), &[]);
    assert_eq!(open("Digits\nlabel;pixel0\nseven;1,5\n").names(), ["label", "pixel0"]);
    for text in ["cat,1,2\ndog,3,4\n", "Pets\ncat,1,2\ndog,3,4\n"] {
        assert!(open(text).names().is_empty());
        assert_eq!(numbers(&open(text), &[2]), Ok(vec![vec![2.0, 4.0]]));
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn numbers_read_back_exactly(rows in vec([-1e9..1e9, -1.0..1.0], 1..6), style in 0..6usize, title: bool) {
        let (separator, mark) = [(",", "."), (";", ","), (";", "."), ("\t", "."), ("  ", "."), ("|", ".")][style];
        let line = |row: &[f64; 2]| row.map(|value| value.to_string().replace('.', mark)).join(separator) + "\n";
        let text = format!("{}x{separator}y\n{}", if title { "A title, 2; b\n" } else { "" }, rows.iter().map(line).collect::<String>());
        let columns = [0, 1].map(|at| rows.iter().map(|row| row[at]).collect::<Vec<_>>());
        prop_assert_eq!(read(&text, &["x", "y"]), Ok(columns.into()));
    }

    #[test]
    fn any_text_is_read_or_refused(text in "(a,b\n)?[ab12.,;\t\n\"é\u{feff} -]{0,40}") {
        match read(&text, &["a", "b"]) {
            Ok(columns) => prop_assert!(columns[0].len() == columns[1].len() && columns.concat().iter().all(|value| value.is_finite())),
            Err(fault) => prop_assert!(fault.to_string().starts_with("t.csv: ")),
        }
    }
}
