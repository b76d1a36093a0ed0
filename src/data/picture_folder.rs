//! Pictures in a folder for each class, with or without `train` and `test` folders above them.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::listing::Listing;
use super::picture::Picture;
use super::{Images, Options, Shape, Split, Values, classes, limits};
use crate::error::{Error, Result};
use crate::text::name_of;

/// Those that cannot be read are listed too, so that they are refused and not passed over.
const EXTENSIONS: [&str; 13] =
    ["png", "jpg", "jpeg", "jfif", "bmp", "gif", "webp", "tif", "tiff", "ppm", "pgm", "heic", "avif"];
const TRAIN_FOLDERS: [&str; 2] = ["train", "training"];
/// The earlier is preferred.
const TEST_FOLDERS: [&str; 5] = ["test", "testing", "val", "valid", "validation"];
/// Links may lead in a circle.
const DEEPEST: usize = 8;

type Labelled = Vec<(PathBuf, u32)>;

pub struct PictureFolder {
    folder: PathBuf,
    /// Training, then test.
    splits: [Labelled; 2],
    names: Vec<String>,
    shape: Shape,
    /// The picture whose size all must have, unless they are resized.
    model: Option<PathBuf>,
    may_round: bool,
}

impl PictureFolder {
    /// Whether this is the top of such a set: not a folder of one class, and not one above the top.
    pub fn is_here(listing: &Listing) -> bool {
        match split_folders(listing) {
            [None, None] => listing.folders.iter().filter(|folder| is_class(folder)).nth(1).is_some(),
            splits => splits.into_iter().flatten().any(has_classes),
        }
    }

    pub fn open(folder: &Path, options: &Options) -> Result<Self> {
        if options.values == Some(Values::Exact) {
            return Err(Error::in_file(folder, "holds pictures, whose `values` cannot be \"exact\"; remove that key"));
        }
        let listing = Listing::of(folder)?;
        let (first, second) = match split_folders(&listing) {
            [Some(train), Some(test)] => (train, Some(test)),
            [Some(only), None] | [None, Some(only)] => (only, None),
            [None, None] => (folder, None),
        };
        let names = match &options.classes {
            Some(names) => names.clone(),
            None => {
                let mut names: Vec<String> = Listing::of(first)?.folders.iter().map(|class| name_of(class)).collect();
                classes::sort_names(&mut names);
                names
            }
        };
        let all = labelled(first, &names)?;
        let splits = match second.filter(|_| options.test_fraction.is_none()) {
            Some(test) => [all, labelled(test, &names)?],
            None => classes::hold_out(&labels(&all), options.held_out())
                .map(|places| places.into_iter().map(|at| all[at].clone()).collect()),
        };

        let may_round = options.values == Some(Values::Rounded);
        let mut files = splits.iter().flatten().map(|(file, _)| file);
        let (shape, model) = match (options.shape, files.clone().next()) {
            (Some(shape), _) if [1, 3].contains(&shape.channels) => (shape, None),
            (None, Some(model)) => {
                let is_colour = files.find_map(|file| Some(Picture::is_colour(file)).filter(|is| *is != Ok(false)));
                let channels = if is_colour.transpose()?.is_some() { 3 } else { 1 };
                (Picture::read(model, may_round)?.shape(channels), Some(model.clone()))
            }
            _ => return Err(Error::in_file(folder, "holds pictures, so the first number of `shape` must be 1 or 3")),
        };
        Ok(Self { folder: folder.into(), splits, names, shape, model, may_round })
    }

    pub fn load(&self, split: Split, limit: Option<usize>) -> Result<Images> {
        let (all, shape) = (&self.splits[split as usize], self.shape);
        let order = classes::in_turns(&labels(all)).into_iter().take(limit.unwrap_or(usize::MAX));
        let chosen: Labelled = order.map(|at| all[at].clone()).collect();
        limits::check(chosen.len(), &[shape.channels, shape.height, shape.width]).map_err(|fault| {
            Error::in_file(&self.folder, format!("{fault}; set a smaller `shape`, or `train_limit` and `test_limit`"))
        })?;
        let mut pixels = vec![0; chosen.len() * shape.size()];
        let draw = |(planes, (file, _)): (&mut [u8], &(PathBuf, u32))| self.draw(file, planes).err();
        match pixels.par_chunks_mut(shape.size()).zip(&chosen).find_map_first(draw) {
            Some(fault) => Err(fault),
            None => Ok(Images::new(shape, pixels, labels(&chosen)).named(self.names.clone())),
        }
    }

    pub fn class_count(&self) -> usize {
        self.names.len()
    }

    fn draw(&self, file: &Path, planes: &mut [u8]) -> Result<()> {
        let picture = Picture::read(file, self.may_round)?;
        let (found, Shape { channels, height, width }) = (picture.shape(self.shape.channels), self.shape);
        if let Some(model) = self.model.as_ref().filter(|_| found != self.shape) {
            let fault = format!(
                "is {} high and {} wide, but {} is {height} and {width}; set `shape = [{channels}, {height}, {width}]` to resize all",
                found.height,
                found.width,
                model.display()
            );
            return Err(Error::in_file(file, fault));
        }
        picture.draw(self.shape, planes);
        Ok(())
    }
}

/// The folders for training and for testing. One alone, with no classes in it, is a class: `train` beside `bus`.
fn split_folders(listing: &Listing) -> [Option<&Path>; 2] {
    let named = |name: &&str| listing.folders.iter().find(|folder| name_of(folder).eq_ignore_ascii_case(name));
    match Vec::from_iter(TRAIN_FOLDERS.iter().chain(&TEST_FOLDERS).filter_map(named))[..] {
        [only] if !has_classes(only) => [None, None],
        _ => [&TRAIN_FOLDERS[..], &TEST_FOLDERS].map(|names| names.iter().find_map(named).map(PathBuf::as_path)),
    }
}

fn has_classes(folder: &Path) -> bool {
    Listing::of(folder).is_ok_and(|split| split.folders.iter().any(|folder| is_class(folder)))
}

fn is_class(folder: &Path) -> bool {
    Listing::of(folder).is_ok_and(|class| class.files.iter().any(|file| is_picture(file)))
}

fn is_picture(file: &Path) -> bool {
    file.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn labels(pictures: &Labelled) -> Vec<u32> {
    pictures.iter().map(|&(_, label)| label).collect()
}

/// The pictures in the class folders of `folder`.
fn labelled(folder: &Path, names: &[String]) -> Result<Labelled> {
    let (listing, mut pictures) = (Listing::of(folder)?, Vec::new());
    if let Some(loose) = listing.files.iter().find(|file| is_picture(file)) {
        return Err(Error::in_file(loose, "is in no class's folder; move it into one, or out of the set"));
    }
    for class in &listing.folders {
        let label = names.iter().position(|name| *name == name_of(class)).ok_or_else(|| {
            Error::in_file(class, "is not among the classes; rename it, or list every class in `classes`")
        })?;
        let files = pictures_under(class, DEEPEST)?;
        if files.is_empty() {
            return Err(Error::in_file(class, "holds no PNG or JPEG files; fill or remove it"));
        }
        pictures.extend(files.into_iter().map(|file| (file, label as u32)));
    }
    Ok(pictures)
}

fn pictures_under(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let Listing { mut files, folders } = Listing::of(folder)?;
    files.retain(|file| is_picture(file));
    for inner in folders {
        let too_deep = || Error::in_file(&inner, "lies too deep in its class's folder; check for a link that loops");
        files.extend(pictures_under(&inner, depth.checked_sub(1).ok_or_else(too_deep)?)?);
    }
    Ok(files)
}
