//! The `laplace` workload: red-black Gauss-Seidel sweeps of Laplace's equation, on one card or split over several.

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;

use std::f64::consts::PI;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::simple::{
    Array, Benchmark, Checked, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem, picture, within,
};
use crate::cpu::ThreadPool;
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::data::table::Table;
use crate::error::{Error, Result};
use crate::settings::field;
use crate::store::{Figure, Quantity};
use crate::target::{Engine, usable_threads};
use crate::{hash, text};

const HANDWRITTEN: &str = "handwritten";
/// A sum of four stays finite.
const LARGEST: f64 = 1e300;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    /// Of the inner points.
    #[serde(deserialize_with = "picture::size")]
    size: Option<[usize; 2]>,
    #[serde(deserialize_with = "field::whole::<1, 10_000_000, _, _>")]
    sweeps: usize,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { size: None, sweeps: 100 }
    }
}

/// Its sides count the fixed edges.
#[derive(Clone, Copy)]
struct Sweeps {
    width: usize,
    rows: usize,
    count: usize,
}

#[derive(Clone)]
pub struct Laplace {
    sweeps: Sweeps,
    /// A file's name and values.
    start: Option<Arc<(String, Vec<f64>)>>,
}

fn read(path: &Path) -> Result<(usize, Vec<f64>)> {
    let (table, mut values) = (Table::read(path, &[], None)?, Vec::new());
    let columns = table.others(&[]);
    table.for_each_row(|row| {
        columns.iter().try_for_each(|&column| match row.number(column)? {
            value if value.abs() > LARGEST => Err(row.cell_fault(column, "passes 10³⁰⁰; scale the grid down")),
            value => Ok(value).map(|value| values.push(value)),
        })
    })?;
    if columns.len() < 3 || values.len() < 3 * columns.len() {
        return Err(Error::in_file(
            path,
            "has no inner point; give at least 3 rows of 3 numbers, whose edges stay fixed",
        ));
    }
    Ok((columns.len(), values))
}

impl Benchmark for Laplace {
    type Data = Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("one point", "parameters = { size = 1, sweeps = 1 }"),
        ("one row", "parameters = { size = [1201, 1], sweeps = 5 }"),
        ("one column", "parameters = { size = [1, 77], sweeps = 60 }"),
        ("odd sides", "parameters = { size = [531, 97], sweeps = 63 }"),
        ("even sides", "parameters = { size = [238, 300], sweeps = 168 }"),
    ];
    const BENCHES: &[(&str, &str)] = &[("2048", "parameters = { size = 2048, sweeps = 16 }")];
    const VARIANTS: &[(Engine, &str)] = &[(Engine::Tuned, HANDWRITTEN)];
    const SPLITS: bool = true;

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::lower("residual", "Largest gap to the neighbours' mean")]
    }

    fn new(data: &Data, &Parameters { size, sweeps: count }: &Parameters) -> Result<Self> {
        let Some(path) = &data.path else {
            let [width, rows] = size.unwrap_or([1024; 2]).map(|inner| inner + 2);
            return Ok(Self { sweeps: Sweeps { width, rows, count }, start: None });
        };
        let (width, values) = read(path)?;
        Ok(Self {
            sweeps: Sweeps { width, rows: values.len() / width, count },
            start: Some(Arc::new((text::name_of(path), values))),
        })
    }
}

impl Problem for Laplace {
    fn outline(&self) -> Outline {
        let Sweeps { width, rows, count } = self.sweeps;
        let origin = self.start.as_ref().map_or(String::new(), |start| format!(" of {}", start.0));
        let items = ((width - 2) * (rows - 2)).saturating_mul(count);
        Outline {
            summary: format!("{count} sweeps of {}×{} inner points{origin}", width - 2, rows - 2),
            data_hash: hash::digest(
                self.start
                    .iter()
                    .flat_map(|start| [&width.to_le_bytes(), bytemuck::cast_slice(&start.1)].map(<[u8]>::to_vec)),
            ),
            inputs: vec![Layout::of::<f64>("start", &[rows, width])],
            outputs: vec![Layout::of::<f64>("grid", &[rows, width])],
            working_bytes: 17.0 * (width * rows) as f64,
            items,
            uses_float64: true,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        let (Sweeps { width, rows, .. }, start) = (self.sweeps, inputs[0].values_mut::<f64>());
        match &self.start {
            Some(given) => start.copy_from_slice(&given.1),
            None => {
                (1..width - 1).for_each(|x| start[(rows - 1) * width + x] = (PI * x as f64 / (width - 1) as f64).sin())
            }
        }
        cpu::Textbook::new(self.sweeps).run(&ThreadPool::new(usable_threads())?, start, expected[0].values_mut());
        Ok(())
    }

    fn check_peer(&self, inputs: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        within::<f64>(
            &expected[0],
            &outputs[0],
            1e-12 * largest(inputs[0].values()),
            "10⁻¹² of the largest start value",
        )
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        cpu::engine(engine, level, self.sweeps).with_short_loops(engine)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.sweeps)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, &modules[0], arrays, self.sweeps)
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        let rows = Vec::from_iter(outputs[0].values::<f64>().chunks(self.sweeps.width));
        let of_row = |[above, row, below]: &[&[f64]; 3]| {
            let gap = |x: usize| (cpu::mean(above[x], below[x], row[x - 1], row[x + 1]) - row[x]).abs();
            (1..row.len() - 1).map(gap).fold(0.0, f64::max)
        };
        vec![rows.array_windows().map(of_row).fold(0.0, f64::max)]
    }

    fn figure(&self, outputs: &[Array]) -> Option<Figure> {
        let (Sweeps { width, rows, .. }, grid) = (self.sweeps, outputs[0].values::<f64>());
        let scale = 255.0 / largest(grid);
        Some(picture::figure("The grid's magnitudes", [width, rows], |x, y| (scale * grid[y * width + x].abs()) as u8))
    }

    fn prefix(&self, updates: usize) -> Option<Box<dyn Problem>> {
        let Sweeps { width, rows, count } = self.sweeps;
        let count = count.min(updates.div_ceil((width - 2) * (rows - 2)));
        Some(Box::new(Self { sweeps: Sweeps { count, ..self.sweeps }, ..self.clone() }))
    }
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| value.abs().max(largest))
}
