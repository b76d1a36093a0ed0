//! CIFAR-10's binary files: records of a label byte, then planes of red, green and blue.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::listing::Listing;
use super::signature::wrong_file_type;
use super::{Images, Shape, Split, limits};
use crate::error::{Error, Result};
use crate::text::name_of;

const SHAPE: Shape = Shape::new(3, 32, 32);
const RECORD: usize = 1 + SHAPE.size();
const CLASSES: [&str; 10] = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"];
const TEST_BATCH: &str = "test_batch.bin";
const NAMES: &str = "batches.meta.txt";
pub const TRAINING_BATCHES: usize = 5;

pub struct Cifar {
    pub folder: PathBuf,
    /// The highest number among the training batches.
    pub batches: usize,
}

impl Cifar {
    pub fn find(folder: &Path, listing: &Listing) -> Result<Option<Self>> {
        let names: Vec<String> = listing.files.iter().map(|file| name_of(file)).collect();
        let number = |name: &String| name.strip_prefix("data_batch_")?.strip_suffix(".bin")?.parse::<u16>().ok();
        let batches = names.iter().filter_map(number).max().map_or(0, usize::from);
        if batches > 0 || names.iter().any(|name| name == TEST_BATCH) {
            return Ok(Some(Self { folder: folder.into(), batches }));
        }
        if names.iter().any(|name| name == "data_batch_1" || name == "data_batch_1.mat") {
            return Err(Error::in_file(folder, "holds CIFAR-10 for Python or Matlab; download its binary version"));
        }
        Ok(None)
    }

    pub fn load(&self, split: Split, limit: Option<usize>) -> Result<Images> {
        let files: Vec<PathBuf> = match split {
            Split::Train => {
                (1..=self.batches.max(1)).map(|n| self.folder.join(format!("data_batch_{n}.bin"))).collect()
            }
            Split::Test => vec![self.folder.join(TEST_BATCH)],
        };
        let counts = files.iter().map(|file| count_records(file)).collect::<Result<Vec<_>>>()?;
        let kept = counts.iter().sum::<usize>().min(limit.unwrap_or(usize::MAX));
        limits::check(kept, &[SHAPE.size()])
            .map_err(|fault| Error::in_file(&self.folder, format!("{fault}; set `train_limit` and `test_limit`")))?;

        let (mut pixels, mut labels) = (Vec::with_capacity(kept * SHAPE.size()), Vec::with_capacity(kept));
        let mut record = [0; RECORD];
        for (path, count) in files.iter().zip(counts) {
            let mut file = File::open(path).map_err(|error| unreadable(path, error))?;
            for number in 1..=count.min(kept - labels.len()) {
                file.read_exact(&mut record).map_err(|error| unreadable(path, error))?;
                if usize::from(record[0]) >= CLASSES.len() {
                    let fault = format!("image {number} has the label {}, but CIFAR-10's are 0 to 9", record[0]);
                    return Err(Error::in_file(path, fault + "; download it again"));
                }
                labels.push(record[0].into());
                pixels.extend(&record[1..]);
            }
        }
        Ok(Images::new(SHAPE, pixels, labels).named(self.class_names()))
    }

    fn class_names(&self) -> Vec<String> {
        let listed = fs::read_to_string(self.folder.join(NAMES)).unwrap_or_default();
        let names: Vec<&str> = listed.lines().map(str::trim).filter(|name| !name.is_empty()).collect();
        names.try_into().unwrap_or(CLASSES).map(String::from).into()
    }
}

fn count_records(path: &Path) -> Result<usize> {
    let (file, mut start) = (File::open(path).map_err(|error| unreadable(path, error))?, Vec::new());
    let size = file.metadata().map_err(|error| unreadable(path, error))?.len() as usize;
    if size > 0 && size.is_multiple_of(RECORD) {
        return Ok(size / RECORD);
    }
    file.take(512).read_to_end(&mut start).map_err(|error| unreadable(path, error))?;
    let cut =
        format!("has {size} bytes, which is no whole number of images of {RECORD}: it is cut off; download it again");
    Err(Error::in_file(path, wrong_file_type(&start).unwrap_or(&cut)))
}

fn unreadable(path: &Path, error: std::io::Error) -> Error {
    Error::in_file(path, format!("cannot be read ({error}); unpack all of CIFAR-10's binary version here"))
}
