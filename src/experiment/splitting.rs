//! The keys by which a CUDA device cuts up its work: `streams`, `stream_per`, `gpus` and `spread`.

use crate::error::Result;
use crate::settings::{Node, Table, Value};
use crate::store::{Device, Gpus};
use crate::target::{Cards, Engine, Partition, Pipeline, StreamPer};

const MOST_STREAMS: usize = 64;

/// `supported` are the keys that the workload takes. Any workload takes `gpus = "auto"`.
pub fn read(table: Table, supported: &[&str], device: Device) -> Result<Device> {
    let slices = table.optional("streams", |node| node.integer(1..=MOST_STREAMS))?;
    let stream_per = table
        .optional("stream_per", |node| node.choice(&[("layer", StreamPer::Layer), ("slice", StreamPer::Slice)]))?;
    let spread = table.optional("spread", Node::read::<Partition>)?;
    let gpus = table.optional("gpus", read_gpus)?;
    let has_replicas = gpus.as_ref().is_some_and(|gpus| *gpus != Gpus::Auto);
    let (is_textbook, lacks) = (device.engine == Engine::Textbook, |key| !supported.contains(&key));
    for (key, is_refused, fault) in [
        ("streams", lacks("streams"), "this workload runs on one stream; remove `streams`"),
        ("gpus", has_replicas && lacks("gpus"), "this workload runs on one card; give `gpu = N` or `gpus = \"auto\"`"),
        ("spread", lacks("spread"), "this workload has no choice of what to spread; remove `spread`"),
        ("gpu", gpus.is_some(), "`gpu` and `gpus` both choose cards; keep one"),
        (
            "streams",
            has_replicas,
            "`streams` cannot be used with a list of `gpus` or \"all\"; give each a device of its own",
        ),
        ("streams", is_textbook, "`streams` builds on the tuned engine; remove it, or `engine`"),
        ("gpus", has_replicas && is_textbook, "several `gpus` build on the tuned engine; remove `gpus`, or `engine`"),
        ("stream_per", slices.is_none(), "`stream_per` needs `streams`; add that, or remove this"),
        ("spread", !has_replicas, "`spread` needs a list of `gpus`, or \"all\"; add that, or remove this"),
    ] {
        if let Some(node) = table.get(key).filter(|_| is_refused) {
            return Err(node.key_place.error(fault));
        }
    }
    let pipeline = slices.map(|slices| Pipeline { slices, stream_per: stream_per.unwrap_or_default() });
    Ok(Device { pipeline, gpus, spread, ..device })
}

fn read_gpus(node: &Node) -> Result<Gpus> {
    let Value::List(_) = node.value else {
        let is_all = node.choice(&[("all", true), ("auto", false)]);
        let is_all = is_all.map_err(|_| node.expected("a list of cards such as [0, 1], or \"all\", or \"auto\""))?;
        return Ok(if is_all { Gpus::All } else { Gpus::Auto });
    };
    let cards = node.filled_list()?;
    if cards.len() > Cards::MOST {
        return Err(node.error(format!("`gpus` lists {} cards; give at most {}", cards.len(), Cards::MOST)));
    }
    cards.iter().map(|card| card.integer(0..=Cards::LAST_INDEX)).collect::<Result<_>>().map(Gpus::Listed)
}
