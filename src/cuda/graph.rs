//! CUDA graphs: launches recorded once and replayed at a third of the cost.

use std::any::Any;
use std::cell::RefCell;

use cudarc::driver::{result, sys};

use super::Gpu;
use crate::error::{Result, catch_panic};

thread_local! {
    /// What the graph that this thread is recording has used so far.
    static RETAINED: RefCell<Option<Vec<Box<dyn Any>>>> = const { RefCell::new(None) };
}

/// If a graph is being recorded, hands it a resource that its replays will need.
pub(super) fn retain<T: 'static>(resource: impl FnOnce() -> T) {
    RETAINED.with_borrow_mut(|retained| {
        if let Some(retained) = retained {
            retained.push(Box::new(resource()));
        }
    });
}

/// It keeps the kernels and buffers that it recorded alive.
pub struct Graph {
    gpu: Gpu,
    executable: sys::CUgraphExec,
    _retained: Vec<Box<dyn Any>>,
}

impl Graph {
    /// Records what `enqueue` puts on the stream, without running it.
    pub fn record(gpu: &Gpu, enqueue: impl FnOnce() -> Result<()>) -> Result<Self> {
        let stream = gpu.bind()?;
        // SAFETY: the stream is alive, and the capture is ended below on every path.
        unsafe {
            result::stream::begin_capture(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        }?;
        RETAINED.set(Some(Vec::new()));
        let enqueued = catch_panic(enqueue);
        let retained = RETAINED.take().unwrap_or_default();
        // SAFETY: the stream is capturing. The recording is used once and then destroyed.
        let executable = unsafe {
            result::stream::end_capture(stream).and_then(|recording| {
                let mut executable = std::ptr::null_mut();
                let made = sys::cuGraphInstantiateWithFlags(&mut executable, recording, 0).result();
                result::graph::destroy(recording).and(made).map(|()| executable)
            })
        };
        let graph = executable.map(|executable| Self { gpu: gpu.clone(), executable, _retained: retained });
        enqueued?;
        let graph = graph?;
        // SAFETY: the graph and the stream are alive. Uploading now keeps that out of the first replay.
        unsafe { sys::cuGraphUpload(graph.executable, stream) }.result()?;
        Ok(graph)
    }

    pub fn enqueue(&self) -> Result<()> {
        // SAFETY: the graph and the stream are alive.
        Ok(unsafe { result::graph::launch(self.executable, self.gpu.bind()?) }?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.gpu.wait().is_ok() {
            // SAFETY: the graph is destroyed only here, and is not running.
            let _ = unsafe { result::graph::exec_destroy(self.executable) };
        }
    }
}
