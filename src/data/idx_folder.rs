//! A folder of IDX files under the names that MNIST and its relatives use.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use super::idx::{Rest, Source, read_pair};
use super::listing::Listing;
use super::{Images, Split};
use crate::error::{Error, Result};
use crate::text::name_of;

const FASHION: [&str; 10] =
    ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"];

/// The files of one folder whose names begin alike.
pub struct IdxSet {
    folder: PathBuf,
    /// Such as `emnist-letters-`.
    prefix: String,
    pub files: Vec<PathBuf>,
}

#[derive(PartialEq)]
struct Role {
    prefix: String,
    split: Split,
    content: &'static str,
}

impl Role {
    fn of(file: &Path) -> Option<Self> {
        let name = name_of(file).to_lowercase().replace(['.', '_'], "-");
        let name = name.trim_end_matches("-gz");
        let endings = [("-images-idx3-ubyte", "images"), ("-labels-idx1-ubyte", "labels")];
        let (name, content) =
            endings.iter().find_map(|&(ending, content)| name.strip_suffix(ending).zip(Some(content)))?;
        let splits = [("train", Split::Train), ("t10k", Split::Test), ("test", Split::Test)];
        let (prefix, split) = splits.iter().find_map(|&(word, split)| name.strip_suffix(word).zip(Some(split)))?;
        Some(Self { prefix: prefix.into(), split, content })
    }
}

impl IdxSet {
    pub fn find_all(folder: &Path, listing: &Listing) -> Vec<Self> {
        // Some programs unpack each file into a folder of its own name.
        let wrappers = listing.folders.iter().filter(|folder| Role::of(folder).is_some());
        let wrapped = wrappers.flat_map(|wrapper| Listing::of(wrapper).unwrap_or_default().files);
        let files = listing.files.iter().cloned().chain(wrapped);
        let mut sets: Vec<Self> = Vec::new();
        for (file, Role { prefix, .. }) in files.filter_map(|file| Role::of(&file).map(|role| (file, role))) {
            match sets.iter_mut().find(|set| set.prefix == prefix) {
                Some(set) => set.files.push(file),
                None => sets.push(Self { folder: folder.into(), prefix, files: vec![file] }),
            }
        }
        sets
    }

    /// `transpose` says whether rows and columns are swapped, if the name is not to decide.
    pub fn load(&self, split: Split, limit: Option<usize>, transpose: Option<bool>) -> Result<Images> {
        let (image_file, label_file) = (self.file(split, "images")?, self.file(split, "labels")?);
        let mut images = read_pair(open(image_file)?, open(label_file)?, limit, Rest::Checked)?;
        // EMNIST stores its images column by column. FEMNIST and the like do not.
        let is_emnist = self.prefix.starts_with("emnist-");
        if transpose.unwrap_or(is_emnist) {
            images = images.transposed();
        }
        if is_emnist && self.prefix.contains("letters") {
            let fault = "has the label 0, but EMNIST's letters are numbered from 1; give the files another name";
            images = images.numbered_from_zero().ok_or_else(|| Error::in_file(label_file, fault))?;
            return Ok(images.named(('A'..='Z').map(String::from).collect()));
        }
        let mut nearest = image_file.iter().rev().take(3);
        let is_fashion = nearest.any(|part| part.to_string_lossy().to_lowercase().contains("fashion"));
        Ok(if is_fashion { images.named(FASHION.map(String::from).into()) } else { images })
    }

    /// Names are sorted, so an unpacked file is taken before its `.gz`.
    fn file(&self, split: Split, content: &'static str) -> Result<&PathBuf> {
        let wanted = Some(Role { prefix: self.prefix.clone(), split, content });
        self.files.iter().find(|file| Role::of(file) == wanted).ok_or_else(|| {
            let test = if self.prefix.is_empty() { "t10k" } else { "test" };
            let (split, rank) =
                (if split == Split::Train { "train" } else { test }, if content == "images" { 3 } else { 1 });
            let name = format!("{}{split}-{content}-idx{rank}-ubyte", self.prefix);
            Error::in_file(&self.folder, format!("holds neither {name} nor {name}.gz; add it to the others"))
        })
    }
}

fn open(path: &Path) -> Result<Source<'_, BufReader<File>>> {
    let file = File::open(path).map_err(|error| Error::in_file(path, format!("cannot be read ({error})")))?;
    Ok(Source { name: path, content: BufReader::new(file) })
}
