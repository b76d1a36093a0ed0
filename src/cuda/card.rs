//! What kernels need to know of a card.

use std::sync::OnceLock;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::gpu::find;
use crate::error::{Error, Result};

/// A GeForce multiprocessor's TF32 multiply-adds in a cycle, which are no more than its float32 ones.
const SLOW_TF32_RATE: usize = 128;
/// About what one more kernel in a graph costs.
const LAUNCH_CYCLES: usize = 3000;

/// The card that every engine plans for, if that is not the real one; and the real one.
static IMITATION: OnceLock<[Card; 2]> = OnceLock::new();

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

    pub const T4: Self = Self { architecture: 75, multiprocessors: 40, shared_memory: 64 << 10 };
    pub const RTX_3080: Self = Self { architecture: 86, multiprocessors: 68, shared_memory: 99 << 10 };
    pub const RTX_5080: Self = Self { architecture: 120, multiprocessors: 84, shared_memory: 99 << 10 };
    #[cfg(test)]
    pub const A100: Self = Self { architecture: 80, multiprocessors: 108, shared_memory: 163 << 10 };
    #[cfg(test)]
    pub const H100: Self = Self { architecture: 90, multiprocessors: 132, shared_memory: 227 << 10 };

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

    pub fn has_tf32(self) -> bool {
        self.architecture >= 80
    }

    /// Whether float32 work is better done as three TF32 products, where that also saves some kernels. Only the largest
    /// data-centre cards have TF32 at over three times the rate of float32.
    pub fn favours_split_tf32(self, multiply_adds: usize, saved_kernels: usize) -> bool {
        let lost_cycles = 2 * multiply_adds / (SLOW_TF32_RATE * self.multiprocessors);
        matches!(self.architecture, 80 | 90 | 100 | 103)
            || (self.has_tf32() && lost_cycles < saved_kernels * LAUNCH_CYCLES)
    }

    /// Whether it has `wgmma`, which later cards lack.
    pub fn has_warpgroups(self) -> bool {
        self.architecture == 90
    }

    /// From now on the engines plan as for this card, on the GPU of that index.
    pub fn imitate_on(self, index: usize) -> Result<()> {
        let real = Self::query(find(index)?)?;
        // The kernels for later cards use nothing that sm_90 lacks.
        if real.architecture < self.architecture.min(90) || real.shared_memory < self.shared_memory {
            return Err(Error::Input(format!(
                "GPU {index} has compute capability {}, and lacks some of what sm_{} has; plan as an older card",
                real.capability(),
                self.architecture
            )));
        }
        IMITATION
            .get_or_init(|| [Self { multiprocessors: self.multiprocessors.min(real.multiprocessors), ..self }, real]);
        Ok(())
    }

    pub(super) fn imitation() -> Option<[Self; 2]> {
        IMITATION.get().copied()
    }

    pub(super) fn capability(self) -> String {
        format!("{}.{}", self.architecture / 10, self.architecture % 10)
    }
}
