//! Telling the files that we wrote from a user's files of the same names. Content decides, since that survives
//! copying, and since folders of format 1 have no list of their files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::FORMAT_VERSION;
use super::files::{FIGURES, KEPT, RUN, SET_ASIDE, SUPERSEDED};
use crate::error::{Error, Result};

const OPENING_BYTES: u64 = 4096;

/// Whether the file opens with one of `signs`. Only letters and digits count, so a spreadsheet's or an editor's way of
/// saving makes no difference.
pub fn is_signed(path: &Path, signs: &[&str]) -> bool {
    is_signed_at(path, 0, signs)
}

pub(super) fn is_signed_at(path: &Path, offset: usize, signs: &[&str]) -> bool {
    let squeezed = |text: &[u8]| Vec::from_iter(text.iter().copied().filter(u8::is_ascii_alphanumeric));
    let mut opening = Vec::new();
    let is_read =
        path.is_file() && File::open(path).and_then(|file| file.take(OPENING_BYTES).read_to_end(&mut opening)).is_ok();
    let opening = squeezed(opening.get(offset..).unwrap_or_default());
    is_read && signs.iter().any(|sign| opening.starts_with(&squeezed(sign.as_bytes())))
}

/// Refuses a path that holds anything but an empty file or one of ours.
pub fn check_writable(path: &Path, is_ours: impl FnOnce() -> bool) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if !(found.is_file() && found.len() == 0 || is_ours()) => Err(Error::in_file(
            path,
            "was not written by repro, which needs that name for its results; move it, or choose another --out",
        )),
        _ => Ok(()),
    }
}

const TRIALS_SIGN: &str = "case,device,seed,status,reason,seconds";

/// Either record vouches for the other, so that a damaged one is set aside and stops no run.
pub(super) fn holds_our_records(folder: &Path) -> bool {
    is_signed(&folder.join(KEPT.trials), &[TRIALS_SIGN])
        || (1..=FORMAT_VERSION)
            .any(|format| is_signed(&folder.join(RUN), &[&format!("format_version: {format}, build")]))
}

/// Refuses a folder in which storing trials would overwrite a user's file.
pub fn check_records(folder: &Path) -> Result<()> {
    check_writable(folder, || folder.is_dir())?;
    check_writable(&folder.join(SET_ASIDE), || folder.join(SET_ASIDE).is_dir())?;
    let is_ours = holds_our_records(folder);
    [RUN, KEPT.trials].iter().try_for_each(|name| check_writable(&folder.join(name), || is_ours))?;
    let tables = [KEPT, SUPERSEDED].into_iter().flat_map(|tables| {
        [(tables.samples, "case,device,seed,repeat,seconds"), (tables.epochs, "case,device,seed,epoch,steps")]
    });
    for (name, sign) in tables.chain([(SUPERSEDED.trials, TRIALS_SIGN)]) {
        check_writable(&folder.join(name), || is_signed(&folder.join(name), &[sign]))?;
    }
    let figures = folder.join(FIGURES);
    check_writable(&figures, || is_ours && super::load::read_figures(&figures).is_ok())
}
