// A band's factors and solves take a step for each node, one after another, so each keeps its moving window in
// registers. The dense work between `smooth` and `project` is the libraries'.
#include "amt/forward.cuh"

constexpr int SIDE = PITCH / 4, TILES = SIDE * (SIDE + 1) / 2, WARPS = THREADS / WARP;

// To L D Lᵀ. `upper` gets L by rows. A node's slot is its number modulo PITCH, and a thread holds the updates that are
// still due between four slots and four others.
extern "C" __global__ __launch_bounds__(larger(TILES, PITCH)) void factor(Inversion all, Complex* upper) {
    __shared__ Complex columns[4][PITCH];
    Complex* band = System{all, int(blockIdx.x)}.band();
    upper += Index(blockIdx.x) * NODES * PITCH;
    int down = 0, across = threadIdx.x;
    while (across > down) across -= ++down;
    const int slot = threadIdx.x;
    const auto entry = [&](int node) {
        return slot < PITCH && node < NODES ? band[Index(node) * PITCH + (slot + PITCH - node % PITCH) % PITCH]
                                            : Complex{};
    };
    Complex due[4][4] = {}, ahead[4] = {entry(2), entry(3), entry(4), entry(5)};
    if (slot < PITCH) columns[0][slot] = entry(0), columns[1][slot] = entry(1);
    __syncthreads();
    for (int first = 0, tile = 0; first < NODES; first += 4, tile = tile + 1 == SIDE ? 0 : tile + 1) {
#pragma unroll
        for (int step = 0; step < 4; step++) {
            const int node = first + step;
            if (node >= NODES) break;
            Complex* column = columns[step];
            if (down < SIDE && (across == tile || down == tile)) {
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    Complex& sum = column[4 * (across == tile ? down : across) + i];
                    sum = sum + (across == tile ? due[i][step] : due[step][i]);
                }
            }
            __syncthreads();
            const Complex inverse = column[4 * tile + step].inverse();
            if (down < SIDE) {
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    const Complex factor = column[4 * down + i] * inverse;
#pragma unroll
                    for (int j = 0; j < 4; j++) {
                        const bool is_done = (i == step && down == tile) || (j == step && across == tile);
                        due[i][j] = is_done ? Complex{} : less(due[i][j], factor, column[4 * across + j]);
                    }
                }
            }
            if (slot < PITCH) {
                const int distance = slot - (4 * tile + step) + (slot < 4 * tile + step ? PITCH : 0);
                const Complex value = distance == 0 ? inverse : column[slot] * inverse;
                band[Index(node) * PITCH + distance] = value;
                if (node + distance < NODES) upper[Index(node + distance) * PITCH + distance] = value;
                columns[(step + 2) % 4][slot] = ahead[step];
                ahead[step] = entry(node + 6);
            }
        }
    }
}

__device__ __forceinline__ double broadcast(double value, int lane) { return __shfl_sync(ALL_LANES, value, lane); }
__device__ __forceinline__ Complex broadcast(Complex value, int lane) {
    return {broadcast(value.re, lane), broadcast(value.im, lane)};
}

// A warp solves with a unit triangle, down from the node `first` or up from the last. The band holds, for each node,
// its factors for the nodes that come after it. load(node) gives the right-hand side, and store(node, value) the
// result.
template <int COUNT, int WIDTH, bool IS_UP, class T, class Load, class Store>
__device__ __forceinline__ void substitute(const T* __restrict__ band, int first, Load load, Store store) {
    // A lane holds every 32nd value of the window. The factors are loaded so many steps ahead.
    constexpr int HELD = ceil_div(WIDTH + WARP - 1, WARP), AHEAD = HELD * sizeof(T) <= 48 ? 8 : 4;
    const auto node = [](int step) { return IS_UP ? COUNT - 1 - step : step; };
    const auto start = [&](int step) { return step < COUNT ? load(node(step)) : T{}; };
    T window[HELD], factors[AHEAD][HELD];
    const auto fetch = [&](T* own, int step) {
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            const int distance = i * WARP + lane_index() - step % WARP;
            own[i] =
                distance > 0 && distance < WIDTH && step < COUNT ? band[Index(node(step)) * WIDTH + distance] : T{};
        }
    };
    first -= first % WARP;
#pragma unroll
    for (int i = 0; i < HELD; i++) window[i] = start(first + i * WARP + lane_index());
#pragma unroll
    for (int i = 0; i < AHEAD; i++) fetch(factors[i], first + i);
    for (int base = first; base < COUNT; base += WARP) {
        const T next = start(base + HELD * WARP + lane_index());
        for (int group = 0; group < WARP; group += AHEAD) {
#pragma unroll
            for (int turn = 0; turn < AHEAD; turn++) {
                const T known = broadcast(window[0], group + turn);
#pragma unroll
                for (int i = 0; i < HELD; i++) window[i] = less(window[i], factors[turn][i], known);
                fetch(factors[turn], base + group + turn + AHEAD);
            }
        }
        if (base + lane_index() < COUNT) store(node(base + lane_index()), window[0]);
#pragma unroll
        for (int i = 0; i < HELD; i++) window[i] = i + 1 < HELD ? window[(i + 1) % HELD] : next;
    }
    __syncwarp();
}

// The right-hand side is zero before `first`.
__device__ void solve(const System& system, const Complex* upper, Complex* values, int first) {
    const Complex* band = system.band();
    const auto load = [&](int node) { return values[node]; };
    substitute<NODES, PITCH, false>(band, first, load,
                                    [&](int node, Complex value) { values[node] = value * band[Index(node) * PITCH]; });
    substitute<NODES, PITCH, true>(upper + Index(system.number) * NODES * PITCH, 0, load,
                                   [&](int node, Complex value) { values[node] = value; });
}

extern "C" __global__ __launch_bounds__(WARP) void solve_fields(Inversion all, const Complex* upper) {
    const System system{all, int(blockIdx.x)};
    solve(system, upper, system.field(), 0);
}

// A block's stations share a band, and so its place in the L1 cache.
extern "C" __global__ __launch_bounds__(THREADS) void solve_adjoints(Inversion all, const Complex* upper) {
    constexpr int BLOCKS = ceil_div(STATIONS, WARPS);
    const System system{all, int(blockIdx.x / BLOCKS)};
    const int station = blockIdx.x % BLOCKS * WARPS + warp_index();
    if (station >= STATIONS) return;
    Complex* adjoint = system.adjoint(station);
    for (int node = lane_index(); node < NODES; node += WARP) adjoint[node] = {};
    __syncwarp();
    if (lane_index() == 0) system.add_source(station);
    __syncwarp();
    solve(system, upper, adjoint, system.node_of(blockIdx.x % BLOCKS * WARPS) - ROWS);
    if (lane_index() == 0)
        adjoint[system.node_of(station)] = adjoint[system.node_of(station)] + system.own_term(station);
}

// A warp to a datum. It adds J × departure to the datum, and turns J into J L⁻ᵀ D^-½, where L D Lᵀ is the roughness.
extern "C" __global__ __launch_bounds__(THREADS) void smooth(Inversion all, const double* lower) {
    const int datum = blockIdx.x * WARPS + warp_index();
    if (datum >= DATA) return;
    double *row = all.jacobian + Index(datum) * CELLS, shift = 0;
    const auto load = [&](int cell) {
        return shift += row[cell] * (all.logarithms[cell] - all.start[cell]), row[cell];
    };
    substitute<CELLS, LAYERS + 1, false>(
        lower, 0, load, [&](int cell, double value) { row[cell] = value * sqrt(lower[cell * (LAYERS + 1)]); });
    shift = lane_sum(shift);
    if (lane_index() == 0) all.residuals[datum] += shift;
}

extern "C" __global__ void set_diagonal(Index data, Inversion all, double* matrix) {
    for_each_element(data, [&](Index i) { matrix[i * (DATA + 1)] = *all.weight; });
}

// A lane to a cell, and a share of the data to each warp.
extern "C" __global__ __launch_bounds__(THREADS) void project(Inversion all) {
    __shared__ double sums[WARPS][WARP];
    const int cell = min(int(blockIdx.x) * WARP + lane_index(), CELLS - 1);
    double sum = 0;
#pragma unroll 16
    for (Index datum = threadIdx.x / WARP; datum < DATA; datum += WARPS)
        sum += all.jacobian[datum * CELLS + cell] * all.residuals[datum];
    sums[threadIdx.x / WARP][lane_index()] = sum;
    __syncthreads();
    if (threadIdx.x >= WARP) return;
    for (int warp = 1; warp < WARPS; warp++) sum += sums[warp][threadIdx.x];
    all.next[cell] = sum;
}

extern "C" __global__ __launch_bounds__(WARP) void unsmooth(Inversion all, const double* lower, const double* upper) {
    substitute<CELLS, LAYERS + 1, true>(
        upper, 0, [&](int cell) { return all.next[cell] * sqrt(lower[cell * (LAYERS + 1)]); },
        [&](int cell, double value) { all.next[cell] = value; });
}
