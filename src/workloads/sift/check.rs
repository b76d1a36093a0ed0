//! Rounding decides whether a few keypoints pass the thresholds, and their order is free. So most must have a twin.

use rayon::prelude::*;

use super::{Keypoint, LENGTH, Sift, keypoints, matching};
use crate::error::{Error, Result};
use crate::sort;
use crate::workloads::simple::{Array, Checked};

/// A small picture may have so many more without a twin.
const SPARE_KEYPOINTS: f64 = 2.0;
/// So many matches, evenly spaced, are searched for again.
const CHECKED_MATCHES: usize = 512;

/// How near a twin must be, and the share of keypoints that may have none.
pub struct Tolerance {
    pixels: f32,
    degrees: f32,
    /// Between descriptors, which have a length of 512.
    distance: f32,
    missing: f64,
}

pub const OURS: Tolerance = Tolerance { pixels: 0.05, degrees: 2.0, distance: 16.0, missing: 0.03 };
/// Libraries differ in their filters, and in how they count angles and order a descriptor.
pub const PEERS: Tolerance = Tolerance { pixels: 1.0, degrees: 180.0, distance: f32::INFINITY, missing: 0.2 };

pub fn compare(tolerance: &Tolerance, sift: &Sift, expected: &[Array], outputs: &[Array]) -> Result<Checked> {
    let rows = |at: usize| outputs[at].layout().shape[0];
    if let Some(at) = (1..outputs.len()).find(|&at| rows(at) != rows(at / 2 % 2 * 2)) {
        return Err(Error::Wrong(format!(
            "`{}` has {} rows, not one for each keypoint",
            outputs[at].layout().name,
            rows(at)
        )));
    }
    let (mut share, mut allowed_share) = (0f64, tolerance.missing);
    let pictures = expected.chunks_exact(2).zip(outputs.chunks_exact(2)).zip(sift.unstable.wait());
    for ((expected, outputs), &unstable) in pictures {
        let [expected, found] = [expected, outputs].map(|arrays| (keypoints(&arrays[0]), descriptors(&arrays[1])));
        let (name, count, lonely) = (outputs[0].layout().name, expected.0.len(), tolerance.differing(expected, found));
        // Drawings are full of exact ties, which each engine breaks in its own way.
        let allowed = (tolerance.missing * count as f64).max(2.0 * unstable as f64);
        allowed_share = allowed_share.max(allowed / count.max(1) as f64);
        share = share.max(lonely as f64 / (allowed + SPARE_KEYPOINTS));
        if share > 1.0 {
            return Err(Error::Wrong(format!(
                "`{name}` and the reference's {count} differ in {lonely}, or their descriptors do"
            )));
        }
    }
    if let [_, first, _, second, matches] = outputs {
        let ([first, second], matches) = ([first, second].map(descriptors), matches.values::<i32>());
        let is_checked = |at: usize| at.is_multiple_of(first.len().div_ceil(CHECKED_MATCHES));
        let is_wrong = |&at: &usize| match is_checked(at) {
            true => matches[at] != matching::nearest(&first[at], second, sift.parameters.match_ratio),
            false => !(-1..second.len() as i32).contains(&matches[at]),
        };
        if let Some(at) = (0..first.len()).into_par_iter().find_first(is_wrong) {
            return Err(Error::Wrong(format!("`matches` is not what the descriptors give, first at [{at}]")));
        }
    }
    let (percent, pixels) = (100.0 * (1.0 - allowed_share).max(0.0), tolerance.pixels);
    let alike = if tolerance.distance.is_finite() { ", with their descriptors" } else { "" };
    let summary = format!(
        "{percent:.0}% of the keypoints within {pixels} pixel of the reference's{alike}; up to {CHECKED_MATCHES} matches, exactly"
    );
    Ok(Checked { summary, share })
}

fn descriptors(array: &Array) -> &[[u8; LENGTH]] {
    array.bytes().as_chunks().0
}

type Listed<'a> = (&'a [Keypoint], &'a [[u8; LENGTH]]);

impl Tolerance {
    pub fn differing(&self, expected: Listed, found: Listed) -> usize {
        let extra = found.0.len().saturating_sub(expected.0.len());
        without_twin(self, expected, found).max(without_twin(self, found, expected)).max(extra)
    }
}

fn without_twin(tolerance: &Tolerance, ours: Listed, theirs: Listed) -> usize {
    let mut others = Vec::from_iter(theirs.0.iter().zip(theirs.1));
    others.retain(|(place, _)| place[0].is_finite());
    sort::by(&mut others, |a, b| a.0[0].total_cmp(&b.0[0]));
    let is_lonely = |&(&[x, y, sigma, angle], bytes): &(&Keypoint, &[u8; LENGTH])| {
        let near = others[others.partition_point(|(other, _)| other[0] < x - tolerance.pixels)..].iter();
        !near.take_while(|(other, _)| other[0] <= x + tolerance.pixels).any(|(other, other_bytes)| {
            let squares =
                || bytes.iter().zip(*other_bytes).map(|(a, b)| f32::from(a.abs_diff(*b)).powi(2)).sum::<f32>();
            (other[0] - x).hypot(other[1] - y) <= tolerance.pixels
                && (other[2] - sigma).abs() <= tolerance.pixels * sigma
                && 180.0 - ((other[3] - angle).abs() - 180.0).abs() <= tolerance.degrees
                && squares().sqrt() <= tolerance.distance
        })
    };
    ours.0.par_iter().zip(ours.1).filter(is_lonely).count()
}
