//! Hashes of the files that devices' commands name, so that a rebuilt program is timed again.

use std::path::Path;

use crate::hash;
use crate::store::Device;

/// `first_is_reference` if the other programs' answers are checked against the first one's.
pub fn hash_all(devices: &mut [Device], folder: &Path, first_is_reference: bool) {
    for device in devices.iter_mut() {
        device.program_hash = hash::of_command(&device.command, folder);
    }
    if let (true, [first, others @ ..]) = (first_is_reference, devices) {
        // A trial passed against the first program, so it no longer counts if that one changes.
        for device in others {
            let parts = first.command.iter().chain(&first.program_hash).chain(&device.program_hash);
            device.program_hash = Some(hash::digest(parts));
        }
    }
}
