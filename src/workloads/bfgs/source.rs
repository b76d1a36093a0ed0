//! The `[data]` table, and the rows that it names.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize};

use super::data::touchstone::{self, is_touchstone};
use super::data::{Frame, filter};
use crate::data::table::{Table, find_column};
use crate::error::{Error, Result};
use crate::hash;
use crate::settings::{Label, Node, NonEmpty, field};
use crate::workloads::Absent;

const BUILT_IN: &str = "filter";
const USUAL_FILE_COLUMN: &str = "file";
const TABLE_ENDINGS: [&str; 4] = [".csv", ".csv.gz", ".tsv", ".tsv.gz"];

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
    inputs: Option<NonEmpty<Label>>,
    targets: Option<NonEmpty<Label>>,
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
            file_column: None,
            test_fraction: 0.2,
            designs: 128,
            frequencies: 40,
            sampled: None,
        }
    }
}

fn test_fraction<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    field::between(from, 0.0, 0.99)
}

pub struct DataSet {
    pub inputs: Frame,
    pub targets: Frame,
    pub test_rows: usize,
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
        if let Some(path) = node.get("path") {
            return Ok(Self { source: path.label()?, ..source });
        }
        node.get("name").map_or(Ok(()), |name| name.choice(&[(BUILT_IN, ())]))?;
        Ok(Self { sampled: Some([source.designs, source.frequencies]), ..source })
    }

    pub fn is_synthetic(&self) -> bool {
        self.path.is_none()
    }

    /// `node` is the table that this was read from.
    pub fn load(&self, node: &Node) -> Result<DataSet> {
        node.get("path").map_or(Ok(()), |path| Absent::check(node.get("if_absent"), path))?;
        let (frame, usual_inputs) = match (&self.path, self.sampled.unwrap_or_default()) {
            (Some(path), _) => self.read_file(&sole_table(path)?, node)?,
            (None, [designs, frequencies]) => (filter::sample(designs, frequencies), filter::INPUT_COUNT),
        };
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

        let rows = frame.rows();
        let test_rows =
            ((rows as f64 * self.test_fraction).round() as usize).max(usize::from(self.test_fraction > 0.0));
        if test_rows >= rows {
            return Err(node.error(format!(
                "none of the {rows} rows is left to train on; lower `test_fraction`, or use more data"
            )));
        }
        let hash = hash::digest(chosen.iter().map(|&at| bytemuck::cast_slice::<_, u8>(&frame.columns[at])));
        let [inputs, targets] = [inputs, targets].map(|places| Frame {
            names: places.iter().map(|&at| frame.names[at].clone()).collect(),
            columns: places.iter().map(|&at| frame.columns[at].clone()).collect(),
        });
        Ok(DataSet { inputs, targets, test_rows, hash })
    }

    /// Also returns how many of the columns are inputs unless the settings say otherwise.
    fn read_file(&self, path: &Path, node: &Node) -> Result<(Frame, usize)> {
        if is_touchstone(path) {
            return Ok((touchstone::read(path)?, 1));
        }
        let file_column = self.file_column.as_ref().map_or(USUAL_FILE_COLUMN, |name| &name.0);
        let named: Vec<&str> =
            self.inputs.iter().chain(&self.targets).flat_map(|names| &names.0).map(|name| name.0.as_str()).collect();
        let table = Table::read(path, &[&named[..], &[file_column]].concat())?;
        let is_whole =
            self.targets.as_ref().is_some_and(|targets| targets.0.iter().all(|name| table.column(&name.0).is_ok()));
        if self.file_column.is_some() || (!is_whole && table.column(file_column).is_ok()) {
            let files = table.column(file_column)?;
            let is_wanted = |&at: &usize| match self.inputs {
                Some(_) => named.iter().any(|name| table.column(name) == Ok(at)),
                None => at != files && !table.names()[at].is_empty(),
            };
            let parameters: Vec<usize> = (0..table.names().len()).filter(is_wanted).collect();
            let folder = path.parent().unwrap_or(Path::new(""));
            return Ok((touchstone::read_family(&table, files, &parameters, folder)?, parameters.len() + 1));
        }
        if self.inputs.is_none() || self.targets.is_none() {
            let (path, names) = (path.display(), table.names().iter().take(40).cloned().collect::<Vec<_>>().join(", "));
            return Err(node.error(format!(
                "a table needs `inputs` and `targets`; add them as lists. The columns of {path} are: {names}"
            )));
        }
        let mut columns = named.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
        columns.sort_unstable();
        columns.dedup();
        Ok((
            Frame {
                names: columns.iter().map(|&at| table.names()[at].clone()).collect(),
                columns: table.numbers(&columns)?,
            },
            0,
        ))
    }
}

/// A folder stands for the one table in it.
fn sole_table(path: &Path) -> Result<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return Ok(path.into()) };
    let is_table =
        |path: &PathBuf| TABLE_ENDINGS.iter().any(|ending| path.to_string_lossy().to_lowercase().ends_with(ending));
    match &entries.filter_map(|entry| Some(entry.ok()?.path())).filter(is_table).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        tables => Err(Error::in_file(
            path,
            format!(
                "is a folder with {} tables; name one file. A family of Touchstone files needs a CSV table with a `file` column",
                tables.len()
            ),
        )),
    }
}
