// Every occurrence of a pattern, with the text read once. `mark` tests 16 places a thread against the pattern's first
// bytes in registers, and only survivors against the rest. It counts each tile's matches and, if there are any, keeps a
// bit for each place. After a scan, `expand` turns the bits into sorted offsets.
//
// Constants: FILTER, the pattern's length up to 8; THREADS; ROUNDS, the 16-byte loads of a thread.
#include "common/bytes.cuh"
#include "constants.h"
#include "string_match/scan.cuh"

constexpr int TILE = 16 * THREADS * ROUNDS;
constexpr unsigned EACH_BYTE = 0x01010101, TOP_BITS = 0x80808080;

// A bit for each of 16 places at which the filter's bytes follow.
__device__ __forceinline__ unsigned candidates(const unsigned* words, const unsigned* filter) {
    unsigned differences[4] = {}, any_zero = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
#pragma unroll
        for (int k = 0; k < FILTER; k++) differences[i] |= word_at(words, 4 * i + k) ^ filter[k];
        any_zero |= (differences[i] - EACH_BYTE) & ~differences[i];
    }
    if (!(any_zero & TOP_BITS)) return 0;
    unsigned bits = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const unsigned zeros = ~(((differences[i] & ~TOP_BITS) + ~TOP_BITS) | differences[i]) & TOP_BITS;
        // The product gathers bits 7, 15, 23 and 31 at the top.
        bits |= zeros * 0x00204081 >> 28 << 4 * i;
    }
    return bits;
}

// Clears the candidates that run past the text or differ after the filter.
__device__ __noinline__ unsigned confirmed(unsigned bits, const unsigned char* text, size_t left,
                                           const unsigned char* pattern, int length) {
    for (unsigned rest = bits; rest; rest &= rest - 1) {
        const int place = __ffs(rest) - 1;
        bool matches = place + length <= left;
        for (int k = FILTER; matches && k < length; k++) matches = text[place + k] == pattern[k];
        if (!matches) bits ^= 1 << place;
    }
    return bits;
}

// It reads up to 23 bytes past the text.
extern "C" __global__ void __launch_bounds__(THREADS)
    mark(const unsigned char* __restrict__ text, size_t size, const unsigned char* __restrict__ pattern, int length,
         unsigned short* __restrict__ marks, unsigned* __restrict__ counts) {
    __shared__ unsigned tile_count;
    if (threadIdx.x == 0) tile_count = 0;
    unsigned filter[FILTER], words[ROUNDS][6] = {}, bits[ROUNDS], count = 0;
    const size_t first = size_t(blockIdx.x) * TILE + 16 * threadIdx.x;
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const size_t at = first + 16 * THREADS * round;
        if (at < size) {
            load_16(text + at, words[round]);
            const uint2 next = __ldg(reinterpret_cast<const uint2*>(text + at + 16));
            words[round][4] = next.x, words[round][5] = next.y;
        }
    }
#pragma unroll
    for (int k = 0; k < FILTER; k++) filter[k] = pattern[k] * EACH_BYTE;
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const size_t at = first + 16 * THREADS * round;
        bits[round] = candidates(words[round], filter);
        if (bits[round] && (length > FILTER || at + 16 + FILTER > size)) {
            bits[round] = at < size ? confirmed(bits[round], text + at, size - at, pattern, length) : 0;
        }
        count += __popc(bits[round]);
    }
    if (__syncthreads_or(count)) {
#pragma unroll
        for (int round = 0; round < ROUNDS; round++) marks[first / 16 + THREADS * round] = bits[round];
        if (count) atomicAdd(&tile_count, count);
        __syncthreads();
    }
    if (threadIdx.x == 0) counts[blockIdx.x] = tile_count;
}

// A warp to each tile. A lane takes 128 places at a time.
extern "C" __global__ void expand(const uint4* __restrict__ marks, const unsigned* __restrict__ counts,
                                  const Count* __restrict__ places, size_t tiles, long long* __restrict__ offsets,
                                  size_t capacity) {
    const size_t tile = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) / WARP;
    if (tile >= tiles || counts[tile] == 0) return;
    Count next = places[tile];
    for (size_t at = tile * TILE + 128 * lane_index(); at < (tile + 1) * TILE; at += 128 * WARP) {
        const uint4 loaded = marks[at / 128];
        const unsigned words[] = {loaded.x, loaded.y, loaded.z, loaded.w};
        const unsigned count = __popc(loaded.x) + __popc(loaded.y) + __popc(loaded.z) + __popc(loaded.w);
        const unsigned end = running_sum(count);
        Count place = next + end - count;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            for (unsigned rest = words[i]; rest && place < capacity; rest &= rest - 1) {
                offsets[place++] = at + 32 * i + __ffs(rest) - 1;
            }
        }
        next += __shfl_sync(ALL_LANES, end, WARP - 1);
    }
}
