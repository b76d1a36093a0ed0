//! Which set of samples a path names, told from the names of its files.

use std::fs;
use std::path::{Path, PathBuf};

use super::cifar::Cifar;
use super::idx_folder::IdxSet;
use super::listing::{self, Listing};
use super::picture_folder::PictureFolder;
use super::{Options, array, array_set, sample_table};
use crate::error::{Error, Result};
use crate::text::name_of;

/// torchvision keeps a set two folders down, in `MNIST/raw`.
const SEARCH_DEPTH: usize = 2;
const MOST_LISTED: usize = 8;

/// A set that has not yet been read.
pub enum Found {
    Idx(IdxSet),
    Cifar(Cifar),
    Pictures(PathBuf),
    Arrays(Vec<PathBuf>),
    /// With its table for testing, if it has one.
    Table(PathBuf, Option<PathBuf>),
}

pub fn find(path: &Path, options: &Options) -> Result<Found> {
    let metadata = fs::metadata(path)
        .map_err(|error| Error::in_file(path, format!("cannot be read ({error}); check the path")))?;
    if metadata.is_dir() {
        return search(path, options);
    }
    if is_archive(path) {
        return Err(Error::in_file(path, "is an archive; unpack it, and name the folder"));
    }
    let (folder, name) = (path.parent().unwrap_or(Path::new("")), name_of(path));
    let mut answers = options.label.iter().chain(options.targets.iter().flatten());
    if array::is_array(path) && answers.clone().all(|column| column.name().is_some()) {
        return Ok(Found::Arrays(
            Listing::of(folder)?.files.into_iter().filter(|file| array::is_array(file)).collect(),
        ));
    }
    if array_set::is_numpy(path) && !array::is_array(path) {
        return Ok(Found::Arrays(vec![path.into()]));
    }
    if answers.next().is_some()
        || sample_table::is_table(path)
        || listing::has_extension(path, &["txt", "tab", "dat", "data"])
    {
        return Ok(Found::Table(path.into(), None));
    }
    let has_file = |set: &IdxSet| set.files.iter().any(|other| name_of(other) == name);
    IdxSet::find_all(folder, &Listing::of(folder)?).into_iter().find(has_file).map(Found::Idx).ok_or_else(|| {
        Error::in_file(
            path,
            "is not named like an IDX file, a NumPy file or a CSV table; name the set's folder, or set `label` if it is a table",
        )
    })
}

/// The one set that lies least deep in `top`.
fn search(top: &Path, options: &Options) -> Result<Found> {
    let mut level = vec![(top.to_owned(), Listing::of(top)?)];
    let remedy = level[0].1.files.iter().find_map(|file| match name_of(file) {
        name if is_archive(file) => Some(format!("unpack {name}")),
        name => sample_table::is_table(file).then(|| format!("to use {name}, name that file")),
    });
    for _ in 0..=SEARCH_DEPTH {
        let mut finds = Vec::new();
        for (folder, listing) in &level {
            finds.extend(finds_in(folder, listing, options)?);
        }
        if finds.len() > 1 {
            let places: Vec<_> =
                finds.iter().take(MOST_LISTED).map(|find| find.place().display().to_string()).collect();
            let could_be_classes = finds.iter().all(|find| matches!(find, Found::Pictures(_)));
            let or_else = if could_be_classes { ". If they are classes, list them in `classes`" } else { "" };
            return Err(Error::in_file(
                top,
                format!("holds {} sets; name one, such as {}{or_else}", finds.len(), places.join(" or ")),
            ));
        }
        if let Some(only) = finds.pop() {
            return Ok(only);
        }
        let inner = level.into_iter().flat_map(|(_, listing)| listing.folders);
        level = inner.filter_map(|folder| Listing::of(&folder).ok().map(|listing| (folder, listing))).collect();
    }
    let kinds = "train-images-idx3-ubyte, nor data_batch_1.bin, nor train.csv, nor .npy files, nor a folder of pictures for each class";
    Err(Error::in_file(
        top,
        format!("holds neither {kinds}; {}", remedy.as_deref().unwrap_or("name the folder that does")),
    ))
}

/// Tables and arrays come last, since other sets often have one beside them.
fn finds_in(folder: &Path, listing: &Listing, options: &Options) -> Result<Vec<Found>> {
    let idx_sets = IdxSet::find_all(folder, listing);
    Ok(if !idx_sets.is_empty() {
        idx_sets.into_iter().map(Found::Idx).collect()
    } else if let Some(set) = Cifar::find(folder, listing)? {
        vec![Found::Cifar(set)]
    } else if PictureFolder::is_here(listing, options.classes.as_deref()) {
        vec![Found::Pictures(folder.into())]
    } else {
        let arrays = Vec::from_iter(listing.files.iter().filter(|file| array_set::is_numpy(file)).cloned());
        match sample_table::find(listing) {
            tables if tables.is_empty() && !arrays.is_empty() => vec![Found::Arrays(arrays)],
            tables => tables.into_iter().map(|(file, test)| Found::Table(file, test)).collect(),
        }
    })
}

impl Found {
    /// The path that names this set alone.
    fn place(&self) -> &Path {
        match self {
            Self::Idx(IdxSet { files, .. }) | Self::Arrays(files) => &files[0],
            Self::Cifar(Cifar { folder: place, .. }) | Self::Pictures(place) | Self::Table(place, _) => place,
        }
    }
}

fn is_archive(file: &Path) -> bool {
    let name = name_of(file).to_lowercase();
    [".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar"].iter().any(|ending| name.ends_with(ending))
}
