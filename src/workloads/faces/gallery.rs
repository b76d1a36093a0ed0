//! The `[data]` table: pictures in a folder for each person, or synthetic ones.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::synthetic;
use crate::cpu::parallel;
use crate::data::{Options, PictureFolder, Shape, Values};
use crate::error::{Error, Result};
use crate::settings::field;
use crate::sort;
use crate::{hash, text};

/// The eigenproblem grows with the cube of the first, and float32 sums lose their accuracy beyond the second.
const MOST_TRAINING_FACES: usize = 8192;
const MOST_PIXELS: usize = 1 << 18;
/// As in the ORL set.
const SYNTHETIC_SHAPE: [usize; 3] = [1, 112, 92];

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
    /// Of a synthetic set; and the pictures of each.
    #[serde(deserialize_with = "field::whole::<2, 4096, _, _>")]
    people: usize,
    #[serde(deserialize_with = "field::whole::<2, 1000, _, _>")]
    pictures: usize,
    /// So many of each person's first pictures are for training. By default, half.
    #[serde(deserialize_with = "field::count")]
    train: Option<usize>,
    shape: Option<[usize; 3]>,
}

impl Default for Data {
    fn default() -> Self {
        Self { path: None, people: 40, pictures: 10, train: None, shape: None }
    }
}

/// Its pairs are of the training faces and the test faces.
pub struct Gallery {
    pub shape: Shape,
    pub names: Vec<String>,
    /// Whose each face is.
    pub people: [Vec<i32>; 2],
    pub hash: String,
    pub warnings: Vec<String>,
    label: String,
    /// `None` for synthetic faces.
    pixels: Option<[Vec<u8>; 2]>,
}

impl Gallery {
    pub fn new(data: &Data) -> Result<Self> {
        let shape = data.shape.map(|sides @ [channels, height, width]| {
            let is_fine = [1, 3].contains(&channels) && sides.iter().all(|side| (1..=MOST_PIXELS).contains(side));
            let fault = "`data.shape` must be [channels, height, width], with 1 or 3 channels";
            is_fine.then(|| Shape::new(channels, height, width)).ok_or_else(|| Error::Input(fault.into()))
        });
        let shape = shape.transpose()?;
        if let Some(path) = &data.path {
            return Self::read(path, shape, data.train);
        }
        let [channels, height, width] = SYNTHETIC_SHAPE;
        let train = data.train.unwrap_or(data.pictures.div_ceil(2)).min(data.pictures);
        let people = |each| Vec::from_iter((0..data.people * each).map(|at| (at / each) as i32));
        let gallery = Self {
            shape: shape.unwrap_or(Shape::new(channels, height, width)),
            names: (1..=data.people).map(|person| format!("Person {person}")).collect(),
            people: [train, data.pictures - train].map(people),
            hash: hash::of_text("synthetic faces"),
            warnings: Vec::new(),
            label: "synthetic faces".into(),
            pixels: None,
        };
        gallery.check_sizes().map_err(Error::Input).map(|()| gallery)
    }

    fn read(path: &Path, shape: Option<Shape>, train: Option<usize>) -> Result<Self> {
        let folder =
            PictureFolder::open(path, &Options { shape, values: Some(Values::Rounded), ..Options::default() })?;
        let mut names = folder.names.clone();
        sort::by_key(&mut names, |name| by_number(name));
        let of_split = |split: usize, name: &String| {
            let own = folder.splits[split].iter().filter(|(_, label)| folder.names[*label as usize] == *name);
            Vec::from_iter(own.map(|(file, _)| file))
        };
        let (mut files, mut people) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
        for (name, person) in names.iter().zip(0..) {
            let mut own = [of_split(0, name), of_split(1, name)];
            if !folder.has_test_part {
                own = [own.concat(), Vec::new()];
            }
            own.iter_mut().for_each(|files| sort::by_key(files, |file| by_number(&file.to_string_lossy())));
            let count = own[0].len();
            let rest = own[0]
                .split_off(train.unwrap_or(if folder.has_test_part { count } else { count.div_ceil(2) }).min(count));
            own[1].extend(rest.into_iter().filter(|_| !folder.has_test_part));
            for (split, own) in own.into_iter().enumerate() {
                people[split].extend(own.iter().map(|_| person));
                files[split].extend(own);
            }
        }
        let (shape, warnings, label) = (folder.shape, folder.warnings.clone(), text::name_of(path));
        let gallery = Self { shape, names, people, hash: String::new(), warnings, label, pixels: None };
        gallery.check_sizes().map_err(|fault| Error::in_file(path, format!("cannot be used: {fault}")))?;
        let mut pixels = files.each_ref().map(|files| vec![0; files.len() * shape.size()]);
        for (pixels, files) in pixels.iter_mut().zip(&files) {
            let faces = pixels.par_chunks_mut(shape.size()).zip(files);
            faces.find_map_first(|(face, file)| folder.draw(file, face).err()).map_or(Ok(()), Err)?;
        }
        let people = gallery.people.iter().map(|people| bytemuck::cast_slice(people));
        let hash = hash::digest(pixels.iter().map(Vec::as_slice).chain(people));
        Ok(Self { hash, pixels: Some(pixels), ..gallery })
    }

    fn check_sizes(&self) -> Result<(), String> {
        let ([train, test], pixels) = (self.people.each_ref().map(Vec::len), self.shape.size());
        if !(2..=MOST_TRAINING_FACES).contains(&train) {
            Err(format!("there must be 2 to {MOST_TRAINING_FACES} training faces, not {train}; set `data.train`"))
        } else if test == 0 {
            Err("no face is left for testing; add pictures, or lower `data.train`".into())
        } else if pixels > MOST_PIXELS {
            Err(format!("a face has {pixels} values, past the limit of {MOST_PIXELS}; set `data.shape = [1, 112, 92]`"))
        } else {
            crate::data::limits::check(train + test, &[pixels]).map_err(|fault| fault + "; set a smaller `data.shape`")
        }
    }

    pub fn summary(&self) -> String {
        let ([train, test], Shape { width, height, .. }) = (self.people.each_ref().map(Vec::len), self.shape);
        format!("{}: {train} for training and {test} for testing, of {width}×{height}", self.label)
    }

    pub fn fill(&self, split: usize, faces: &mut [u8]) {
        parallel::for_chunks(faces, self.shape.size(), |at, face| self.draw(split, at, face));
    }

    pub fn draw(&self, split: usize, at: usize, face: &mut [u8]) {
        match &self.pixels {
            Some(pixels) => face.copy_from_slice(&pixels[split][at * face.len()..][..face.len()]),
            None => synthetic::draw(self.people[split][at] as u64, (2 * at + split) as u64, self.shape, face),
        }
    }
}

/// A key that puts `s2` before `s10`.
fn by_number(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_vec())).collect()
}
