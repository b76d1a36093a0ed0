//! The IDX format of MNIST and its relatives, gzipped or not.

use std::io::{self, BufRead, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::{Images, Shape};
use crate::error::{Error, Result};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const UNSIGNED_BYTES: u8 = 0x08;

/// A file's content, with the name that errors give it.
pub struct Source<'a, R> {
    pub name: &'a Path,
    pub content: R,
}

/// Reads an image file and its label file, keeping at most the first `limit` samples.
pub fn read_pair<R: BufRead>(images: Source<R>, labels: Source<R>, limit: Option<usize>) -> Result<Images> {
    let (image_name, label_name) = (images.name, labels.name);
    let ([count, height, width], pixels) = read_array(images, "images", limit)?;
    let ([label_count], labels) = read_array(labels, "labels", limit)?;
    if count != label_count {
        let fault = format!(
            "holds {count} images, but {} holds {label_count} labels; use the two files of one set",
            label_name.display()
        );
        return Err(Error::in_file(image_name, fault));
    }
    Ok(Images::new(Shape::new(1, height, width), pixels, labels.into_iter().map(u32::from).collect()))
}

/// Returns the dimensions in the header and the first `limit` entries along the first of them.
fn read_array<const RANK: usize>(
    mut source: Source<impl BufRead>,
    content: &str,
    limit: Option<usize>,
) -> Result<([usize; RANK], Vec<u8>)> {
    let fault = |text: String| Error::in_file(source.name, text);
    let unreadable = |error: io::Error| fault(format!("is cut off or damaged ({error}); download it again"));

    let mut reader: Box<dyn Read> = if source.content.fill_buf().map_err(unreadable)?.starts_with(&GZIP_MAGIC) {
        Box::new(MultiGzDecoder::new(source.content))
    } else {
        Box::new(source.content)
    };
    let mut word = [0; 4];
    reader.read_exact(&mut word).map_err(unreadable)?;
    match word {
        [0, 0, UNSIGNED_BYTES, rank] if usize::from(rank) == RANK => {}
        [0, 0, UNSIGNED_BYTES, rank] => {
            return Err(fault(format!(
                "has {rank} dimensions, but {content} have {RANK}; check that images and labels are not swapped"
            )));
        }
        _ => return Err(fault("is not an IDX file of unsigned bytes; download it again".into())),
    }
    let mut dimensions = [0; RANK];
    for dimension in &mut dimensions {
        reader.read_exact(&mut word).map_err(unreadable)?;
        *dimension = u32::from_be_bytes(word) as usize;
    }
    if dimensions.contains(&0) {
        return Err(fault(format!("holds no {content} (its size is {dimensions:?}); use another file")));
    }

    let kept = dimensions[0].min(limit.unwrap_or(usize::MAX));
    let wanted = dimensions[1..].iter().fold(kept, |size, &side| size.saturating_mul(side));
    // The buffer grows with the bytes that arrive, so a false header cannot exhaust memory.
    let mut values = Vec::new();
    reader.by_ref().take(wanted as u64).read_to_end(&mut values).map_err(unreadable)?;
    if values.len() < wanted {
        return Err(fault(format!(
            "ends after {} bytes, though its header promises {dimensions:?}; download it again",
            values.len()
        )));
    }
    // Reading to the end also makes the decoder compare its checksum.
    if kept == dimensions[0] && reader.read(&mut word).map_err(unreadable)? > 0 {
        return Err(fault(format!("is longer than its header's {dimensions:?}; download it again")));
    }
    values.shrink_to_fit();
    Ok((dimensions, values))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn encode(dimensions: &[u32], values: &[u8]) -> Vec<u8> {
        let mut file = vec![0, 0, UNSIGNED_BYTES, dimensions.len() as u8];
        file.extend(dimensions.iter().flat_map(|side| side.to_be_bytes()));
        file.extend(values);
        file
    }

    fn gzip(file: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(file).unwrap();
        encoder.finish().unwrap()
    }

    fn read(images: &[u8], labels: &[u8], limit: Option<usize>) -> Result<Images> {
        let images = Source { name: Path::new("pictures"), content: images };
        read_pair(images, Source { name: Path::new("answers"), content: labels }, limit)
    }

    #[test]
    fn faults_name_the_file_and_the_cause() {
        let (images, labels) = (encode(&[2, 1, 2], &[1, 2, 3, 4]), encode(&[2], &[0, 1]));
        let message = |images: &[u8], labels: &[u8]| read(images, labels, None).unwrap_err().to_string();
        assert!(message(&labels, &images).contains("swapped"));
        assert!(message(&images, b"<html>404</html>").starts_with("answers: is not an IDX file"));
        assert!(message(&images, &encode(&[1], &[0])).contains("2 images, but answers holds 1"));
        assert!(message(&encode(&[1 << 31, 28, 28], &[0; 9]), &labels).contains("ends after 9 bytes"));
        assert!(message(&encode(&[2, 1, 1], &[0; 3]), &labels).contains("longer than"));
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn files_read_back_and_cut_ones_are_refused(
            (count, height, width) in (1u32..6, 1u32..5, 1u32..5),
            limit in 1usize..8,
            packed: bool,
            cut in 0.0..1.0,
        ) {
            let pixels: Vec<u8> = (0..count * height * width).map(|i| (i * 7) as u8).collect();
            let labels = encode(&[count], &vec![3; count as usize]);
            let plain = encode(&[count, height, width], &pixels);
            let file = if packed { gzip(&plain) } else { plain };

            let images = read(&file, &labels, Some(limit)).unwrap();
            let kept = limit.min(count as usize);
            prop_assert_eq!(images.pixels(), &pixels[..kept * (height * width) as usize]);
            prop_assert_eq!(images.labels(), vec![3; kept]);
            prop_assert!(read(&file[..(file.len() as f64 * cut) as usize], &labels, None).is_err());
        }
    }
}
