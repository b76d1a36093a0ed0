//! Which cards a device's `gpus` stands for on this machine, and what its rows record of them.

use std::sync::OnceLock;

use indexmap::IndexMap;

use crate::cuda::monitor;
use crate::error::{Error, Result};
use crate::store::{Device, Gpus, Machine, REPLICAS, SHARES_CARD};
use crate::target::Target;

/// The device with `"all"` and `"auto"` replaced by indices, where this machine has any to give.
pub fn placed(device: &Device, machine: &Machine) -> Device {
    // Asked once, or this process's own work would drive its later cases to another card.
    static FREEST: OnceLock<Option<usize>> = OnceLock::new();
    let (mut device, count) = (device.clone(), machine.gpus.len());
    match device.gpus {
        Some(Gpus::All) if count > 0 => device.gpus = Some(Gpus::Listed((0..count).collect())),
        Some(Gpus::Auto) => {
            if let Some(gpu) = FREEST.get_or_init(|| monitor::freest(count)).or((count == 1).then_some(0)) {
                (device.gpu, device.gpus) = (gpu, None);
            }
        }
        _ => {}
    }
    device
}

/// Refuses a placed device that still has no card.
pub fn admit(device: &Device) -> Result<()> {
    match device.gpus {
        Some(Gpus::Auto) => Err(Error::Unavailable(
            "`gpus = \"auto\"` needs NVML, which comes with the NVIDIA driver but was not found; give `gpu = N`".into(),
        )),
        _ => Ok(()),
    }
}

pub fn readings(device: &Device) -> IndexMap<String, f64> {
    let mut readings = IndexMap::new();
    if let [only] = device.cards()[..] {
        readings.insert("gpu_index".into(), only as f64);
    }
    if let Some(Target::Cards { cards, .. }) = device.target() {
        readings.insert(REPLICAS.into(), cards.to_vec().len() as f64);
        readings.insert(SHARES_CARD.into(), cards.any_is_shared().into());
    }
    readings
}
