//! What Linux tells of a running process. Elsewhere these find nothing.

use std::fs;

fn read(id: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{id}/{file}")).unwrap_or_default()).into()
}

/// Those of its main thread.
pub fn children(id: u32) -> Vec<u32> {
    read(id, &format!("task/{id}/children")).split_whitespace().filter_map(|id| id.parse().ok()).collect()
}

/// The process and its descendants, up to a number that is quick to look at.
pub fn tree(id: u32) -> Vec<u32> {
    const MOST: usize = 16;
    let (mut found, mut next) = (vec![id], 0);
    while next < found.len() && found.len() < MOST {
        found.extend(children(found[next]));
        next += 1;
    }
    found.truncate(MOST);
    found
}

pub fn peak_resident_bytes(id: u32) -> Option<u64> {
    let status = read(id, "status");
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// Lowers this process's peak to what it holds now.
pub fn reset_own_peak() {
    fs::write("/proc/self/clear_refs", "5").ok();
}

/// A context maps the driver's unified memory. Merely loading the driver does not.
pub fn has_cuda_context(id: u32) -> bool {
    read(id, "maps").contains("/dev/nvidia-uvm")
}
