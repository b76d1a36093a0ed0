//! The CUDA engines. Keypoints are listed as they are found, so their order varies.

use super::Parameters;
use super::extrema::thresholds;
use super::pyramid::{BORDER, LAYERS, LONGEST_RADIUS, SCALES, octave_sizes, weights};
use crate::cuda::{Buffer, Launch, Module, Program, Struct};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const THREADS: usize = 256;
const WARPS: usize = THREADS / 32;
/// Of both pictures together.
const MOST_OCTAVES: usize = 24;
/// The pixels that a block of the tuned engine blurs, and searches for extrema.
const BLUR_TILE: [usize; 2] = [96, 32];
const SEARCH_TILE: [usize; 2] = [30 * WARPS, 16];
/// The floats of an `Extremum`, and the queries that a block matches.
const EXTREMUM_WORDS: usize = 10;
const BLOCK_QUERIES: usize = 32;

#[derive(Clone, Copy)]
struct Octave {
    picture: usize,
    number: usize,
    size: [usize; 2],
}

impl Octave {
    /// A layer's floats, in units of 32.
    fn lines(&self) -> usize {
        (self.size[0] * self.size[1]).div_ceil(32)
    }

    fn tiles(&self, tile: [usize; 2], border: usize) -> usize {
        self.size.iter().zip(tile).map(|(side, tile)| (side - 2 * border).div_ceil(tile)).product()
    }
}

pub fn kernels(engine: Engine, parameters: Parameters) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("a thread to a pixel or keypoint", "sift/textbook.cu"),
        Engine::Tuned => ("octaves side by side, tensor-core matching", "sift/tuned.cu"),
    };
    let padded = |layer| weights(layer).into_iter().chain(std::iter::repeat(0.0)).take(LONGEST_RADIUS + 1);
    let program = Program::new(file)
        .floats("WEIGHTS", (0..LAYERS).flat_map(padded))
        .table("RADII", [std::array::from_fn::<_, LAYERS, _>(|layer| weights(layer).len() - 1)])
        .floats("THRESHOLDS", thresholds(parameters));
    Kernels::new(path, [program.int("MOST_OCTAVES", MOST_OCTAVES).int("THREADS", THREADS)])
}

pub fn engine(
    engine: Engine,
    module: &Module,
    arrays: &DeviceArrays,
    sizes: &[[usize; 2]],
    ratio: f64,
) -> Result<CudaEngine> {
    let DeviceArrays { gpu, inputs, outputs, capacities, rows, .. } = arrays;
    let of_picture =
        |(picture, &size)| octave_sizes(size).enumerate().map(move |(number, size)| Octave { picture, number, size });
    let octaves = Vec::from_iter(sizes.iter().enumerate().flat_map(of_picture));
    let (mut table, mut lines, mut tiles) = ([[0, 0, 0, 0, 0, i32::MAX]; MOST_OCTAVES], 0, 0);
    for (row, octave @ &Octave { picture, number, size: [width, height] }) in table.iter_mut().zip(&octaves) {
        *row = [picture, number, width, height, lines, tiles].map(|field| field as i32);
        (lines, tiles) = (lines + octave.lines(), tiles + octave.tiles(SEARCH_TILE, BORDER));
    }
    let (last, room) = (sizes.len() - 1, capacities.iter().step_by(2).take(sizes.len()).sum::<usize>());
    // The counts of extrema, of all keypoints and of each picture's; then a bit for each place that has an extremum.
    let counts = Buffer::<u32>::zeroed(gpu, 4 + SCALES * lines)?;
    let [extrema, oriented] = [(); 2].map(|()| Buffer::<f32>::zeroed(gpu, EXTREMUM_WORDS * room));
    let sift =
        Struct::of([&inputs[0], &inputs[last], &outputs[0], &outputs[2 * last], &outputs[1], &outputs[2 * last + 1]])
            .field(&Buffer::<f32>::zeroed(gpu, (32 * LAYERS * lines).max(1))?)
            .field(&counts)
            .field(&extrema?)
            .field(&oriented?)
            .field([room, capacities[0], capacities[2 * last]].map(|count| count as i32))
            .field(table);

    let grid = |name, blocks: usize| module.kernel(name).map(|kernel| kernel.grid(blocks.max(1), THREADS).arg(&sift));
    let filling = 8 * gpu.card().multiprocessors;
    let (pyramid, mut search) = match engine {
        Engine::Textbook => plain_passes(module, arrays, &octaves, &sift)?,
        Engine::Tuned => (
            CudaEngine::replaying(gpu, &waves(module, &octaves, &sift)?)?,
            Vec::from_iter((tiles > 0).then_some(grid("search", tiles)?)),
        ),
    };
    search.push(grid("orient", filling)?);
    let mut finish = vec![module.kernel("count_rows")?.grid(1, 1).arg(&sift).arg(rows).int(outputs.len())];
    if let Some(matches) = outputs.get(4) {
        let queries = if engine == Engine::Tuned { BLOCK_QUERIES } else { THREADS };
        finish.push(grid("match", capacities[0].div_ceil(queries))?.arg(ratio * ratio).arg(matches));
    }
    let keypoints = move || counts.clear().and_then(|()| search.iter().try_for_each(Launch::enqueue));
    let describe = CudaEngine::launching([grid("describe", filling)?]);
    Ok(CudaEngine::in_modules([pyramid, CudaEngine::new(keypoints), describe, CudaEngine::launching(finish)]))
}

/// The pyramid, and the search for extrema.
fn plain_passes(
    module: &Module,
    arrays: &DeviceArrays,
    octaves: &[Octave],
    sift: &Struct,
) -> Result<(CudaEngine, Vec<Launch>)> {
    let spare = Buffer::<f32>::zeroed(&arrays.gpu, 32 * octaves.iter().map(Octave::lines).fold(1, usize::max))?;
    let (mut pyramid, mut search) = (Vec::new(), Vec::new());
    for (index, &Octave { number, size: [width, height], .. }) in octaves.iter().enumerate() {
        let pass = |name| module.kernel(name).map(|kernel| kernel.over_pixels(width, height).arg(sift).int(index));
        pyramid.push(pass("resize")?);
        for layer in usize::from(number > 0)..LAYERS {
            pyramid.extend([pass("blur_down")?, pass("blur_across")?].map(|pass| pass.int(layer).arg(&spare)));
        }
        search.push(pass("search")?);
    }
    Ok((CudaEngine::launching(pyramid), search))
}

/// An octave can start once the one before has its fourth layer, so a launch makes up to two layers of each picture.
fn waves(module: &Module, octaves: &[Octave], sift: &Struct) -> Result<Vec<Launch>> {
    let mut launches = Vec::new();
    for wave in 0..octaves.iter().map(|octave| SCALES * octave.number + LAYERS).fold(0, usize::max) {
        let layer_of = |octave: &Octave| {
            wave.checked_sub(SCALES * octave.number).filter(|layer| (usize::from(wave > 0)..LAYERS).contains(layer))
        };
        let due = octaves.iter().enumerate().filter_map(|(index, octave)| Some((index, layer_of(octave)?)));
        let (mut jobs, mut tiles) = ([[0, 0, i32::MAX]; 4], 0);
        for (job, (index, layer)) in jobs.iter_mut().zip(due) {
            *job = [index, layer, tiles].map(|field| field as i32);
            tiles += octaves[index].tiles(BLUR_TILE, 0);
        }
        launches.push(module.kernel("blur")?.grid(tiles, THREADS).arg(sift).arg(jobs));
    }
    Ok(launches)
}
