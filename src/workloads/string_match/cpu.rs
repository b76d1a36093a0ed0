//! The CPU engines. Both cut the text into chunks, and a match belongs to the chunk where it starts.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use crate::cpu::{ThreadPool, dispatch, lanes};
use crate::target::Engine;
use crate::workloads::simple::CpuEngine;

const CHUNK_BYTES: usize = 1 << 18;
/// So many of the pattern's bytes are compared in vectors. With fewer, too many places in DNA would pass.
const PROBES: usize = 6;
/// The rarest of them are compared first, which in prose is mostly enough.
const FIRST_PROBES: usize = 2;
/// Bytes are counted in so much of the text.
const SAMPLE_BYTES: usize = 4096;

pub fn engine(engine: Engine, level: Level, pattern: &[u8]) -> CpuEngine<'_> {
    let path =
        if engine == Engine::Tuned { format!("{}, a filter of rare bytes", lanes::name(level)) } else { "KMP".into() };
    let (table, mut matches) = (prefix_table(pattern), Matches::default());
    CpuEngine::new(path, move |pool, inputs, outputs| {
        let (text, length) = (inputs[0].bytes(), pattern.len());
        match engine {
            Engine::Textbook => {
                matches.search(pool, text, length, |chunk, first, found| textbook(pattern, &table, chunk, first, found))
            }
            Engine::Tuned => {
                let filter = Filter::new(pattern, text);
                matches.search(pool, text, length, |chunk, first, found| filter.find(level, chunk, first, found));
            }
        }
        outputs[0].gather(pool, &matches.0)
    })
}

/// Each chunk's matches. Their memory is kept from run to run.
#[derive(Default)]
struct Matches(Vec<Vec<i64>>);

impl Matches {
    /// `find` gets a chunk, with the bytes that its last match would need, and where it starts.
    fn search(
        &mut self,
        pool: &ThreadPool,
        text: &[u8],
        length: usize,
        find: impl Fn(&[u8], usize, &mut Vec<i64>) + Sync,
    ) {
        self.0.resize(text.len().div_ceil(CHUNK_BYTES), Vec::new());
        pool.for_rows(&mut self.0, 1, CHUNK_BYTES, |chunk, found| {
            let first = chunk * CHUNK_BYTES;
            found[0].clear();
            find(&text[first..text.len().min(first + CHUNK_BYTES + length - 1)], first, &mut found[0]);
        });
    }
}

/// For each prefix of the pattern, the length of the longest proper prefix that also ends it.
pub fn prefix_table(pattern: &[u8]) -> Vec<u32> {
    let (mut table, mut matched) = (vec![0; pattern.len()], 0);
    for at in 1..pattern.len() {
        matched = advance(pattern, &table, matched, pattern[at]);
        table[at] = matched as u32;
    }
    table
}

#[inline]
fn advance(pattern: &[u8], table: &[u32], mut matched: usize, byte: u8) -> usize {
    while matched > 0 && pattern[matched] != byte {
        matched = table[matched - 1] as usize;
    }
    matched + usize::from(pattern[matched] == byte)
}

/// Knuth-Morris-Pratt.
fn textbook(pattern: &[u8], table: &[u32], text: &[u8], first: usize, found: &mut Vec<i64>) {
    let mut matched = 0;
    for (at, &byte) in text.iter().enumerate() {
        matched = advance(pattern, table, matched, byte);
        if matched == pattern.len() {
            found.push((first + at + 1 - matched) as i64);
            matched = table[matched - 1] as usize;
        }
    }
}

/// Tests a vector of places at once against a few of the pattern's bytes, and only survivors against the whole.
#[derive(Clone, Copy)]
struct Filter<'a> {
    pattern: &'a [u8],
    /// Places in the pattern, from its rarest byte on. A short pattern's are repeated.
    probes: [usize; PROBES],
}

impl<'a> Filter<'a> {
    fn new(pattern: &'a [u8], text: &[u8]) -> Self {
        let mut counts = [0u32; 256];
        text[text.len() / 2..].iter().take(SAMPLE_BYTES).for_each(|&byte| counts[usize::from(byte)] += 1);
        let mut places = Vec::from_iter(0..pattern.len());
        places.sort_by_key(|&place| counts[usize::from(pattern[place])]);
        Self { pattern, probes: std::array::from_fn(|probe| places[probe % places.len()]) }
    }

    fn find(&self, level: Level, text: &[u8], first: usize, found: &mut Vec<i64>) {
        dispatch!(level, simd => self.scan(simd, text, first, found));
    }

    #[inline(always)]
    fn scan<S: Simd>(&self, simd: S, text: &[u8], first: usize, found: &mut Vec<i64>) {
        let (Self { pattern, probes }, step) = (*self, 2 * S::u8s::LEN);
        let places = (text.len() + 1).saturating_sub(pattern.len());
        let whole = places / step * step;
        let (mut shifted, mut wanted) = ([text; PROBES], [S::u8s::splat(simd, 0); PROBES]);
        for probe in 0..PROBES {
            shifted[probe] = &text[probes[probe].min(text.len())..][..whole];
            wanted[probe] = S::u8s::splat(simd, pattern[probes[probe]]);
        }
        for at in (0..whole).step_by(step) {
            (0..step).step_by(64).for_each(|line| lanes::prefetch_ahead(text, at + line));
            let mut differences = [S::u8s::splat(simd, 0); 2];
            compare(simd, &shifted[..FIRST_PROBES], &wanted[..FIRST_PROBES], at, &mut differences);
            if !differences[0].min(differences[1]).simd_eq(0).any_true() {
                continue;
            }
            compare(simd, &shifted[FIRST_PROBES..], &wanted[FIRST_PROBES..], at, &mut differences);
            let (low, high) = (differences[0].simd_eq(0).to_bitmask(), differences[1].simd_eq(0).to_bitmask());
            let mut candidates = u128::from(low) | u128::from(high) << S::u8s::LEN;
            while candidates != 0 {
                let place = at + candidates.trailing_zeros() as usize;
                if pattern.len() <= PROBES || text[place..].starts_with(pattern) {
                    found.push((first + place) as i64);
                }
                candidates &= candidates - 1;
            }
        }
        let last = (whole..places).filter(|&place| text[place..].starts_with(pattern));
        found.extend(last.map(|place| (first + place) as i64));
    }
}

/// Leaves a byte of `differences` 0 only where all these probes match.
#[inline(always)]
fn compare<S: Simd>(simd: S, shifted: &[&[u8]], wanted: &[S::u8s], at: usize, differences: &mut [S::u8s; 2]) {
    for (text, &wanted) in shifted.iter().zip(wanted) {
        let text = &text[at..at + 2 * S::u8s::LEN];
        differences[0] |= lanes::load(simd, text, 0) ^ wanted;
        differences[1] |= lanes::load(simd, text, S::u8s::LEN) ^ wanted;
    }
}
