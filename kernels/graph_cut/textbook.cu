// Push-relabel with a thread to each pixel, and a kernel for each step.
#include "graph_cut/grid.cuh"

extern "C" __global__ void build(int width, int height, Graph graph) {
    for_each_pixel(width, height, [&](int x, int y) { graph.build(x, y); });
}

extern "C" __global__ void reset_heights(int width, int height, Graph graph) {
    for_each_pixel(width, height, [&](int x, int y) {
        graph.heights[y * width + x] = graph.excess[y * width + x] < 0 ? 0 : UNREACHABLE;
    });
}

// Heights only fall in a search and only rise in a sweep, so a neighbour's may be read before or after it changes.
__device__ int lowest_height(const Graph& graph, int at, Edges residual) {
    int lowest = UNREACHABLE;
    for (int way = 0; way < 4; way++) {
        if (residual.to[way] > 0) lowest = min(lowest, __ldcg(graph.heights + at + graph.step(way)) + 1);
    }
    return lowest;
}

extern "C" __global__ void search(int width, int height, Graph graph, unsigned* changed) {
    for_each_pixel(width, height, [&](int x, int y) {
        const int at = y * width + x, lowest = lowest_height(graph, at, graph.residual[at]);
        if (lowest < graph.heights[at]) graph.heights[at] = lowest, *changed = 1;
    });
}

extern "C" __global__ void find_excess(int width, int height, Graph graph, unsigned* found) {
    for_each_pixel(width, height, [&](int x, int y) {
        if (graph.excess[y * width + x] > 0 && graph.heights[y * width + x] < UNREACHABLE) *found = 1;
    });
}

extern "C" __global__ void push(int width, int height, Graph graph, Edges* sent) {
    for_each_pixel(width, height, [&](int x, int y) {
        const int at = y * width + x, own = graph.heights[at];
        int excess = own < UNREACHABLE ? graph.excess[at] : 0;
        Edges amounts = {};
        for (int way = 0; way < 4; way++) {
            if (excess > 0 && graph.has(x, y, way) && graph.heights[at + graph.step(way)] < own) {
                amounts.to[way] = min(excess, int(graph.residual[at].to[way]));
                excess -= amounts.to[way];
            }
        }
        sent[at] = amounts;
    });
}

extern "C" __global__ void receive_and_relabel(int width, int height, Graph graph, const Edges* sent) {
    for_each_pixel(width, height, [&](int x, int y) {
        const int at = y * width + x;
        if (graph.heights[at] == UNREACHABLE) return;
        int excess = graph.excess[at];
        Edges residual = graph.residual[at];
        for (int way = 0; way < 4; way++) {
            const int gain = graph.has(x, y, way) ? sent[at + graph.step(way)].to[way ^ 1] - sent[at].to[way] : 0;
            excess += gain;
            residual.to[way] += gain;
        }
        graph.excess[at] = excess;
        graph.residual[at] = residual;
        if (excess >= 0) graph.heights[at] = lowest_height(graph, at, residual);
    });
}

extern "C" __global__ void finish(int width, int height, Graph graph) {
    int flow = 0;
    for_each_pixel(width, height, [&](int x, int y) { flow += graph.finish(y * width + x); });
    flow = running_sum(flow);
    if (lane_index() == WARP - 1) atomicAdd(graph.flow, (unsigned long long)flow);
}
