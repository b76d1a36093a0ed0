//! What kernels need to know of a card.

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use crate::error::Result;

/// The limits by which kernels are chosen and sized.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Card {
    /// The compute capability without its dot: 90 for an H100.
    pub architecture: usize,
    pub multiprocessors: usize,
    /// The most shared memory that one block may ask for, in bytes.
    pub shared_memory: usize,
}

impl Card {
    pub(super) const OLDEST_ARCHITECTURE: usize = 75;

    pub(super) fn query(device: sys::CUdevice) -> Result<Self> {
        // SAFETY: `device` came from the driver.
        let get = |attribute| unsafe { result::device::get_attribute(device, attribute) }.map(|value| value as usize);
        Ok(Self {
            architecture: 10 * get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_memory: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        })
    }

    pub(super) fn capability(self) -> String {
        format!("{}.{}", self.architecture / 10, self.architecture % 10)
    }
}
