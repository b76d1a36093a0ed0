//! A user's set of labelled samples: what kind the path names, and its two splits.

use std::path::{Path, PathBuf};

use super::cifar::{self, Cifar};
use super::idx_folder::IdxSet;
use super::listing::{self, Listing};
use super::picture_folder::PictureFolder;
use super::samples::Samples;
use super::search::{Found, find};
use super::table::Remarks;
use super::{Images, Options, Schema, Split, array_set, sample_table};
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
    Rows(Box<Samples>),
}

impl Source {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let found = find(path, options)?;
        let is_table = matches!(found, Found::Table(..));
        let is_rows = is_table || matches!(found, Found::Arrays(_));
        let can_be_cut = is_rows || matches!(found, Found::Pictures(_));
        for (key, is_misplaced) in [
            ("transpose", options.transpose.is_some() && !matches!(found, Found::Idx(_))),
            ("test_fraction", options.test_fraction.is_some() && !can_be_cut),
            ("values", options.values.is_some() && !can_be_cut),
            ("label", options.label.is_some() && !is_table),
            ("targets", options.targets.is_some() && !is_rows),
            ("missing", options.missing.is_some() && !is_table),
            ("encoding", options.encoding.is_some() && !is_table),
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
            Found::Arrays(files) => Format::Rows(array_set::read(path, &files, options)?.into()),
            Found::Table(file, test) => {
                let test = options.test_path.clone().or(test).filter(|_| options.test_fraction.is_none());
                let mut samples = sample_table::read(&file, test.as_deref(), options)?;
                if let Some(folder) = file.parent().filter(|_| path.is_dir()) {
                    let is_other = |other: &&PathBuf| **other != file && Some(*other) != test.as_ref();
                    let files = Listing::of(folder)?.files;
                    samples
                        .remarks
                        .warnings
                        .extend(listing::unread(files.iter().filter(is_other), "beside the tables that are"));
                }
                Format::Rows(samples.into())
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
            Format::Rows(set) => set.load(split, limit),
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
            Format::Rows(set) => {
                Some(set.schema.classes.len()).filter(|&count| count > 0 && self.options.trained.is_none())
            }
            Format::Idx(_) | Format::Cifar(_) => None,
        }
        .filter(|_| self.options.classes.is_none())
    }

    /// `None` unless the set is a table or arrays.
    pub fn schema(&self) -> Option<&Schema> {
        self.rows().map(|set| &set.schema)
    }

    /// The least and the greatest value of each channel, unless they are pixels.
    pub fn extents(&self) -> Option<Vec<[f64; 2]>> {
        self.rows()?.extents()
    }

    fn rows(&self) -> Option<&Samples> {
        if let Format::Rows(set) = &self.format { Some(set) } else { None }
    }

    pub fn remarks(&self) -> Remarks {
        let warnings = match &self.format {
            Format::Cifar(Cifar { batches: batches @ 1..cifar::TRAINING_BATCHES, .. }) => {
                vec![format!(
                    "the data in {} has only {batches} of CIFAR-10's five training batches",
                    self.path.display()
                )]
            }
            Format::Pictures(set) => set.warnings.clone(),
            Format::Rows(set) => return set.remarks.clone(),
            _ => Vec::new(),
        };
        Remarks { notes: Vec::new(), warnings }
    }
}
