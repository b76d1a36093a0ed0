//! Measures a text file without keeping any of it, so that one past a limit is refused soon and in little memory.

use std::io::{BufRead, Read, Seek};

use flate2::bufread::MultiGzDecoder;

use super::limits::MOST_SAMPLES;
use super::signature::GZIP_MAGIC;

/// Deflate packs no tighter than this.
const BEST_PACKING: u64 = 1032;
const PIECE_BYTES: u64 = 1 << 16;

pub struct Limits {
    pub bytes: u64,
    lines: u64,
    /// At least `PIECE_BYTES`, since the lines within a piece are not measured.
    line_bytes: u64,
}

#[derive(Default)]
struct Tally {
    bytes: u64,
    /// A file's lines may end with either, or with both.
    feeds: u64,
    returns: u64,
    /// The length so far of the line that has not ended.
    open_line: u64,
}

impl Limits {
    pub const USUAL: Self = Self { bytes: 2 << 30, lines: MOST_SAMPLES as u64, line_bytes: 16 << 20 };

    /// `size` is that on disk. The file is left at its start. Damage is left for its reader to name.
    pub fn check(&self, file: &mut (impl BufRead + Seek), size: u64) -> Result<(), String> {
        self.check_bytes(size)?;
        let is_packed = file.fill_buf().is_ok_and(|start| start.starts_with(&GZIP_MAGIC));
        if size * if is_packed { BEST_PACKING } else { 1 } <= self.line_bytes {
            return Ok(());
        }
        let mut tally = Tally::default();
        if is_packed {
            // Unpacking all of a large file takes many seconds, so its start speaks for the rest.
            let (mut text, sample) = (MultiGzDecoder::new(&mut *file), self.bytes / 16);
            self.count((&mut text).take(sample), &mut tally)?;
            let whole = size as f64 / text.get_mut().stream_position().unwrap_or(size) as f64 * tally.bytes as f64;
            if tally.bytes == sample && whole > self.bytes as f64 {
                return Err(format!(
                    "would take about {:.1} GiB unpacked, to judge by its start, and the limit is {} GiB; \
                     use a part of it, or unpack it if it is smaller",
                    whole / f64::from(1 << 30),
                    self.bytes >> 30
                ));
            }
            self.count(text, &mut tally)?;
        } else {
            self.count(&mut *file, &mut tally)?;
        }
        file.rewind().map_err(|error| format!("cannot be read again ({error}); copy it to an ordinary file"))
    }

    pub fn check_bytes(&self, bytes: u64) -> Result<(), String> {
        if bytes > self.bytes {
            return Err(format!("passes the limit of {} GiB unpacked; use a part of it", self.bytes >> 30));
        }
        Ok(())
    }

    fn count(&self, mut text: impl Read, tally: &mut Tally) -> Result<(), String> {
        let mut buffer = vec![0; PIECE_BYTES as usize];
        while let Ok(length @ 1..) = text.read(&mut buffer) {
            let piece = &buffer[..length];
            let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
            if tally.open_line + piece.iter().position(is_break).unwrap_or(length) as u64 > self.line_bytes {
                return Err(format!("has a line of over {} MiB; give each row a line", self.line_bytes >> 20));
            }
            tally.open_line =
                piece.iter().rev().position(is_break).map_or(tally.open_line + length as u64, |at| at as u64);
            tally.bytes += length as u64;
            tally.feeds += occurrences(b'\n', piece);
            tally.returns += occurrences(b'\r', piece);
            self.check_bytes(tally.bytes)?;
            if tally.feeds.max(tally.returns) > self.lines {
                return Err(format!("passes the limit of {} lines; use a part of it", self.lines));
            }
        }
        Ok(())
    }
}

/// Sums that fit a byte let the compiler count a whole vector at a time.
fn occurrences(wanted: u8, bytes: &[u8]) -> u64 {
    bytes.chunks(128).map(|run| u64::from(run.iter().map(|&byte| u8::from(byte == wanted)).sum::<u8>())).sum()
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::data::fixtures::gzip;

    fn check(file: &[u8]) -> Result<(), String> {
        let mut reader = Cursor::new(file);
        Limits { bytes: 1 << 20, lines: 50_000, line_bytes: 100_000 }.check(&mut reader, file.len() as u64)?;
        assert_eq!(reader.position(), 0);
        Ok(())
    }

    #[test]
    fn each_limit_holds_to_the_byte_whether_the_file_is_packed_or_not() {
        let line = |length: usize| format!("a\n{}\rb", "1".repeat(length));
        for (within, past, fault) in [
            ("12\r\n".repeat(50_000), "12\r\n".repeat(50_001), "50000 lines"),
            ("12\r".repeat(50_000), "12\r".repeat(50_001), "50000 lines"),
            (line(100_000), line(100_001), "has a line of over"),
            (line(1020).repeat(1024), line(1020).repeat(1024) + "1", "GiB unpacked"),
        ] {
            for pack in [<[u8]>::to_vec, gzip] {
                assert_eq!(check(&pack(within.as_bytes())), Ok(()));
                assert!(check(&pack(past.as_bytes())).unwrap_err().contains(fault), "{fault}");
            }
        }
    }

    #[test]
    fn a_large_packed_file_is_judged_by_its_start() {
        let member = gzip(("1".repeat(999) + "\n").repeat(10).as_bytes());
        assert!(check(&member.repeat(200)).unwrap_err().contains("to judge by its start"));
    }
}
