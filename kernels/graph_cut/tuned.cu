// Push-relabel in one cooperative launch. A block takes a tile into registers and shared memory for many steps.
//
// No flow crosses a tile's border, so every second pass shifts the tiles by half their side. Tiles with nothing to do
// are passed over, by the marks that their quarters got when they were last visited.
#include "common/barrier.cuh"
#include "constants.h"
#include "graph_cut/grid.cuh"

constexpr int SIDE = 2 * QUARTER, THREADS = SIDE * SIDE;
static_assert(SIDE == WARP);
// Between two searches from the sink: the passes over the tiles, and the most steps in each.
constexpr int PASSES = 4, STEPS = 24;

// Of a quarter: it has a pixel whose height a search could change; it has one with excess that can move.
constexpr unsigned LIVE = 1, ACTIVE = 2;

__shared__ int heights[SIDE + 2][SIDE + 2];
// What each pixel was sent from each direction.
__shared__ unsigned short received[4][SIDE + 2][SIDE + 2];
__shared__ unsigned own_marks[4];
__shared__ int chosen[THREADS], chosen_count;

__device__ constexpr int across(int way) { return way == 0 ? 1 : way == 1 ? -1 : 0; }
__device__ constexpr int down(int way) { return way == 2 ? 1 : way == 3 ? -1 : 0; }

struct Solver {
    Graph graph;
    unsigned* marks;
    // The barrier's count; the latest round with a change, for even and odd rounds; the latest with excess to move.
    unsigned* counters;
    unsigned round;

    __device__ int quarters_across() const { return ceil_div(graph.width, QUARTER); }
    __device__ int quarters_down() const { return ceil_div(graph.height, QUARTER); }
    __device__ int tiles_across(int shift) const { return ceil_div(quarters_across() + shift, 2); }
    __device__ int tiles(int shift) const { return tiles_across(shift) * ceil_div(quarters_down() + shift, 2); }

    // The latest round for which each unshifted tile was asked to search again. Even and odd rounds are kept apart.
    __device__ unsigned* requests(unsigned of_round) const { return counters + 4 + of_round % 2 * tiles(0); }

    __device__ unsigned* mark(int tile, int shift, int quarter) const {
        const int x = tile % tiles_across(shift) * 2 + quarter % 2 - shift;
        const int y = tile / tiles_across(shift) * 2 + quarter / 2 - shift;
        const bool exists = unsigned(x) < quarters_across() && unsigned(y) < quarters_down();
        return exists ? marks + y * quarters_across() + x : nullptr;
    }

    __device__ unsigned marks_of(int tile, int shift) const {
        unsigned all = 0;
#pragma unroll
        for (int quarter = 0; quarter < 4; quarter++) {
            if (const unsigned* place = mark(tile, shift, quarter)) all |= __ldcg(place);
        }
        return all;
    }

    // A round: visits this block's share of the tiles that `wanted` picks, and waits for all blocks.
    template <class Wanted, class Visit>
    __device__ void for_tiles(int shift, Wanted wanted, Visit visit) {
        for (int first = blockIdx.x; first < tiles(shift); first += THREADS * gridDim.x) {
            if (threadIdx.x == 0) chosen_count = 0;
            __syncthreads();
            const int tile = first + threadIdx.x * gridDim.x;
            if (tile < tiles(shift) && wanted(tile)) chosen[atomicAdd(&chosen_count, 1)] = tile;
            __syncthreads();
            for (int i = 0; i < chosen_count; i++) visit(chosen[i]);
            __syncthreads();
        }
        grid_barrier(counters);
        round++;
    }
};

// This thread's pixel of a tile. One outside the picture is unreachable, and has no edges.
struct Pixel {
    int column = threadIdx.x % SIDE + 1, row = threadIdx.x / SIDE + 1;
    int at, excess = 0, height = UNREACHABLE, residual[4] = {};
    bool exists;

    // A fresh search forgets the heights, and sees nothing beyond the tile.
    __device__ Pixel(const Solver& solver, int tile, int shift, bool is_fresh) {
        const Graph& graph = solver.graph;
        const int x = tile % solver.tiles_across(shift) * SIDE + column - 1 - shift * QUARTER;
        const int y = tile / solver.tiles_across(shift) * SIDE + row - 1 - shift * QUARTER;
        exists = unsigned(x) < graph.width && unsigned(y) < graph.height;
        at = exists ? y * graph.width + x : 0;
        if (exists) {
            const uint2 edges = __ldcg(reinterpret_cast<const uint2*>(graph.residual + at));
            residual[0] = edges.x & 0xffff, residual[1] = edges.x >> 16;
            residual[2] = edges.y & 0xffff, residual[3] = edges.y >> 16;
            excess = __ldcg(graph.excess + at);
            height = !is_fresh ? __ldcg(graph.heights + at) : excess < 0 ? 0 : UNREACHABLE;
        }
#pragma unroll
        for (int way = 0; way < 4; way++) {
            if (!leaves(way)) continue;
            // Another block may be changing it, but only in the direction that keeps this one's heights right.
            neighbour(way) =
                exists && graph.has(x, y, way) ? __ldcg(graph.heights + at + graph.step(way)) : UNREACHABLE;
            if (is_fresh) neighbour(way) = UNREACHABLE;
        }
        heights[row][column] = height;
        if (threadIdx.x < 4) own_marks[threadIdx.x] = 0;
        __syncthreads();
    }

    __device__ bool leaves(int way) const { return (way < 2 ? column : row) == (way % 2 ? 1 : SIDE); }
    __device__ int& neighbour(int way) const { return heights[row + down(way)][column + across(way)]; }
    __device__ bool is_active() const { return excess > 0 && height < UNREACHABLE; }

    __device__ int lowest(const int (&around)[4]) const {
        int least = UNREACHABLE;
#pragma unroll
        for (int way = 0; way < 4; way++) least = residual[way] > 0 ? min(least, around[way] + 1) : least;
        return least;
    }

    __device__ void store(const Solver& solver, int tile, int shift, unsigned marks) const {
        if (exists) solver.graph.heights[at] = height;
        const unsigned half = lane_index() < QUARTER ? 0xffffu : 0xffff0000u;
        const unsigned live = __ballot_sync(ALL_LANES, marks & LIVE), active = __ballot_sync(ALL_LANES, is_active());
        marks = (live & half ? LIVE : 0) | (active & half ? ACTIVE : 0);
        if (lane_index() % QUARTER == 0 && marks) atomicOr(&own_marks[(row > QUARTER) * 2 + (column > QUARTER)], marks);
        __syncthreads();
        unsigned* const place = threadIdx.x < 4 ? solver.mark(tile, shift, threadIdx.x) : nullptr;
        if (place) *place = own_marks[threadIdx.x];
    }
};

// Lowers the tile's heights to the distances from the sink, as far as it can see them.
__device__ __forceinline__ void search(const Solver& solver, int tile, bool is_fresh) {
    Pixel pixel(solver, tile, 0, is_fresh);
    const int before = pixel.height;
    for (bool changed = true; changed;) {
        const int around[] = {pixel.neighbour(0), pixel.neighbour(1), pixel.neighbour(2), pixel.neighbour(3)};
        const int lowest = pixel.lowest(around);
        changed = __syncthreads_or(lowest < pixel.height);
        if (lowest < pixel.height) heights[pixel.row][pixel.column] = pixel.height = lowest;
        __syncthreads();
    }
#pragma unroll
    for (int way = 0; way < 4; way++) {
        const int columns = solver.tiles_across(0), next = tile + across(way) + down(way) * columns;
        const bool could_help = pixel.height < before && pixel.leaves(way) && pixel.neighbour(way) > pixel.height + 1;
        if (!is_fresh && could_help && unsigned(next) < solver.tiles(0)) {
            solver.requests(solver.round + 1)[next] = solver.round + 1;
            solver.counters[1 + solver.round % 2] = solver.round;
        }
    }
    if (!is_fresh && pixel.is_active()) solver.counters[3] = solver.round;
    // A tile stays live until the search has ended, since a neighbour may yet show it a way to the sink.
    pixel.store(solver, tile, 0, pixel.exists && pixel.excess >= 0 ? LIVE : 0);
}

__device__ __forceinline__ void discharge(const Solver& solver, int tile, int shift) {
    Pixel pixel(solver, tile, shift, false);
    for (int step = 0; step < STEPS; step++) {
        const int around[] = {pixel.neighbour(0), pixel.neighbour(1), pixel.neighbour(2), pixel.neighbour(3)};
#pragma unroll
        for (int way = 0; way < 4; way++) {
            const bool pushes = pixel.is_active() && around[way] < pixel.height && !pixel.leaves(way);
            const int amount = pushes ? min(pixel.excess, pixel.residual[way]) : 0;
            pixel.excess -= amount, pixel.residual[way] -= amount;
            received[way ^ 1][pixel.row + down(way)][pixel.column + across(way)] = amount;
        }
        __syncthreads();
        bool changed = false;
#pragma unroll
        for (int way = 0; way < 4; way++) {
            const int amount = pixel.leaves(way) ? 0 : received[way][pixel.row][pixel.column];
            pixel.excess += amount, pixel.residual[way] += amount;
            changed |= amount > 0;
        }
        if (const int lowest = pixel.lowest(around); pixel.excess >= 0 && lowest > pixel.height) {
            heights[pixel.row][pixel.column] = pixel.height = lowest;
            changed = true;
        }
        if (!__syncthreads_or(changed && pixel.is_active())) break;
    }
    if (pixel.exists) {
        solver.graph.excess[pixel.at] = pixel.excess;
        *reinterpret_cast<uint2*>(solver.graph.residual + pixel.at) =
            make_uint2(pixel.residual[0] | unsigned(pixel.residual[1]) << 16,
                       pixel.residual[2] | unsigned(pixel.residual[3]) << 16);
    }
    pixel.store(solver, tile, shift, pixel.excess >= 0 && pixel.height < UNREACHABLE ? LIVE : 0);
}

// After a search, tiles in which every pixel is either unreachable or beside the sink have no more to do.
__device__ __forceinline__ void retire(const Solver& solver, int tile) {
    const Pixel pixel(solver, tile, 0, false);
    pixel.store(solver, tile, 0, pixel.excess >= 0 && pixel.height < UNREACHABLE ? LIVE : 0);
}

extern "C" __global__ __launch_bounds__(THREADS, 1) void solve(Graph graph, unsigned* marks, unsigned* counters) {
    Solver solver = {graph, marks, counters, 1};
    for_each_element(graph.width * graph.height, [&](int at) { graph.build(at % graph.width, at / graph.width); });
    for_each_element(solver.quarters_across() * solver.quarters_down(), [&](int at) { marks[at] = LIVE; });
    grid_barrier(counters);

    const auto is_live = [&](int tile) { return solver.marks_of(tile, 0) & LIVE; };
    while (true) {
        const unsigned begun = solver.round;
        solver.for_tiles(0, is_live, [&](int tile) { search(solver, tile, true); });
        do {
            const auto is_asked = [&](int tile) {
                return (solver.round == begun + 1 || __ldcg(solver.requests(solver.round) + tile) == solver.round) &&
                       is_live(tile);
            };
            solver.for_tiles(0, is_asked, [&](int tile) { search(solver, tile, false); });
        } while (__ldcg(counters + 1 + (solver.round - 1) % 2) == solver.round - 1);
        if (__ldcg(counters + 3) <= begun) break;
        solver.for_tiles(0, is_live, [&](int tile) { retire(solver, tile); });

        for (int pass = 0; pass < PASSES; pass++) {
            const auto is_active = [&](int tile) { return solver.marks_of(tile, pass % 2) & ACTIVE; };
            solver.for_tiles(pass % 2, is_active, [&](int tile) { discharge(solver, tile, pass % 2); });
        }
    }

    long long flow = 0;
    for_each_element(graph.width * graph.height, [&](int at) { flow += graph.finish(at); });
    flow = running_sum(flow);
    if (lane_index() == WARP - 1) atomicAdd(graph.flow, (unsigned long long)flow);
}
