//! Reruns published GPU speed-up claims and says whether they hold, against which baseline, and why.
#![allow(dead_code, unused_imports)]

mod analysis;
mod cpu;
mod data;
mod error;
mod nn;
mod report;
mod store;
mod target;
mod text;

#[cfg(test)]
mod testing;
