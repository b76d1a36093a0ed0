//! Sets as people have them, read through [`Source`].

mod arrays;
mod binary;
mod columns;
mod pictures;
mod tables;

use std::path::Path;

use super::source::Source;
use super::{Images, Options, Split};
use crate::error::Result;

/// The training and the test split.
fn read(path: impl AsRef<Path>, options: &Options) -> Result<[Images; 2]> {
    let source = Source::open(path.as_ref(), options)?;
    Ok([source.load(Split::Train, None)?, source.load(Split::Test, None)?])
}

#[track_caller]
fn assert_refused(path: impl AsRef<Path>, options: &Options, finding: &str) {
    let fault = read(path, options).expect_err(finding).to_string();
    assert!(fault.contains(finding), "no {finding:?} in: {fault}");
}
