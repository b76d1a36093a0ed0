//! The model against the truth on test rows.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::BfgsJob;
use super::scaling::{Scaling, Split};
use super::solver;
use super::source::DataSet;
use crate::sort;
use crate::store::{Axis, Content, Figure, Line};
use crate::workloads::Evidence;

const MOST_TARGETS: usize = 8;
const SCATTERED_POINTS: usize = 240;
const MOST_SWEPT_ROWS: usize = 100;

/// The rows that the figures show.
struct Shown {
    /// Test rows from all over the data.
    scattered: Vec<usize>,
    /// The input that a sweep runs along: the frequency if there is one, or else the last.
    along: usize,
    /// Of the rows that differ only in that input, the group with most test rows: all its rows, and those test rows.
    swept: Vec<usize>,
    swept_test: Vec<usize>,
}

fn thinned(rows: &[usize], most: usize) -> Vec<usize> {
    rows.iter().copied().step_by(rows.len().div_ceil(most).max(1)).collect()
}

impl Shown {
    fn new(data: &DataSet, split: &Split) -> Self {
        let (names, columns) = (&data.inputs.names, &data.inputs.columns);
        let along = names.iter().position(|name| name.to_lowercase().starts_with("freq")).unwrap_or(names.len() - 1);
        let design = |row: usize| {
            (0..names.len()).filter(|&at| at != along).map(|at| columns[at][row].to_bits()).collect::<Vec<_>>()
        };
        let mut groups: IndexMap<Vec<u64>, Vec<usize>> = IndexMap::new();
        let is_placed = |row: &usize| !columns[along][*row].is_nan();
        split.test.iter().copied().filter(is_placed).for_each(|row| groups.entry(design(row)).or_default().push(row));
        let (chosen, swept_test) = groups.into_iter().max_by_key(|(_, rows)| rows.len()).unwrap_or_default();
        let mut swept: Vec<usize> =
            (0..data.inputs.rows()).filter(is_placed).filter(|&row| design(row) == chosen).collect();
        sort::by(&mut swept, |&a, &b| columns[along][a].total_cmp(&columns[along][b]));
        Self {
            scattered: thinned(&split.test, SCATTERED_POINTS / data.targets.names.len().min(MOST_TARGETS)),
            along,
            swept: thinned(&swept, MOST_SWEPT_ROWS),
            swept_test: thinned(&swept_test, MOST_SWEPT_ROWS),
        }
    }
}

/// The modelled targets on the rows that are shown, target by target, in the data's units.
pub fn evidence(job: &BfgsJob, split: &Split, scaling: &Scaling, parameters: &[f64]) -> Value {
    let shown = Shown::new(&job.data, split);
    json!([shown.scattered, shown.swept_test].map(|rows| {
        let outputs = solver::predict(&job.problem.network, parameters, &scaling.samples(&job.data, &rows).inputs);
        let targets = scaling.targets.iter().enumerate().take(MOST_TARGETS).map(|(at, scale)| {
            let values = outputs.chunks(scaling.targets.len()).map(|row| row[at] * scale.scale + scale.offset);
            values.collect::<Vec<_>>()
        });
        targets.collect::<Vec<_>>()
    }))
}

pub fn draw(job: &BfgsJob, evidence: &[Evidence]) -> Vec<Figure> {
    let Some(Evidence { device, seed, content }) = evidence.last() else { return Vec::new() };
    let Ok([scattered, swept]) = serde_json::from_value::<[Vec<Vec<f64>>; 2]>(content.clone()) else {
        return Vec::new();
    };
    let (data, shown) = (&job.data, Shown::new(&job.data, &Split::new(&job.data, *seed)));
    let (inputs, targets) = (&data.inputs, data.targets.names.iter().zip(&data.targets.columns));
    let synthetic = if job.source.is_synthetic() {
        " The data is synthetic: a filter computed from transmission-line theory."
    } else {
        ""
    };
    let origin = format!("The model is that of {}, with seed {seed}.{synthetic}", device.name);
    let axis = |label: &str| Axis { label: label.into(), logarithmic: false };
    let line = |name: &String, scattered, points| Line { name: name.clone(), points, scattered };

    let against_truth = targets.clone().zip(&scattered).map(|((name, truth), modelled)| {
        line(name, true, shown.scattered.iter().zip(modelled).map(|(&row, &value)| (truth[row], value)).collect())
    });
    let along = &inputs.columns[shown.along];
    let sweeps = targets.zip(&swept).flat_map(|((name, truth), modelled)| {
        [
            line(name, false, shown.swept.iter().map(|&row| (along[row], truth[row])).collect()),
            line(name, true, shown.swept_test.iter().zip(modelled).map(|(&row, &value)| (along[row], value)).collect()),
        ]
    });
    let mut figures = Vec::new();
    if let [first, _, _, ..] = shown.swept[..] {
        let others = (0..inputs.names.len()).filter(|&at| at != shown.along);
        let design: String = others
            .take(MOST_TARGETS)
            .map(|at| format!(", {} = {}", inputs.names[at], inputs.columns[at][first] as f32))
            .collect();
        figures.push(Figure {
            title: "The model along one sweep".into(),
            caption: format!("Lines are the true values{design}. Points are the model's at the test rows, which it never saw. {origin}"),
            content: Content::Series { x: axis(&inputs.names[shown.along]), y: axis("Value"), lines: sweeps.collect() },
        });
    }
    if !shown.scattered.is_empty() {
        figures.push(Figure {
            title: "Modelled against true".into(),
            caption: format!(
                "{} of the test rows. A perfect model's points lie on the diagonal. {origin}",
                shown.scattered.len()
            ),
            content: Content::Series { x: axis("True"), y: axis("Modelled"), lines: against_truth.collect() },
        });
    }
    figures
}
