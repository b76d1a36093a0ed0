//! Pictures in a folder for each class, with or without `train` and `test` folders above them.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::listing::{self, Listing};
use super::picture::Picture;
use super::split_names::{self, Part};
use super::{Images, Options, Shape, Split, Values, classes, limits};
use crate::error::{Error, Result};
use crate::sort;
use crate::text::name_of;

/// Those that cannot be read are listed too, so that they are refused and not passed over.
const EXTENSIONS: [&str; 15] =
    ["png", "jpg", "jpeg", "jfif", "bmp", "gif", "webp", "tif", "tiff", "ppm", "pgm", "pbm", "pnm", "heic", "avif"];
/// Among more folders than this, `bullet_train` and `test_tube` are classes.
const MOST_PARTS: usize = 4;
/// Links may lead in a circle.
const DEEPEST: usize = 8;

type Labelled = Vec<(PathBuf, u32)>;

pub struct PictureFolder {
    folder: PathBuf,
    /// Training, then test.
    pub splits: [Labelled; 2],
    /// Whether the test pictures had a folder of their own.
    pub has_test_part: bool,
    pub names: Vec<String>,
    pub shape: Shape,
    /// The picture whose size all must have, unless they are resized.
    model: Option<PathBuf>,
    may_round: bool,
    pub warnings: Vec<String>,
}

impl PictureFolder {
    /// Whether this is the top of such a set: not a folder of one class, and not one above the top.
    pub fn is_here(listing: &Listing, classes: Option<&[String]>) -> bool {
        let filled = Vec::from_iter(listing.folders.iter().filter(|folder| has_pictures(folder, DEEPEST)));
        let is_class = |folder: &&PathBuf| has_pictures(folder, 0);
        let is_listed = |folder: &&PathBuf| classes.is_some_and(|names| names.contains(&name_of(folder)));
        // A class's pictures may lie deeper, unless it could as well be a set of its own.
        let could_be_set = |folder: &&PathBuf| {
            let inner = Listing::of(folder).unwrap_or_default();
            !parts(&inner).is_empty() || inner.folders.iter().filter(|inner| has_pictures(inner, DEEPEST)).count() > 1
        };
        match &parts(listing)[..] {
            [] if filled.len() < 2 => false,
            [] => {
                filled.iter().copied().filter(is_class).count() > 1
                    || filled.iter().all(is_listed)
                    || !filled.iter().any(could_be_set)
            }
            parts => parts.iter().any(|(_, folder)| filled.contains(folder)),
        }
    }

    pub fn open(folder: &Path, options: &Options) -> Result<Self> {
        if options.values == Some(Values::Exact) {
            return Err(Error::in_file(folder, "holds pictures, whose `values` cannot be \"exact\"; remove that key"));
        }
        let listing = Listing::of(folder)?;
        let parts = parts(&listing);
        let first = parts.first().map_or(folder, |(_, first)| first);
        if !has_classes(first) {
            let remedy = "move them into a folder for each class";
            return Err(Error::in_file(first, format!("has no classes, only pictures; {remedy}")));
        }
        let names = match &options.classes {
            Some(names) => names.clone(),
            None => {
                let mut names: Vec<String> = Listing::of(first)?.folders.iter().map(|class| name_of(class)).collect();
                classes::sort_names(&mut names);
                names
            }
        };
        let is_trained = parts.first().is_some_and(|&(part, _)| part == Part::Train);
        let second = parts.iter().find(|(part, test)| {
            is_trained && *part != Part::Train && options.test_fraction.is_none() && is_labelled(test, &names)
        });
        let (second, mut others) = (second.map(|&(_, test)| test.as_path()), Vec::new());
        let unused =
            listing.folders.iter().filter(|part| !parts.is_empty() && *part != first && Some(&***part) != second);
        let mut warnings = Vec::from_iter(unused.filter_map(|part| unused_part(part, &names, second.is_some())));
        let all = labelled(first, &names, &mut others)?;
        let splits = match second {
            Some(test) => [all, labelled(test, &names, &mut others)?],
            None => classes::hold_out(&labels(&all), options.held_out())
                .map(|places| places.into_iter().map(|at| all[at].clone()).collect()),
        };

        warnings.extend(listing::unread(&others, "as only pictures are"));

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
        Ok(Self {
            folder: folder.into(),
            splits,
            has_test_part: second.is_some(),
            names,
            shape,
            model,
            may_round,
            warnings,
        })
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

    pub fn draw(&self, file: &Path, planes: &mut [u8]) -> Result<()> {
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

/// The folders for training and testing, in that order. One alone, with no classes in it, is a class: `train` beside `bus`.
fn parts(listing: &Listing) -> Vec<(Part, &PathBuf)> {
    let named = |part: fn(&str) -> Option<Part>| {
        let mut found =
            Vec::from_iter(listing.folders.iter().filter_map(|folder| part(&name_of(folder)).zip(Some(folder))));
        sort::ascending(&mut found);
        found
    };
    let (plain, loose) = (named(split_names::part_named), named(split_names::part_mentioned));
    match (&plain[..], &loose[..]) {
        (_, [(Part::Train, _), .., (Part::Test | Part::Validation, _)]) if listing.folders.len() <= MOST_PARTS => loose,
        ([(_, only)], _) if !has_classes(only) => Vec::new(),
        _ => plain,
    }
}

fn has_classes(folder: &Path) -> bool {
    Listing::of(folder).is_ok_and(|split| split.folders.iter().any(|folder| has_pictures(folder, DEEPEST)))
}

/// Test pictures for a contest come with no classes: loose, or in one folder such as `images`.
fn is_labelled(part: &Path, names: &[String]) -> bool {
    let folders = Listing::of(part).unwrap_or_default().folders;
    folders.len() > 1 || folders.iter().any(|folder| names.contains(&name_of(folder)))
}

fn unused_part(part: &Path, names: &[String], has_test_part: bool) -> Option<String> {
    let count = pictures_under(part, DEEPEST, &mut Vec::new()).ok().filter(|files| !files.is_empty())?.len();
    let reason = if is_labelled(part, names) { "" } else { ", as they are in no class's folder" };
    let instead = if has_test_part { "" } else { "; the test pictures are a share of the others" };
    Some(format!("the {count} pictures in {} are not read{reason}{instead}", part.display()))
}

fn has_pictures(folder: &Path, depth: usize) -> bool {
    let Listing { files, folders } = Listing::of(folder).unwrap_or_default();
    files.iter().any(|file| is_picture(file))
        || (depth > 0 && folders.iter().any(|inner| has_pictures(inner, depth - 1)))
}

fn is_picture(file: &Path) -> bool {
    listing::has_extension(file, &EXTENSIONS)
}

fn labels(pictures: &Labelled) -> Vec<u32> {
    pictures.iter().map(|&(_, label)| label).collect()
}

/// The pictures in the class folders of `folder`. Their other files are added to `others`.
fn labelled(folder: &Path, names: &[String], others: &mut Vec<PathBuf>) -> Result<Labelled> {
    let (listing, mut pictures) = (Listing::of(folder)?, Vec::new());
    if let Some(loose) = listing.files.iter().find(|file| is_picture(file)) {
        return Err(Error::in_file(loose, "is in no class's folder; move it into one, or out of the set"));
    }
    for class in &listing.folders {
        let label = names.iter().position(|name| *name == name_of(class)).ok_or_else(|| {
            Error::in_file(class, "is not among the classes; rename it, or list every class in `classes`")
        })?;
        let files = pictures_under(class, DEEPEST, others)?;
        if files.is_empty() {
            return Err(Error::in_file(class, "holds no pictures; fill or remove it"));
        }
        pictures.extend(files.into_iter().map(|file| (file, label as u32)));
    }
    Ok(pictures)
}

fn pictures_under(folder: &Path, depth: usize, others: &mut Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let Listing { mut files, folders } = Listing::of(folder)?;
    others.extend(files.extract_if(.., |file| !is_picture(file)));
    for inner in folders {
        let too_deep = || Error::in_file(&inner, "lies too deep in its class's folder; check for a link that loops");
        files.extend(pictures_under(&inner, depth.checked_sub(1).ok_or_else(too_deep)?, others)?);
    }
    Ok(files)
}
