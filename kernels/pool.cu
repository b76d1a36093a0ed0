// The general path's pool, compiled for one stage. On the way back it also passes the deltas through
// its own activation, if that is PENDING, and through the EARLIER stage's.
#include "common/overlap.cuh"
#include "common/pool.cuh"
#include "common/single_stage.cuh"

// Calls store(i, value(i)) for each i below count. A thread loads for several before it stores any.
template <class Value, class Store>
__device__ __forceinline__ void map(Index count, Value value, Store store) {
    const Index first = Index(blockIdx.x) * THREADS * EACH + threadIdx.x;
    decltype(value(first)) values[EACH];
    await_previous_kernel();
#pragma unroll
    for (int i = 0; i < EACH; i++) values[i] = value(min(first + i * THREADS, count - 1));
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        if (first + i * THREADS < count) store(first + i * THREADS, values[i]);
    }
}

struct Pooled {
    float value;
    int choice;
};

extern "C" __global__ void forward(Index count, const float* inputs, float* outputs, int* choices) {
    const auto pool = [&](unsigned long long i) {
        constexpr Stage s = S;
        const float* image = inputs + i / s.out.plane() * s.in.plane();
        const unsigned place = i % s.out.plane();
        Pooled pooled;
        pooled.value = pool_at(
            s, place / s.out.width, place % s.out.width, [&](int y, int x) { return image[y * s.in.width + x]; },
            pooled.choice);
        return pooled;
    };
    map(count, pool, [&](Index i, Pooled pooled) {
        outputs[i] = activate(S.activation, pooled.value);
        if constexpr (S.op == MAX_POOL) choices[i] = pooled.choice;
    });
}

extern "C" __global__ void backward(Index count, const float* inputs, const float* outputs, const int* choices,
                                    const float* deltas, float* back) {
    // Such a pool's output is the very input that takes its delta, and there are fewer to read.
    constexpr bool COPIES = S.op == MAX_POOL && S.activation == IDENTITY;
    const auto unpool = [&](unsigned long long i) {
        constexpr Stage s = S;
        const Index first = i / s.in.plane() * s.out.plane();
        const unsigned place = i % s.in.plane();
        const auto delta = [&](int y, int x) {
            const Index at = first + (y * s.out.width + x);
            return through(COPIES ? EARLIER : PENDING, outputs[at], deltas[at]);
        };
        const auto choice = [&](int y, int x) { return choices[first + (y * s.out.width + x)]; };
        const float gradient = unpool_at(s, place / s.in.width, place % s.in.width, delta, choice);
        return COPIES ? gradient : through(EARLIER, inputs[i], gradient);
    };
    map(count, unpool, [&](Index i, float gradient) { back[i] = gradient; });
}
