//! The CUDA engines. The textbook one splits the work as the paper does, and the tuned one keeps all of it on the card.

use super::search::{Parents, repair};
use super::{MUTATIONS, ONE_STREAM, Parameters, Partition};
use crate::cpu::{ThreadPool, share};
use crate::cuda::{Buffer, Module, Pinned, Program, Struct};
use crate::error::Result;
use crate::target::{Engine, usable_threads};
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const STREAMS: usize = 4;

pub fn kernels(engine: Engine, Partition { graph, parameters, .. }: &Partition) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("costs on the card, repair on the CPU", "partition/textbook.cu"),
        Engine::Tuned => ("a warp to an individual", "partition/tuned.cu"),
    };
    let program = Program::new(file).int("TASKS", graph.tasks.len()).int("POPULATION", parameters.population);
    Kernels::new(path, [program.int("MUTATIONS", MUTATIONS)])
}

/// The population is cut into parts, each with a stream. While the card costs one, the CPU breeds or repairs another.
pub fn with_the_cpu(module: &Module, arrays: &DeviceArrays, problem: &Partition) -> Result<CudaEngine> {
    let (DeviceArrays { gpu, inputs, outputs, .. }, Parameters { population, generations }) =
        (arrays, problem.parameters);
    let (graph, width, pool) = (problem.graph.clone(), problem.graph.words() + 1, ThreadPool::new(usable_threads())?);
    let streams = if arrays.variant.as_deref() == Some(ONE_STREAM) { 1 } else { STREAMS };
    let mut parts = Vec::new();
    for members in (0..streams).map(|part| share(population, 1, streams, part)).filter(|members| !members.is_empty()) {
        let (bits, costs) = (vec![0u32; members.len() * width], vec![[0i32; 2]; members.len()]);
        let on_card = (Buffer::from_slice(gpu, &bits)?, Buffer::from_slice(gpu, &costs)?);
        let launch =
            module.kernel("find_costs")?.over(members.len()).arg(Struct::of(inputs)).arg(&on_card.0).arg(&on_card.1);
        parts.push((
            members,
            gpu.another_stream()?,
            Pinned::from_slice(gpu, &bits)?,
            Pinned::from_slice(gpu, &costs)?,
            on_card,
            launch,
        ));
    }
    let (key, outputs) = (inputs[3].clone(), outputs.clone());
    Ok(CudaEngine::new(move || {
        // Reading the key waits for the clock to start, so the CPU's share is timed too.
        let mut parents = Parents::new(&graph, population, bytemuck::pod_read_unaligned(&key.to_vec()?[..4]));
        let tasks = graph.tasks.len();
        for _ in 0..generations {
            for (members, stream, bits, costs, on_card, launch) in &mut parts {
                pool.for_rows(bits, width, 8 * width, |at, bits| parents.breed(tasks, members.start + at, bits));
                bits.enqueue_upload(0..members.len() * width, on_card.0.address(), stream)?;
                launch.enqueue_on(stream)?;
                costs.enqueue_download(0..members.len(), on_card.1.address(), stream)?;
            }
            for (members, stream, bits, costs, ..) in &mut parts {
                stream.wait()?;
                let (bits, costs) = (&bits[..], &costs[..]);
                pool.for_rows(
                    &mut parents.individuals[members.start * width..members.end * width],
                    width,
                    20 * tasks,
                    |at, child| {
                        child.copy_from_slice(&bits[at * width..][..width]);
                        repair(&graph, child, costs[at]);
                    },
                );
            }
            parents.advance();
        }
        let mut assignment = vec![0; tasks];
        outputs[1].upload(&parents.answer(&graph, &mut assignment).to_ne_bytes())?;
        outputs[0].upload(&assignment)
    }))
}

pub fn tuned(module: &Module, arrays: &DeviceArrays, problem: &Partition) -> Result<CudaEngine> {
    let (DeviceArrays { gpu, inputs, outputs, .. }, Parameters { population, generations }) =
        (arrays, problem.parameters);
    let (graph, bests) = (Struct::of(inputs), Buffer::<u64>::zeroed(gpu, generations)?);
    let individuals = Buffer::<u32>::zeroed(gpu, 2 * population * (problem.graph.words() + 1))?;
    let breed =
        module.clone().overlapping().kernel("breed")?.grid(population, 32).arg(&graph).arg(&individuals).arg(&bests);
    let answer = module.kernel("answer")?.over(problem.graph.tasks.len()).arg(&graph).arg(&individuals).arg(&bests);
    let answer = answer.int(generations - 1).arg(&outputs[0]).arg(&outputs[1]);
    Ok(CudaEngine::new(move || {
        bests.fill_bytes(0xff)?;
        (0..generations).try_for_each(|generation| breed.enqueue_with([generation]))?;
        answer.enqueue()
    }))
}
