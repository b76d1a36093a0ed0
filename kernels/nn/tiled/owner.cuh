// A block's own samples at one stage: it adds up the tiles' parts, and does all that is not a
// large product. A sample's outputs lie in shared memory, and its deltas later take their place.
#pragma once

#include "nn/loss.cuh"
#include "nn/tiled/layout.cuh"

__device__ __forceinline__ int owned_rows() { return min(OWNED, BATCH - int(blockIdx.x) * OWNED); }
__device__ __forceinline__ int batch_row(int sample) { return blockIdx.x * OWNED + sample; }

// Calls body(sample, first) for each quad of each owned sample.
template <int QUADS, class Body>
__device__ __forceinline__ void for_each_owned_quad(Body body) {
#pragma unroll 1
    for (int i = threadIdx.x; i < owned_rows() * QUADS; i += THREADS) body(OWNED == 1 ? 0 : i / QUADS, i % QUADS * 4);
}

template <int PARTS>
__device__ __forceinline__ void receive_sum(Mail mail, const float* first, int pitch, bool wanted, float (&sum)[4]) {
    mail.receive<PARTS>([&](int) { return wanted; }, [&](int part) { return first + part * pitch; },
                        [&](int, const float* quad) {
#pragma unroll
                            for (int j = 0; j < 4; j++) sum[j] += quad[j];
                        });
}

template <int I>
struct Owner {
    using L = Layout<I>;
    static constexpr Tiling T = L::T;

    float* mailboxes;

    __device__ static float* outputs(int sample) { return shared + T.outputs + sample * L::OWNED_PITCH; }
    __device__ static float* slopes(int sample) { return shared + T.slopes + sample * L::OWNED_PITCH; }
    __device__ static float* copied_weights(int unit) { return shared + T.copy + unit * 4 * L::IN_QUADS; }

    __device__ void receive_weights(Mail mail) const {
        receive_rows<L::OUT, L::IN_QUADS>(mail, mailboxes + T.mail_weights, L::ALL_INPUTS, L::IN_QUADS,
                                          copied_weights(0), 4 * L::IN_QUADS);
    }

    // Leaves the stage's outputs in shared memory, and sends them on to the next stage's tiles.
    // The last stage's are left before their activation, for `find_loss`.
    __device__ void forward(Mail mail) const {
        if constexpr (T.copied) {
            apply_copied_weights();
            __syncthreads();
            if constexpr (I == LAST) return;
        }
        for_each_owned_quad<L::OWNED_PITCH / 4>([&](int sample, int first) {
            float quad[4] = {};
            if constexpr (T.copied) {
                load_quad(quad, outputs(sample) + first);
            } else {
                const float* sums = mailboxes + T.mail_sums + batch_row(sample) * T.input_tiles * L::ALL_UNITS;
                receive_sum<T.input_tiles>(mail, sums + first, L::ALL_UNITS, first < L::OUT, quad);
            }
            if constexpr (I < LAST) {
#pragma unroll
                for (int j = 0; j < 4; j++) quad[j] = activate(L::ACTIVATION, quad[j]);
                if constexpr (T.pointwise_count > 0) apply_pointwise(sample, first, quad);
#pragma unroll
                for (int j = 0; j < 4; j++) quad[j] = first + j < L::OUT ? quad[j] : first + j == L::OUT;
                using Next = Layout<I + 1>;
                mail.send_quad(mailboxes + Next::T.mail_inputs + batch_row(sample) * Next::ALL_INPUTS + first, quad);
            }
            store_quad(outputs(sample) + first, quad);
        });
        __syncthreads();
    }

    // A warp to a sample. `rows` is the size of this step's batch. Returns the warp's sample's loss.
    __device__ float find_loss(Mail mail, Target target, int rows) const {
        const int sample = warp_index();
        float loss = 0;
        if (sample < owned_rows()) {
            const bool present = batch_row(sample) < rows;
            float* values = outputs(sample);
            const auto output = [&](int i) { return activate(L::ACTIVATION, values[i]); };
            loss = warp_loss(LOSS, CLASSES, target, __frcp_rn(rows), output, [&](int i, float gradient) {
                values[i] = present ? through(L::ACTIVATION, output(i), gradient) : 0.0f;
            });
            loss = present ? loss : 0.0f;
            __syncwarp();
            for (int first = 4 * lane_index(); first < CLASSES; first += 4 * WARP)
                send_deltas(mail, sample, first, values + first);
        }
        __syncthreads();
        return loss;
    }

    // For a stage before the last: finds its deltas from the next stage's, and sends them to its tiles.
    __device__ void backward(Mail mail) const {
        using Next = Layout<I + 1>;
        if constexpr (Next::T.copied) {
            go_back_through_copy(mail);
        } else {
            for_each_owned_quad<L::OUT_QUADS>([&](int sample, int first) {
                const float* backs =
                    mailboxes + Next::T.mail_backs + batch_row(sample) * Next::T.unit_tiles * Next::ALL_INPUTS;
                float quad[4] = {};
                receive_sum<Next::T.unit_tiles>(mail, backs + first, Next::ALL_INPUTS, true, quad);
                finish_deltas(mail, sample, first, quad);
            });
        }
        __syncthreads();
    }

  private:
    // It keeps the derivative of all that follows the product, the stage's activation included.
    __device__ static void apply_pointwise(int sample, int first, float (&quad)[4]) {
        const unsigned key = owned_key(sample);
        float derivatives[4];
#pragma unroll
        for (int j = 0; j < 4; j++) derivatives[j] = through(L::ACTIVATION, quad[j], 1.0f);
        for_each_constant<T.first_pointwise, T.first_pointwise + T.pointwise_count>([&](auto i) {
            constexpr Pointwise OP = pointwise(decltype(i)::value);
#pragma unroll
            for (int j = 0; j < 4; j++) {
                float slope;
                quad[j] = activate(OP.activation, OP.apply(quad[j], key, first + j, slope));
                derivatives[j] *= through(OP.activation, quad[j], slope);
            }
        });
        store_quad(slopes(sample) + first, derivatives);
    }

    __device__ void send_deltas(Mail mail, int sample, int first, const float* quad) const {
        mail.send_quad(mailboxes + T.mail_deltas + batch_row(sample) * L::ALL_UNITS + first, quad);
    }

    __device__ void finish_deltas(Mail mail, int sample, int first, const float* gradients) const {
        float quad[4];
        load_quad(quad, (T.pointwise_count > 0 ? slopes(sample) : outputs(sample)) + first);
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const float delta =
                T.pointwise_count > 0 ? quad[j] * gradients[j] : through(L::ACTIVATION, quad[j], gradients[j]);
            quad[j] = first + j < L::OUT ? delta : 0.0f;
        }
        send_deltas(mail, sample, first, quad);
        if constexpr (T.copied) store_quad(outputs(sample) + first, quad);
    }

    // Where the next stage has many units, a few lanes share them out.
    __device__ static constexpr int lanes_per_quad() {
        int lanes = 1;
        while (lanes < WARP && 2 * lanes * OWNED * L::OUT_QUADS <= THREADS && 16 * lanes <= Layout<I + 1>::OUT)
            lanes *= 2;
        return lanes;
    }

    __device__ void go_back_through_copy(Mail mail) const {
        constexpr int LANES = lanes_per_quad(), UNITS = Layout<I + 1>::OUT;
        const int tasks = owned_rows() * L::OUT_QUADS;
#pragma unroll 1
        for (int warp_task = threadIdx.x / WARP * WARP / LANES; warp_task < tasks; warp_task += THREADS / LANES) {
            const int wanted = warp_task + lane_index() / LANES, task = min(wanted, tasks - 1);
            const int sample = OWNED == 1 ? 0 : task / L::OUT_QUADS, first = task % L::OUT_QUADS * 4;
            float sums[4] = {};
#pragma unroll 16
            for (int round = 0; round < ceil_div(UNITS, LANES); round++) {
                const int unit = round * LANES + threadIdx.x % LANES;
                if (UNITS % LANES && unit >= UNITS) continue;
                float weights[4];
                load_quad(weights, Owner<I + 1>::copied_weights(unit) + first);
#pragma unroll
                for (int j = 0; j < 4; j++) sums[j] += weights[j] * Owner<I + 1>::outputs(sample)[unit];
            }
            share_sums<LANES / 2, 1, 4>(sums, [&](int, const float* quad, int copy) {
                if (copy == 0 && wanted < tasks) finish_deltas(mail, sample, first, quad);
            });
        }
    }

    // As many lanes share a unit as the block can spare.
    __device__ static constexpr int lanes_per_unit() {
        int lanes = WARP;
        while (lanes > 4 && lanes * OWNED * L::OUT > THREADS) lanes /= 2;
        return lanes;
    }

    __device__ void apply_copied_weights() const {
        constexpr int LANES = lanes_per_unit(), TASKS = OWNED * L::OUT;
#pragma unroll 1
        for (int first_task = 0; first_task < TASKS; first_task += THREADS / LANES) {
            const int task = first_task + threadIdx.x / LANES;
            const int sample = min(task, TASKS - 1) / L::OUT, unit = task % L::OUT;
            float sums[4] = {};
#pragma unroll 8
            for (int round = 0; round < ceil_div(L::IN_QUADS, LANES); round++) {
                const int first = 4 * (round * LANES + threadIdx.x % LANES);
                float weights[4] = {}, inputs[4] = {};
                if (first <= L::IN) load_quad(weights, copied_weights(unit) + first);
                if (first <= L::IN) load_quad(inputs, Owner<I - 1>::outputs(sample) + first);
#pragma unroll
                for (int j = 0; j < 4; j++) sums[j] += weights[j] * inputs[j];
            }
            float sum[1] = {tree_sum<4>(sums)};
            share_sums<LANES / 2, 1, 1>(sum, [&](int, const float* total, int copy) {
                if (copy == 0 && task < TASKS) outputs(sample)[unit] = *total;
            });
        }
    }
};
