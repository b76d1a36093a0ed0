//! One experiment's folder, locked and open for writing.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::files::{self, FIGURES, KEPT, RUN, SET_ASIDE, SUPERSEDED};
use super::load::Stored;
use super::write::Layout;
use super::{Attachment, Figure, Lock, Results, Run, Trial, check_records};
use crate::error::Result;
use crate::text::name_of;

pub struct Folder {
    pub(super) path: PathBuf,
    pub(super) stored: Stored,
    layout: Layout,
    pending_warnings: Vec<String>,
    /// Where this run puts earlier trials, once it has copied the records there.
    aside: Option<PathBuf>,
    _lock: Lock,
}

impl Folder {
    /// Takes the folder for `stored`. Nothing is written yet.
    pub(super) fn lock(path: &Path, stored: Stored) -> Result<Self> {
        check_records(path)?;
        let (layout, lock) = (Layout::new(&stored.run.experiment, stored.trials.iter()), Lock::take(path)?);
        Ok(Self { path: path.into(), stored, layout, pending_warnings: Vec::new(), aside: None, _lock: lock })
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

    /// Stores one seed's trials at once, with the attempts that they replace. Their attachments must come first,
    /// since this is what makes them count.
    pub fn add(&mut self, trials: Vec<Trial>, superseded: Vec<Trial>) -> Result<()> {
        let warns = trials.iter().any(|trial| trial.timed.is_some()) && !self.pending_warnings.is_empty();
        if warns {
            self.stored.run.warnings.append(&mut self.pending_warnings);
        }
        if warns || trials.iter().any(Trial::is_wrong) {
            self.write_json(RUN, &self.stored.run, serde_json::to_vec_pretty)?;
        }
        let has_files = superseded.is_empty() || !self.stored.superseded.is_empty();
        let can_append = has_files && trials.iter().chain(&superseded).all(|trial| self.layout.holds(trial));
        if can_append {
            for (tables, trials) in [(SUPERSEDED, &superseded), (KEPT, &trials)] {
                let additions = self.layout.files(tables, trials, false).into_iter();
                let mut additions = additions.filter(|(_, rows)| !rows.is_empty());
                additions.try_for_each(|(name, rows)| files::append(&self.path.join(name), &rows))?;
            }
        }
        self.stored.trials.extend(trials);
        self.stored.superseded.extend(superseded);
        if can_append { Ok(()) } else { self.write_tables() }
    }

    /// Sets aside stored trials that are about to be timed again, and returns where to.
    pub fn retire(&mut self, is_chosen: impl Fn(&Trial) -> bool) -> Result<PathBuf> {
        let leaving: Vec<Trial> = self.stored.trials.extract_if(.., |trial| is_chosen(trial)).collect();
        let aside = self.set_aside(&leaving)?;
        self.stored.drop_stray_attempts();
        self.write_tables().map(|()| aside)
    }

    pub fn attach(&self, kind: Attachment, trial: &Trial, content: &[u8]) -> Result<()> {
        kind.check_writable(&self.path, trial)?;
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

    /// Moves the `leaving` trials' files to this run's numbered folder.
    pub(super) fn set_aside(&mut self, leaving: &[Trial]) -> Result<PathBuf> {
        let files = leaving.iter().flat_map(|trial| Attachment::ALL.map(|kind| (kind, kind.path(&self.path, trial))));
        self.move_aside(files.collect())
    }

    /// Sets aside a folder whose records cannot be read, and so do not say which trials have files.
    pub(super) fn set_aside_all(&mut self) -> Result<PathBuf> {
        let listed = |kind: Attachment| {
            let entries = fs::read_dir(self.path.join(kind.subfolder())).into_iter().flatten().flatten();
            entries.map(move |entry| (kind, entry.path()))
        };
        self.move_aside(Attachment::ALL.into_iter().flat_map(listed).collect())
    }

    fn move_aside(&mut self, attachments: Vec<(Attachment, PathBuf)>) -> Result<PathBuf> {
        let aside = self.aside.take().map_or_else(|| self.copy_records(), Ok)?;
        for (kind, file) in attachments.iter().filter(|(kind, file)| kind.is_ours(&self.path, file)) {
            let folder = aside.join(kind.subfolder());
            let moved = fs::create_dir_all(&folder).and_then(|()| fs::rename(file, folder.join(name_of(file))));
            moved.map_err(|error| files::unwritable(&folder, error))?;
        }
        Ok(self.aside.insert(aside).clone())
    }

    /// Returns the new numbered folder that holds the copies.
    fn copy_records(&self) -> Result<PathBuf> {
        let mut numbered = (1u64..).map(|number| self.path.join(SET_ASIDE).join(number.to_string()));
        let aside = numbered.find(|folder| folder.symlink_metadata().is_err()).expect("the numbers do not end");
        let names = [RUN, FIGURES].into_iter().chain(KEPT.names()).chain(SUPERSEDED.names());
        let mut present = names.filter(|name| self.path.join(name).exists());
        fs::create_dir_all(&aside)
            .and_then(|()| present.try_for_each(|name| fs::copy(self.path.join(name), aside.join(name)).map(drop)))
            .map_err(|error| files::unwritable(&aside, error))?;
        Ok(aside)
    }

    fn write_tables(&mut self) -> Result<()> {
        let Stored { run, trials, superseded, .. } = &self.stored;
        self.layout = Layout::new(&run.experiment, trials.iter().chain(superseded));
        let has_attempts = !superseded.is_empty() || self.path.join(SUPERSEDED.trials).exists();
        let attempts = has_attempts.then(|| self.layout.files(SUPERSEDED, superseded, true));
        let mut tables = attempts.into_iter().flatten().chain(self.layout.files(KEPT, trials, true));
        tables.try_for_each(|(name, content)| files::replace(&self.path.join(name), &content))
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
