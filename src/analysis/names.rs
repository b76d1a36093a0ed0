//! Cases and devices as a reader would call them.

use super::Analysis;
use super::numbers::{self, counted};
use crate::store::{Device, Gpus, Kind, Machine};
use crate::target::{Engine, Pipeline, Precision, StreamPer};

/// `hidden,units=30` is `hidden, units 30`, and `batches,batch=256` is `batch 256`.
pub fn case_label(name: &str) -> String {
    let mut parts: Vec<_> = name.split(',').map(|part| (part, swept(part))).collect();
    if parts.iter().all(|(_, swept)| swept.is_none()) {
        return name.to_owned();
    }
    if let [(family, None), (_, Some((key, _))), ..] = parts[..]
        && family.strip_prefix(key).is_some_and(|ending| ["", "s", "es"].contains(&ending))
    {
        parts.remove(0);
    }
    let words = parts.into_iter().map(|(part, swept)| match swept {
        Some((key, value)) => match value.parse::<u32>() {
            Ok(large @ 10_000..) => format!("{key} {}", numbers::significant(large.into(), 1)),
            _ => format!("{key} {value}"),
        },
        None => part.trim_start().to_owned(),
    });
    Vec::from_iter(words).join(", ")
}

fn swept(part: &str) -> Option<(&str, &str)> {
    let is_key = |key: &str| key.chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter));
    part.split_once('=').filter(|(key, _)| !key.is_empty() && is_key(key))
}

impl Analysis<'_> {
    pub fn device(&self, name: &str) -> Option<&Device> {
        self.experiment.devices.iter().find(|device| device.name == name)
    }

    /// `textbook CPU on 4 threads`. A device that this would not tell from another keeps its name.
    pub fn describe(&self, name: &str) -> String {
        let machine = self.results.run.machines.first();
        let words = self.device(name).and_then(|device| describe(device, machine));
        let alike = self.groups().filter(|group| group.device.name != name && group.is_sound());
        let is_unique =
            |words: &String| alike.clone().all(|other| describe(other.device, machine).as_ref() != Some(words));
        words.filter(is_unique).unwrap_or_else(|| name.to_owned())
    }
}

/// `None` for a device that is best known by its name.
fn describe(device: &Device, machine: Option<&Machine>) -> Option<String> {
    let engine = if device.engine == Engine::Tuned { "tuned" } else { "textbook" };
    match (device.kind, &device.gpus, device.pipeline) {
        _ if !device.command.is_empty() || device.variant.is_some() => None,
        (Kind::Cpu, ..) => {
            let threads = device.threads.or(machine.map(Machine::threads))?;
            Some(format!("{engine} CPU on {}", counted(threads, "thread")))
        }
        (Kind::Cuda, Some(Gpus::Listed(cards)), _) => {
            (cards.len() == device.cards().len()).then(|| counted(cards.len(), "GPU"))
        }
        (Kind::Cuda, None | Some(Gpus::Auto), None) if device.precision == Precision::Tf32 => {
            Some(format!("{engine} GPU (TF32)"))
        }
        (Kind::Cuda, None | Some(Gpus::Auto), None) => Some(format!("{engine} GPU")),
        (Kind::Cuda, None, Some(Pipeline { slices, stream_per })) => Some(match (slices, stream_per) {
            (_, StreamPer::Slice) => counted(slices, "stream"),
            (_, StreamPer::Layer) => format!("a pipeline of {}", counted(slices, "slice")),
        }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swept_case_reads_as_words() {
        for (name, label) in [
            ("batches,batch=256", "batch 256"),
            ("hidden,units=30", "hidden, units 30"),
            ("size=10000000,method=fft", "size 10,000,000, method fft"),
            ("mlp-b1", "mlp-b1"),
            ("=a,b", "=a,b"),
        ] {
            assert_eq!(case_label(name), label);
        }
    }
}
