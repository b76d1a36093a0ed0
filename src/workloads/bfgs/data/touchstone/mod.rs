//! Touchstone files of versions 1 and 2, as S-parameters.

mod convert;
mod header;
mod parse;
#[cfg(test)]
mod tests;

use std::path::Path;

use num_complex::Complex64;

use super::frame::Frame;
use crate::data::table::Table;
use crate::data::text_file;
use crate::error::{Error, Result};

pub const FREQUENCY: &str = "freq_hz";

#[derive(Debug, Clone, PartialEq)]
struct Sweep {
    /// Each port's reference impedance, in ohms.
    references: Vec<Complex64>,
    hertz: Vec<f64>,
    /// For each frequency, the matrix row by row.
    parameters: Vec<Complex64>,
}

/// By its name: `.ts`, or such as `.s2p`, with or without `.gz`.
pub fn is_touchstone(path: &Path) -> bool {
    extension(path) == "ts" || ports_in_name(path).is_some()
}

fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.').unwrap_or_default().1.to_owned()
}

fn ports_in_name(path: &Path) -> Option<usize> {
    extension(path).strip_prefix(['s', 'y', 'z', 'g', 'h'])?.strip_suffix('p')?.parse().ok()
}

fn read_sweep(path: &Path) -> Result<Sweep> {
    parse::parse(&text_file::read(path)?, ports_in_name(path)).map_err(|fault| Error::in_file(path, fault))
}

/// A row to a frequency.
pub fn read(path: &Path) -> Result<Frame> {
    Ok(read_sweep(path)?.frame())
}

/// A row to a file and frequency. In `table`, the column `files` names each file, from `folder`, and the
/// columns `parameters` hold its design.
pub fn read_family(table: &Table, files: usize, parameters: &[usize], folder: &Path) -> Result<Frame> {
    let mut designs = vec![Vec::new(); parameters.len()];
    let mut family: Option<Sweep> = None;
    table.for_each_row(|row| {
        let sweep = read_sweep(&folder.join(row.text(files)?)).map_err(|fault| row.cell_fault(files, fault))?;
        for (&column, values) in parameters.iter().zip(&mut designs) {
            values.extend(std::iter::repeat_n(row.number(column)?, sweep.hertz.len()));
        }
        match &mut family {
            None => family = Some(sweep),
            Some(family) if family.references == sweep.references => {
                family.hertz.extend(sweep.hertz);
                family.parameters.extend(sweep.parameters);
            }
            Some(family) => {
                let fault =
                    format!("has {}, but the first file has {}; use files that agree", sweep.ports(), family.ports());
                return Err(row.cell_fault(files, fault));
            }
        }
        Ok(())
    })?;
    let mut frame = family.expect("a table has rows").frame();
    frame.names.splice(0..0, parameters.iter().map(|&at| table.names()[at].clone()));
    frame.columns.splice(0..0, designs);
    Ok(frame)
}

impl Sweep {
    /// The frequency, and then each parameter's real and imaginary part.
    fn frame(self) -> Frame {
        let ports = self.references.len();
        let mut frame = Frame { names: vec![FREQUENCY.into()], columns: vec![self.hertz] };
        for at in 0..ports * ports {
            let name = format!("s{}{}{}", at / ports + 1, if ports > 9 { "_" } else { "" }, at % ports + 1);
            let values = self.parameters[at..].iter().step_by(ports * ports);
            frame.names.extend([format!("{name}_re"), format!("{name}_im")]);
            frame
                .columns
                .extend([values.clone().map(|value| value.re).collect(), values.map(|value| value.im).collect()]);
        }
        frame
    }

    fn ports(&self) -> String {
        let ohms =
            self.references.iter().map(|ohms| if ohms.im == 0.0 { ohms.re.to_string() } else { ohms.to_string() });
        format!("ports of {} Ω", ohms.collect::<Vec<_>>().join(", "))
    }
}
