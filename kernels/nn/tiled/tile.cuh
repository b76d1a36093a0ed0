// A block's tile of one stage's weights: some units by some inputs, applied to the whole batch.
#pragma once

#include "nn/tiled/layout.cuh"
#include "nn/tiled/product.cuh"

template <int I>
struct Tile {
    using L = Layout<I>;
    static constexpr Tiling T = L::T;
    static constexpr int INPUT_QUADS = T.inputs / 4, UNIT_QUADS = T.units / 4;
    // Pixels that need only a common gain stay whole numbers, and the gain goes to the products.
    static constexpr bool RAW_PIXELS =
        I == 0 && !FLOAT_INPUTS && SAME_SCALING && OFFSETS[0] == 0 && GAINS[0] == 1.0f / 255;
    static constexpr float UNIT = RAW_PIXELS ? 255.0f : 1.0f, GAIN = 1.0f / UNIT;

    float* mailboxes;
    bool held;
    int unit_tile, input_tile;

    __device__ explicit Tile(float* mailboxes) : mailboxes(mailboxes) {
        const unsigned index = blockIdx.x - T.first_block;
        held = index < T.unit_tiles * T.input_tiles;
        unit_tile = index / T.input_tiles, input_tile = index % T.input_tiles;
    }

    __device__ int first_unit() const { return unit_tile * T.units; }
    __device__ int first_input() const { return input_tile * T.inputs; }

    __device__ static float& weight(int unit, int input) { return shared[T.weights + unit * L::INPUT_PITCH + input]; }
    __device__ static float& velocity(int unit, int input) {
        return shared[T.velocity + unit * L::INPUT_PITCH + input];
    }
    __device__ static float& square(int unit, int input) { return shared[T.squares + unit * L::INPUT_PITCH + input]; }
    __device__ static float& value(int row, int input) { return shared[T.values + row * L::INPUT_PITCH + input]; }
    __device__ static float& delta(int row, int unit) { return shared[T.deltas + row * L::UNIT_PITCH + unit]; }

    // Calls copy(on_chip, in_memory) for each weight, and each velocity and square that the rule keeps.
    template <class Copy>
    __device__ void copy_parameters(const Run& run, Copy copy) const {
        if (!held) return;
        for_each_in_block<T.units * T.inputs, THREADS>([&](int i) {
            const int unit = i / T.inputs, input = i % T.inputs;
            constexpr Stage S = stage(I);
            const int index = parameter_index(S, first_unit() + unit, first_input() + input);
            if (index >= 0) copy(weight(unit, input), run.parameters[index]);
            if (index >= 0 && HAS_MOMENTUM) copy(velocity(unit, input), run.velocity[index]);
            if (index >= 0 && ADAM) copy(square(unit, input), run.squares[index]);
        });
    }

    __device__ void receive_inputs(Mail mail) const {
        receive_rows<BATCH, INPUT_QUADS>(mail, mailboxes + T.mail_inputs + first_input(), L::ALL_INPUTS,
                                         L::IN_QUADS - first_input() / 4, &value(0, 0), L::INPUT_PITCH);
    }

    __device__ void receive_deltas(Mail mail) const {
        receive_rows<BATCH, UNIT_QUADS>(mail, mailboxes + T.mail_deltas + first_unit(), L::ALL_UNITS,
                                        L::OUT_QUADS - first_unit() / 4, &delta(0, 0), L::UNIT_PITCH);
    }

    // This tile's part of each unit's sum, to each sample's owner.
    __device__ void send_sums(Mail mail) const {
        float* sums = mailboxes + T.mail_sums + input_tile * L::ALL_UNITS + first_unit();
        block_product<ROWS, T.units, T.inputs, RAW_PIXELS, false>(
            [](int row, int input) -> float& { return value(row, input); },
            [](int input, int unit) { return weight(unit, input); },
            [&](int row, int unit, float a, float b) {
                if (row < BATCH) mail.send_pair(sums + row * T.input_tiles * L::ALL_UNITS + unit, a * GAIN, b * GAIN);
            });
    }

    // This tile's part of the gradient at each input, to each sample's owner.
    __device__ void send_backs(Mail mail) const {
        float* backs = mailboxes + T.mail_backs + unit_tile * L::ALL_INPUTS + first_input();
        block_product<ROWS, T.inputs, T.units, false, false>(
            [](int row, int unit) -> float& { return delta(row, unit); },
            [](int unit, int input) { return weight(unit, input); },
            [&](int row, int input, float a, float b) {
                if (row < BATCH) mail.send_pair(backs + row * T.unit_tiles * L::ALL_INPUTS + input, a, b);
            });
    }

    // A copied stage's weights, to all owners.
    __device__ void send_weights(Mail mail) const {
        float* weights = mailboxes + T.mail_weights + first_unit() * L::ALL_INPUTS + first_input();
        for_each_in_block<T.units * INPUT_QUADS, THREADS>([&](int i) {
            const int unit = i / INPUT_QUADS, input = i % INPUT_QUADS * 4;
            float quad[4];
            load_quad(quad, &weight(unit, input));
            mail.send_quad(weights + unit * L::ALL_INPUTS + input, quad);
        });
    }

    __device__ void update_weights(StepSize size) const {
        block_product<T.inputs, T.units, round_up(BATCH, 8), RAW_PIXELS, true>(
            [](int input, int row) { return value(row, input); }, [](int row, int unit) { return delta(row, unit); },
            [&](int input, int unit, float a, float b) {
                update(weight(unit, input), velocity(unit, input), square(unit, input), a * GAIN, size);
                update(weight(unit + 1, input), velocity(unit + 1, input), square(unit + 1, input), b * GAIN, size);
            });
    }
};

// The first stage's inputs. They are fetched a step ahead and their sample numbers two steps
// ahead, into registers, so that no step waits for main memory.
struct InputFeed {
    using First = Tile<0>;
    static constexpr int QUADS = First::INPUT_QUADS, WORDS = ceil_div(BATCH * QUADS, THREADS);

    // A quad of inputs waits in `words` as pixels, or else in `floats`.
    unsigned samples[WORDS], words[WORDS];
    Floats<4> floats[WORDS];

    __device__ static int row(int i) { return (i * THREADS + threadIdx.x) / QUADS; }
    __device__ static int column(int i) { return (i * THREADS + threadIdx.x) % QUADS * 4; }

    // Rows beyond a short batch repeat the last sample; their owners send no gradient.
    __device__ void look_up(const Run& run, int step, int sample_count) {
#pragma unroll
        for (int i = 0; i < WORDS; i++) samples[i] = __ldg(run.order + min(step * BATCH + row(i), sample_count - 1));
    }

    __device__ void fetch(const Run& run, const First& tile) {
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
            const Index start = Index(samples[i]) * INPUTS;
            const int first = tile.first_input() + column(i);
            if constexpr (FLOAT_INPUTS) {
                floats[i] = load_four_floats(reinterpret_cast<const float*>(run.pixels) + start, first);
            } else {
                words[i] = load_four_pixels(run.pixels + start, first);
            }
        }
    }

    __device__ void store(const First& tile) const {
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
            const int first = tile.first_input() + column(i);
            float quad[4];
            if constexpr (FLOAT_INPUTS) {
#pragma unroll
                for (int j = 0; j < 4; j++) quad[j] = first + j == INPUTS ? 1.0f : floats[i].values[j];
            } else {
                // The bias's input is a pixel of 255, just past the image.
                const unsigned word = words[i] | (first == INPUTS / 4 * 4 ? 0xffu << INPUTS % 4 * 8 : 0);
#pragma unroll
                for (int j = 0; j < 4; j++) {
                    quad[j] = byte_value(word, j);
                    if (!First::RAW_PIXELS)
                        quad[j] = first + j < INPUTS ? input_value(quad[j], first + j) : first + j == INPUTS;
                }
            }
            if (row(i) < BATCH) store_quad(&First::value(row(i), column(i)), quad);
        }
    }
};
