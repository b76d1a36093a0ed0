"""Peers for `graph_cut`: PyMaxflow on the CPU, and push-relabel in CuPy, with or without texture memory."""

from functools import partial
from typing import Any

from arrays import Arrays, Engine, OnCpu, Task, library, serve
from cards import InCupy, Tensors, cupy

import numpy as np  # isort: skip

UNREACHABLE = 1 << 30
SWEEPS, SEARCH_STEPS = 16, 8

# A thread to a pixel. Heights go from one array to another, since a texture may not be written while it is read.
KERNELS = """
#define KERNEL(name) extern "C" __global__ void name( \\
    cudaTextureObject_t texture, const int* heights, int* next, int* excess, int* residual, int* sent, int* flag)
#define PIXEL const int at = blockIdx.x * blockDim.x + threadIdx.x; if (at >= PIXELS) return
#define HEIGHT(at) (TEXTURED ? tex1Dfetch<int>(texture, at) : heights[at])
#define STEP(way) ((way < 2 ? 1 : WIDTH) * (way % 2 ? -1 : 1))

KERNEL(search) {
    PIXEL;
    int lowest = HEIGHT(at);
    for (int way = 0; way < 4; way++)
        if (residual[way * PIXELS + at] > 0) lowest = min(lowest, HEIGHT(at + STEP(way)) + 1);
    if (lowest < HEIGHT(at)) *flag = 1;
    next[at] = lowest;
}

KERNEL(push) {
    PIXEL;
    int left = HEIGHT(at) < UNREACHABLE ? max(excess[at], 0) : 0;
    for (int way = 0; way < 4; way++) {
        const int amount = left > 0 ? min(left, residual[way * PIXELS + at]) : 0;
        left -= sent[way * PIXELS + at] = amount > 0 && HEIGHT(at + STEP(way)) < HEIGHT(at) ? amount : 0;
    }
}

KERNEL(relabel) {
    PIXEL;
    int lowest = UNREACHABLE, own = excess[at];
    for (int way = 0; way < 4 && HEIGHT(at) < UNREACHABLE; way++) {
        if (unsigned(at + STEP(way)) >= PIXELS) continue;
        const int gain = sent[(way ^ 1) * PIXELS + at + STEP(way)] - sent[way * PIXELS + at];
        own += gain;
        if ((residual[way * PIXELS + at] += gain) > 0) lowest = min(lowest, HEIGHT(at + STEP(way)) + 1);
    }
    excess[at] = own, next[at] = own < 0 ? 0 : lowest;
}
"""


def capacities(xp: Any, task: Task, grey: Any) -> Any:
    """To the right, left, down and up."""
    table = xp.asarray((1 + 100 * task.parameters["lambda"] / (100 + np.arange(256) ** 2)).astype(np.int32))
    edges = xp.zeros((4, *grey.shape), xp.int32)
    edges[0, :, :-1] = edges[1, :, 1:] = table[abs(grey[:, 1:] - grey[:, :-1])]
    edges[2, :-1] = edges[3, 1:] = table[abs(grey[1:] - grey[:-1])]
    return edges


def on_cpu(task: Task) -> Engine:
    maxflow = library("maxflow", "PyMaxflow")

    def cut() -> Arrays:
        grey = task.inputs["image"].astype(np.int32)
        graph, edges = maxflow.Graph[int](grey.size, 2 * grey.size), capacities(np, task, grey)
        nodes = graph.add_grid_nodes(grey.shape)
        graph.add_grid_edges(nodes, edges[0], np.array([[0, 0, 0], [0, 0, 1], [0, 0, 0]]), symmetric=True)
        graph.add_grid_edges(nodes, edges[2], np.array([[0, 0, 0], [0, 0, 0], [0, 1, 0]]), symmetric=True)
        graph.add_grid_tedges(nodes, abs(grey - 60), abs(grey - 180))
        return {"flow": np.array([graph.maxflow()]), "mask": graph.get_grid_segments(nodes)}

    return OnCpu(task, f"PyMaxflow {maxflow.__version__}, with building the graph", cut)


def on_cuda(task: Task, textured: bool = False) -> Engine:
    cp, (height, width) = cupy(), task.inputs["image"].shape
    constants = f"const int WIDTH = {width}, PIXELS = {width * height}, UNREACHABLE = {UNREACHABLE};"
    module = cp.RawModule(code=f"{constants} const bool TEXTURED = {int(textured)};\n{KERNELS}")
    kernels = {name: module.get_function(name) for name in ("search", "push", "relabel")}
    runtime, texture = cp.cuda.runtime, cp.cuda.texture

    def with_texture(array: Any) -> tuple[Any, Any]:
        channel = texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindSigned)
        linear = runtime.cudaResourceTypeLinear
        resource = texture.ResourceDescriptor(linear, arr=array, chDesc=channel, sizeInBytes=array.nbytes)
        return texture.TextureObject(
            resource, texture.TextureDescriptor(readMode=runtime.cudaReadModeElementType)
        ), array

    heights = [with_texture(cp.empty((height, width), cp.int32)) for _ in range(2)]
    sent, flag, blocks = cp.empty((4, height, width), cp.int32), cp.empty(1, cp.int32), -(-width * height // 256)

    def cut(image: Any) -> Tensors:
        grey = image.astype(cp.int32)
        excess, residual = abs(grey - 60) - abs(grey - 180), capacities(cp, task, grey)

        def launch(*names: str) -> None:
            for name in names:
                kernels[name]((blocks,), (256,), (*heights[0], heights[1][1], excess, residual, sent, flag))
                if name != "push":
                    heights.reverse()

        while True:
            heights[0][1][...], flag[0] = cp.where(excess < 0, 0, UNREACHABLE), 1
            while flag[0]:
                flag.fill(0)
                launch(*["search"] * SEARCH_STEPS)
            mask = heights[0][1] < UNREACHABLE
            if not (mask & (excess > 0)).any():
                return {"mask": mask.astype(cp.uint8), "flow": (abs(grey - 180) + excess.clip(None, 0)).sum()[None]}
            launch(*["push", "relabel"] * SWEEPS)

    return InCupy(task, f"push-relabel, heights in {'texture' if textured else 'global'} memory", cut)


if __name__ == "__main__":
    serve("graph_cut", cpu=on_cpu, cuda=on_cuda, texture=partial(on_cuda, textured=True))
