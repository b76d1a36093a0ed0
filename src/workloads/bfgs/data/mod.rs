//! The data that only this workload reads: Touchstone files, and a synthetic microwave filter.

pub mod filter;
mod frame;
pub mod touchstone;

pub use frame::Frame;
