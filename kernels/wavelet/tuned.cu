// Directional lifting on tiles in shared memory. A tile is read and written along whichever axis is contiguous, so a
// pass across the picture costs what one down it does. A thread takes one column of one block.
//
// Constants: TILE_ROWS, TILE_COLUMNS.
#include "common/warp.cuh"
#include "wavelet/lifting.cuh"

constexpr int THREADS = TILE_ROWS / BLOCK_ROWS * TILE_COLUMNS, LEFT = 4;

// Calls body(row, x, at) so that neighbouring threads are neighbours in the view's memory. `at` gives a value by its
// row and column within the tile, which takes only 32-bit arithmetic.
template <int ROWS, int COLUMNS, class Body>
__device__ __forceinline__ void in_memory_order(const View& view, int top, int left, Body body) {
    const auto visit = [&](auto* first, int across, auto place) {
        first += top * view.down + left * view.across;
        const auto at = [&](int row, int x) -> auto& { return first[row * int(view.down) + x * across]; };
        for_each_in_block<ROWS * COLUMNS, THREADS, 16>([&](unsigned i) { body(place(i).y, place(i).x, at); });
    };
    const auto by_rows = [](unsigned i) { return make_int2(i % COLUMNS, i / COLUMNS); };
    const auto by_columns = [](unsigned i) { return make_int2(i / ROWS, i % ROWS); };
    if (view.value_bytes == 1) {
        visit(reinterpret_cast<unsigned char*>(view.first), 1, by_rows);
    } else if (view.across == 1) {
        visit(reinterpret_cast<short*>(view.first), 1, by_rows);
    } else {
        visit(reinterpret_cast<short*>(view.first), view.across, by_columns);
    }
}

struct Tile {
    // Odd pitches keep transposed accesses off each other's banks.
    int source[TILE_ROWS + 1][TILE_COLUMNS + 2 * LEFT + 1], base[TILE_ROWS][TILE_COLUMNS + 1];
};

struct Place {
    // The tile's first row and column, and the thread's within it.
    int top, left, row, x;

    __device__ __forceinline__ Place(const Lifting& step, Tile& tile) {
        const int across = ceil_div(step.columns, TILE_COLUMNS);
        top = blockIdx.x / across * TILE_ROWS, left = blockIdx.x % across * TILE_COLUMNS;
        row = threadIdx.x / TILE_COLUMNS * BLOCK_ROWS, x = threadIdx.x % TILE_COLUMNS;
        const int last_row = step.rows - 1 - top, last_x = step.columns - 1 - left;
        in_memory_order<TILE_ROWS + 1, TILE_COLUMNS + 2 * LEFT>(step.source, top, left, [&](int row, int x, auto at) {
            tile.source[row][x] = at(min(max(row + step.above, -top), last_row), min(max(x - LEFT, -left), last_x));
        });
        in_memory_order<TILE_ROWS, TILE_COLUMNS>(step.base, top, left, [&](int row, int x, auto at) {
            tile.base[row][x] = at(min(row, last_row), min(x, last_x));
        });
        __syncthreads();
    }

    __device__ __forceinline__ bool has(const Lifting& step, int row, int x) const {
        return top + row < step.rows && left + x < step.columns;
    }

    __device__ __forceinline__ void store(const Lifting& step, const Tile& tile) const {
        __syncthreads();
        in_memory_order<TILE_ROWS, TILE_COLUMNS>(step.lifted, top, left, [&](int row, int x, auto at) {
            if (has(step, row, x)) at(row, x) = tile.base[row][x];
        });
    }
};

// Tries the first `candidates` directions, with all their residuals in registers, and keeps the best.
extern "C" __global__ void __launch_bounds__(THREADS, 2) predict(Lifting step, int candidates) {
    __shared__ Tile tile;
    const Place place(step, tile);
    int residuals[BLOCK_ROWS][DIRECTIONS], above[DIRECTIONS];
    unsigned costs[DIRECTIONS] = {};
#pragma unroll
    for (int row = 0; row <= BLOCK_ROWS; row++) {
        // By direction, from -4 to 4.
        int below[DIRECTIONS] = {};
#pragma unroll
        for (int i = 0; i < 8 * DIRECTIONS; i++) {
            const int tap = i % 8, quarter = i / 8, weight = int(TAPS[quarter % 4 * 8 + tap]);
            if (weight) below[quarter] += weight * tile.source[place.row + row][place.x + quarter / 4 + tap];
        }
#pragma unroll
        for (int rank = 0; row > 0 && rank < DIRECTIONS; rank++) {
            const int mean = (above[4 + direction_at(rank)] + below[4 - direction_at(rank)]) >> 7;
            residuals[row - 1][rank] = tile.base[place.row + row - 1][place.x] - mean;
            if (place.has(step, place.row + row - 1, place.x)) costs[rank] += abs(residuals[row - 1][rank]);
        }
#pragma unroll
        for (int i = 0; i < DIRECTIONS; i++) above[i] = below[i];
    }
    // A block's cost is under 2^24, so its rank fits below it.
    unsigned best = 0xffffffff;
#pragma unroll
    for (int rank = 0; rank < DIRECTIONS; rank++) {
#pragma unroll
        for (int mask = 1; mask < BLOCK_COLUMNS; mask *= 2)
            costs[rank] += __shfl_xor_sync(ALL_LANES, costs[rank], mask);
        if (rank < candidates) best = min(best, costs[rank] << 4 | rank);
    }
#pragma unroll
    for (int i = 0; i < BLOCK_ROWS * DIRECTIONS; i++) {
        if (i % DIRECTIONS == best % 16)
            tile.base[place.row + i / DIRECTIONS][place.x] = residuals[i / DIRECTIONS][i % DIRECTIONS];
    }
    if (place.x % BLOCK_COLUMNS == 0 && place.has(step, place.row, place.x)) {
        step.direction(place.top + place.row, place.left + place.x) = direction_at(best % 16);
    }
    place.store(step, tile);
}

extern "C" __global__ void __launch_bounds__(THREADS) lift(Lifting step) {
    __shared__ Tile tile;
    const Place place(step, tile);
    if (place.has(step, place.row, place.x)) {
        const int direction = step.direction(place.top + place.row, place.left + place.x);
        int sums[BLOCK_ROWS] = {};
#pragma unroll
        for (int side = 0; side < 2; side++) {
            const int quarter = 4 + (side ? -direction : direction);
#pragma unroll
            for (int tap = 0; tap < 8; tap++) {
                const int weight = int(TAPS[quarter % 4 * 8 + tap]),
                          x = min(place.x + quarter / 4 + tap, TILE_COLUMNS + 2 * LEFT - 1);
#pragma unroll
                for (int row = 0; row < BLOCK_ROWS; row++) sums[row] += weight * tile.source[place.row + row + side][x];
            }
        }
#pragma unroll
        for (int row = 0; row < BLOCK_ROWS; row++) {
            int& value = tile.base[place.row + row][place.x];
            value = step.apply(value, sums[row]);
        }
    }
    place.store(step, tile);
}
