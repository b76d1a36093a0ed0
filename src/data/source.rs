//! A user's set of labelled samples: what kind the path names, and its two splits.

use std::path::{Path, PathBuf};

use super::cifar::{self, Cifar};
use super::idx_folder::IdxSet;
use super::picture_folder::PictureFolder;
use super::sample_table::SampleTable;
use super::search::{Found, find};
use super::{Images, Levels, Options, Split};
use crate::error::{Error, Result};

pub struct Source {
    path: PathBuf,
    options: Options,
    format: Format,
}

enum Format {
    Idx(IdxSet),
    Cifar(Cifar),
    Pictures(PictureFolder),
    Table(SampleTable),
}

impl Source {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let found = find(path, options)?;
        let is_table = matches!(found, Found::Table(..));
        let can_be_cut = is_table || matches!(found, Found::Pictures(_));
        for (key, is_misplaced) in [
            ("transpose", options.transpose.is_some() && !matches!(found, Found::Idx(_))),
            ("test_fraction", options.test_fraction.is_some() && !can_be_cut),
            ("values", options.values.is_some() && !can_be_cut),
            ("label", options.label.is_some() && !is_table),
            ("inputs", options.inputs.is_some() && !is_table),
            ("test_path", options.test_path.is_some() && !is_table),
        ] {
            if is_misplaced {
                return Err(Error::in_file(path, format!("is a kind of data that takes no `{key}`; remove that key")));
            }
        }
        let format = match found {
            Found::Idx(set) => Format::Idx(set),
            Found::Cifar(set) => Format::Cifar(set),
            Found::Pictures(folder) => Format::Pictures(PictureFolder::open(&folder, options)?),
            Found::Table(file, test) => {
                Format::Table(SampleTable::read(&file, options.test_path.as_deref().or(test.as_deref()), options)?)
            }
        };
        Ok(Self { path: path.into(), options: options.clone(), format })
    }

    /// Keeps at most the first `limit` samples.
    pub fn load(&self, split: Split, limit: Option<usize>) -> Result<Images> {
        let images = match &self.format {
            Format::Idx(set) => set.load(split, limit, self.options.transpose)?,
            Format::Cifar(set) => set.load(split, limit)?,
            Format::Pictures(set) => set.load(split, limit)?,
            Format::Table(set) => set.load(split, limit),
        };
        if let Some(shape) = self.options.shape.filter(|&shape| shape != images.shape()) {
            let fault = format!("has images of {}, and not {shape}; remove `shape`", images.shape());
            return Err(Error::in_file(&self.path, fault));
        }
        if images.count() == 0 {
            let purpose = if split == Split::Train { "training" } else { "testing" };
            return Err(Error::in_file(
                &self.path,
                format!("leaves no samples for {purpose}; add some, or set `test_fraction`"),
            ));
        }
        Ok(match &self.options.classes {
            Some(names) => images.named(names.clone()),
            None => images,
        })
    }

    /// How many classes there are, if they got their numbers only from the names that this set happens to have.
    pub fn classes_found(&self) -> Option<usize> {
        match &self.format {
            Format::Pictures(set) => Some(set.class_count()),
            Format::Table(set) => set.class_count(),
            Format::Idx(_) | Format::Cifar(_) => None,
        }
        .filter(|_| self.options.classes.is_none())
    }

    /// What each channel's bytes stand for, unless they are pixels.
    pub fn levels(&self) -> Option<&[Levels]> {
        match &self.format {
            Format::Table(set) => set.levels.as_deref(),
            _ => None,
        }
    }

    /// What the user may not expect of the set.
    pub fn warnings(&self) -> Vec<String> {
        let path = self.path.display();
        match &self.format {
            Format::Cifar(Cifar { batches: batches @ 1..cifar::TRAINING_BATCHES, .. }) => {
                vec![format!("the data in {path} has only {batches} of CIFAR-10's five training batches")]
            }
            Format::Pictures(set) => set.warnings.clone(),
            Format::Table(set) => {
                let remedy =
                    if self.options.only_tested { "" } else { "; `test_fraction` would test on training rows instead" };
                let unscored = set
                    .unlabelled
                    .as_ref()
                    .map(|file| format!("the file {} has no labels, so it is not scored{remedy}", file.display()));
                let lone = set.lone_class().map(|name| {
                    format!("only one row of {path} has the label {name:?}; check that it is no misspelling")
                });
                unscored.into_iter().chain(lone).collect()
            }
            _ => Vec::new(),
        }
    }
}
