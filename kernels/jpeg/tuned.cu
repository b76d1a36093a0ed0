// A thread block codes one row of MCUs, THREADS blocks at a time. A thread takes its block from pixels to quantised
// coefficients in registers, and measures its codes. A scan then tells it where to write them.
// A warp's blocks have the same slot in their MCUs, so its threads do the same work.
#include "jpeg/blocks.cuh"
#include "jpeg/join.cuh"

constexpr int MCUS = THREADS / SLOTS;

// Adds 8 pixels of one component to `sums`, PIXELS to each.
template <int PIXELS>
__device__ __forceinline__ void add_line(const Picture& picture, Weights weights, int left, int y, int* sums) {
    const unsigned char* from = picture.pixels + (Index(min(y, picture.height - 1)) * picture.width + left) * CHANNELS;
    // The aligned words around it may pass the picture's end, but not its padding.
    const unsigned* aligned = reinterpret_cast<const unsigned*>(from - size_t(from) % 4);
    unsigned words[2 * CHANNELS];
#pragma unroll
    for (int i = 0; i < 2 * CHANNELS; i++)
        words[i] = __funnelshift_r(__ldg(aligned + i), __ldg(aligned + i + 1), 8 * size_t(from));
    const auto byte = [&](int at) -> int { return __byte_perm(words[at / 4 % (2 * CHANNELS)], 0, 0x4440 + at % 4); };
#pragma unroll
    for (int x = 0; x < 8; x++)
        sums[x / PIXELS] += CHANNELS == 1 ? byte(x) - 128 : weights(byte(3 * x), byte(3 * x + 1), byte(3 * x + 2));
}

// A block on the right edge goes through `spare`, a pixel at a time.
__device__ __forceinline__ void load(const Picture& picture, Block block, int* samples, short (*spare)[THREADS]) {
    const Weights weights = WEIGHTS[block.component];
    const int side = block.component ? SCALE : 1, last_row = (picture.height - 1) / side;
    if (side * (block.left + 8) > picture.width) {
#pragma unroll 1
        for (int at = 0; at < 64; at++) {
            const int x = side * (block.left + at % 8), y = side * min(block.top + at / 8, last_row);
            int sum = side == 2 ? 1 + at % 2 : 0;
            for (int i = 0; i < side * side; i++) sum += picture.at(weights, x + i % 2, y + i / 2);
            spare[at][threadIdx.x] = sum >> 2 * (side - 1);
        }
#pragma unroll
        for (int at = 0; at < 64; at++) samples[at] = spare[at][threadIdx.x];
    } else if (side == 1) {
#pragma unroll
        for (int y = 0; y < 8; y++) add_line<1>(picture, weights, block.left, block.top + y, samples + 8 * y);
    } else {
#pragma unroll
        for (int i = 0; i < 32; i++) {
            const int y = 2 * min(block.top + i / 4, last_row) + i / 2 % 2;
            add_line<2>(picture, weights, 2 * block.left + i % 2 * 8, y, samples + i / 4 * 8 + i % 2 * 4);
        }
#pragma unroll
        for (int at = 0; at < 64; at++) samples[at] = (samples[at] + 1 + at % 2) >> 2;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 4) code_rows(Picture picture, Coded coded) {
    __shared__ short coefficients[64][THREADS];
    __shared__ Tables tables[2];
    __shared__ float reciprocals[2][64];
    // Both are in the stream's order. The DCs start with the MCU before, and a block outside the picture has NO_DC.
    __shared__ int dcs[SLOTS + THREADS], starts[THREADS];
    constexpr int NO_DC = 1 << 20;
    for_each_in_block<sizeof(tables) / 4, THREADS>(
        [&](int i) { reinterpret_cast<int*>(tables)[i] = reinterpret_cast<const int*>(picture.tables)[i]; });
    if (threadIdx.x < 128)
        reciprocals[threadIdx.x / 64][threadIdx.x % 64] =
            0.125f / picture.tables[threadIdx.x / 64].quantisers[threadIdx.x % 64];
    if (threadIdx.x < SLOTS) dcs[threadIdx.x] = 0;
    const int slot = threadIdx.x / MCUS, order = threadIdx.x % MCUS * SLOTS + slot;
    const Tables& own = tables[slot >= LUMAS];
    unsigned *words = coded.words + blockIdx.x * coded.pitch, bits = 0;
    if (threadIdx.x == 0) words[0] = 0;
    __syncthreads();

    for (int first = 0; first < picture.columns(); first += MCUS) {
        const int column = first + threadIdx.x % MCUS;
        const Block block(blockIdx.x, column, slot);
        const bool is_coded = column < picture.columns(), is_real = is_coded && picture.has(block);
        unsigned halves[2] = {};
        if (is_real) {
            int samples[64] = {};
            load(picture, block, samples, coefficients);
            dct(samples);
#pragma unroll
            for (int rank = 0; rank < 64; rank++) {
                // A half is rounded away from zero, by a factor too slight to move any other quotient.
                const float reciprocal = reciprocals[slot >= LUMAS][rank] * (1.0f + 0x1p-20f);
                const short value = __float_as_int(fmaf(samples[ZIGZAG[rank].at], reciprocal, 12582912.0f));
                coefficients[rank][threadIdx.x] = value;
                if (rank > 0 && value) halves[rank / 32] |= 1u << rank % 32;
            }
        }
        dcs[SLOTS + order] = is_real ? coefficients[0][threadIdx.x] : NO_DC;
        __syncthreads();

        int before = slot >= LUMAS ? order : slot ? order + SLOTS - 1 : order + LUMAS - 1;
        while (is_real && dcs[before] == NO_DC) before--;
        const int difference = is_real ? dcs[SLOTS + order] - dcs[before] : 0;
        const auto code = [&](auto put) {
            put_value(own.dc, 0, difference, put);
            int next = 1;
            for (auto rest = (unsigned long long)halves[1] << 32 | halves[0]; rest; rest &= rest - 1) {
                const int rank = __ffsll(rest) - 1;
                for (; rank - next >= 16; next += 16) put_value(own.ac, SIXTEEN_ZEROS, 0, put);
                put_value(own.ac, 16 * (rank - next), coefficients[rank][threadIdx.x], put);
                next = rank + 1;
            }
            if (next < 64) put_value(own.ac, END_OF_BLOCK, 0, put);
        };
        int length = 0, total;
        if (is_coded) code([&](unsigned, int count) { length += count; });
        starts[order] = length;
        __syncthreads();
        starts[threadIdx.x] = sum_before(starts[threadIdx.x], total);
        if (threadIdx.x < SLOTS) dcs[threadIdx.x] = dcs[THREADS + threadIdx.x];
        for (unsigned at = bits / 32 + 1 + threadIdx.x; at <= (bits + total) / 32; at += THREADS) words[at] = 0;
        __syncthreads();

        unsigned at = bits + starts[order];
        unsigned long long pending = 0;
        const auto put = [&](unsigned code, int count) {
            pending = pending << count | code;
            if (at % 32 + count >= 32) atomicOr(&words[at / 32], unsigned(pending >> (at + count) % 32));
            at += count;
        };
        if (is_coded) code(put);
        if (column + 1 == picture.columns() && slot + 1 == SLOTS) put((1 << -at % 8) - 1, -at % 8);
        if (is_coded) put(0, -at % 32);
        bits += total;
    }
    __syncthreads();
    const unsigned length = (bits + 7) / 8;
    unsigned stuffed = 0, total;
    for (unsigned at = threadIdx.x; 4 * at < length; at += THREADS) stuffed += stuffed_bytes(__ldcg(words + at));
    sum_before(stuffed, total);
    if (threadIdx.x == 0) coded.lengths[blockIdx.x] = {length, length + total};
}
