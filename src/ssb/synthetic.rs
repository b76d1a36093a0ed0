//! Tables drawn by the benchmark's rules. Each value comes from a hash of its row, so any column can be made alone.

use super::Column;
use crate::cpu::parallel;
use crate::random::{below, draw};

const REGIONS: [(&str, [&str; 5]); 5] = [
    ("AFRICA", ["ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"]),
    ("AMERICA", ["ARGENTINA", "BRAZIL", "CANADA", "PERU", "UNITED STATES"]),
    ("ASIA", ["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"]),
    ("EUROPE", ["FRANCE", "GERMANY", "ROMANIA", "RUSSIA", "UNITED KINGDOM"]),
    ("MIDDLE EAST", ["EGYPT", "IRAN", "IRAQ", "JORDAN", "SAUDI ARABIA"]),
];
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// From 1 January 1992 to 2 August 1998.
const ORDER_DAYS: u32 = 2406;
/// No order spans two chunks of so many facts.
const CHUNK: usize = 1 << 14;

/// Each is the key of its own series of draws.
#[derive(Clone, Copy)]
enum Series {
    CustomerCity = 1,
    SupplierCity,
    Brand,
    Lines,
    Customer,
    Date,
    Part,
    Supplier,
    Quantity,
    Discount,
}

impl Series {
    fn below(self, bound: u32, row: usize) -> u32 {
        below(draw(draw(0, self as usize), row), bound)
    }
}

fn rows(at_scale_one: f64, scale: f64) -> u32 {
    (at_scale_one * scale).round().max(1.0) as u32
}

pub fn facts(scale: f64) -> usize {
    rows(6e6, scale) as usize
}

fn sizes(scale: f64) -> [u32; 3] {
    [
        rows(30_000.0, scale),
        rows(2000.0, scale),
        rows(200_000.0, if scale < 1.0 { scale } else { (1.0 + scale.log2()).floor() }),
    ]
}

/// Each day's year, month from 0, and number in its year from 1.
fn calendar() -> Vec<[i32; 3]> {
    let mut days = Vec::new();
    for year in 1992..=1998 {
        let lengths = [31, 28 + usize::from(year % 4 == 0), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let months = (0..12).flat_map(|month| std::iter::repeat_n(month as i32, lengths[month]));
        days.extend(months.zip(1..).map(|(month, day)| [year, month, day]));
    }
    days
}

pub fn dimension(scale: f64, name: &str) -> Column {
    let [customers, suppliers, parts] = sizes(scale);
    let of_days =
        |value: fn([i32; 3]) -> i32| Column { values: calendar().into_iter().map(value).collect(), texts: Vec::new() };
    let drawn = |series: Series, rows: u32, kinds: usize, text: &dyn Fn(usize) -> String| {
        Column::of_texts(
            (0..kinds).map(text).collect(),
            (0..rows as usize).map(|row| series.below(kinds as u32, row) as usize),
        )
    };
    let (cities, rows) =
        if name.starts_with('c') { (Series::CustomerCity, customers) } else { (Series::SupplierCity, suppliers) };
    let nation = |city: usize| REGIONS[city / 50].1[city / 10 % 5];
    let category = |brand: usize| format!("MFGR#{}{}", brand / 200 + 1, brand / 40 % 5 + 1);
    match &name[2..] {
        "city" => drawn(cities, rows, 250, &|city| format!("{:9.9}{}", nation(city), city % 10)),
        "nation" => drawn(cities, rows, 250, &|city| nation(city).into()),
        "region" => drawn(cities, rows, 250, &|city| REGIONS[city / 50].0.into()),
        "mfgr" => drawn(Series::Brand, parts, 1000, &|brand| format!("MFGR#{}", brand / 200 + 1)),
        "category" => drawn(Series::Brand, parts, 1000, &category),
        "brand1" => drawn(Series::Brand, parts, 1000, &|brand| format!("{}{}", category(brand), brand % 40 + 1)),
        "year" => of_days(|[year, ..]| year),
        "yearmonthnum" => of_days(|[year, month, _]| 100 * year + month + 1),
        "weeknuminyear" => of_days(|[.., day]| day / 7 + 1),
        "yearmonth" => {
            let texts = (0..84).map(|month| format!("{}{}", MONTHS[month % 12], 1992 + month / 12)).collect();
            Column::of_texts(
                texts,
                calendar().into_iter().map(|[year, month, _]| (12 * (year - 1992) + month) as usize),
            )
        }
        _ => unreachable!("the queries name no other column"),
    }
}

pub fn fill(scale: f64, name: &str, values: &mut [i32]) {
    let [customers, suppliers, parts] = sizes(scale);
    let price = |row| {
        let part = Series::Part.below(parts, row) + 1;
        90_000 + part / 10 % 20_001 + 100 * (part % 1000)
    };
    let (quantity, discount) = (|row| 1 + Series::Quantity.below(50, row), |row| Series::Discount.below(11, row));
    // Each takes the fact's row, and that of its order's first line.
    let value: &(dyn Fn(usize, usize) -> u32 + Sync) = match name {
        // Every third customer never orders.
        "lo_custkey" => &|_, order| Series::Customer.below(customers - customers / 3, order) * 3 / 2,
        "lo_orderdate" => &|_, order| Series::Date.below(ORDER_DAYS, order),
        "lo_partkey" => &|row, _| Series::Part.below(parts, row),
        "lo_suppkey" => &|row, _| Series::Supplier.below(suppliers, row),
        "lo_quantity" => &|row, _| quantity(row),
        "lo_discount" => &|row, _| discount(row),
        "lo_extendedprice" => &|row, _| price(row) * quantity(row),
        "lo_revenue" => &|row, _| price(row) * quantity(row) * (100 - discount(row)) / 100,
        "lo_supplycost" => &|row, _| 6 * price(row) / 10,
        _ => unreachable!("the queries name no other column"),
    };
    parallel::for_chunks(values, CHUNK, |chunk, mut values| {
        let mut order = chunk * CHUNK;
        while !values.is_empty() {
            let lines = values.len().min(1 + Series::Lines.below(7, order) as usize);
            values[..lines].iter_mut().zip(order..).for_each(|(to, row)| *to = value(row, order) as i32);
            (values, order) = (&mut values[lines..], order + lines);
        }
    });
}
