//! The `[data]` table, and the rows that it names.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::data::touchstone::{self, is_touchstone};
use super::data::{Frame, filter};
use crate::data::table::{Table, find_column};
use crate::error::{Error, Result};
use crate::hash;
use crate::settings::Node;
use crate::workloads::Absent;

const KEYS: [&str; 9] =
    ["name", "path", "if_absent", "inputs", "targets", "file_column", "test_fraction", "designs", "frequencies"];
const USUAL_FILE_COLUMN: &str = "file";
const TABLE_ENDINGS: [&str; 4] = [".csv", ".csv.gz", ".tsv", ".tsv.gz"];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Source {
    /// The built-in set's name, or the path as it was written.
    source: String,
    #[serde(skip)]
    path: Option<PathBuf>,
    inputs: Option<Vec<String>>,
    targets: Option<Vec<String>>,
    file_column: Option<String>,
    test_fraction: f64,
    /// The built-in filter's designs and frequencies.
    sampled: Option<[usize; 2]>,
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
        let table = node.table(&KEYS)?;
        table.optional("if_absent", Node::text)?;
        let path = table.optional("path", Node::path)?;
        let source = match (table.get("path"), table.get("name")) {
            (Some(path), _) => path.label()?,
            (None, Some(name)) => name.choice(&[("filter", "filter")])?.into(),
            (None, None) => "filter".into(),
        };
        let names = |list: &Node| list.filled_list()?.iter().map(Node::label).collect();
        let designs = table.optional("designs", |node| node.integer(1..=100_000))?.unwrap_or(128);
        let frequencies = table.optional("frequencies", |node| node.integer(1..=1000))?.unwrap_or(40);
        Ok(Self {
            source,
            inputs: table.optional("inputs", names)?,
            targets: table.optional("targets", names)?,
            file_column: table.optional("file_column", Node::label)?,
            test_fraction: table.optional("test_fraction", |node| node.between(0.0, 0.99))?.unwrap_or(0.2),
            sampled: path.is_none().then_some([designs, frequencies]),
            path,
        })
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
        let file_column = self.file_column.as_deref().unwrap_or(USUAL_FILE_COLUMN);
        let named: Vec<&str> = self.inputs.iter().chain(&self.targets).flatten().map(String::as_str).collect();
        let table = Table::read(path, &[&named[..], &[file_column]].concat())?;
        let is_whole =
            self.targets.as_ref().is_some_and(|targets| targets.iter().all(|name| table.column(name).is_ok()));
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
