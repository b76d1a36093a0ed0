use std::fs;

use serde_json::{Value, json};

use super::*;
use crate::settings::Node;
use crate::workloads::simple::testing::{outputs_of, refusal_of, shared_answers, shared_path, values};

/// As the oracle lists them: each row's groups, and then its sum.
fn rows_of(data: &str, query: Query) -> Value {
    let outputs = outputs_of::<Olap>(&format!("{data}\nparameters.query = {}", query.name));
    let settings = Node::parse_file("test".as_ref(), data).unwrap();
    let tables = Tables::new(&settings.get("data").unwrap().read().unwrap(), &query.columns()).unwrap();
    let row = |(at, sum): (usize, i64)| {
        let key = |(name, keys): (&&str, &Vec<u8>)| match (tables.column(name), values::<i32>(keys)[at]) {
            (column, value) if column.texts.is_empty() => json!(value),
            (column, value) => json!(column.show(value)),
        };
        Value::from_iter(query.groups.iter().zip(&outputs).map(key).chain([json!(sum)]))
    };
    values::<i64>(&outputs[query.groups.len()]).into_iter().enumerate().map(row).collect()
}

#[test]
#[ignore = "needs the shared data"]
fn shared_data_gives_the_answers_of_duckdb() {
    for query in queries::ALL {
        assert_eq!(rows_of(&shared_path("ssb"), query), shared_answers("ssb")["queries"][query.name], "{}", query.name);
    }
}

/// The figures are those of the benchmark's own generator at scale 1.
#[test]
fn synthetic_tables_give_answers_of_the_usual_size() {
    for (query, groups, total) in [(0, 1, 445_921_715_901.0), (6, 150, 897_575_906_189.0), (10, 35, 318_984_454_766.0)]
    {
        let rows = rows_of("data.scale = 0.25", queries::ALL[query]);
        let sum: f64 =
            rows.as_array().unwrap().iter().map(|row| row.as_array().unwrap().last().unwrap().as_f64().unwrap()).sum();
        assert!(rows.as_array().unwrap().len() == groups && (4.0 * sum / total - 1.0).abs() < 0.25, "{query}: {sum}");
    }
}

#[test]
fn the_generators_own_files_are_read_and_a_sum_of_zero_keeps_its_row() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, rows: &str| fs::write(folder.path().join(name), rows).unwrap();
    let fact = |part, revenue| format!("1|1|7|{part}|3|19930102|2-HIGH|0|17|21|17|4|{revenue}|74|2|19960212|TRUCK|\n");
    write("supplier.tbl", "3|Supplier#3|sdr, Gn|PERU     9|PERU|AMERICA|27-989|\n");
    write(
        "part.tbl",
        "5|lace|MFGR#1|MFGR#12|MFGR#129|red|\n9|rosy|MFGR#1|MFGR#12|MFGR#1210|blue|\n8|a|MFGR#2|MFGR#21|MFGR#211|b|\n",
    );
    write("date.tbl", "19930102|January 2, 1993|Sunday|January|1993|199301|Jan1993|1|2|2|1|1|Winter|0|1|0|0|\n");
    write("lineorder.tbl", &[fact(5, 40), fact(9, 6), fact(8, 1), fact(9, -6)].concat());
    let data = format!("data.path = '{}'", folder.path().display());
    assert_eq!(rows_of(&data, Query::default()), json!([[1993, "MFGR#1210", 0], [1993, "MFGR#129", 40]]));

    assert!(refusal_of::<Olap>(&format!("{data}\nparameters.query = 'Q3.1'")).contains("has no customer.csv"));
    write("lineorder.tbl", &[fact(5, 40), fact(6, 1)].concat());
    assert!(refusal_of::<Olap>(&data).contains("row 2, column 4: is the key of no row in part.tbl"));
    assert!(refusal_of::<Olap>("parameters.query = '2.4'").contains("one of 1.1, 1.2"));
}
