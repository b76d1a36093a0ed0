//! The CUDA engines. The lists that they work from are made from the mesh beforehand, as the CPU's are.

use super::mesh::Incidence;
use super::{Fem, patches};
use crate::cuda::{Buffer, Launch, Module, Program, Struct};
use crate::error::{Error, Result};
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

/// A thread has a node and about an element, for each of which a square patch has a little more.
const THREADS: usize = 256;
const PATCH_NODES: usize = 441;

pub fn kernels(engine: Engine) -> Kernels {
    match engine {
        Engine::Textbook => Kernels::new("a thread to an element, then to a node", [Program::new("fem/textbook.cu")]),
        Engine::Tuned => Kernels::new("a block to a patch", [Program::new("fem/tuned.cu").int("THREADS", THREADS)]),
    }
}

pub fn textbook(
    module: &Module,
    arrays: &DeviceArrays,
    &Fem { ref mesh, constants, steps, .. }: &Fem,
) -> Result<CudaEngine> {
    let (DeviceArrays { gpu, inputs, outputs, .. }, nodes) = (arrays, mesh.nodes.len());
    let Incidence { starts, corners } = Incidence::new(nodes, &mesh.elements);
    let (forces, velocity) = (Buffer::<[f32; 2]>::zeroed(gpu, corners.len())?, Buffer::<u8>::zeroed(gpu, 8 * nodes)?);
    let find = module.kernel("find_forces")?.over(mesh.elements.len()).arg(constants).arg(&inputs[0]).arg(&inputs[1]);
    let find = find.arg(&outputs[0]).arg(&forces);
    let advance = module.kernel("advance")?.over(nodes).arg(constants).arg(&Buffer::from_slice(gpu, &starts)?);
    let advance =
        advance.arg(&Buffer::from_slice(gpu, &corners)?).arg(&forces).arg(&inputs[2]).arg(&velocity).arg(&outputs[0]);
    let (advances, start, displacement) =
        ([0, 1].map(|step| advance.clone().arg(constants.kick(step))), inputs[3].clone(), outputs[0].clone());
    Ok(CudaEngine::new(move || {
        displacement.clear()?;
        velocity.copy_from(&start)?;
        (0..steps).flat_map(|step| [&find, &advances[step.min(1)]]).try_for_each(Launch::enqueue)
    }))
}

pub fn tuned(
    module: &Module,
    arrays: &DeviceArrays,
    &Fem { ref mesh, constants, steps, .. }: &Fem,
) -> Result<CudaEngine> {
    let (DeviceArrays { gpu, inputs, outputs, .. }, nodes) = (arrays, mesh.nodes.len());
    let (order, patches) =
        patches::cut(mesh, PATCH_NODES.min(nodes.div_ceil(gpu.card().multiprocessors).max(THREADS / 2)));
    let (mut firsts, mut halo, mut elements, mut shared) = (vec![[0u32; 4]], Vec::new(), Vec::new(), 0);
    // A node's first four corners, which are all that most have, and then a list of any others.
    let (mut corners, mut others) = (Vec::new(), vec![[u16::MAX; 2]]);
    for patch in &patches {
        let incidence = Incidence::new(patch.owned.len() + patch.halo.len(), &patch.elements);
        let slot = |corner: &u32| ((*corner as usize % 4) * patch.elements.len() + *corner as usize / 4) as u16;
        for node in 0..patch.owned.len() {
            let slots = Vec::from_iter(incidence.of(node).iter().map(slot));
            corners.push([0, 1, 2, 3].map(|at| slots.get(at).copied().unwrap_or(4 * patch.elements.len() as u16)));
            others.extend(slots.iter().skip(4).map(|&slot| [node as u16, slot]));
        }
        halo.extend_from_slice(&patch.halo);
        elements.extend(patch.elements.iter().map(|element| element.map(|node| node as u16)));
        firsts.push([patch.owned.end, halo.len(), elements.len(), others.len() - 1].map(|count| count as u32));
        shared = shared.max(16 * (patch.owned.len() + patch.halo.len()) + 32 * patch.elements.len() + 8);
    }
    if shared > gpu.card().shared_memory {
        return Err(Error::Unavailable("too many elements meet at some nodes for this card's shared memory".into()));
    }
    let pairs = || Buffer::<[f32; 2]>::zeroed(gpu, nodes);
    let (order, places, velocity, copies) =
        (Buffer::from_slice(gpu, &order)?, pairs()?, pairs()?, [pairs()?, pairs()?]);
    let inverse_mass = Buffer::<f32>::zeroed(gpu, nodes)?;
    let lists = Struct::default().field(&Buffer::from_slice(gpu, &firsts)?).field(&Buffer::from_slice(gpu, &halo)?);
    let lists = lists.field(&Buffer::from_slice(gpu, &elements)?).field(&Buffer::from_slice(gpu, &corners)?);
    let lists =
        lists.field(Buffer::from_slice(gpu, &others)?.at(1)).field(&places).field(&inverse_mass).field(&velocity);

    let begin = module
        .kernel("begin")?
        .over(nodes)
        .arg(&order)
        .arg(&inputs[0])
        .arg(&inputs[2])
        .arg(&inputs[3])
        .arg(&lists)
        .arg(&copies[0]);
    let advance = module
        .clone()
        .overlapping()
        .kernel("advance")?
        .with_shared(shared)?
        .grid(patches.len(), THREADS)
        .arg(constants)
        .arg(&lists);
    let step =
        |step: usize| advance.clone().arg(constants.kick(step)).arg(&copies[step % 2]).arg(&copies[1 - step % 2]);
    Ok(CudaEngine::in_turn([
        CudaEngine::launching([begin, step(0)]),
        CudaEngine::repeating(gpu, &[step(1), step(2)], steps - 1)?,
        CudaEngine::launching([module.kernel("end")?.over(nodes).arg(&order).arg(&copies[steps % 2]).arg(&outputs[0])]),
    ]))
}
