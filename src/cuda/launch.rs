//! Loaded kernels and their launches.

use std::ffi::{CString, c_void};
use std::rc::Rc;

use bytemuck::Pod;
use cudarc::driver::result;
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};

use super::compile::cached_cubin;
use super::{Gpu, Program};
use crate::error::Result;

/// Blocks in one dimension are capped here; kernels over elements loop for the rest.
const MOST_BLOCKS: usize = 1 << 20;
const ELEMENT_THREADS: usize = 256;

/// Room for any kernel's arguments, so that the driver never reads beyond what we own.
const MOST_ARGUMENTS: usize = 16;
type Slot = [u64; 16];

#[derive(Clone)]
pub struct Module {
    loaded: Rc<Loaded>,
    overlaps: bool,
}

struct Loaded {
    gpu: Gpu,
    module: sys::CUmodule,
}

impl Module {
    pub fn load(gpu: &Gpu, program: &Program) -> Result<Self> {
        let cubin = cached_cubin(program, gpu.card().architecture)?;
        gpu.bind()?;
        // SAFETY: the image is whole: it came from NVRTC, or from the cache with its hash intact.
        let module = unsafe { result::module::load_data(cubin.as_ptr().cast()) }?;
        Ok(Self { loaded: Rc::new(Loaded { gpu: gpu.clone(), module }), overlaps: false })
    }

    /// Lets its kernels start before the previous one has ended, where the card and driver allow.
    /// Each must call `await_previous_kernel` of `kernels/common/overlap.cuh`.
    pub fn overlapping(self) -> Self {
        Self { overlaps: self.loaded.gpu.can_overlap(), ..self }
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.loaded.gpu.bind()?;
        let name = CString::new(name).expect("kernel names hold no NUL");
        // SAFETY: the module is loaded, and the kernel keeps it so.
        let function = unsafe { result::module::get_function(self.loaded.module, name) }?;
        Ok(Kernel { module: self.clone(), function, shared_bytes: 0 })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if self.gpu.wait().is_ok() {
            // SAFETY: no kernel of the module is running, or left to be launched.
            let _ = unsafe { result::module::unload(self.module) };
        }
    }
}

#[derive(Clone)]
pub struct Kernel {
    module: Module,
    function: sys::CUfunction,
    shared_bytes: u32,
}

impl Kernel {
    /// Gives each block this much dynamic shared memory.
    pub fn with_shared(self, bytes: usize) -> Result<Self> {
        self.set(Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes as i32)?;
        Ok(Self { shared_bytes: bytes as u32, ..self })
    }

    /// Whether the card can hold one cluster of this kernel's. A partitioned card may not.
    pub fn cluster_fits(&self, blocks: usize, threads: usize) -> Result<bool> {
        self.set(Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
        let config = self.grid(blocks, threads).config(&self.module.loaded.gpu, &mut [])?;
        let mut clusters = 0;
        // SAFETY: the function is loaded, and the call writes one integer.
        let asked = unsafe { sys::cuOccupancyMaxActiveClusters(&mut clusters, self.function, &config) };
        Ok(asked.result().is_ok() && clusters > 0)
    }

    pub fn grid(&self, blocks: usize, threads: usize) -> Launch {
        let (blocks, threads) = (blocks as u32, threads as u32);
        Launch { kernel: self.clone(), blocks, threads, cooperative: false, arguments: Vec::new() }
    }

    /// A grid for a kernel that loops over `count` elements, which is its first argument.
    pub fn over(&self, count: usize) -> Launch {
        self.grid(count.div_ceil(ELEMENT_THREADS).min(MOST_BLOCKS), ELEMENT_THREADS).arg(count as u64)
    }

    fn set(&self, attribute: Attribute, value: i32) -> Result<()> {
        self.module.loaded.gpu.bind()?;
        // SAFETY: the function is loaded.
        Ok(unsafe { result::function::set_function_attribute(self.function, attribute, value) }?)
    }
}

#[derive(Clone)]
pub struct Launch {
    kernel: Kernel,
    blocks: u32,
    threads: u32,
    cooperative: bool,
    arguments: Vec<Slot>,
}

impl Launch {
    pub fn arg<T: Pod>(mut self, value: T) -> Self {
        let mut slot = Slot::default();
        bytemuck::bytes_of_mut(&mut slot)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        self.arguments.push(slot);
        self
    }

    pub fn int(self, value: usize) -> Self {
        self.arg(value as i32)
    }

    /// All blocks run at once or the launch fails, so they may wait for each other.
    pub fn cooperative(self) -> Self {
        Self { cooperative: true, ..self }
    }

    pub fn enqueue(&self) -> Result<()> {
        self.enqueue_on(&self.kernel.module.loaded.gpu)
    }

    /// The stream must be of the card that loaded the kernel.
    pub fn enqueue_on(&self, stream: &Gpu) -> Result<()> {
        let unused = Slot::default();
        let mut arguments: [*mut c_void; MOST_ARGUMENTS] =
            std::array::from_fn(|index| self.arguments.get(index).unwrap_or(&unused).as_ptr().cast_mut().cast());
        let mut attributes = self.attributes();
        let config = self.config(stream, &mut attributes)?;
        // SAFETY: the driver only reads the slots and attributes, and copies them before it returns. Kernels
        // get device addresses alone, so one that goes wrong fails the stream and leaves the host whole.
        let launched = unsafe {
            sys::cuLaunchKernelEx(&config, self.kernel.function, arguments.as_mut_ptr(), std::ptr::null_mut())
        };
        Ok(launched.result()?)
    }

    fn attributes(&self) -> [sys::CUlaunchAttribute; 2] {
        use sys::CUlaunchAttributeID::*;
        let flags = [
            (CU_LAUNCH_ATTRIBUTE_COOPERATIVE, self.cooperative),
            (CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, self.kernel.module.overlaps),
        ];
        // Either flag's value is one integer.
        let value = sys::CUlaunchAttributeValue { cooperative: 1 };
        let id = |(id, raised)| if raised { id } else { CU_LAUNCH_ATTRIBUTE_IGNORE };
        flags.map(|flag| sys::CUlaunchAttribute { id: id(flag), pad: [0; 4], value })
    }

    fn config(&self, stream: &Gpu, attributes: &mut [sys::CUlaunchAttribute]) -> Result<sys::CUlaunchConfig> {
        Ok(sys::CUlaunchConfig {
            gridDimX: self.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: self.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: self.kernel.shared_bytes,
            hStream: stream.bind()?,
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        })
    }
}
