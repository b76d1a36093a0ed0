//! The CUDA engines, and the variant that shares the facts with the CPU.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use super::SHARED;
use super::cpu::{self, Cell};
use super::plan::{Filter, Plan};
use crate::cpu::{ThreadPool, lanes};
use crate::cuda::{Address, Buffer, Card, Module, Program, Struct};
use crate::error::Result;
use crate::ssb::key_to;
use crate::target::{Engine, usable_threads};
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels, Outputs};

const THREADS: usize = 1024;
/// A small table of sums is kept many times over, so that atomic additions seldom meet.
const LEAST_CELLS: usize = 1 << 13;
/// The facts that the card takes at a time when it shares them.
const CHUNK: usize = 1 << 20;

/// For each stage, the words of its bitmap if that goes in shared memory. The rest of it is left to the L1 cache.
fn shared_words(card: Card, plan: &Plan) -> Vec<usize> {
    let mut room = card.shared_memory * 3 / 5 / 4;
    let words =
        plan.stages.iter().map(|stage| stage.rows.filter(|_| !stage.filters.is_empty()).unwrap_or(0).div_ceil(32));
    words.map(|words| room.checked_sub(words).inspect(|&left| room = left).map_or(0, |_| words)).collect()
}

fn cells(plan: &Plan) -> usize {
    plan.most_groups().max(LEAST_CELLS)
}

pub fn kernels(engine: Engine, card: Card, plan: &Plan) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("a thread to a fact", "olap/textbook.cu"),
        Engine::Tuned => ("bitmaps in shared memory", "olap/tuned.cu"),
    };
    // The rows of `Stage`, `Filter` and `Group`. A row of zeros ends the groups, so that they are never empty.
    let unsigned = |value: i32| value as u32 as usize;
    let filter = |&Filter { column, ranges: [[a, b], [c, d]] }: &Filter| {
        [column, unsigned(a), unsigned(b), unsigned(c), unsigned(d)]
    };
    let (mut stages, mut filters, mut rows_before, mut shared_before) = (Vec::new(), Vec::new(), 0, 0);
    for (stage, words) in plan.stages.iter().zip(shared_words(card, plan)) {
        let (rows, group) = (stage.rows.unwrap_or(0), stage.group.unwrap_or(plan.groups.len()));
        stages.push([stage.column, rows, rows_before, filters.len(), stage.filters.len(), group, words, shared_before]);
        filters.extend(stage.filters.iter().map(filter));
        (rows_before, shared_before) = (rows_before + rows.next_multiple_of(32), shared_before + words);
    }
    let before = |at: usize| plan.groups[..at].iter().map(|group| group.count).sum();
    let groups = plan
        .groups
        .iter()
        .enumerate()
        .map(|(at, group)| [group.column, group.stage, unsigned(group.least), group.count, before(at)]);
    let program = Program::new(file)
        .table("STAGE_ROWS", stages)
        .table("FILTER_ROWS", filters)
        .table("GROUP_ROWS", groups.chain([[0; 5]]));
    let program =
        program.int("COLUMNS", plan.columns.len()).int("GROUPS", plan.groups.len()).int("LEAST_CELLS", LEAST_CELLS);
    let program = program
        .int("MEASURE", plan.query.measure as usize)
        .int("FIRST", plan.measured[0])
        .int("SECOND", plan.measured[1]);
    Kernels::new(
        path,
        [program.int("THREADS", THREADS).int("MOST_COPIES", if engine == Engine::Tuned { 32 } else { 1 })],
    )
}

pub fn engine(engine: Engine, module: &Module, arrays: &DeviceArrays, plan: &Arc<Plan>) -> Result<CudaEngine> {
    let DeviceArrays { gpu, inputs, outputs, capacities, rows, .. } = arrays;
    let longest = plan.stages.iter().filter_map(|stage| stage.rows).max().unwrap_or(0).next_multiple_of(32);
    let values = plan.groups.iter().map(|group| group.count).sum();
    // The fields of `Query` that follow the columns, in words.
    let words = [longest * plan.stages.len(), values, values, values, 8, 4 * cells(plan)];
    let own = words.iter().map(|&words| Buffer::<u32>::zeroed(gpu, words)).collect::<Result<Vec<_>>>()?;
    let query = own.iter().fold(Struct::of(&inputs[..plan.columns.len()]), Struct::field);

    let mark = module.kernel("mark")?.grid([longest.div_ceil(256), plan.stages.len()], 256).arg(&query);
    let rank = module.kernel("rank")?.grid(1, THREADS).arg(&query);
    let emit =
        module.kernel("emit")?.grid(1, THREADS).arg(&query).arg(Struct::of(outputs)).int(capacities[0]).arg(rows);
    let scan = match engine {
        Engine::Textbook => module.kernel("scan")?.over(plan.facts).arg(&query),
        Engine::Tuned => {
            let shared_bytes = 4 * shared_words(gpu.card(), plan).iter().sum::<usize>();
            module.kernel("scan")?.with_shared(shared_bytes)?.grid(gpu.card().multiprocessors, THREADS).arg(&query)
        }
    };
    if arrays.variant.as_deref() != Some(SHARED) {
        let scan = if engine == Engine::Tuned { scan.int(0).int(plan.facts) } else { scan };
        return CudaEngine::replaying(gpu, &[mark, rank, scan, emit.arg(Address::NULL)]);
    }

    // One core feeds the card. Both devices take facts from one counter, so each gets as many as it can manage.
    let (pool, level) = (ThreadPool::new(usable_threads().saturating_sub(1))?, lanes::chosen()?);
    let (streams, from_the_cpu) =
        ([gpu.another_stream()?, gpu.another_stream()?], Buffer::<Cell>::zeroed(gpu, plan.most_groups())?);
    let (gpu, inputs, plan, emit) = (gpu.clone(), inputs.clone(), plan.clone(), emit.arg(&from_the_cpu));
    Ok(CudaEngine::with_transfers(move |link| {
        let (columns, next) =
            (Vec::from_iter(link.inputs.iter().map(|input| bytemuck::cast_slice(input))), AtomicUsize::new(0));
        let of_facts = plan.columns.partition_point(|name| key_to(name).is_none());
        let upload = |column: usize, rows: Range<usize>, stream| {
            link.inputs[column].enqueue_upload(4 * rows.start..4 * rows.end, inputs[column].at(4 * rows.start), stream)
        };
        let cells = thread::scope(|scope| -> Result<_> {
            let on_the_cpu = scope.spawn(|| pool.install(|| cpu::scan(&pool, level, &plan, &columns, &next).1));
            (of_facts..plan.columns.len()).try_for_each(|column| upload(column, 0..columns[column].len(), &gpu))?;
            mark.enqueue().and(rank.enqueue()).and(gpu.wait())?;
            for stream in streams.iter().cycle() {
                stream.wait()?;
                let Some(first) = Some(next.fetch_add(CHUNK, Relaxed)).filter(|&first| first < plan.facts) else {
                    break;
                };
                let end = plan.facts.min(first + CHUNK);
                (0..of_facts).try_for_each(|column| upload(column, first..end, stream))?;
                scan.enqueue_on_with(stream, [first, end])?;
            }
            Ok(on_the_cpu.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        from_the_cpu.upload(&cells).and(gpu.wait_for_all())?;
        emit.enqueue().map(|()| Outputs::OnCard)
    }))
}
