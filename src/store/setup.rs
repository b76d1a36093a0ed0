//! How a device's program is built and run, in the form that `run.json` keeps.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub folder: Option<String>,
    pub build: Vec<Vec<String>>,
    pub stdin: Option<String>,
    /// Only the variables that affect speed, since the others may be secrets.
    pub env: IndexMap<String, String>,
    /// Of all the variables that the device sets, so that a change to any is seen.
    pub env_hash: Option<String>,
    /// The files that hold its answer in any case, which are no inputs.
    pub outputs: Vec<String>,
    /// The device's own `timing`, `output` and `container`.
    pub tables: IndexMap<String, Value>,
}

impl Setup {
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// Where the program builds and runs, if the experiment file is in `home`.
    pub fn folder_from(&self, home: &Path) -> PathBuf {
        self.folder.as_ref().map_or_else(|| home.into(), |folder| home.join(folder))
    }
}
