//! A user's set of labelled samples: what kind the path names, and its two splits.

use std::fs;
use std::path::{Path, PathBuf};

use super::cifar::{self, Cifar};
use super::idx_folder::IdxSet;
use super::listing::{Listing, name_of};
use super::picture_folder::PictureFolder;
use super::{Images, Shape, Split};
use crate::error::{Error, Result};

const DEFAULT_TEST_FRACTION: f64 = 0.2;
/// torchvision keeps a set two folders down, in `MNIST/raw`.
const SEARCH_DEPTH: usize = 2;
const MOST_LISTED: usize = 8;

/// How the files are to be read, where they do not say so themselves.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    pub shape: Option<Shape>,
    /// The classes' names, in the order of the network's outputs.
    pub classes: Option<Vec<String>>,
    pub transpose: Option<bool>,
    pub values: Option<Values>,
    pub test_fraction: Option<f64>,
    /// Nothing is trained, so a set that has no splits is all for testing.
    pub only_tested: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Values {
    /// Whole numbers from 0 to 255, which a network divides by 255.
    Pixels,
    /// Any numbers, provided that bytes can hold them exactly.
    Exact,
    /// Any numbers, rounded to 256 levels.
    Rounded,
}

pub struct Source {
    path: PathBuf,
    options: Options,
    format: Format,
}

enum Format {
    Idx(IdxSet),
    Cifar(Cifar),
    Pictures(PictureFolder),
}

/// A set that has been noticed but not yet read.
enum Find {
    Ready(Format),
    Pictures,
}

impl Options {
    /// The share of a set with no splits that is kept for testing.
    pub(super) fn held_out(&self) -> f64 {
        self.test_fraction.unwrap_or(if self.only_tested { 1.0 } else { DEFAULT_TEST_FRACTION })
    }
}

impl Source {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let metadata = fs::metadata(path)
            .map_err(|error| Error::in_file(path, format!("cannot be read ({error}); check the path")))?;
        let format = match if metadata.is_dir() { search(path)? } else { identify(path)? } {
            (_, Find::Ready(format)) => format,
            (folder, Find::Pictures) => Format::Pictures(PictureFolder::open(&folder, options)?),
        };
        let (is_idx, has_fixed_splits) =
            (matches!(format, Format::Idx(_)), matches!(format, Format::Idx(_) | Format::Cifar(_)));
        for (key, is_misplaced) in [
            ("transpose", options.transpose.is_some() && !is_idx),
            ("test_fraction", options.test_fraction.is_some() && has_fixed_splits),
        ] {
            if is_misplaced {
                return Err(Error::in_file(path, format!("is a kind of data that takes no `{key}`; remove that key")));
            }
        }
        Ok(Self { path: path.into(), options: options.clone(), format })
    }

    /// Keeps at most the first `limit` samples.
    pub fn load(&self, split: Split, limit: Option<usize>) -> Result<Images> {
        let images = match &self.format {
            Format::Idx(set) => set.load(split, limit, self.options.transpose)?,
            Format::Cifar(set) => set.load(split, limit)?,
            Format::Pictures(set) => set.load(split, limit)?,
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
            Format::Idx(_) | Format::Cifar(_) => None,
        }
        .filter(|_| self.options.classes.is_none())
    }

    /// What the user may not expect of the set.
    pub fn warning(&self) -> Option<String> {
        match &self.format {
            Format::Cifar(Cifar { batches: batches @ 1..cifar::TRAINING_BATCHES, .. }) => {
                Some(format!("{} has only {batches} of CIFAR-10's five training batches", self.path.display()))
            }
            _ => None,
        }
    }
}

/// The set that a file belongs to.
fn identify(file: &Path) -> Result<(PathBuf, Find)> {
    let (folder, name) = (file.parent().unwrap_or(Path::new("")), name_of(file));
    let has_file = |set: &IdxSet| set.files.iter().any(|other| name_of(other) == name);
    if let Some(set) = IdxSet::find_all(folder, &Listing::of(folder)?).into_iter().find(has_file) {
        return Ok((file.into(), Find::Ready(Format::Idx(set))));
    }
    if is_archive(file) {
        return Err(Error::in_file(file, "is an archive; unpack it, and name the folder"));
    }
    Err(Error::in_file(file, "is not a set of samples; name the folder that holds the set"))
}

/// The one set that lies least deep in `top`.
fn search(top: &Path) -> Result<(PathBuf, Find)> {
    let mut level = vec![(top.to_owned(), Listing::of(top)?)];
    let archive = level[0].1.files.iter().find(|file| is_archive(file)).map(|file| name_of(file));
    for _ in 0..=SEARCH_DEPTH {
        let mut finds = Vec::new();
        for (folder, listing) in &level {
            finds.extend(finds_in(folder, listing)?);
        }
        if finds.len() > 1 {
            let places: Vec<_> = finds.iter().take(MOST_LISTED).map(|(place, _)| place.display().to_string()).collect();
            return Err(Error::in_file(
                top,
                format!("holds {} sets; name one, such as {}", finds.len(), places.join(" or ")),
            ));
        }
        if let Some(only) = finds.pop() {
            return Ok(only);
        }
        let inner = level.into_iter().flat_map(|(_, listing)| listing.folders);
        level = inner.filter_map(|folder| Listing::of(&folder).ok().map(|listing| (folder, listing))).collect();
    }
    let remedy = archive.map_or("name the folder that does".into(), |archive| format!("unpack {archive}"));
    let kinds = "train-images-idx3-ubyte and its fellows, nor CIFAR-10's data_batch_1.bin, nor a folder of pictures for each class";
    Err(Error::in_file(top, format!("holds neither {kinds}; {remedy}")))
}

/// Each with the path that names it alone.
fn finds_in(folder: &Path, listing: &Listing) -> Result<Vec<(PathBuf, Find)>> {
    let idx_sets = IdxSet::find_all(folder, listing).into_iter();
    let mut finds: Vec<_> = idx_sets.map(|set| (set.files[0].clone(), Find::Ready(Format::Idx(set)))).collect();
    if finds.is_empty() {
        let cifar = Cifar::find(folder, listing)?.map(|set| Find::Ready(Format::Cifar(set)));
        let find = cifar.or_else(|| PictureFolder::is_here(listing).then_some(Find::Pictures));
        finds.extend(find.map(|find| (folder.into(), find)));
    }
    Ok(finds)
}

fn is_archive(file: &Path) -> bool {
    let name = name_of(file).to_lowercase();
    [".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar"].iter().any(|ending| name.ends_with(ending))
}
