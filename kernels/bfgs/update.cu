// The update and the next direction. Each kernel also leaves the trial point at step 1, where a search begins.
//
// H is the tiles of its lower triangle plus up to BATCH waiting updates u sᵀ + s uᵀ, as on the CPU
// (src/workloads/bfgs/solver/cpu/tuned/triangle.rs). Vectors are padded with zeros to `length`, a whole number of
// tiles' sides.
#include "bfgs/grid.cuh"
#include "constants.h"

constexpr int SIDE = 2 * WARP, TERMS = 2 * BATCH;

// Tiles lie band by band, and those on the diagonal are whole.
struct Tile {
    int band, column;

    __device__ explicit Tile(int number) : band(int((sqrt(8.0 * number + 1) - 1) / 2)) {
        column = number - int(Index(band) * (band + 1) / 2);
    }
};

__device__ __forceinline__ void set_direction(const Vectors& v, Index i, double direction) {
    v.direction[i] = direction;
    v.trial[i] = v.point[i] + direction;
}

// A block to a tile: adds the terms to it or, with none, makes it the identity's. Its time ends with the next kernel's.
extern "C" __global__ void __launch_bounds__(256)
    fold(Grid whole_grid, double2* matrix, const double* terms, int length) {
    __shared__ double2 of_rows[TERMS][SIDE / 2], of_columns[TERMS][SIDE / 2];
    whole_grid.stamp(-1);
    const Tile tile(blockIdx.x);
    const int top = threadIdx.x / WARP * 8, lane = lane_index();
    double2* const entries = matrix + (Index(blockIdx.x) * SIDE + top) * WARP + lane;
    double2 sums[8];
#pragma unroll
    for (int row = 0; row < 8; row++) {
        const int diagonal = tile.band == tile.column ? top + row - 2 * lane : -1;
        sums[row] = terms ? __ldcg(entries + row * WARP) : double2{double(diagonal == 0), double(diagonal == 1)};
    }
    if (terms) {
#pragma unroll
        for (int term = top / 8; term < TERMS; term += 8) {
            const double2* const values = reinterpret_cast<const double2*>(terms + Index(term) * length) + lane;
            of_rows[term][lane] = values[tile.band * WARP];
            of_columns[term ^ 1][lane] = values[tile.column * WARP];
        }
        __syncthreads();
#pragma unroll 8
        for (int term = 0; term < TERMS; term++) {
            const double2 column = of_columns[term][lane];
#pragma unroll
            for (int row = 0; row < 8; row++) {
                const double2 pair = of_rows[term][(top + row) / 2];
                const double factor = row % 2 ? pair.y : pair.x;
                sums[row] = {fma(factor, column.x, sums[row].x), fma(factor, column.y, sums[row].y)};
            }
        }
    }
#pragma unroll
    for (int row = 0; row < 8; row++) entries[row * WARP] = sums[row];
}

// A warp's tile times the gradient, both ways. Row b of `partials` collects what the gradient's piece b contributes.
__device__ __forceinline__ void multiply(const double2* matrix, int number, const double* __restrict__ gradient,
                                         double* partials, int length) {
    constexpr int AT_ONCE = 16;
    const Tile tile(number);
    const int lane = lane_index();
    const double2 of_columns = __ldg(reinterpret_cast<const double2*>(gradient) + tile.column * WARP + lane);
    double2 down = {0, 0};
#pragma unroll 1
    for (int top = 0; top < SIDE; top += AT_ONCE) {
        double2 entries[AT_ONCE];
        double across[AT_ONCE];
#pragma unroll
        for (int row = 0; row < AT_ONCE; row++)
            entries[row] = __ldcg(matrix + (Index(number) * SIDE + top + row) * WARP + lane);
        const double of_rows = __ldg(gradient + tile.band * SIDE + top + lane % AT_ONCE);
#pragma unroll
        for (int row = 0; row < AT_ONCE; row++) {
            const double factor = __shfl_sync(ALL_LANES, of_rows, row);
            down = {fma(entries[row].x, factor, down.x), fma(entries[row].y, factor, down.y)};
            across[row] = fma(entries[row].x, of_columns.x, entries[row].y * of_columns.y);
        }
        // Each round hands half of the rows to a partner lane, until lane l has row l % AT_ONCE.
        for_each_constant<0, 4>([&](auto round) {
            constexpr int HALF = AT_ONCE / 2 >> decltype(round)::value;
#pragma unroll
            for (int row = 0; row < HALF; row++) {
                const double low = across[row], high = across[row + HALF];
                across[row] = (lane & HALF ? high : low) + __shfl_xor_sync(ALL_LANES, lane & HALF ? low : high, HALF);
            }
        });
        const double sum = lane_sum<AT_ONCE>(across[0]);
        if (lane < AT_ONCE && tile.band != tile.column) {
            partials[Index(tile.column) * length + tile.band * SIDE + top + lane] = sum;
        }
    }
    reinterpret_cast<double2*>(partials + Index(tile.band) * length)[tile.column * WARP + lane] = down;
}

struct Triangle {
    const double2* matrix;
    double* terms;     // [TERMS][length]
    double* partials;  // [length / SIDE][length]
    double* dots;      // [stretches][TERMS]: each term with a stretch of the gradient
};

// Turns go through the tiles `backwards` and forwards in turn, so that each starts on what the cache still holds.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    turn_triangle(Grid whole_grid, Vectors v, int length, int turn, Triangle h, int waiting, int follows_fold,
                  int backwards) {
    if (!follows_fold) whole_grid.stamp(-1);
    if (turn == RESTART) {
        for_each_element(length, [&](Index i) { set_direction(v, i, -v.gradient[i]); });
        return whole_grid.stamp(1);
    }
    const int bands = length / SIDE, tiles = int(Index(bands) * (bands + 1) / 2), lane = lane_index();
    const int live = 2 * waiting, stretches = ceil_div(length, STRETCH);
    for (int task = Grid::warp(); task < tiles + live * stretches; task += Grid::warps()) {
        if (task < tiles) {
            multiply(h.matrix, backwards ? tiles - 1 - task : task, v.gradient, h.partials, length);
            continue;
        }
        const int term = (task - tiles) % live, stretch = (task - tiles) / live;
        double dot = 0;
#pragma unroll
        for (int offset = 0; offset < STRETCH; offset += WARP) {
            const int i = stretch * STRETCH + offset + lane;
            dot = fma(i < length ? h.terms[Index(term) * length + i] : 0, i < length ? v.gradient[i] : 0, dot);
        }
        dot = lane_sum(dot);
        if (lane == 0) h.dots[stretch * TERMS + term] = dot;
    }
    whole_grid.barrier();

    __shared__ double dots[TERMS];
    if (warp_index() < ceil_div(live, SECTOR)) {
        const int term = warp_index() * SECTOR + lane % SECTOR;
        const double dot = lane_sum<SECTOR>(column_share<4>(h.dots + term, stretches, TERMS, [](int) { return 1.0; }));
        if (lane < SECTOR) dots[term ^ 1] = dot;
    }
    __syncthreads();

    // Until the sums are known, u holds H y and the direction holds H g.
    enum { S_Y, Y_HY, S_G, HY_G };
    double sums[4] = {};
    double *const u = h.terms + Index(live) * length, *const s = u + length;
    for (int first = Grid::warp() * SECTOR; first < length; first += Grid::warps() * SECTOR) {
        const int i = first + lane % SECTOR;
        const double g = v.gradient[i], y = g - v.trial_gradient[i], moved = v.point[i] - v.trial[i],
                     old = v.direction[i];
        const double late =
            column_share<TERMS / ROW_LANES>(h.terms + i, live, length, [&](int term) { return dots[term]; });
        const double hg = lane_sum<SECTOR>(late + column_share(h.partials + i, bands, length)), hy = hg + old;
        if (lane >= SECTOR) continue;
        if (turn == KEEP) {
            set_direction(v, i, -hg);
        } else {
            v.direction[i] = hg, u[i] = hy, s[i] = moved;
            sums[S_Y] += moved * y, sums[Y_HY] += y * hy, sums[S_G] += moved * g, sums[HY_G] += hy * g;
        }
    }
    if (turn == LEARN) {
        whole_grid.sum(sums);
        const double rho = 1 / sums[S_Y], stretch = rho * (1 + rho * sums[Y_HY]) / 2;
        const double u_g = stretch * sums[S_G] - rho * sums[HY_G];
        for_each_element(length, [&](Index i) {
            const double moved = __ldcg(s + i), term = stretch * moved - rho * __ldcg(u + i);
            u[i] = term;
            set_direction(v, i, -(__ldcg(v.direction + i) + sums[S_G] * term + u_g * moved));
        });
    }
    whole_grid.stamp(1);
}

struct History {
    double* pairs;    // [limit][2][length]: s, then y
    double* scalars;  // for each block: the scale, each pair's s · y, and the first loop's shares
};

// L-BFGS's two loops over the `count` pairs up to slot `newest`. A thread keeps to its own elements throughout.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    turn_history(Grid whole_grid, Vectors v, int length, int turn, History h, int count, int newest, int limit) {
    whole_grid.stamp(-1);
    double *const scale = h.scalars + blockIdx.x * (1 + 2 * limit), *const curvatures = scale + 1;
    double* const shares = curvatures + limit;
    const auto slot = [&](int age) { return (newest - age + limit) % limit; };
    const auto moved = [&](int age) { return h.pairs + Index(2 * slot(age)) * length; };
    const auto change = [&](int age) { return moved(age) + length; };
    int side = 0;
    if (turn == LEARN) {
        double sums[2] = {};
        for_each_element(length, [&](Index i) {
            const double s = v.point[i] - v.trial[i], y = v.gradient[i] - v.trial_gradient[i];
            moved(0)[i] = s, change(0)[i] = y;
            sums[0] += s * y, sums[1] += y * y;
        });
        whole_grid.sum(sums, side ^= 1);
        if (threadIdx.x == 0) curvatures[newest] = sums[0], *scale = sums[0] / sums[1];
    }

    // Each pass makes the addition that the last one called for, and takes the next dot product.
    const double *base = v.gradient, *added = v.gradient;
    double factor = -2;
    const auto pass = [&](double times, const double* next) {
        double dot[1] = {};
        for_each_element(length, [&](Index i) {
            const double value = times * fma(factor, added[i], base[i]);
            dot[0] += value * next[i];
            v.direction[i] = value;
        });
        base = v.direction;
        whole_grid.sum(dot, side ^= 1);
        return dot[0];
    };
    for (int age = 0; age < count; age++) {
        const double dot = pass(1, moved(age)), share = dot / curvatures[slot(age)];
        if (threadIdx.x == 0) shares[age] = share;
        factor = -share, added = change(age);
    }
    for (int age = count - 1; age >= 0; age--) {
        const double dot = pass(age == count - 1 ? *scale : 1, change(age));
        factor = shares[age] - dot / curvatures[slot(age)], added = moved(age);
    }
    for_each_element(length, [&](Index i) { set_direction(v, i, fma(factor, added[i], base[i])); });
    whole_grid.stamp(1);
}
