// A block's weights and biases of one stage. Its slice may end with units that the stage lacks, which are zero.
#pragma once

#include "nn/fused/layout.cuh"

template <int I>
struct Parameters {
    static constexpr Stage S = stage(I);
    static constexpr StagePlace PLACE = stage_place(I);
    static constexpr bool KEEPS_WEIGHTS = PLACE.keeps_weights;
    static constexpr int UNITS = S.op == DENSE || S.op == CONV ? S.out.channels : 0, FAN_IN = S.fan_in();
    static constexpr int KEPT_WEIGHTS = KEEPS_WEIGHTS ? UNITS * FAN_IN : 0;
    // A convolution's kept weights lie by line, which is a channel's row of taps, so that a group of filters loads
    // together.
    static constexpr bool BY_LINE = KEEPS_WEIGHTS && S.op == CONV;
    static constexpr bool COPIES_QUADS =
        KEEPS_WEIGHTS && S.op == DENSE && S.weights % 4 == 0 && (PLACE.role == WHOLE || KEPT_WEIGHTS % 4 == 0);
    static constexpr bool FETCHES = COPIES_QUADS && ARCHITECTURE >= 90 && !RESIDENT;

    __device__ static int first_unit() { return PLACE.role == SLICE ? cluster_rank() * UNITS : 0; }

    __device__ static bool exists(int unit) {
        return PLACE.role == WHOLE || UNITS * CLUSTER == PLACE.channels || first_unit() + unit < PLACE.channels;
    }

    // For a dense stage, a line is an input.
    __device__ static float* kept(int unit, int line) {
        return shared + PLACE.kept + (BY_LINE ? line * PLACE.line_pitch + unit * S.kernel : unit * FAN_IN + line);
    }

    __device__ static const float* weights(const float* parameters, int unit, int line) {
        if constexpr (KEEPS_WEIGHTS) return kept(unit, line);
        return parameters + S.weights + (exists(unit) ? first_unit() + unit : 0) * FAN_IN + line * S.kernel;
    }

    __device__ static float& bias(int unit) { return shared[PLACE.biases + unit]; }

    // Calls visit(on_chip, index) for all that the block keeps, from the weight `first`. An absent unit's index is -1.
    template <class Visit>
    __device__ static void for_each_kept(Visit visit, int first = 0) {
#pragma unroll 1
        for (unsigned i = first + thread_index(); int(i) < KEPT_WEIGHTS; i += THREADS) {
            const int unit = i / FAN_IN, index = exists(unit) ? S.weights + first_unit() * FAN_IN + int(i) : -1;
            visit(kept(unit, i % FAN_IN / S.kernel)[i % S.kernel], index);
        }
#pragma unroll 1
        for (int unit = thread_index(); unit < UNITS; unit += THREADS)
            visit(bias(unit), exists(unit) ? S.biases + first_unit() + unit : -1);
    }

    __device__ static void start_keeping(const float* parameters) {
        if constexpr (COPIES_QUADS && !FETCHES) {
#pragma unroll 1
            for (int i = 4 * thread_index(); i < copied_in_quads(); i += 4 * THREADS)
                start_copy<4>(kept(0, i), parameters + S.weights + first_unit() * FAN_IN + i);
        }
        const auto copy = [&](float& to, int index) { start_copy<1>(&to, parameters + max(index, 0), index >= 0); };
        if constexpr (UNITS > 0) for_each_kept(copy, copied_in_quads());
    }

    // One thread calls it.
    __device__ static void start_fetch(const float* parameters) {
        if constexpr (FETCHES) {
            if (copied_in_quads() == 0) return arrivals[I][0].arrive();
            arrivals[I][0].fetch(kept(0, 0), parameters + S.weights + first_unit() * FAN_IN, copied_in_quads());
        }
    }

    __device__ static void await_fetch(int step) {
        if constexpr (FETCHES) arrivals[I][0].wait(step);
    }

  private:
    __device__ static int copied_in_quads() {
        return COPIES_QUADS ? min(max(PLACE.channels - first_unit(), 0), UNITS) * FAN_IN / 4 * 4 : 0;
    }
};

// The first stage's come as a group of their own, so that it can run while the others arrive.
__device__ __forceinline__ void load_parameters(const float* parameters) {
    Parameters<0>::start_keeping(parameters);
    group_copies();
    for_each_constant<1, STAGES>([&](auto i) { Parameters<decltype(i)::value>::start_keeping(parameters); });
    group_copies();
}

// The copy engine's part. It is large and needed last, so it comes after a barrier that follows `load_parameters`.
__device__ __forceinline__ void fetch_parameters(const float* parameters) {
    if (ARCHITECTURE < 90 || thread_index() != THREADS - 1) return;
    if constexpr (TRAINING && ARCHITECTURE >= 90) order_copy_engine();
    for_each_constant<0, STAGES>([&](auto i) { Parameters<decltype(i)::value>::start_fetch(parameters); });
}
