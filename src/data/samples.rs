//! The rows of tables or arrays in memory, split for training and testing.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::table::cell::{listed, shown};
use super::table::{Inputs, Remarks};
use super::{Images, Options, Shape, Split, classes, outliers};
use crate::error::{Error, Result};

const MOST_LISTED: usize = 30;

/// What a network's inputs and outputs stand for. It is saved with the weights, so that they fit any other table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schema {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<Inputs>,
    /// Empty if the labels are the classes' numbers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Target>,
}

/// It is `output * deviation + mean`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    pub mean: f64,
    pub deviation: f64,
    /// Over the training rows. Errors are given as a share of it.
    pub range: f64,
}

pub enum Cells {
    Pixels(Vec<u8>),
    Floats(Vec<f32>),
}

/// What is to be predicted of each row.
pub struct Answers {
    /// Of the label, or of each target.
    pub names: Vec<String>,
    /// All 0 where there are targets.
    pub labels: Labels,
    /// Row by row. They are 0 in a row that has none.
    pub targets: Vec<f64>,
    /// The places of the training rows, and of the test rows.
    pub splits: [Vec<usize>; 2],
    /// The file of test rows, if it has no answers.
    pub unscored: Option<PathBuf>,
}

pub struct Samples {
    shape: Shape,
    /// The rows of both files, one after the other.
    cells: Cells,
    answers: Answers,
    pub schema: Schema,
    pub remarks: Remarks,
}

/// `first_rows` is the size of the training part, if the set comes with a test part.
pub fn splits(labels: &Labels, first_rows: Option<usize>, options: &Options) -> [Vec<usize>; 2] {
    match first_rows {
        Some(first_rows) => [(0..first_rows).collect(), (first_rows..labels.numbers.len()).collect()],
        None => classes::hold_out(&labels.numbers, options.held_out()),
    }
}

impl Samples {
    pub fn new(
        path: &Path,
        (shape, mut cells, table): (Shape, Cells, Option<Inputs>),
        answers: Answers,
        mut remarks: Remarks,
        options: &Options,
    ) -> Result<Self> {
        let names = table.as_ref().map(Inputs::names);
        let name =
            |at: usize| names.as_ref().map_or(format!("input {}", at + 1), |names| format!("`{}`", shown(&names[at])));
        if let Cells::Floats(values) = &mut cells {
            if let Some(at) = values.iter().position(|value| !value.is_finite()) {
                let fault = format!(
                    "{} has a value that is missing or too large for float32; mend it",
                    name(at % shape.size())
                );
                return Err(Error::in_file(path, fault));
            }
            for input in (0..shape.channels).filter(|_| options.clips_outliers && shape.plane() == 1) {
                let clipped = outliers::clip(&mut values[input..], shape.channels, &answers.splits[0]);
                remarks.warnings.extend(clipped.map(|what| format!("{} of {} {what}", name(input), path.display())));
            }
        }
        let targets = answers.measured_targets(options).map_err(|fault| Error::in_file(path, fault))?;
        answers.remark(path, options, &mut remarks);
        let schema = Schema { table, classes: answers.labels.names.clone(), targets };
        Ok(Self { shape, cells, answers, schema, remarks })
    }

    pub fn load(&self, split: Split, limit: Option<usize>) -> Images {
        fn gathered<T: Clone>(values: &[T], size: usize, rows: &[usize]) -> Vec<T> {
            Vec::from_iter(rows.iter().map(|row| &values[row * size..][..size])).concat()
        }
        let (Answers { labels, targets, splits, unscored, .. }, size) = (&self.answers, self.shape.size());
        let rows = &splits[split as usize];
        let rows = &rows[..rows.len().min(limit.unwrap_or(usize::MAX))];
        let numbers = gathered(&labels.numbers, 1, rows);
        let images = match &self.cells {
            Cells::Pixels(pixels) => Images::new(self.shape, gathered(pixels, size, rows), numbers),
            Cells::Floats(values) => Images::of_floats(self.shape, gathered(values, size, rows), numbers),
        };
        let scales = &self.schema.targets;
        if split == Split::Test && unscored.is_some() {
            images.named(labels.names.clone()).unlabelled()
        } else if scales.is_empty() || rows.is_empty() {
            images.named(labels.names.clone())
        } else {
            let targets = gathered(targets, scales.len(), rows).into_iter().zip(scales.iter().cycle());
            images.with_targets(targets.map(|(value, scale)| ((value - scale.mean) / scale.deviation) as f32).collect())
        }
    }

    /// The least and the greatest value of each channel in all rows, unless they are pixels.
    pub fn extents(&self) -> Option<Vec<[f64; 2]>> {
        let Cells::Floats(values) = &self.cells else { return None };
        let mut extents = vec![[f64::MAX, f64::MIN]; self.shape.channels];
        for (at, &value) in values.iter().enumerate() {
            let [least, most] = &mut extents[at / self.shape.plane() % self.shape.channels];
            (*least, *most) = (least.min(value.into()), most.max(value.into()));
        }
        Some(extents)
    }
}

impl Answers {
    fn measured_targets(&self, options: &Options) -> Result<Vec<Target>, String> {
        let wanted = options.targets.as_ref().map_or(0, |_| self.names.len());
        if let Some(trained) = options.trained.as_ref().map(|schema| &schema.targets) {
            let is_moved = |(at, name): (usize, &String)| {
                trained.iter().position(|own| own.name == *name).is_some_and(|own| own != at)
            };
            if trained.len() != wanted || self.names.iter().enumerate().any(is_moved) {
                let names = listed(trained.iter().map(|target| format!("`{}`", shown(&target.name))), MOST_LISTED);
                return Err(match trained.len() {
                    0 => "the weights were trained on classes; use `label` in place of `targets`".into(),
                    _ => format!("the weights were trained to predict {names}; list those in `targets`, in that order"),
                });
            }
            return Ok(trained.clone());
        }
        let [train, test] = &self.splits;
        if train.is_empty() && options.scales_targets && wanted > 0 {
            return Err("has no training rows by which to normalise the targets; set `test_fraction`".into());
        }
        let target = |(at, name): (usize, &String)| {
            let values =
                (if train.is_empty() { test } else { train }).iter().map(|row| self.targets[row * wanted + at]);
            let (least, most) =
                values.clone().fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)));
            // As in `bfgs`, a constant counts as having a range of its own size.
            let range = [most - least, most.abs()].into_iter().find(|range| range.is_normal()).unwrap_or(1.0);
            let (mean, deviation) = if options.scales_targets { outliers::moments(values) } else { (0.0, 1.0) };
            Target { name: name.clone(), mean, deviation, range }
        };
        if self.targets.iter().any(|&value| !(value as f32).is_finite()) {
            return Err("has a target that is missing or too large for float32; mend it".into());
        }
        Ok(self.names.iter().enumerate().take(wanted).map(target).collect())
    }

    fn remark(&self, path: &Path, options: &Options, remarks: &mut Remarks) {
        let names = |names: &[String]| listed(names.iter().map(|name| shown(name)), MOST_LISTED);
        remarks.notes.extend(match (&options.targets, &self.labels.names[..]) {
            _ if self.names.is_empty() => None,
            (Some(_), _) => Some(format!("targets: {}", names(&self.names))),
            (None, []) => Some(format!("label: {}", names(&self.names))),
            (None, classes) => Some(format!("label: {} (classes from 0: {})", names(&self.names), names(classes))),
        });
        if let Some(file) = &self.unscored {
            let what = if options.targets.is_some() { "targets" } else { "labels" };
            let remedy = if options.only_tested { "" } else { "; `test_fraction` would test on training rows instead" };
            remarks.warnings.push(format!("the file {} has no {what}, so it is not scored{remedy}", file.display()));
        }
        let labelled = if self.unscored.is_some() { self.splits[0].len() } else { self.labels.numbers.len() };
        let doubt = self.labels.doubt(labelled).filter(|_| !options.only_tested);
        remarks.warnings.extend(doubt.map(|doubt| format!("in {}, {doubt}", path.display())));
    }
}
