//! A text file as people have it: gzipped or not, in UTF-8, UTF-16 or Latin-1, with any line endings.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::signature::{GZIP_MAGIC, impostor};
use super::text_size::Limits;
use crate::error::{Error, Result};

/// How much of a file shows whether it is text.
const GLANCE: u64 = 1 << 16;

/// The text, with `\n` for every line ending.
pub fn read(path: &Path) -> Result<String> {
    let file =
        File::open(path).map_err(|error| Error::in_file(path, format!("cannot be read ({error}); check the path")))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    let mut file = BufReader::with_capacity(1 << 16, file);
    Limits::USUAL.check(&mut file, size).and_then(|()| decode(file)).map_err(|fault| Error::in_file(path, fault))
}

/// The error is the fault and its remedy, to follow the file's name.
fn decode(mut file: impl BufRead) -> Result<String, String> {
    let damaged = |error: io::Error| format!("is cut off or unreadable ({error}); get it again");
    let is_packed = file.fill_buf().map_err(damaged)?.starts_with(&GZIP_MAGIC);
    let mut content: Box<dyn Read> = if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut bytes = Vec::new();
    content.by_ref().take(GLANCE).read_to_end(&mut bytes).map_err(damaged)?;
    let wide: Option<fn([u8; 2]) -> u16> = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => Some(u16::from_be_bytes),
        _ if bytes.contains(&0) => return Err("is not text; if it is a spreadsheet, save it as CSV".into()),
        _ => None,
    };
    // A pipe cannot be measured beforehand.
    content.take(Limits::USUAL.bytes).read_to_end(&mut bytes).map_err(damaged)?;
    Limits::USUAL.check_bytes(bytes.len() as u64)?;

    let mut text = match wide {
        Some(unit) => {
            let (units, rest) = bytes.as_chunks();
            let text = char::decode_utf16(units.iter().map(|&pair| unit(pair))).collect::<Result<String, _>>();
            text.ok().filter(|_| rest.is_empty()).ok_or("is damaged UTF-16; save it again as UTF-8")?
        }
        None => String::from_utf8(bytes).unwrap_or_else(|error| {
            let bytes = error.as_bytes();
            bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).iter().map(|&byte| char::from(byte)).collect()
        }),
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    let opening = text.trim_start().as_bytes();
    if let Some(fault) = impostor(&opening[..opening.len().min(64)]).filter(|_| !opening.is_empty()) {
        return Err(fault.into());
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let marked = "\u{feff}vb,é\r\n1,2\r";
        let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(marked.as_bytes()).unwrap();
        let packed = packer.finish().unwrap();
        assert!(decode(&packed[..packed.len() - 3]).unwrap_err().contains("cut off"));
        let (little, big) = (wide(marked, u16::to_le_bytes), wide(marked, u16::to_be_bytes));
        for file in [marked.as_bytes(), b"vb,\xe9\n1,2\n", &packed, &little, &little[2..], &big, &big[2..]] {
            assert_eq!(decode(file).unwrap(), "vb,é\n1,2\n");
        }
    }

    #[test]
    fn what_is_not_data_is_named() {
        assert!(decode(&b"PK\x03\x04\x14\0\x06\0"[..]).unwrap_err().contains("save it as CSV"));
        assert!(decode(&b"\n<!DOCTYPE html><title>404</title>"[..]).unwrap_err().contains("web page"));
    }
}
