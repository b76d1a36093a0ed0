//! The cards in this machine, and the versions of their software.

use cudarc::driver::result;
use indexmap::IndexMap;

use super::gpu::find;
use super::{Card, libraries, monitor, start_up};
use crate::error::Result;
use crate::target::GpuModel;

pub struct Inventory {
    pub gpus: Vec<GpuModel>,
    pub versions: IndexMap<String, String>,
}

/// Lists the cards without opening one. The error says why CUDA is unusable, and the remedy.
pub fn inventory() -> Result<Inventory> {
    let cuda = start_up::once("driver", libraries::driver)?.version;
    let versions = [
        ("driver", monitor::driver_version()),
        ("CUDA", Some(cuda)),
        ("NVRTC", Some(start_up::once("NVRTC", libraries::nvrtc)?)),
        ("cuBLASLt", start_up::once("cuBLASLt", libraries::cublaslt).ok()),
    ];
    let describe = |index| {
        let device = find(index)?;
        let card = Card::query(device)?;
        Ok(GpuModel {
            name: result::device::get_name(device)?,
            compute_capability: card.capability(),
            multiprocessors: card.multiprocessors,
            // SAFETY: `device` came from the driver.
            memory_bytes: unsafe { result::device::total_mem(device) }? as u64,
        })
    };
    Ok(Inventory {
        gpus: (0..result::device::get_count()? as usize).map(describe).collect::<Result<_>>()?,
        versions: versions.into_iter().filter_map(|(name, version)| Some((name.to_owned(), version?))).collect(),
    })
}
