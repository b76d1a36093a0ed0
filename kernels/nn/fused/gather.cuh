// Between a stage that a cluster divides and the next one with weights. Going forward, every block gets all slices.
// Going back, a block gets its slice of every block's partial deltas, and adds them up.
#pragma once

#include "nn/fused/layout.cuh"

template <int I>
struct Gather {
    using In = Tensor<I>;
    // A slice, with its padding, lies in the whole just as it does alone.
    static constexpr int PLANE = In::HEIGHT * In::PLACE.row_pitch, SPAN = In::SHAPE.channels * PLANE;
    static constexpr int RUN = widest_run(SPAN), RUNS = SPAN / RUN, INBOX = stage_place(I).kept;
    // Otherwise every block already has the whole deltas.
    static constexpr bool ARE_PARTIAL = I < LAST && stage_place(smaller(I + 1, LAST)).role == SLICE;

    __device__ static void forward(int step) {
        send(arrivals[I][0], Tensor<I + 1>::row(0, 0, 0), In::row(0, 0, 0), 0);
        arrivals[I][0].wait(step);
    }

    __device__ static void start_backward() {
        if constexpr (ARE_PARTIAL) send(arrivals[I][1], shared + INBOX, Deltas<I + 1>::row(0, 0, 0), SPAN);
    }

    __device__ static void backward(int step) {
        constexpr int WHOLE_SPAN = stage_place(I).channels * PLANE;
        if constexpr (ARE_PARTIAL) arrivals[I][1].wait(step);
        for_each_in_block<SPAN, THREADS>([](int i) {
            const int in_whole = cluster_rank() * SPAN + i;
            const float sum = ARE_PARTIAL ? sum_of_parts<1, CLUSTER>(shared + INBOX + i, SPAN).values[0]
                                          : Deltas<I + 1>::row(0, 0, 0)[in_whole];
            const float gradient = in_whole < WHOLE_SPAN ? sum : 0.0f;
            In::turn_back(In::row(0, 0, 0) + i, &gradient);
        });
    }

  private:
    // Each block gets a span, which lies `spacing` after the last block's, and puts it at the sender's place in `to`.
    __device__ static void send(Mbarrier& arrival, float* to, const float* from, int spacing) {
        if (thread_index() == THREADS - 1) arrival.expect(4 * CLUSTER * SPAN);
        for_each_in_block<CLUSTER * RUNS, THREADS>([&](unsigned i) {
            const int block = i / RUNS, at = i % RUNS * RUN;
            const Floats<RUN> run = floats_at<RUN>(from + block * spacing + at);
            send_floats<RUN>(block, to + cluster_rank() * SPAN + at, arrival, run.values);
        });
    }
};
