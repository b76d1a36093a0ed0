// Fourier transforms of a power of two, made to be fused with what comes before, between and after them.
//
// A transform is a radix-2 stage for each bit of the index. A block takes some of those bits, a few at a time in
// registers, and shared memory carries the values from one step to the next. Decimation in frequency goes from the top
// bit down and leaves its results in bit-reversed order. Decimation in time takes that order and undoes it.
#pragma once

#include "common/grid.cuh"

constexpr int FORWARD = -1, INVERSE = 1;

__device__ __forceinline__ float2 operator*(float2 a, float2 b) {
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}
__device__ __forceinline__ float2 operator*(float2 a, float b) { return {a.x * b, a.y * b}; }
__device__ __forceinline__ float2 conjugate(float2 a) { return {a.x, -a.y}; }

// The unit value at so many whole turns.
__device__ __forceinline__ float2 turned(float turns) {
    float2 unit;
    sincospif(2 * turns, &unit.y, &unit.x);
    return unit;
}

__device__ constexpr int reversed(int value, int bits) {
    int result = 0;
    for (int bit = 0; bit < bits; bit++) result |= (value >> bit & 1) << (bits - 1 - bit);
    return result;
}

// Turns by `step` 32nds, up to 15.
template <int SIGN>
__device__ __forceinline__ float2 turned_by(float2 value, int step) {
    constexpr float COSINES[] = {1.0f,         0.980785280f, 0.923879533f, 0.831469612f, 0.707106781f,
                                 0.555570233f, 0.382683432f, 0.195090322f, 0.0f};
    if (step == 0) return value;
    if (step == 8) return {-SIGN * value.y, SIGN * value.x};
    return value * (step < 8 ? float2{COSINES[step], SIGN * COSINES[8 - step]}
                             : float2{-COSINES[16 - step], SIGN * COSINES[step - 8]});
}

template <int BITS, int SIGN, bool IN_TIME>
__device__ __forceinline__ void butterflies(float2 (&values)[1 << BITS]) {
#pragma unroll
    for (int stage = 0; stage < BITS; stage++) {
        const int half = 1 << (IN_TIME ? stage : BITS - 1 - stage);
#pragma unroll
        for (int i = 0; i < 1 << BITS; i++) {
            if (i & half) continue;
            const int step = i % half * (16 / half);
            const float2 a = values[i], b = IN_TIME ? turned_by<SIGN>(values[i | half], step) : values[i | half];
            const float2 difference = {a.x - b.x, a.y - b.y};
            values[i] = {a.x + b.x, a.y + b.y};
            values[i | half] = IN_TIME ? difference : turned_by<SIGN>(difference, step);
        }
    }
}

// Turns the value of frequency k by k times `turns`. Every fourth factor is found afresh, so that errors stay small.
template <int BITS>
__device__ __forceinline__ void twiddle(float2 (&values)[1 << BITS], float turns) {
    float2 factors[1 << BITS];
    for_each_constant<1, 1 << BITS>([&](auto frequency) {
        constexpr int K = frequency.value, LOWEST = K & -K, PLACE = reversed(K, BITS);
        if constexpr (K == 1 || K == 4 || K == 16) {
            factors[K] = turned(K * turns);
        } else if constexpr (K == LOWEST) {
            factors[K] = factors[K / 2] * factors[K / 2];
        } else {
            factors[K] = factors[K - LOWEST] * factors[LOWEST];
        }
        values[PLACE] = values[PLACE] * factors[K];
    });
}

// The values whose index is `origin` but for the BITS bits from LOW up, which are transformed, and the lowest
// BATCH_BITS, which make accesses wide. The transform's own index starts at bit BASE.
// load(index) gives a value, and store(index, value) takes one. It needs 17/16 of its size in dynamic shared memory.
template <int LOW, int BITS, int BATCH_BITS, int BASE, int THREADS>
struct Tile {
    unsigned origin;

    template <int SIGN, int TOP = BITS, class Load, class Store>
    __device__ void decimate_in_frequency(Load load, Store store) const {
        constexpr int REST = below(TOP);
        if constexpr (REST == 0) {
            step<0, TOP, SIGN, 0>(load, Unchanged{}, store);
        } else {
            step<REST, TOP, SIGN, 0>(load, Unchanged{}, Shared{});
            __syncthreads();
            decimate_in_frequency<SIGN, REST>(Shared{}, store);
        }
    }

    template <int SIGN, int TOP = BITS, class Load, class Store>
    __device__ void decimate_in_time(Load load, Store store) const {
        constexpr int REST = below(TOP);
        if constexpr (REST == 0) {
            step<0, TOP, 0, SIGN>(load, Unchanged{}, store);
        } else {
            decimate_in_time<SIGN, REST>(load, Shared{});
            __syncthreads();
            step<REST, TOP, 0, SIGN>(Shared{}, Unchanged{}, store);
        }
    }

    // The end of one transform and the start of the next. change(index, value) comes between, at a bit-reversed index.
    template <int FIRST, int SECOND, int TOP = BITS, class Load, class Change, class Store>
    __device__ void there_and_back(Load load, Change change, Store store) const {
        constexpr int REST = below(TOP);
        if constexpr (REST == 0) {
            step<0, TOP, FIRST, SECOND>(load, change, store);
        } else {
            step<REST, TOP, FIRST, 0>(load, Unchanged{}, Shared{});
            __syncthreads();
            there_and_back<FIRST, SECOND, REST>(Shared{}, change, Shared{});
            __syncthreads();
            step<REST, TOP, 0, SECOND>(Shared{}, Unchanged{}, store);
        }
    }

    // The origin of the nth tile.
    static __device__ unsigned nth(unsigned n) {
        constexpr int BETWEEN = LOW - BATCH_BITS;
        return (n >> BETWEEN) << (LOW + BITS) | (n & ((1u << BETWEEN) - 1)) << BATCH_BITS;
    }

    struct Shared {};
    struct Unchanged {
        __device__ float2 operator()(unsigned, float2 value) const { return value; }
    };

    // The bits that are left after a step down from `top`. The last step takes four, and each other at most five.
    static __device__ constexpr int below(int top) {
        return top <= 4 ? 0 : top - ceil_div(top - 4, ceil_div(top - 4, 5));
    }

    __device__ unsigned index(int at) const {
        return origin | unsigned(at) >> BATCH_BITS << LOW | (at & ((1 << BATCH_BITS) - 1));
    }

    static __device__ float2& shared(int at) {
        extern __shared__ float2 tile[];
        return tile[at + (at >> 4)];
    }

    template <class Load>
    __device__ float2 read(Load load, int at) const {
        return load(index(at));
    }
    __device__ float2 read(Shared, int at) const { return shared(at); }
    template <class Store>
    __device__ void write(Store store, int at, float2 value) const {
        store(index(at), value);
    }
    __device__ void write(Shared, int at, float2 value) const { shared(at) = value; }

    // Bits FROM to TO in frequency with sign DOWN, and then in time with sign UP. A sign of 0 leaves that part out.
    template <int FROM, int TO, int DOWN, int UP, class Load, class Change, class Store>
    __device__ __forceinline__ void step(Load load, Change change, Store store) const {
        constexpr int TAKEN = TO - FROM, SHIFT = BATCH_BITS + FROM, LATER = LOW + FROM - BASE;
        constexpr int GROUPS = 1 << (BITS + BATCH_BITS - TAKEN);
        // Each thread has at least 16 loads under way.
        for_each_in_block<GROUPS, THREADS, larger(16 >> TAKEN, 1)>([&](int group) {
            const int first = group >> SHIFT << (SHIFT + TAKEN) | (group & ((1 << SHIFT) - 1));
            const float turns = (index(first) >> BASE & ((1u << LATER) - 1)) * (1.0f / (1ll << (LATER + TAKEN)));
            float2 values[1 << TAKEN];
#pragma unroll
            for (int i = 0; i < 1 << TAKEN; i++) values[i] = read(load, first + (i << SHIFT));
            if constexpr (DOWN != 0) butterflies<TAKEN, DOWN, false>(values);
            if constexpr (DOWN != 0 && LATER > 0) twiddle<TAKEN>(values, DOWN * turns);
#pragma unroll
            for (int i = 0; i < 1 << TAKEN; i++) values[i] = change(index(first + (i << SHIFT)), values[i]);
            if constexpr (UP != 0 && LATER > 0) twiddle<TAKEN>(values, UP * turns);
            if constexpr (UP != 0) butterflies<TAKEN, UP, true>(values);
#pragma unroll
            for (int i = 0; i < 1 << TAKEN; i++) write(store, first + (i << SHIFT), values[i]);
        });
    }
};
