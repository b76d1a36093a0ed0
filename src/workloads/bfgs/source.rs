//! The `[data]` table, and the rows that it names.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize};

use super::data::touchstone::{self, is_touchstone};
use super::data::{Frame, filter};
use super::tables;
use crate::data::table::{Column, Inputs, Missing, Remarks, Table, TextEncoding, find_column};
use crate::error::Result;
use crate::hash;
use crate::settings::{Label, Node, NonEmpty, field};
use crate::workloads::Absent;

const BUILT_IN: &str = "filter";
const USUAL_FILE_COLUMN: &str = "file";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// The built-in set's name, or the path as it was written.
    #[serde(skip_deserializing)]
    source: String,
    /// A `path` overrides it.
    #[serde(skip_serializing)]
    name: Option<String>,
    #[serde(skip_serializing, deserialize_with = "field::path")]
    path: Option<PathBuf>,
    #[serde(skip_serializing)]
    if_absent: Option<String>,
    pub inputs: Option<NonEmpty<Column>>,
    pub targets: Option<NonEmpty<Column>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Missing>,
    #[serde(skip_serializing)]
    pub encoding: Option<TextEncoding>,
    #[serde(skip_serializing, deserialize_with = "field::path")]
    test_path: Option<PathBuf>,
    file_column: Option<Label>,
    #[serde(deserialize_with = "test_fraction")]
    test_fraction: f64,
    #[serde(skip_serializing, deserialize_with = "field::whole::<1, 100_000, _, _>")]
    designs: usize,
    #[serde(skip_serializing, deserialize_with = "field::whole::<1, 1000, _, _>")]
    frequencies: usize,
    /// The two above, where they apply: to the built-in filter.
    #[serde(skip_deserializing)]
    sampled: Option<[usize; 2]>,
    /// The columns that the given weights were trained on.
    #[serde(skip)]
    pub trained: Option<Inputs>,
}

impl Default for Source {
    fn default() -> Self {
        Self {
            source: BUILT_IN.into(),
            name: None,
            path: None,
            if_absent: None,
            inputs: None,
            targets: None,
            missing: None,
            encoding: None,
            test_path: None,
            file_column: None,
            test_fraction: 0.2,
            designs: 128,
            frequencies: 40,
            sampled: None,
            trained: None,
        }
    }
}

fn test_fraction<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    field::between(from, 0.0, 0.99)
}

#[derive(Default)]
pub struct DataSet {
    /// A missing cell is NaN.
    pub inputs: Frame,
    pub targets: Frame,
    pub test_rows: usize,
    /// If so, the test rows are the last.
    pub has_test_file: bool,
    /// The columns that the inputs come from, if the data is a table.
    pub table: Option<Inputs>,
    pub remarks: Remarks,
    pub hash: String,
}

impl DataSet {
    pub fn training_rows(&self) -> usize {
        self.inputs.rows() - self.test_rows
    }
}

impl Source {
    pub fn read(node: &Node) -> Result<Self> {
        let source: Self = node.read()?;
        if let (Some(key), Some(_)) = (node.get("test_fraction"), &source.test_path) {
            return Err(key.key_place.error("`test_fraction` and `test_path` both give the test rows; keep one"));
        }
        if let Some(path) = node.get("path") {
            return Ok(Self { source: path.label()?, ..source });
        }
        node.get("name").map_or(Ok(()), |name| name.choice(&[(BUILT_IN, ())]))?;
        Ok(Self { sampled: Some([source.designs, source.frequencies]), ..source })
    }

    pub fn for_weights(self, trained: Option<Inputs>) -> Self {
        Self { trained, ..self }
    }

    pub fn is_synthetic(&self) -> bool {
        self.path.is_none()
    }

    /// `node` is the table that this was read from.
    pub fn load(&self, node: &Node) -> Result<DataSet> {
        node.get("path").map_or(Ok(()), |path| Absent::check(node.get("if_absent"), path))?;
        let mut data = match (&self.path, self.sampled.unwrap_or_default()) {
            (Some(path), _) => self.read_files(path, node)?,
            (None, [designs, frequencies]) => {
                self.chosen(filter::sample(designs, frequencies), filter::INPUT_COUNT, node)?
            }
        };
        let rows = data.inputs.rows();
        if !data.has_test_file {
            data.test_rows =
                ((rows as f64 * self.test_fraction).round() as usize).max(usize::from(self.test_fraction > 0.0));
        }
        if data.test_rows >= rows {
            return Err(node.error(format!(
                "none of the {rows} rows is left to train on; lower `test_fraction`, or use more data"
            )));
        }
        let columns =
            data.inputs.columns.iter().chain(&data.targets.columns).map(|column| bytemuck::cast_slice(column));
        let cut = data.test_rows.to_le_bytes();
        data.hash = hash::digest(columns.chain(data.has_test_file.then_some(&cut[..])));
        Ok(data)
    }

    /// The first `usual_inputs` columns are inputs and the rest targets, unless the settings say otherwise.
    fn chosen(&self, frame: Frame, usual_inputs: usize, node: &Node) -> Result<DataSet> {
        if let Some(key) = ["missing", "test_path"].iter().find_map(|key| node.get(key)) {
            return Err(key.key_place.error("this key is for a table of rows; remove it"));
        }
        let places = |key: &str| {
            let place = |name: &Node| {
                find_column(&frame.names, &name.label()?)
                    .map_err(|fault| name.error(format!("{} {fault}", self.source)))
            };
            node.get(key).map(|list| list.list()?.iter().map(place).collect::<Result<Vec<_>>>()).transpose()
        };
        let (inputs, targets) = (places("inputs")?, places("targets")?);
        let inputs = inputs.unwrap_or_else(|| {
            (0..usual_inputs).filter(|at| !targets.iter().flatten().any(|target| target == at)).collect()
        });
        let targets =
            targets.unwrap_or_else(|| (usual_inputs..frame.names.len()).filter(|at| !inputs.contains(at)).collect());
        let chosen = [&inputs[..], &targets[..]].concat();
        if let Some(at) = (0..chosen.len()).find(|&at| chosen[..at].contains(&chosen[at])) {
            return Err(node.error(format!(
                "`{}` is named twice among the inputs and targets; keep one",
                frame.names[chosen[at]]
            )));
        }
        if inputs.is_empty() || targets.is_empty() {
            return Err(
                node.error("no column is left as an input, or none as a target; name both `inputs` and `targets`")
            );
        }
        let [inputs, targets] = [inputs, targets].map(|places| Frame {
            names: places.iter().map(|&at| frame.names[at].clone()).collect(),
            columns: places.iter().map(|&at| frame.columns[at].clone()).collect(),
        });
        let notes =
            vec![format!("inputs: {}", inputs.names.join(", ")), format!("targets: {}", targets.names.join(", "))];
        Ok(DataSet { inputs, targets, remarks: Remarks { notes, ..Remarks::default() }, ..DataSet::default() })
    }

    fn read_files(&self, path: &Path, node: &Node) -> Result<DataSet> {
        let (path, test) = tables::find(path)?;
        if is_touchstone(&path) {
            return self.chosen(touchstone::read(&path)?, 1, node);
        }
        let file_column = self.file_column.as_ref().map_or(USUAL_FILE_COLUMN, |name| &name.0);
        let named =
            Vec::from_iter(self.inputs.iter().chain(&self.targets).flat_map(|list| &list.0).filter_map(Column::name));
        let table = Table::read(&path, &[&named[..], &[file_column]].concat(), self.encoding)?;
        let is_whole = self.targets.as_ref().is_some_and(|targets| table.find_all(&targets.0).is_ok());
        if self.file_column.is_none() && (is_whole || table.column(file_column).is_err()) {
            let test = self.test_path.clone().or(test).filter(|_| node.get("test_fraction").is_none());
            return tables::read(self, table, test.as_deref(), &named, node);
        }
        let files = table.column(file_column)?;
        let is_wanted = |&at: &usize| match self.inputs {
            Some(_) => named.iter().any(|name| table.column(name) == Ok(at)),
            None => at != files && !table.names()[at].is_empty(),
        };
        let parameters: Vec<usize> = (0..table.names().len()).filter(is_wanted).collect();
        let folder = path.parent().unwrap_or(Path::new(""));
        self.chosen(touchstone::read_family(&table, files, &parameters, folder)?, parameters.len() + 1, node)
    }
}
