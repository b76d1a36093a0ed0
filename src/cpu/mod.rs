//! What CPU engines are built from: a parallel loop for textbook ones; SIMD, matrix kernels and a spinning pool for
//! tuned ones.
//!
//! It knows nothing of workloads. All `unsafe` CPU code is here, behind safe functions.
#![allow(unsafe_code)]

mod backoff;
mod buffer;
mod ceiling;
mod correlation;
mod disjoint;
pub mod dot;
pub mod fft;
mod flush;
pub mod gather;
mod gfni;
pub mod lanes;
pub mod maths;
pub mod maths64;
mod matrix;
pub mod nonzero;
pub mod parallel;
pub mod products;
pub mod sad;
mod schedule;
mod selection;
mod simd;
mod sparse;
mod spin_pool;
mod tile;

pub use buffer::{Buffer, LINE, odd_lines, prefetch};
pub use ceiling::ceiling;
pub use correlation::Correlation;
pub use flush::{flush_bytes, flush_caches};
pub use gfni::Gfni;
pub(crate) use lanes::dispatch;
pub use matrix::{Matrix, View, ViewMut};
pub use parallel::{ThreadPool, share};
pub use schedule::{Operands, Region, Schedule, Task};
pub use selection::Selection;
pub use simd::float64::Simd64;
pub(crate) use simd::with_simd;
pub use simd::{Level, Simd, simd_level};
pub use sparse::Sparse;
pub use spin_pool::SpinPool;
pub use tile::{Fold, States};
