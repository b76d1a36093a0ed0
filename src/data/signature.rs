//! What a file is, by its first bytes.

pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// What a file that should have been data is instead, if its first bytes tell.
pub fn wrong_file_type(start: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(&start[..start.len().min(64)]).to_lowercase();
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if start.is_empty() {
        Some("is empty; download it again")
    } else if ["<!doctype", "<html", "<head", "<?xml"].iter().any(|tag| text.starts_with(tag)) {
        Some("is a web page (HTML), probably an error that was saved in place of the data; download it again")
    } else if text.starts_with("version https://git-lfs") {
        Some("is a Git LFS pointer and not the data; run `git lfs pull`")
    } else if start.starts_with(b"PK\x03\x04") || start.get(257..262) == Some(b"ustar") {
        Some("is an archive; unpack it, and name the folder")
    } else {
        None
    }
}
