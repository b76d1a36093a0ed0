//! The IDX format of MNIST and its relatives, gzipped or not.

use std::cmp::Ordering;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::signature::{GZIP_MAGIC, wrong_file_type};
use super::{Images, Shape, limits};
use crate::error::{Error, Result};

const UNSIGNED_BYTES: u8 = 0x08;
/// A web server may pack a `.gz` file once more.
const MOST_WRAPPINGS: usize = 2;

/// A file's content, with the name that errors give it.
pub struct Source<'a, R> {
    pub name: &'a Path,
    pub content: R,
}

/// What becomes of the part of a file beyond the limit.
#[derive(Clone, Copy, PartialEq)]
pub enum Rest {
    /// It is read, since only the end shows whether a file is whole, and holds gzip's checksum.
    Checked,
    Trusted,
}

/// A file whose header has been read.
struct Array<'a, const RANK: usize> {
    name: &'a Path,
    dimensions: [usize; RANK],
    values: Box<dyn BufRead + 'a>,
}

/// Reads an image file and its label file, keeping at most the first `limit` samples.
pub fn read_pair<'a, R: BufRead + 'a>(
    images: Source<'a, R>,
    labels: Source<'a, R>,
    limit: Option<usize>,
    rest: Rest,
) -> Result<Images> {
    let (images, labels) = (Array::open(images, "images")?, Array::open(labels, "labels")?);
    let ([count, height, width], [label_count]) = (images.dimensions, labels.dimensions);
    if count != label_count {
        let fault = format!(
            "holds {count} images, but {} holds {label_count} labels, by their headers; use the two files of one set",
            labels.name.display()
        );
        return Err(Error::in_file(images.name, fault));
    }
    let kept = count.min(limit.unwrap_or(usize::MAX));
    limits::check(kept, &[height, width]).map_err(|fault| {
        let remedy = "download it again, or set `train_limit` and `test_limit` if it really is so large";
        Error::in_file(images.name, format!("its header promises too much: {fault}; {remedy}"))
    })?;
    let (pixels, labels) = (images.read(kept, rest)?, labels.read(kept, rest)?);
    Ok(Images::new(Shape::new(1, height, width), pixels, labels.into_iter().map(u32::from).collect()))
}

impl<'a, const RANK: usize> Array<'a, RANK> {
    fn open(Source { name, content }: Source<'a, impl BufRead + 'a>, kind: &str) -> Result<Self> {
        let unreadable = |error| damaged(name, error);
        let mut values: Box<dyn BufRead> = Box::new(content);
        for _ in 0..MOST_WRAPPINGS {
            if values.fill_buf().map_err(unreadable)?.starts_with(&GZIP_MAGIC) {
                values = Box::new(BufReader::with_capacity(1 << 16, MultiGzDecoder::new(values)));
            }
        }
        if let Some(fault) = wrong_file_type(values.fill_buf().map_err(unreadable)?) {
            return Err(Error::in_file(name, fault));
        }
        let mut word = [0; 4];
        values.read_exact(&mut word).map_err(unreadable)?;
        let fault = match word {
            [0, 0, UNSIGNED_BYTES, rank] if usize::from(rank) == RANK => None,
            [0, 0, UNSIGNED_BYTES, rank] => Some(format!(
                "has {rank} dimensions, but {kind} have {RANK}; check that images and labels are not swapped"
            )),
            [0, 0, 0x09..=0x0e, _] => {
                Some("is an IDX file of signed or wider numbers; write it as unsigned bytes".into())
            }
            [_, UNSIGNED_BYTES, 0, 0] => Some("has a little-endian header; write it big-endian, as IDX is".into()),
            _ => Some("is not an IDX file; download it again".into()),
        };
        fault.map_or(Ok(()), |fault| Err(Error::in_file(name, fault)))?;
        let mut dimensions = [0; RANK];
        for dimension in &mut dimensions {
            values.read_exact(&mut word).map_err(unreadable)?;
            *dimension = u32::from_be_bytes(word) as usize;
        }
        if dimensions.contains(&0) {
            return Err(Error::in_file(
                name,
                format!("holds no {kind} (its size is {dimensions:?}); use another file"),
            ));
        }
        Ok(Self { name, dimensions, values })
    }

    /// The first `kept` entries along the first dimension.
    fn read(self, kept: usize, rest: Rest) -> Result<Vec<u8>> {
        let Self { name, dimensions, mut values } = self;
        let bytes_in = |entries: usize| {
            dimensions[1..].iter().fold(entries as u64, |size, &side| size.saturating_mul(side as u64))
        };
        let (wanted, promised) = (bytes_in(kept), bytes_in(dimensions[0]));
        // The buffer grows with the bytes that arrive, so a false header cannot exhaust memory.
        let mut buffer = Vec::new();
        let mut found =
            values.by_ref().take(wanted).read_to_end(&mut buffer).map_err(|error| damaged(name, error))? as u64;
        if rest == Rest::Checked || found < wanted {
            let mut remainder = values.take((promised - found).saturating_add(1));
            found += io::copy(&mut remainder, &mut io::sink()).map_err(|error| damaged(name, error))?;
            let fault = match found.cmp(&promised) {
                Ordering::Less => {
                    Some(format!("is cut off: it ends after {found} bytes, though its header promises {dimensions:?}"))
                }
                Ordering::Greater => Some(format!("is longer than its header's {dimensions:?}")),
                Ordering::Equal => None,
            };
            fault.map_or(Ok(()), |fault| Err(Error::in_file(name, fault + "; download it again")))?;
        }
        buffer.shrink_to_fit();
        Ok(buffer)
    }
}

fn damaged(name: &Path, error: io::Error) -> Error {
    Error::in_file(name, format!("is cut off or damaged ({error}); download it again"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::fixtures::{gzip, idx as encode};
    use crate::testing::{mutated, mutations, seeded};

    fn read(images: &[u8], labels: &[u8], limit: Option<usize>) -> Result<Images> {
        let images = Source { name: Path::new("pictures"), content: images };
        read_pair(images, Source { name: Path::new("answers"), content: labels }, limit, Rest::Checked)
    }

    #[test]
    fn faults_name_the_file_and_the_cause() {
        let (images, labels) = (encode(&[2, 1, 2], &[1, 2, 3, 4]), encode(&[2], &[0, 1]));
        let message = |images: &[u8], labels: &[u8]| read(images, labels, None).unwrap_err().to_string();
        assert!(message(&labels, &images).contains("swapped"));
        assert!(message(&images, b"<html>404</html>").starts_with("answers: is a web page"));
        assert!(message(&gzip(b"\n<!DOCTYPE html>"), &labels).starts_with("pictures: is a web page"));
        assert!(message(b"", &labels).contains("is empty"));
        assert!(message(b"\x03\x08\0\0", &labels).contains("little-endian"));
        assert!(message(b"\0\0\x0d\x03", &labels).contains("unsigned bytes"));
        assert!(message(&images, &encode(&[1], &[0])).contains("2 images, but answers holds 1"));
        let huge = encode(&[1 << 31, 28, 28], &[0; 9]);
        assert!(message(&huge, &labels).contains("2147483648 images, but"));
        assert!(message(&huge, &encode(&[1 << 31], &[0])).contains("take over 4 GiB"));
        assert!(message(&encode(&[2, 28, 28], &[0; 9]), &labels).contains("ends after 9 bytes"));
        assert!(message(&encode(&[2, 1, 1], &[0; 3]), &labels).contains("longer than"));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn files_read_back_and_cut_ones_are_refused(
            (count, height, width) in (1u32..6, 1u32..5, 1u32..5),
            limit in 1usize..8,
            wrappings in 0..3,
            cut in 0.0..1.0,
        ) {
            let pixels: Vec<u8> = (0..count * height * width).map(|i| (i * 7) as u8).collect();
            let labels = encode(&[count], &vec![3; count as usize]);
            let plain = encode(&[count, height, width], &pixels);
            let file = (0..wrappings).fold(plain, |file, _| gzip(&file));

            let images = read(&file, &labels, Some(limit)).unwrap();
            let kept = limit.min(count as usize);
            prop_assert_eq!(images.pixels(), &pixels[..kept * (height * width) as usize]);
            prop_assert_eq!(images.labels(), vec![3; kept]);
            prop_assert!(read(&file[..(file.len() as f64 * cut) as usize], &labels, Some(limit)).is_err());
        }

        #[test]
        fn a_damaged_file_is_refused_or_has_the_size_that_it_states(changes in mutations(), packed: bool) {
            let (pixels, labels) = ([7; 24], encode(&[4], &[0, 1, 2, 3]));
            let plain = encode(&[4, 2, 3], &pixels);
            let file = mutated(if packed { gzip(&plain) } else { plain }, &changes);
            match read(&file, &labels, None) {
                Ok(images) if packed => prop_assert_eq!(images.pixels(), pixels),
                Ok(images) => prop_assert_eq!(images.pixels(), &file[16..]),
                Err(fault) => prop_assert!(fault.to_string().starts_with("pictures: ")),
            }
        }
    }
}
