//! One experiment's folder, locked and open for writing.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::files::{self, EPOCHS, FIGURES, RUN, SAMPLES, SET_ASIDE, TRIALS};
use super::load::Stored;
use super::write::Layout;
use super::{Attachment, Figure, Lock, Results, Run, Trial};
use crate::error::Result;
use crate::text::name_of;

pub struct Folder {
    pub(super) path: PathBuf,
    pub(super) stored: Stored,
    layout: Layout,
    pending_warnings: Vec<String>,
    _lock: Lock,
}

impl Folder {
    /// Takes the folder for `stored`. Nothing is written yet.
    pub(super) fn lock(path: &Path, stored: Stored) -> Result<Self> {
        let layout = Layout::new(&stored.run.experiment, &stored.trials);
        Ok(Self { path: path.into(), stored, layout, pending_warnings: Vec::new(), _lock: Lock::take(path)? })
    }

    pub fn run(&self) -> &Run {
        &self.stored.run
    }

    pub fn run_mut(&mut self) -> &mut Run {
        &mut self.stored.run
    }

    pub fn trials(&self) -> &[Trial] {
        &self.stored.trials
    }

    /// Records a warning with the next timed trial, since it says nothing of those already stored.
    pub fn warn_of_next_times(&mut self, warning: String) {
        self.pending_warnings.push(warning);
    }

    /// Stores a trial at once. Its attachments must come first, since this is what makes it count.
    pub fn add(&mut self, trial: Trial) -> Result<()> {
        if trial.timed.is_some() && !self.pending_warnings.is_empty() {
            self.stored.run.warnings.append(&mut self.pending_warnings);
            self.write_json(RUN, &self.stored.run, serde_json::to_vec_pretty)?;
        }
        let rows = self.layout.holds(&trial).then(|| self.layout.files(std::slice::from_ref(&trial), false));
        self.stored.trials.push(trial);
        match rows {
            Some(rows) => rows.iter().try_for_each(|(name, rows)| files::append(&self.path.join(name), rows)),
            None => self.write_tables(),
        }
    }

    pub fn attach(&self, kind: Attachment, trial: &Trial, content: &[u8]) -> Result<()> {
        files::replace(&kind.path(&self.path, trial), content)
    }

    pub fn attachment(&self, kind: Attachment, trial: &Trial) -> Option<Vec<u8>> {
        fs::read(kind.path(&self.path, trial)).ok()
    }

    pub fn set_figures(&mut self, case: &str, figures: Vec<Figure>) -> Result<()> {
        self.stored.figures.insert(case.into(), figures);
        self.stored.keep_best_figures();
        self.write_json(FIGURES, &self.stored.figures, serde_json::to_vec)
    }

    /// Writes everything, in order.
    pub fn save(&mut self) -> Result<()> {
        self.stored.sort();
        self.write_tables()?;
        self.write_json(FIGURES, &self.stored.figures, serde_json::to_vec)?;
        self.write_json(RUN, &self.stored.run, serde_json::to_vec_pretty)
    }

    pub fn into_results(self) -> Results {
        self.stored.into_results(name_of(&self.path))
    }

    /// Copies the records to a new numbered folder, and moves there the plots and the `leaving` trials' files.
    pub(super) fn set_aside(&self, leaving: &[Trial]) -> Result<PathBuf> {
        let mut number = 1;
        let aside = loop {
            let candidate = self.path.join(SET_ASIDE).join(number.to_string());
            if !candidate.exists() {
                break candidate;
            }
            number += 1;
        };
        let carry = || -> std::io::Result<()> {
            fs::create_dir_all(&aside)?;
            for name in [RUN, TRIALS, SAMPLES, EPOCHS, FIGURES].into_iter().filter(|name| self.path.join(name).exists())
            {
                fs::copy(self.path.join(name), aside.join(name))?;
            }
            for entry in fs::read_dir(&self.path)? {
                let entry = entry?;
                if entry.path().extension().is_some_and(|extension| extension == "svg") {
                    fs::rename(entry.path(), aside.join(entry.file_name()))?;
                }
            }
            for (kind, trial) in leaving.iter().flat_map(|trial| Attachment::ALL.map(|kind| (kind, trial))) {
                let (from, to) = (kind.path(&self.path, trial), kind.path(&aside, trial));
                if from.exists() {
                    to.parent().map(fs::create_dir_all).transpose()?;
                    fs::rename(from, to)?;
                }
            }
            Ok(())
        };
        carry().map_err(|error| files::unwritable(&aside, error))?;
        Ok(aside)
    }

    /// Sets aside a folder whose records cannot be read, and so whose trials' files cannot be told apart.
    pub(super) fn set_aside_all(&self) -> Result<PathBuf> {
        let aside = self.set_aside(&[])?;
        for name in Attachment::ALL.map(Attachment::subfolder).into_iter().filter(|name| self.path.join(name).exists())
        {
            fs::rename(self.path.join(name), aside.join(name)).map_err(|error| files::unwritable(&aside, error))?;
        }
        Ok(aside)
    }

    fn write_tables(&mut self) -> Result<()> {
        self.layout = Layout::new(&self.stored.run.experiment, &self.stored.trials);
        let tables = self.layout.files(&self.stored.trials, true);
        tables.iter().try_for_each(|(name, content)| files::replace(&self.path.join(name), content))
    }

    fn write_json<T: Serialize>(
        &self,
        name: &str,
        value: &T,
        encode: fn(&T) -> serde_json::Result<Vec<u8>>,
    ) -> Result<()> {
        let path = self.path.join(name);
        let mut content = encode(value).map_err(|error| files::unwritable(&path, error))?;
        content.push(b'\n');
        files::replace(&path, &content)
    }
}
