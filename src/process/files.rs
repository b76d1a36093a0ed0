//! A file that a program is about to write. What is read from it must come from that very run, and what it held
//! before must not be lost.
//!
//! A file that one of our runs wrote is moved out of the way. Any other is the user's: it stays where it is, since it
//! may be an input too, and its content is put back from a copy afterwards.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use crate::error::{Error, Result};

const MAX_BYTES: u64 = 1 << 30;

static FILES: Mutex<Files> = Mutex::new(Files { written: BTreeMap::new(), aside: BTreeMap::new() });

struct Files {
    /// Those that our runs made, as they left them.
    written: BTreeMap<PathBuf, Stamp>,
    /// By the file's own path.
    aside: BTreeMap<PathBuf, Aside>,
}

struct Aside {
    path: PathBuf,
    /// Of a user's file, of which this is a copy.
    original: Option<Stamp>,
}

/// Differs after a write.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// Its inode and when that changed, which no program can set.
    inode: (u64, i64, i64),
}

/// Lives from before a run until its answer is read.
pub struct OutputFile {
    name: String,
    path: PathBuf,
}

impl OutputFile {
    pub fn expect(folder: &Path, name: &str) -> Result<Self> {
        let failed = |error| Error::Failed(format!("cannot keep the present `{name}` safe from the program ({error})"));
        let given = path::absolute(folder.join(name)).map_err(failed)?;
        // Two devices may reach one file by different ways.
        let parent = given.parent().and_then(|parent| parent.canonicalize().ok());
        let path = parent.zip(given.file_name()).map_or(given.clone(), |(parent, name)| parent.join(name));
        if path.symlink_metadata().is_ok() && !path.is_file() {
            return Err(Error::Failed(format!("`{name}` is not a plain file; name only files in `output.files`")));
        }
        files().set_aside(&path).map_err(failed)?;
        Ok(Self { name: name.into(), path })
    }

    /// What the run wrote.
    pub fn read(&self) -> Result<Vec<u8>> {
        let name = &self.name;
        let before = files().aside.get(&self.path).and_then(|aside| aside.original);
        let fault = match stamp(&self.path) {
            None => "it did not write".into(),
            Some(now) if Some(now) == before => "it did not write the file that was already there,".into(),
            Some(now) if now.bytes > MAX_BYTES => format!("it wrote more than {} GiB to", MAX_BYTES >> 30),
            Some(_) => match fs::read(&self.path) {
                Ok(content) => return Ok(content),
                Err(error) => format!("cannot read ({error})"),
            },
        };
        Err(Error::Failed(format!("{fault} `{name}`; check `output.files`, which are in the device's `folder`")))
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        files().put_back(&self.path);
    }
}

/// For a program that is about to end, once it has ended those that it started.
#[cfg(unix)]
pub fn put_files_back() -> impl Sized {
    let mut files = files();
    Vec::from_iter(files.aside.keys().cloned()).iter().for_each(|path| files.put_back(path));
    files
}

/// Keeps another `repro`, such as another shard, from building or writing answers there. Not every system can.
pub fn lock_folder(folder: &Path) -> Option<File> {
    File::open(Path::new(".").join(folder)).ok().filter(|folder| folder.lock().is_ok())
}

impl Files {
    fn set_aside(&mut self, path: &Path) -> io::Result<()> {
        let Some(present) = stamp(path).filter(|_| !self.aside.contains_key(path)) else { return Ok(()) };
        let mut names = (1u64..).map(|number| path.with_added_extension(format!("kept-by-repro-{number}")));
        let aside = names.find(|name| name.symlink_metadata().is_err()).expect("the numbers do not end");
        let original = Some(present).filter(|present| self.written.get(path) != Some(present));
        match original {
            Some(_) => drop(fs::copy(path, &aside).inspect_err(|_| drop(fs::remove_file(&aside)))?),
            None => fs::rename(path, &aside)?,
        }
        self.aside.insert(path.into(), Aside { path: aside, original });
        Ok(())
    }

    /// If a step fails, the copy stays.
    fn put_back(&mut self, path: &Path) {
        let now = stamp(path);
        match self.aside.remove(path) {
            Some(Aside { path: copy, original: Some(original) }) => {
                let is_intact = now == Some(original) && is_same(path, &copy);
                if is_intact || restore(path, &copy, original).is_ok() {
                    fs::remove_file(copy).ok();
                }
                return;
            }
            Some(earlier) if now.is_some() => drop(fs::remove_file(earlier.path)),
            Some(earlier) => drop(fs::rename(earlier.path, path)),
            None => {}
        }
        self.written.extend(stamp(path).map(|stamp| (path.into(), stamp)));
    }
}

/// Coarse clocks can hide a write from the stamp.
fn is_same(path: &Path, copy: &Path) -> bool {
    let bytes = |path| File::open(path).map(|file| io::BufReader::new(file).bytes().map(Result::ok));
    bytes(path).and_then(|present| Ok(present.eq(bytes(copy)?))).unwrap_or(false)
}

/// In place, so that the file keeps its owner and its links.
fn restore(path: &Path, copy: &Path, original: Stamp) -> io::Result<()> {
    fs::copy(copy, path)?;
    File::open(path).ok().zip(original.modified).map(|(file, time)| file.set_modified(time));
    Ok(())
}

fn stamp(path: &Path) -> Option<Stamp> {
    let found = fs::metadata(path).ok().filter(Metadata::is_file)?;
    #[cfg(unix)]
    let inode = {
        use std::os::unix::fs::MetadataExt;
        (found.ino(), found.ctime(), found.ctime_nsec())
    };
    #[cfg(not(unix))]
    let inode = Default::default();
    Some(Stamp { bytes: found.len(), modified: found.modified().ok(), inode })
}

fn files() -> MutexGuard<'static, Files> {
    FILES.lock().unwrap_or_else(PoisonError::into_inner)
}
