//! A seed's split into training and test rows, and the scaling that the training rows alone decide.

use serde::{Deserialize, Serialize};

use super::data::Frame;
use super::solver::Samples;
use super::source::DataSet;
use crate::data::table::Inputs;
use crate::nn::Activation;
use crate::nn::random::shuffled;

/// The network sees `(value - offset) / scale` of each column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    pub name: String,
    pub offset: f64,
    pub scale: f64,
    /// What stands for a missing cell: the mean.
    #[serde(default)]
    pub fill: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    pub inputs: Vec<Scale>,
    pub targets: Vec<Scale>,
    /// The width of the interval that each target's range became.
    pub target_span: f64,
    /// The columns that the inputs come from, if the data is a table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<Inputs>,
}

/// Row numbers, each list in rising order.
pub struct Split {
    pub training: Vec<usize>,
    pub test: Vec<usize>,
}

impl Split {
    pub fn new(data: &DataSet, seed: u64) -> Self {
        if data.has_test_file {
            let first = data.training_rows();
            return Self { training: (0..first).collect(), test: (first..data.inputs.rows()).collect() };
        }
        let mut test: Vec<usize> = shuffled(data.inputs.rows(), seed, 0).into_iter().map(|row| row as usize).collect();
        let mut training = test.split_off(data.test_rows);
        training.sort_unstable();
        test.sort_unstable();
        Self { training, test }
    }
}

impl Scaling {
    /// Inputs go to ±1. Targets go where the network's last activation can reach.
    pub fn new(data: &DataSet, rows: &[usize], last: Activation) -> Self {
        let (middle, target_span) = match last {
            Activation::Identity => (0.0, 2.0),
            Activation::Tanh => (0.0, 1.6),
            Activation::Sigmoid | Activation::Relu => (0.5, 0.8),
        };
        Self {
            inputs: scales(&data.inputs, rows, 0.0, 2.0),
            targets: scales(&data.targets, rows, middle, target_span),
            target_span,
            table: data.table.clone(),
        }
    }

    pub fn samples(&self, data: &DataSet, rows: &[usize]) -> Samples {
        let scaled = |frame: &Frame, scales: &[Scale]| {
            let of_row = |row: usize| {
                frame.columns.iter().zip(scales).map(move |(column, scale)| {
                    let value = if column[row].is_nan() { scale.fill } else { column[row] };
                    (value - scale.offset) / scale.scale
                })
            };
            rows.iter().flat_map(|&row| of_row(row)).collect()
        };
        Samples { inputs: scaled(&data.inputs, &self.inputs), targets: scaled(&data.targets, &self.targets) }
    }

    /// Turns a row's absolute error, summed over its scaled targets, into a mean percentage of their ranges.
    pub fn percent_an_error(&self) -> f64 {
        100.0 / (self.target_span * self.targets.len() as f64)
    }
}

/// A column that is constant in these rows counts as having a range of its own size, or of 1 if it is zero.
fn scales(frame: &Frame, rows: &[usize], middle: f64, span: f64) -> Vec<Scale> {
    let of_column = |(name, column): (&String, &Vec<f64>)| {
        let (least, most) = rows
            .iter()
            .fold((f64::MAX, f64::MIN), |(least, most), &row| (least.min(column[row]), most.max(column[row])));
        let range = [most - least, most.abs()].into_iter().find(|range| range.is_normal()).unwrap_or(1.0);
        let present = Vec::from_iter(rows.iter().map(|&row| column[row]).filter(|value| !value.is_nan()));
        let fill = present.iter().map(|value| value / present.len() as f64).sum();
        Scale { name: name.clone(), offset: least.midpoint(most) - middle * range / span, scale: range / span, fill }
    };
    frame.names.iter().zip(&frame.columns).map(of_column).collect()
}
