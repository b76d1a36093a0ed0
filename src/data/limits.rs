//! Bounds on a set of images, far above real use, so that a false header or a slip cannot fill the memory.

/// In one split, unpacked.
pub const MOST_BYTES: usize = 1 << 32;
pub const MOST_SAMPLES: usize = 100_000_000;
/// In one picture file.
pub const MOST_PIXELS: u64 = 1 << 26;

/// The error says which limit so many samples of this size pass.
pub fn check(samples: usize, sides: &[usize]) -> Result<(), String> {
    if sides.iter().fold(samples, |bytes, &side| bytes.saturating_mul(side)) > MOST_BYTES {
        let sides: Vec<String> = sides.iter().map(usize::to_string).collect();
        return Err(format!("{samples} images of {} take over {} GiB", sides.join("×"), MOST_BYTES >> 30));
    }
    if samples > MOST_SAMPLES {
        return Err(format!("{samples} samples pass the limit of {MOST_SAMPLES}"));
    }
    Ok(())
}
