//! A text file as people have it: gzipped or not, in UTF-8, UTF-16 or Latin-1, with any line endings.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::limits::MOST_SAMPLES;
use super::signature::{GZIP_MAGIC, wrong_file_type};
use crate::error::{Error, Result};

/// How much of a file shows whether it is text.
const SNIFFED_BYTES: u64 = 1 << 16;

const LIMITS: Limits = Limits { bytes: 2 << 30, lines: MOST_SAMPLES, line_bytes: 16 << 20 };

struct Limits {
    /// After decompression.
    bytes: u64,
    lines: usize,
    line_bytes: usize,
}

/// The text, with `\n` for every line ending.
pub fn read(path: &Path) -> Result<String> {
    let file =
        File::open(path).map_err(|error| Error::in_file(path, format!("cannot be read ({error}); check the path")))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    let text = LIMITS.check_size(size).and_then(|()| decode(BufReader::with_capacity(1 << 16, file), &LIMITS));
    text.map_err(|fault| Error::in_file(path, fault))
}

impl Limits {
    fn check_size(&self, bytes: u64) -> Result<(), String> {
        if bytes > self.bytes {
            return Err(format!("passes the limit of {} GiB unpacked; use a part of it", self.bytes >> 30));
        }
        Ok(())
    }

    fn check_lines(&self, text: &str) -> Result<(), String> {
        match text.lines().enumerate().find(|(index, line)| *index == self.lines || line.len() > self.line_bytes) {
            None => Ok(()),
            Some((index, _)) if index == self.lines => {
                Err(format!("passes the limit of {index} lines; use a part of it"))
            }
            Some(_) => Err(format!("has a line of over {} MiB; give each row a line", self.line_bytes >> 20)),
        }
    }
}

/// The error is the fault and its remedy, to follow the file's name.
fn decode(mut file: impl BufRead, limits: &Limits) -> Result<String, String> {
    let damaged = |error: io::Error| format!("is cut off or unreadable ({error}); get it again");
    let is_gzipped = file.fill_buf().map_err(damaged)?.starts_with(&GZIP_MAGIC);
    let mut content: Box<dyn Read> = if is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut bytes = Vec::new();
    content.by_ref().take(SNIFFED_BYTES).read_to_end(&mut bytes).map_err(damaged)?;
    let wide: Option<fn([u8; 2]) -> u16> = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => Some(u16::from_be_bytes),
        _ if bytes.contains(&0) => return Err("is not text; if it is a spreadsheet, save it as CSV".into()),
        _ => None,
    };
    // The size of a pipe or a gzipped file is known only by reading it.
    content.take(limits.bytes).read_to_end(&mut bytes).map_err(damaged)?;
    limits.check_size(bytes.len() as u64)?;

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
    if let Some(fault) = wrong_file_type(&opening[..opening.len().min(64)]).filter(|_| !opening.is_empty()) {
        return Err(fault.into());
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    limits.check_lines(&text).map(|()| text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::fixtures::gzip;

    fn decode(file: &[u8]) -> Result<String, String> {
        super::decode(file, &Limits { bytes: 1 << 20, lines: 50_000, line_bytes: 100_000 })
    }

    #[test]
    fn each_limit_holds_to_the_byte_whether_the_file_is_gzipped_or_not() {
        let line = |length: usize| format!("a\n{}\rb", "1".repeat(length));
        for (within, past, fault) in [
            ("12\r\n".repeat(50_000), "12\r\n".repeat(50_001), "50000 lines"),
            ("12\r".repeat(50_000), "12\r".repeat(50_001), "50000 lines"),
            (line(100_000), line(100_001), "has a line of over"),
            (line(1020).repeat(1024), line(1020).repeat(1024) + "1", "GiB unpacked"),
        ] {
            for pack in [<[u8]>::to_vec, gzip] {
                assert!(decode(&pack(within.as_bytes())).is_ok());
                assert!(decode(&pack(past.as_bytes())).unwrap_err().contains(fault), "{fault}");
            }
        }
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let marked = "\u{feff}vb,é\r\n1,2\r";
        let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        let packed = gzip(marked.as_bytes());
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
