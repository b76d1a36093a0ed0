//! Bounds on a plan, checked before its memory is taken. Every case holds a copy of its settings, and every
//! trial and claim a copy of the case's name, so a small file can ask for gigabytes.

use super::cases::Variant;
use crate::error::Result;
use crate::settings::{Node, Place};

pub const MAX_CASES: usize = 10_000;
pub const MAX_SWEPT_KEYS: usize = 100;
const MAX_TRIALS: usize = 1_000_000;
const MAX_PLAN_BYTES: usize = 128 << 20;

/// What a claim keeps for each of its cases, besides the name.
const JUDGEMENT_BYTES: usize = 256;

pub fn check_bytes(bytes: usize, place: &Place) -> Result<()> {
    if bytes <= MAX_PLAN_BYTES {
        return Ok(());
    }
    Err(place.error(format!(
        "the plan passes the limit of {} MiB, with its settings written out for every case; \
         sweep fewer values, or put long ones in files",
        MAX_PLAN_BYTES >> 20
    )))
}

pub fn check_plan(document: &Node, variants: &[Variant], seeds: usize) -> Result<()> {
    let items = |key| document.get(key).and_then(|list| list.list().ok()).unwrap_or_default();
    let (devices, claims) = (items("device"), items("claim").len());
    let trials = variants.len() * devices.len() * seeds;
    if trials > MAX_TRIALS {
        return Err(document.error(format!("{trials} trials pass the limit of {MAX_TRIALS}; split the experiment")));
    }
    let names: usize = variants.iter().map(|variant| variant.name.len()).sum();
    let texts: usize = devices.iter().map(Node::text_bytes).sum();
    let rows = names * devices.len() * seeds + variants.len() * texts;
    check_bytes(rows + claims * (names + variants.len() * JUDGEMENT_BYTES), &document.place)
}
