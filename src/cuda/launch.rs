//! Loaded kernels and their launches.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::rc::Rc;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};

use super::compile::cached_cubin;
use super::{Argument, Gpu, Program, Struct, graph, signature};
use crate::error::{Error, Result};

/// Blocks in one dimension are capped here; kernels over elements loop for the rest.
const MOST_BLOCKS: usize = 1 << 20;
const ELEMENT_THREADS: usize = 256;
const PIXEL_THREADS: [usize; 2] = [32, 8];

/// CUDA's limits, which are the same on every card.
const MOST_GRID: [usize; 2] = [i32::MAX as usize, 65_535];
const MOST_THREADS: usize = 1024;
/// Only data-centre cards promise larger clusters.
const PORTABLE_CLUSTER: usize = 8;

/// The extent of a grid or a block: a count, or `[x, y]`.
pub trait Extent {
    fn xy(self) -> [usize; 2];
}

impl Extent for usize {
    fn xy(self) -> [usize; 2] {
        [self, 1]
    }
}

impl Extent for [usize; 2] {
    fn xy(self) -> [usize; 2] {
        self
    }
}

#[derive(Clone)]
pub struct Module {
    loaded: Rc<Loaded>,
    overlaps: bool,
}

struct Loaded {
    gpu: Gpu,
    module: sys::CUmodule,
    cubin: Vec<u8>,
    functions: RefCell<HashMap<String, Rc<Function>>>,
}

struct Function {
    name: String,
    handle: sys::CUfunction,
    /// Their sizes in bytes. They are known for every image that a real driver loads.
    parameters: Option<Vec<usize>>,
}

impl Module {
    pub fn load(gpu: &Gpu, program: &Program) -> Result<Self> {
        let cubin = cached_cubin(program, gpu.card().architecture)?;
        gpu.bind()?;
        // SAFETY: the image is whole: it came from NVRTC, or from the cache with its hash intact.
        let module = unsafe { result::module::load_data(cubin.as_ptr().cast()) }?;
        Ok(Self {
            loaded: Rc::new(Loaded { gpu: gpu.clone(), module, cubin, functions: RefCell::default() }),
            overlaps: false,
        })
    }

    /// Lets its kernels start before the previous one has ended, where the card and driver allow.
    /// Each must call `await_previous_kernel` of `kernels/common/overlap.cuh`.
    pub fn overlapping(self) -> Self {
        Self { overlaps: self.loaded.gpu.can_overlap(), ..self }
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel { module: self.clone(), function: self.loaded.function(name)?, shared_bytes: 0 })
    }
}

impl Loaded {
    fn function(&self, name: &str) -> Result<Rc<Function>> {
        if let Some(function) = self.functions.borrow().get(name) {
            return Ok(function.clone());
        }
        self.gpu.bind()?;
        let c_name = CString::new(name).expect("kernel names hold no NUL");
        // SAFETY: the module is loaded, and each kernel keeps it so.
        let handle = unsafe { result::module::get_function(self.module, c_name) }?;
        let parameters = signature::from_cubin(&self.cubin, name);
        let function = Rc::new(Function { name: name.into(), handle, parameters });
        self.functions.borrow_mut().insert(name.into(), function.clone());
        Ok(function)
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
    function: Rc<Function>,
    shared_bytes: u32,
}

impl Kernel {
    /// Gives each block this much dynamic shared memory.
    pub fn with_shared(self, bytes: usize) -> Result<Self> {
        let gpu = &self.module.loaded.gpu;
        gpu.bind()?;
        // SAFETY: the function is loaded.
        let fixed = unsafe {
            result::function::get_function_attribute(
                self.function.handle,
                Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
            )
        }?;
        let (needed, limit) = (fixed as usize + bytes, gpu.card().shared_memory);
        if needed > limit {
            return Err(Error::Failed(format!(
                "kernel `{}` needs {needed} bytes of shared memory, but the card allows {limit}; use a smaller input",
                self.function.name
            )));
        }
        self.set(Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes as i32)?;
        Ok(Self { shared_bytes: bytes as u32, ..self })
    }

    /// How many of this kernel's clusters the card holds at once. A partitioned card may hold none.
    pub fn clusters_that_fit(&self, blocks: usize, threads: usize) -> Result<usize> {
        if blocks > PORTABLE_CLUSTER && self.module.loaded.gpu.card().architecture >= 120 {
            return Ok(0);
        }
        self.set(Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
        let config = self.grid(blocks, threads).config(&self.module.loaded.gpu, &mut [])?;
        let mut clusters = 0;
        // SAFETY: the function is loaded, and the call writes one integer.
        let asked = unsafe { sys::cuOccupancyMaxActiveClusters(&mut clusters, self.function.handle, &config) };
        Ok(asked.result().map_or(0, |()| clusters as usize))
    }

    pub fn grid(&self, blocks: impl Extent, threads: impl Extent) -> Launch {
        let (blocks, threads) = (blocks.xy(), threads.xy());
        Launch { kernel: self.clone(), blocks, threads, cooperative: false, arguments: Struct::for_a_launch() }
    }

    /// A grid for a kernel that loops over `count` elements, which is its first argument.
    pub fn over(&self, count: usize) -> Launch {
        self.grid(count.div_ceil(ELEMENT_THREADS).min(MOST_BLOCKS), ELEMENT_THREADS).arg(count as u64)
    }

    /// A grid for a kernel that loops over a picture, whose width and height are its first arguments.
    pub fn over_pixels(&self, width: usize, height: usize) -> Launch {
        let blocks = [width.div_ceil(PIXEL_THREADS[0]), height.div_ceil(PIXEL_THREADS[1]).min(MOST_GRID[1])];
        self.grid(blocks, PIXEL_THREADS).int(width).int(height)
    }

    fn set(&self, attribute: Attribute, value: i32) -> Result<()> {
        self.module.loaded.gpu.bind()?;
        // SAFETY: the function is loaded.
        Ok(unsafe { result::function::set_function_attribute(self.function.handle, attribute, value) }?)
    }
}

/// It shares the ownership of its kernel and buffers, so it can be stored and queued again.
#[derive(Clone)]
pub struct Launch {
    kernel: Kernel,
    blocks: [usize; 2],
    threads: [usize; 2],
    cooperative: bool,
    arguments: Struct,
}

impl Launch {
    pub fn arg(self, value: impl Argument) -> Self {
        Self { arguments: self.arguments.field(value), ..self }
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
        self.launch(stream, &[])
    }

    /// With some last arguments, which differ from one time to the next. It is quicker than adding them to a clone.
    pub fn enqueue_with<const N: usize>(&self, last: [usize; N]) -> Result<()> {
        self.enqueue_on_with(&self.kernel.module.loaded.gpu, last)
    }

    pub fn enqueue_on_with<const N: usize>(&self, stream: &Gpu, last: [usize; N]) -> Result<()> {
        self.launch(stream, &last.map(|value| value as i32))
    }

    fn launch(&self, stream: &Gpu, last: &[i32]) -> Result<()> {
        let (function, fields) =
            (&self.kernel.function, self.arguments.fields().chain(last.iter().map(bytemuck::bytes_of)));
        if let Some(parameters) = &function.parameters {
            signature::check(&function.name, parameters, fields.clone().map(<[u8]>::len))?;
        }
        graph::retain(|| self.clone());
        let mut arguments: Vec<*mut c_void> = fields.map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let mut attributes = self.attributes();
        let config = self.config(stream, &mut attributes)?;
        // SAFETY: the arguments match the parameters, and the driver copies them before it returns. Kernels
        // get device addresses alone, so one that goes wrong fails the stream and leaves the host whole.
        let launched =
            unsafe { sys::cuLaunchKernelEx(&config, function.handle, arguments.as_mut_ptr(), std::ptr::null_mut()) };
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
        let (blocks, threads) = (self.blocks, self.threads);
        if blocks[0] > MOST_GRID[0] || blocks[1] > MOST_GRID[1] || threads[0].saturating_mul(threads[1]) > MOST_THREADS
        {
            return Err(Error::Failed(format!(
                "kernel `{}` needs {blocks:?} blocks of {threads:?} threads, but CUDA allows {MOST_GRID:?} blocks of \
                 {MOST_THREADS}; use a smaller input",
                self.kernel.function.name
            )));
        }
        Ok(sys::CUlaunchConfig {
            gridDimX: blocks[0] as u32,
            gridDimY: blocks[1] as u32,
            gridDimZ: 1,
            blockDimX: threads[0] as u32,
            blockDimY: threads[1] as u32,
            blockDimZ: 1,
            sharedMemBytes: self.kernel.shared_bytes,
            hStream: stream.bind()?,
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        })
    }
}
