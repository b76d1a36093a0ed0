//! The CUDA engines. Each batch in flight has a slot with a stream, so one travels while another is summed.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::{QUANTITY, SERIAL, STATELESS, Sizes, add};
use crate::cuda::{Buffer, Gpu, Launch, Module, Pinned, Program};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels, Link, Outputs};

const SLOTS: usize = 3;
const WARP_FACTS: usize = 512;
const THREADS: usize = 128;

pub fn kernels(engine: Engine, sizes: Sizes) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("a kernel to an operator", "stream/textbook.cu"),
        Engine::Tuned => ("one kernel, sums in registers", "stream/tuned.cu"),
    };
    let program =
        Program::new(file).int("REGIONS", sizes.regions).int("WINDOW", sizes.window).int("WARP_FACTS", WARP_FACTS);
    Kernels::new(path, [program.int("QUANTITY", QUANTITY as usize)])
}

/// What a batch needs on the card: its three columns, room for the operators' results, and its windows' sums.
struct Buffers {
    columns: Buffer<i32>,
    sums: Buffer<[i64; 2]>,
}

struct Slot {
    stream: Gpu,
    buffers: Option<Buffers>,
    sums: Pinned<[i64; 2]>,
    /// The cells of the batch in flight, and when it was handed over.
    pending: Option<(Range<usize>, Instant)>,
}

struct Pipeline {
    gpu: Gpu,
    module: Module,
    engine: Engine,
    sizes: Sizes,
    slots: Vec<Slot>,
    /// The customers' column, and the table of bytes that the join reads.
    customers: (Buffer<u8>, Buffer<u8>),
    keeps_state: bool,
}

pub fn engine(engine: Engine, module: &Module, arrays: &DeviceArrays, sizes: Sizes) -> Result<CudaEngine> {
    let (gpu, variant) = (&arrays.gpu, arrays.variant.as_deref());
    let sums = vec![[0; 2]; (sizes.batch / sizes.window + 2) * sizes.regions];
    let slot = |_| {
        Ok(Slot { stream: gpu.another_stream()?, buffers: None, sums: Pinned::from_slice(gpu, &sums)?, pending: None })
    };
    let mut pipeline = Pipeline {
        gpu: gpu.clone(),
        module: module.clone(),
        engine,
        sizes,
        slots: (0..if matches!(variant, Some(SERIAL | STATELESS)) { 1 } else { SLOTS })
            .map(slot)
            .collect::<Result<_>>()?,
        customers: (arrays.inputs[3].clone(), Buffer::zeroed(gpu, sizes.customers)?),
        keeps_state: variant != Some(STATELESS),
    };
    Ok(CudaEngine::with_transfers(move |link| pipeline.run(link).map(|()| Outputs::OnHost)))
}

impl Pipeline {
    fn run(&mut self, link: &mut Link) -> Result<()> {
        let (clock, mut in_service, slots) = (Instant::now(), Duration::ZERO, self.slots.len());
        link.outputs.iter_mut().for_each(|output| output.fill(0));
        // Each slot has a last turn in which it only finishes its batch.
        for (number, batch) in self.sizes.batches().map(Some).chain(vec![None; slots]).enumerate() {
            let slot = &mut self.slots[number % slots];
            if let Some((cells, begun)) = slot.pending.take() {
                slot.stream.wait()?;
                let [counts, revenues] = link.outputs else { unreachable!("there are two outputs") };
                add(
                    cells.start,
                    &slot.sums[..cells.len()],
                    &mut [counts, revenues].map(|output| bytemuck::cast_slice_mut(output)),
                );
                in_service += begun.elapsed();
            }
            if let Some(batch) = batch {
                let begun = Instant::now();
                self.hand_over(link, number, &batch)?;
                self.slots[number % slots].pending = Some((self.sizes.cells(&batch), begun));
            }
        }
        *link.notes = self.sizes.notes(clock.elapsed(), in_service);
        Ok(())
    }

    fn hand_over(&mut self, link: &mut Link, number: usize, batch: &Range<usize>) -> Result<()> {
        let Self { gpu, module, sizes, slots, customers: (column, table), .. } = self;
        let (count, pitch) = (slots.len(), sizes.batch.next_multiple_of(32));
        let Slot { stream, buffers, sums: on_host, .. } = &mut slots[number % count];
        if number == 0 || !self.keeps_state {
            link.inputs[3].enqueue_upload(0..4 * sizes.customers, column.address(), gpu)?;
            let build = module.kernel("build_table")?.over(sizes.customers).arg(&*column).arg(&*table);
            link.spans.around(gpu, || build.enqueue()).and(gpu.wait())?;
        }
        let kept = buffers.take().filter(|_| self.keeps_state).map(Ok);
        let allocate = || -> Result<_> {
            Ok(Buffers { columns: Buffer::zeroed(stream, 4 * pitch)?, sums: Buffer::zeroed(stream, on_host.len())? })
        };
        let Buffers { columns, sums } = &*buffers.insert(kept.unwrap_or_else(allocate)?);
        for (at, input) in link.inputs[..3].iter().enumerate() {
            input.enqueue_upload(4 * batch.start..4 * batch.end, columns.at(at * pitch), stream)?;
        }
        let over = |name| module.kernel(name).map(|kernel| kernel.over(batch.len()).arg(columns).int(pitch));
        let launches = match self.engine {
            Engine::Textbook => {
                vec![over("filter")?, over("join")?.arg(&*table), over("aggregate")?.int(batch.start).arg(sums)]
            }
            Engine::Tuned => {
                let sum = module.kernel("sum_windows")?.grid(batch.len().div_ceil(WARP_FACTS * THREADS / 32), THREADS);
                vec![sum.int(batch.len()).arg(columns).int(pitch).arg(&*table).int(batch.start).arg(sums)]
            }
        };
        sums.clear()?;
        link.spans.around(stream, || launches.iter().try_for_each(|launch: &Launch| launch.enqueue_on(stream)))?;
        on_host.enqueue_download(0..sizes.cells(batch).len(), sums.address(), stream)
    }
}
