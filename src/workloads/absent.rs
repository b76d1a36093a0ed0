//! A case whose optional data is not on this machine. Its trials are skipped.

use super::{Description, Job, Placement, Session};
use crate::error::{Error, Result};
use crate::settings::Node;

pub struct Absent {
    pub reason: String,
}

impl Absent {
    /// `advice` is the data table's `if_absent`, and `path` one of its paths.
    /// A path from the command line is never optional, since it may just be mistyped.
    pub fn check(advice: Option<&Node>, path: &Node) -> Result<()> {
        let place = path.path()?;
        let is_there = place.read_dir().map_or(place.exists(), |mut entries| entries.next().is_some());
        match advice.filter(|_| !is_there && path.place.is_in_file()) {
            Some(advice) => {
                Err(Error::Unavailable(format!("there is no data at {}; {}", place.display(), advice.text()?)))
            }
            None => Ok(()),
        }
    }
}

impl Job for Absent {
    fn describe(&self) -> Description {
        Description { summary: format!("skipped, because {}", self.reason), ..Description::default() }
    }

    fn open<'a>(&'a self, _: Placement<'a>) -> Result<Box<dyn Session + 'a>> {
        Err(Error::Unavailable(self.reason.clone()))
    }
}
