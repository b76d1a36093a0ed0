// The general path's pool, compiled for one stage. In the backward pass it also passes the deltas through
// its own activation, if that is PENDING, and through the EARLIER stage's.
#include "common/floats.cuh"
#include "common/overlap.cuh"
#include "nn/pool.cuh"
#include "nn/single_stage.cuh"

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

struct Square {
    Floats<2> rows[2];
};

// With PAIRS the windows are 2×2 and cover the input once, and an element is a window. Otherwise it is an input.
// `back` may be `inputs`.
extern "C" __global__ void backward(Index count, const float* inputs, const float* outputs, const int* choices,
                                    const float* deltas, float* back) {
    // Such a pool's output is the very input that takes its delta, and there are fewer to read.
    constexpr bool COPIES = S.op == MAX_POOL && S.activation == IDENTITY;
    const auto delta_at = [&](Index at) { return through(COPIES ? EARLIER : PENDING, outputs[at], deltas[at]); };
    if constexpr (PAIRS) {
        const auto corner = [](unsigned long long i) { return 2 * (i + i / S.out.width * S.out.width); };
        const auto unpool = [&](Index i) {
            const float delta = delta_at(i);
            const int choice = S.op == MAX_POOL ? choices[i] : 0;
            Square square;
#pragma unroll
            for (int tap = 0; tap < 4; tap++) {
                const float gradient = S.op == AVG_POOL ? 0.25f * delta : tap == choice ? delta : 0.0f;
                const float input = floats_at<2>(inputs + corner(i) + tap / 2 * S.in.width).values[tap % 2];
                square.rows[tap / 2].values[tap % 2] = COPIES ? gradient : through(EARLIER, input, gradient);
            }
            return square;
        };
        map(count, unpool, [&](Index i, Square square) {
            floats_at<2>(back + corner(i)) = square.rows[0];
            floats_at<2>(back + corner(i) + S.in.width) = square.rows[1];
        });
    } else {
        const auto unpool = [&](unsigned long long i) {
            constexpr Stage s = S;
            const Index first = i / s.in.plane() * s.out.plane();
            const unsigned place = i % s.in.plane();
            const auto delta = [&](int y, int x) { return delta_at(first + (y * s.out.width + x)); };
            const auto choice = [&](int y, int x) { return choices[first + (y * s.out.width + x)]; };
            const float gradient = unpool_at(s, place / s.in.width, place % s.in.width, delta, choice);
            return COPIES ? gradient : through(EARLIER, inputs[i], gradient);
        };
        map(count, unpool, [&](Index i, float gradient) { back[i] = gradient; });
    }
}
