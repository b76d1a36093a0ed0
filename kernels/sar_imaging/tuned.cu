// Five transforms and five products in six passes over memory, at the paper's size. Each product rides on a transform,
// two transforms in a row share a pass, and only the last puts its results in order.
#include "constants.h"
#include "sar_imaging/phase.cuh"

// An index holds the column in so many bits, and the row above them.
constexpr int COLUMN_BITS = 14;
__device__ constexpr int PASS[][2] = PASSES;
constexpr int LAST = sizeof(PASS) / sizeof(PASS[0]) - 1;

__device__ int row_of(unsigned index) { return index >> COLUMN_BITS; }
__device__ int reversed_row(unsigned index) { return __brev(row_of(index)) >> (32 - AZIMUTH_BITS); }
__device__ int column_of(unsigned index) { return index % (1 << COLUMN_BITS); }

struct Image {
    float2* pixels;

    __device__ float2 operator()(unsigned i) const {
        return column_of(i) < SAMPLES ? pixels[row_of(i) * SAMPLES + column_of(i)] : float2{};
    }
    __device__ void operator()(unsigned i, float2 value) const {
        if (column_of(i) < SAMPLES) pixels[row_of(i) * SAMPLES + column_of(i)] = value;
    }
};

// Calls body(tile, pass) with this block's tile, in a strip from column `first`.
template <class Body>
__device__ void in_pass(int pass, int first, Body body) {
    for_each_constant<0, LAST + 1>([&](auto each) {
        constexpr int LOW = PASS[each.value][0], TAKEN = PASS[each.value][1], BATCH_BITS = TILE_BITS - TAKEN;
        using Pass = Tile<COLUMN_BITS + LOW, TAKEN, BATCH_BITS, COLUMN_BITS, THREADS>;
        if (pass == each.value)
            body(Pass{Pass::nth(blockIdx.y << (COLUMN_BITS - BATCH_BITS) | blockIdx.x) + first}, each);
    });
}

// The first azimuth transform, and the start of the second.
extern "C" __global__ __launch_bounds__(THREADS, 2) void deramp(int pass, int first, Image work, Image echo,
                                                                const float2* __restrict__ factors) {
    in_pass(pass, first, [&](auto tile, auto each) {
        const auto load = [&](unsigned i) {
            if constexpr (decltype(each)::value > 0) return work(i);
            return row_of(i) < PULSES ? echo(i) * factors[row_of(i)] : float2{};
        };
        if constexpr (LAST > decltype(each)::value) {
            tile.template decimate_in_frequency<FORWARD>(load, work);
        } else {
            const auto residual = [&](unsigned i, float2 value) {
                return value * factors[(1 << AZIMUTH_BITS) + reversed_row(i)];
            };
            tile.template there_and_back<FORWARD, FORWARD>(load, residual, work);
        }
    });
}

extern "C" __global__ __launch_bounds__(THREADS, 3) void to_doppler(int pass, int first, Image work) {
    in_pass(pass, first, [&](auto tile, auto each) {
        if constexpr (LAST > decltype(each)::value) tile.template decimate_in_time<FORWARD>(work, work);
    });
}

extern "C" __global__ __launch_bounds__(RANGE_THREADS) void compress(Image work, const double* __restrict__ phases) {
    const double* terms = phases + 9 * blockIdx.x;
    const auto frequency = [](unsigned i) { return int(__brev(column_of(i))) >> (32 - RANGE_BITS); };
    Tile<0, RANGE_BITS, 0, 0, RANGE_THREADS>{blockIdx.x << COLUMN_BITS}.there_and_back<FORWARD, INVERSE>(
        [&](unsigned i) { return work(i) * rotation(terms, column_of(i)); },
        [&](unsigned i, float2 value) { return value * rotation(terms + 3, frequency(i)); },
        [&](unsigned i, float2 value) { work(i, value * rotation(terms + 6, column_of(i))); });
}

extern "C" __global__ __launch_bounds__(THREADS, 3) void to_azimuth(int pass, int first, Image work, Image image) {
    in_pass(pass, first, [&](auto tile, auto each) {
        tile.template decimate_in_frequency<INVERSE>(work, [&](unsigned i, float2 value) {
            LAST > decltype(each)::value ? work(i, value)
                                         : image(unsigned(reversed_row(i)) << COLUMN_BITS | column_of(i), value);
        });
    });
}
