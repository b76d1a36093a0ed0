//! Content hashes, which tell whether stored work still applies.

use sha2::{Digest, Sha256};

/// The version and source hash of this program.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("REPRO_SOURCE_HASH"));

/// The first 64 bits of a SHA-256 over `parts`, in hexadecimal.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
