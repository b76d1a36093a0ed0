//! Laying one tree over another, for `[full]`, `[[case]]`, `[sweep]` and `--set`.

use indexmap::IndexMap;

use super::{Node, Place, Value};
use crate::error::Result;
use crate::text::suggest;

impl Node {
    /// Tables merge key by key. A table laid over a list changes the items that its keys number
    /// or name. Anything else is replaced, and so is a layer or schedule by one that gives its `type`.
    pub fn lay(&mut self, over: &Node) -> Result<()> {
        // The keys of one type mean nothing to another. A parameter may just be called `type`.
        let is_retyped = over.get("type").is_some() && self.name != "parameters";
        match (&self.value, &over.value) {
            (Value::Table(_) | Value::List(_), Value::Table(entries)) if !is_retyped => {
                entries.iter().try_for_each(|(key, node)| self.child(key, &node.key_place)?.lay(node))
            }
            _ => {
                self.replace(over);
                Ok(())
            }
        }
    }

    /// Sets the value at a path such as `network`, `layers`, `0`, `units`.
    pub fn assign(&mut self, path: &[impl AsRef<str>], value: &Node) -> Result<()> {
        path.iter().try_fold(self, |node, key| node.child(key.as_ref(), &value.key_place))?.lay(value)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        match &self.value {
            Value::Table(entries) => entries.get(key),
            _ => None,
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        match &mut self.value {
            Value::Table(entries) => entries.shift_remove(key),
            _ => None,
        }
    }

    fn replace(&mut self, by: &Node) {
        (self.value, self.place) = (by.value.clone(), by.place.clone());
    }

    /// The entry or item called `key`. A table gains it, empty, if it lacks it.
    fn child(&mut self, key: &str, asked_at: &Place) -> Result<&mut Node> {
        let name = &self.name;
        match &mut self.value {
            Value::Table(entries) => {
                Ok(entries.entry(key.into()).or_insert_with(|| Node::new(key, Value::Table(IndexMap::new()), asked_at)))
            }
            Value::List(items) => {
                let name_of = |item: &Node| item.get("name").and_then(Node::to_plain_text);
                let named = items.iter().position(|item| name_of(item).as_deref() == Some(key));
                match named.or(key.parse().ok()).filter(|&index| index < items.len()) {
                    Some(index) => Ok(&mut items[index]),
                    None => {
                        let names: Vec<String> = items.iter().filter_map(name_of).collect();
                        let remedy = match names.is_empty() {
                            true => format!("its {} items are numbered from 0", items.len()),
                            false => suggest(key, &names),
                        };
                        Err(asked_at.error(format!("`{name}` has no item `{key}`; {remedy}")))
                    }
                }
            }
            _ => Err(asked_at.error(format!("`{name}` is a single value, so it has no `{key}`; set `{name}` itself"))),
        }
    }
}
