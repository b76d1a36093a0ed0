//! Cities and their whole-number distances, from a TSPLIB file or synthetic.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::data::text_file;
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::{hash, text};

pub const MOST_CITIES: usize = 16_000;
/// So that trails and their products stay normal numbers in float32.
const LONGEST: f64 = 1e8;

#[derive(Clone)]
pub struct Cities {
    pub count: usize,
    /// Empty if the file gives only distances.
    pub places: Vec<[f64; 2]>,
    pub label: String,
    pub hash: String,
    metric: Metric,
}

#[derive(Clone)]
enum Metric {
    Of(fn([f64; 2], [f64; 2]) -> f64),
    Listed(Arc<[u32]>),
}

fn straight(a: [f64; 2], b: [f64; 2]) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

/// Coordinates are degrees with minutes after the point. TSPLIB's own optima rest on its short π.
#[allow(clippy::approx_constant)]
fn on_the_globe(a: [f64; 2], b: [f64; 2]) -> f64 {
    let [a, b] = [a, b].map(|place| place.map(|value| 3.141592 * (value.trunc() + value.fract() * 5.0 / 3.0) / 180.0));
    let (east, apart, together) = ((a[1] - b[1]).cos(), (a[0] - b[0]).cos(), (a[0] + b[0]).cos());
    6378.388 * (0.5 * ((1.0 + east) * apart - (1.0 - east) * together)).clamp(-1.0, 1.0).acos() + 1.0
}

impl Cities {
    pub fn synthetic(count: usize) -> Self {
        let mut random = Stream::new(0, 0);
        let places = (0..count).map(|_| [(); 2].map(|()| random.below(10_000) as f64)).collect();
        Self {
            count,
            places,
            label: "synthetic".into(),
            hash: "synthetic".into(),
            metric: Metric::Of(|a, b| straight(a, b) + 0.5),
        }
    }

    pub fn distance(&self, from: usize, to: usize) -> u32 {
        match &self.metric {
            _ if from == to => 0,
            Metric::Of(metric) => metric(self.places[from], self.places[to]) as u32,
            Metric::Listed(matrix) => matrix[from * self.count + to],
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let content = text_file::read(path)?;
        let cities = Self::parse(&content).map_err(|fault| Error::in_file(path, fault))?;
        Ok(Self {
            label: format!("from {}", text::name_of(path)),
            hash: hash::digest(content.split_whitespace()),
            ..cities
        })
    }

    pub fn parse(content: &str) -> Result<Self, String> {
        let (mut keys, mut sections, mut section) = (HashMap::new(), HashMap::<String, Vec<f64>>::new(), None);
        for (line, number) in content.lines().map(str::trim).zip(1..).take_while(|(line, _)| *line != "EOF") {
            let (key, value) = line.split_once(':').map_or((line, ""), |(key, value)| (key.trim(), value.trim()));
            if key.to_uppercase().ends_with("_SECTION") {
                section = Some(key.to_uppercase());
            } else if line.starts_with(char::is_alphabetic) && line.contains(':') {
                keys.insert(key.to_uppercase(), value.split_whitespace().next().unwrap_or_default().to_uppercase());
            } else {
                for word in line.split_whitespace() {
                    let found = section.clone().zip(word.parse::<f64>().ok().filter(|value| value.is_finite()));
                    let (section, value) = found
                        .ok_or(format!("line {number} is neither a TSPLIB key nor numbers in a section; mend it"))?;
                    sections.entry(section).or_default().push(value);
                }
            }
        }
        let key =
            |name: &str| keys.get(name).map(String::as_str).ok_or(format!("has no {name}; add it, as TSPLIB defines"));
        if key("TYPE").is_ok_and(|kind| kind != "TSP") || sections.contains_key("FIXED_EDGES_SECTION") {
            return Err("is not a plain symmetric problem; give a file of TYPE: TSP, with no fixed edges".into());
        }
        let count = key("DIMENSION")?.parse().ok().filter(|count| (2..=MOST_CITIES).contains(count));
        let count: usize = count.ok_or(format!("must have a DIMENSION from 2 to {MOST_CITIES}"))?;
        let numbers = |name: &str, due: usize| match sections.get(name).map_or(&[][..], Vec::as_slice) {
            numbers if numbers.len() == due => Ok(numbers),
            numbers => Err(format!(
                "has {} numbers in its {name}, where {count} cities need {due}; mend it, or DIMENSION",
                numbers.len()
            )),
        };
        let places = |name| {
            numbers(name, 3 * count).map(|numbers| Vec::from_iter(numbers.chunks(3).map(|city| [city[1], city[2]])))
        };
        let metric = match key("EDGE_WEIGHT_TYPE")? {
            "EUC_2D" => |a, b| straight(a, b) + 0.5,
            "CEIL_2D" => |a, b| straight(a, b).ceil(),
            "MAN_2D" => |a: [f64; 2], b: [f64; 2]| (a[0] - b[0]).abs() + (a[1] - b[1]).abs() + 0.5,
            "MAX_2D" => |a: [f64; 2], b: [f64; 2]| (a[0] - b[0]).abs().max((a[1] - b[1]).abs()) + 0.5,
            "ATT" => |a: [f64; 2], b: [f64; 2]| (((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)) / 10.0).sqrt().ceil(),
            "GEO" => on_the_globe,
            "EXPLICIT" => {
                let is_listed = listing(key("EDGE_WEIGHT_FORMAT")?)?;
                let pairs = || {
                    (0..count * count)
                        .map(|at| (at / count, at % count))
                        .filter(|&(row, column)| is_listed(row, column))
                };
                let metric =
                    Metric::Listed(matrix(count, pairs().zip(numbers("EDGE_WEIGHT_SECTION", pairs().count())?))?);
                let places = places("DISPLAY_DATA_SECTION").unwrap_or_default();
                return Ok(Self { count, places, label: String::new(), hash: String::new(), metric });
            }
            _ => {
                return Err(
                    "has an unknown EDGE_WEIGHT_TYPE; use EUC_2D, CEIL_2D, MAN_2D, MAX_2D, ATT, GEO or EXPLICIT".into(),
                );
            }
        };
        let places = places("NODE_COORD_SECTION")?;
        if places.iter().any(|&place| straight(place, places[0]) > LONGEST / 2.0) {
            return Err("has cities over 5×10⁷ apart; scale the coordinates down".into());
        }
        Ok(Self { count, places, label: String::new(), hash: String::new(), metric: Metric::Of(metric) })
    }
}

/// Which entries a format lists, row by row. A triangle by columns is the other one by rows.
fn listing(format: &str) -> Result<fn(usize, usize) -> bool, String> {
    Ok(match format {
        "FULL_MATRIX" => |_, _| true,
        "UPPER_ROW" | "LOWER_COL" => |row, column| column > row,
        "LOWER_ROW" | "UPPER_COL" => |row, column| column < row,
        "UPPER_DIAG_ROW" | "LOWER_DIAG_COL" => |row, column| column >= row,
        "LOWER_DIAG_ROW" | "UPPER_DIAG_COL" => |row, column| column <= row,
        _ => return Err("has an unknown EDGE_WEIGHT_FORMAT; use FULL_MATRIX, or a triangle such as UPPER_ROW".into()),
    })
}

fn matrix<'a>(count: usize, entries: impl Iterator<Item = ((usize, usize), &'a f64)>) -> Result<Arc<[u32]>, String> {
    let mut matrix = vec![u32::MAX; count * count];
    for ((row, column), &distance) in entries.filter(|((row, column), _)| row != column) {
        let earlier = matrix[row * count + column];
        if !(0.0..=LONGEST).contains(&distance)
            || distance.fract() != 0.0
            || (earlier != u32::MAX && f64::from(earlier) != distance)
        {
            let (row, column) = (row + 1, column + 1);
            return Err(format!(
                "has {distance} from city {row} to {column}; give whole numbers up to 10⁸, the same both ways"
            ));
        }
        (matrix[row * count + column], matrix[column * count + row]) = (distance as u32, distance as u32);
    }
    Ok(matrix.into())
}
