//! The images that `[data]` tables name, loaded once for all the cases of an experiment.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::data::{DataSettings, Origin};
use crate::data::source::Source;
use crate::data::{Images, Options, Split, mnist, synthetic};
use crate::error::Result;
use crate::hash;
use crate::workloads::Absent;

pub struct DataSet {
    pub images: Arc<Images>,
    pub hash: String,
    /// The user's files, unless the set is built in.
    pub source: Option<Rc<Source>>,
}

/// The sets of one origin, by split and limit.
type Sets = HashMap<(Split, Option<usize>), Rc<DataSet>>;

#[derive(Default)]
pub struct DatasetCache {
    sets: Vec<(Origin, Sets)>,
    sources: Vec<(PathBuf, Options, Rc<Source>)>,
}

impl DatasetCache {
    pub fn load(&mut self, data: &DataSettings, split: Split) -> Result<Rc<DataSet>> {
        let limit = data.limit(split);
        let place = self.sets.iter().position(|(origin, _)| *origin == data.origin).unwrap_or_else(|| {
            self.sets.push((data.origin.clone(), Sets::new()));
            self.sets.len() - 1
        });
        if let Some(set) = self.sets[place].1.get(&(split, limit)) {
            return Ok(set.clone());
        }
        let (images, source) = match &data.origin {
            Origin::Mnist => (mnist::load(split, limit)?, None),
            Origin::Synthetic(shape) => (synthetic::images(*shape, split, limit), None),
            Origin::Files(path, options) => {
                Absent::check(data.node.get("if_absent"), data.node.require("path")?)?;
                let source = self.open(path, options)?;
                (source.load(split, limit)?, Some(source))
            }
        };
        let shape = images.shape().to_string();
        let wanted = images.targets().map_or(bytemuck::cast_slice(images.labels()), bytemuck::cast_slice);
        let hash = hash::digest([shape.as_bytes(), images.bytes(), wanted]);
        let set = Rc::new(DataSet { images: Arc::new(images), hash, source });
        self.sets[place].1.insert((split, limit), set.clone());
        Ok(set)
    }

    fn open(&mut self, path: &Path, options: &Options) -> Result<Rc<Source>> {
        if let Some((.., source)) = self.sources.iter().find(|(known, read_as, _)| known == path && read_as == options)
        {
            return Ok(source.clone());
        }
        let source = Rc::new(Source::open(path, options)?);
        self.sources.push((path.into(), options.clone(), source.clone()));
        Ok(source)
    }
}
