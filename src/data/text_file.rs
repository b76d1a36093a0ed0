//! A text file as people have it: gzipped or not, in any encoding, with any line endings.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use flate2::bufread::MultiGzDecoder;

use super::limits::MOST_SAMPLES;
use super::signature::{GZIP_MAGIC, wrong_file_type};
use crate::error::{Error, Result};

/// How many lines that are not ASCII show the encoding. The detector is too slow for the whole of a large file.
const TELLING_LINES: usize = 1000;

const LIMITS: Limits = Limits { bytes: 2 << 30, lines: MOST_SAMPLES, line_bytes: 16 << 20 };

struct Limits {
    /// After decompression.
    bytes: u64,
    lines: usize,
    line_bytes: usize,
}

/// The text, with `\n` for every line ending.
pub fn read(path: &Path) -> Result<String> {
    Ok(read_as(path, None)?.0)
}

/// Also returns the encoding, which is detected unless it is given. A byte order mark overrides both.
pub fn read_as(path: &Path, encoding: Option<&'static Encoding>) -> Result<(String, &'static Encoding)> {
    let file =
        File::open(path).map_err(|error| Error::in_file(path, format!("cannot be read ({error}); check the path")))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    let file = BufReader::with_capacity(1 << 16, file);
    LIMITS.check_size(size).and_then(|()| decode(file, encoding, &LIMITS)).map_err(|fault| Error::in_file(path, fault))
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
fn decode(
    mut file: impl BufRead,
    encoding: Option<&'static Encoding>,
    limits: &Limits,
) -> Result<(String, &'static Encoding), String> {
    let damaged = |error: io::Error| format!("is cut off or unreadable ({error}); get it again");
    let is_gzipped = file.fill_buf().map_err(damaged)?.starts_with(&GZIP_MAGIC);
    let content: Box<dyn Read> = if is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    // The size of a pipe or a gzipped file is known only by reading it.
    let mut bytes = Vec::new();
    content.take(limits.bytes + 1).read_to_end(&mut bytes).map_err(damaged)?;
    limits.check_size(bytes.len() as u64)?;

    let (text, encoding, is_malformed) = encoding.unwrap_or_else(|| detected(&bytes)).decode(&bytes);
    if text.contains('\0') {
        return Err("is not text, or is UTF-16 with no byte order mark; save it as CSV in UTF-8".into());
    }
    if is_malformed {
        return Err(format!("is not all in {}; save it again as UTF-8", encoding.name()));
    }
    let opening = text.trim_start().as_bytes();
    if let Some(fault) = wrong_file_type(&opening[..opening.len().min(64)]).filter(|_| !opening.is_empty()) {
        return Err(fault.into());
    }
    let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() };
    limits.check_lines(&text).map(|()| (text, encoding))
}

fn detected(bytes: &[u8]) -> &'static Encoding {
    let lines = bytes.split_inclusive(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_ascii());
    let sample = Vec::from_iter(lines.take(TELLING_LINES)).concat();
    // A header is too short for the detector unless it is told a country. Accented letters stand among plain
    // ones, and Chinese ones do not. For Singapore it expects Chinese in either script.
    let followed_by =
        |next: fn(&u8) -> bool| sample.windows(2).filter(|pair| pair[0] >= 0x80 && next(&pair[1])).count();
    let country =
        if followed_by(|&next| next >= 0x80) > 2 * followed_by(u8::is_ascii_alphabetic) { b"sg" } else { b"de" };
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, true);
    detector.guess(Some(country), Utf8Detection::Allow)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, GBK, WINDOWS_1252};

    use super::*;
    use crate::data::fixtures::gzip;

    fn decode(file: &[u8]) -> Result<String, String> {
        super::decode(file, None, &Limits { bytes: 1 << 20, lines: 50_000, line_bytes: 100_000 }).map(|(text, _)| text)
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
        for file in [marked.as_bytes(), &packed, &little, &big] {
            assert_eq!(decode(file).unwrap(), "vb,é\n1,2\n");
        }
        assert!(decode(&little[2..]).unwrap_err().contains("no byte order mark"));
    }

    #[test]
    fn what_excel_saves_in_western_and_chinese_locales_is_read() {
        let western =
            "Größe;Art|température;espèce|año;señal|T (°C);d (µm)|Preis €;vb|vb,é|ação;x|höjd;år|città|Ø;x|naïve";
        let chinese =
            "长度,宽度,类别|温度,标签|x,y,类别|a,b,标签|品种,x|面积,价格|长,宽,类|x,狗|频率(GHz),增益|电压V,电流A";
        for (encoding, headers) in [(WINDOWS_1252, western), (GBK, chinese), (BIG5, "溫度,標籤|身高,性別")] {
            for text in headers.split('|').map(|header| format!("{header}\n1,2\n")) {
                assert_eq!(decode(&encoding.encode(&text).0), Ok(text));
            }
        }
    }

    #[test]
    fn what_is_not_data_is_named() {
        assert!(decode(&b"PK\x03\x04\x14\0\x06\0"[..]).unwrap_err().contains("save it as CSV"));
        assert!(decode(&b"\n<!DOCTYPE html><title>404</title>"[..]).unwrap_err().contains("web page"));
    }
}
