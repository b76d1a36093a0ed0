// Training of a stack of dense stages with the weights in shared memory: one launch an epoch.
//
// Every block has up to two roles. As a tile it holds a rectangle of each stage's weights, and
// multiplies the whole batch by it. As an owner it follows a few samples: it adds up the tiles'
// parts in a fixed order, applies activations, dropout and the loss, and sends the results back.
//
// A trip between the roles costs more than a small product does. So a small stage is "copied":
// its tiles only update it, and each owner applies its own copy. A network with one hidden layer
// then makes two trips a step. All blocks go through the phases in the same order and all are
// resident, so no wait can be circular.
#include "nn/tiled/owner.cuh"
#include "nn/tiled/tile.cuh"

template <int I>
__device__ __forceinline__ void forward(float* mailboxes, Mail mail, bool owns) {
    const Tile<I> tile(mailboxes);
    if constexpr (I > 0 && !Layout<I>::T.copied) {
        if (tile.held) {
            tile.receive_inputs(mail);
            __syncthreads();
            tile.send_sums(mail);
        }
    }
    if (owns) Owner<I>{mailboxes}.forward(mail);
}

// From stage I's deltas to those of the stage before.
template <int I>
__device__ __forceinline__ void backward(float* mailboxes, Mail mail, bool owns, StepSize size) {
    const Tile<I> tile(mailboxes);
    if constexpr (!Layout<I>::T.copied) {
        if (tile.held) {
            tile.receive_deltas(mail);
            __syncthreads();
            tile.send_backs(mail);
            __syncthreads();
            tile.update_weights(size);
            __syncthreads();
        }
    }
    if (owns) Owner<I - 1>{mailboxes}.backward(mail);
}

// Calls body(Constant<I>) for each copied stage.
template <class Body>
__device__ __forceinline__ void for_each_copied(Body body) {
    for_each_constant<0, STAGES>([&](auto i) {
        if constexpr (Layout<decltype(i)::value>::T.copied) body(i);
    });
}

extern "C" __global__ __launch_bounds__(THREADS, 1) void train(Run run, float* mailboxes) {
    const int samples = run.progress->samples, steps = ceil_div(samples, BATCH);
    const bool owns = owned_rows() > 0;
    const Tile<0> first(mailboxes);

    // Padding must be zero, and is never written.
    for_each_in_block<SHARED_FLOATS, THREADS>([](int i) { shared[i] = 0; });
    __syncthreads();
    for_each_constant<0, STAGES>([&](auto i) {
        Tile<decltype(i)::value>(mailboxes).copy_parameters(run,
                                                            [](float& on_chip, float& stored) { on_chip = stored; });
    });

    const auto own_sample = [&](int step) {
        return __ldg(run.order + min(step * BATCH + batch_row(warp_index()), samples - 1));
    };
    unsigned sample = own_sample(0);
    InputFeed feed;
    if (first.held) {
        feed.look_up(run, 0, samples);
        feed.fetch(run, first);
        feed.look_up(run, 1, samples);
    }

    double loss = 0;
    for (int step = 0; step < steps; step++) {
        const Mail mail(step);
        if (first.held) feed.store(first);
        if (HAS_POINTWISE && lane_index() == 0) owned_key(threadIdx.x / WARP) = sample_key(run, sample);
        __syncthreads();
        for_each_copied([&](auto i) {
            const Tile<decltype(i)::value> tile(mailboxes);
            if (tile.held) tile.send_weights(mail);
        });

        // These loads go out just before a product, which hides them and does not queue behind them.
        const StepSize size = step_size(run, step);
        const Target target = target_of(run, sample);
        sample = own_sample(step + 1);
        if (first.held) first.send_sums(mail);

        if (owns) for_each_copied([&](auto i) { Owner<decltype(i)::value>{mailboxes}.receive_weights(mail); });
        for_each_constant<0, STAGES>([&](auto i) { forward<decltype(i)::value>(mailboxes, mail, owns); });
        if (owns) loss += Owner<LAST>{mailboxes}.find_loss(mail, target, min(BATCH, samples - step * BATCH));
        for_each_constant<LAST, 0, -1>([&](auto i) { backward<decltype(i)::value>(mailboxes, mail, owns, size); });

        for_each_copied([&](auto i) {
            const Tile<decltype(i)::value> tile(mailboxes);
            if (!tile.held) return;
            tile.receive_inputs(mail);
            tile.receive_deltas(mail);
            __syncthreads();
            tile.update_weights(size);
        });
        if (first.held) {
            // These loads pass while the deltas are on their way.
            feed.fetch(run, first);
            feed.look_up(run, step + 2, samples);
            first.receive_deltas(mail);
            __syncthreads();
            first.update_weights(size);
        }
        __syncthreads();
    }

    for_each_constant<0, STAGES>([&](auto i) {
        Tile<decltype(i)::value>(mailboxes).copy_parameters(run,
                                                            [](float& on_chip, float& stored) { stored = on_chip; });
    });
    const int warp = warp_index();
    if (lane_index() == 0 && warp < owned_rows()) run.losses[batch_row(warp)] = loss;
}
