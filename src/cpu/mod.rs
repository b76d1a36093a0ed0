//! What tuned CPU engines are built from: SIMD, matrix kernels and a team of threads.
//!
//! It knows nothing of workloads. All `unsafe` CPU code is here, behind safe functions.
#![allow(unsafe_code)]

mod buffer;
mod ceiling;
mod correlation;
mod crew;
pub mod maths;
pub mod maths64;
mod matrix;
pub mod nonzero;
mod parallel;
pub mod products;
mod schedule;
mod selection;
mod simd;
mod sparse;
mod team;
mod tile;

pub use buffer::{Buffer, LINE, odd_lines, prefetch};
pub use ceiling::ceiling;
pub use correlation::Correlation;
pub use crew::Crew;
pub use matrix::{Matrix, View, ViewMut};
pub use parallel::ThreadPool;
pub use schedule::{Operands, Region, Schedule, Task};
pub use selection::Selection;
pub use simd::float64::Simd64;
pub(crate) use simd::with_simd;
pub use simd::{Level, Simd, simd_level};
pub use sparse::Sparse;
pub use team::{Team, share};
pub use tile::Fold;
