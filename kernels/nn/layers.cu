// Everything but the products and pools, for the textbook engine and the general path alike.
// Shapes are arguments, so this is compiled once for a card. A batch is a row to a sample.
#include "common/floats.cuh"
#include "common/overlap.cuh"
#include "nn/loss.cuh"
#include "nn/pointwise.cuh"
#include "nn/sgd.cuh"

// `scaling` holds a gain and an offset for each channel.
__device__ float scaled(const float2* scaling, Shape shape, int at, float pixel) {
    const float2 affine = __ldg(scaling + (shape.channels == 1 ? 0 : at / shape.plane()));
    return fmaf(pixel, affine.x, affine.y);
}

// The rows from `first` of a batch of `batch`. All of it, unless streams or cards share it out.
struct Slice {
    int batch, first, rows;
};

// How a slice's images become its inputs, a block to a row.
struct Gather {
    Slice slice;
    Shape shape;
    const float2* scaling;  // null where the samples are floats
    float* inputs;
    unsigned* keys;  // of each row's dropout masks

    struct Sample {
        const unsigned char* image;
        unsigned key;
    };

    __device__ int bytes() const { return scaling ? shape.size() : shape.size() * sizeof(float); }

    // The image is null beyond a short batch. Such rows are zero, and later get no gradient.
    __device__ Sample find(const Run& run, int ahead) const {
        const Batch batch(run, slice.batch, ahead);
        const int place = slice.first + blockIdx.x;
        if (place >= batch.rows) return {};
        const unsigned sample = batch.samples[place];
        return {run.pixels + Index(sample) * bytes(), sample_key(run, sample)};
    }

    __device__ void write(Sample sample) const {
        float* __restrict__ row = inputs + Index(blockIdx.x) * shape.size();
        const unsigned char* image = sample.image;
        if (threadIdx.x == 0) keys[blockIdx.x] = sample.key;
        if (!image || !scaling) {
            for (int at = threadIdx.x; at < shape.size(); at += blockDim.x)
                row[at] = image ? __ldg(reinterpret_cast<const float*>(image) + at) : 0.0f;
            return;
        }
        // Several pixels are asked for at once, even where the row ends before them.
        for (int first = threadIdx.x; first < shape.size(); first += 4 * blockDim.x) {
            float values[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int at = min(first + i * int(blockDim.x), shape.size() - 1);
                values[i] = scaled(scaling, shape, at, __ldg(image + at));
            }
#pragma unroll
            for (int i = 0; i < 4; i++) {
                if (first + i * blockDim.x < shape.size()) row[first + i * blockDim.x] = values[i];
            }
        }
    }
};

// The previous kernel is the update, which does not touch the inputs, so this runs beside it.
extern "C" __global__ void gather_batch(Run run, Gather gather, int ahead) {
    gather.write(gather.find(run, ahead));
    await_previous_kernel();
}

extern "C" __global__ void scale_pixels(Index count, const unsigned char* pixels, Shape shape, const float2* scaling,
                                        float* inputs) {
    await_previous_kernel();
    for_each_element(count, [&](Index i) {
        inputs[i] =
            scaling ? scaled(scaling, shape, i % shape.size(), pixels[i]) : reinterpret_cast<const float*>(pixels)[i];
    });
}

extern "C" __global__ void add_biases(Index count, int units, const float* biases, float* values) {
    await_previous_kernel();
    for_each_element(count, [&](Index i) { values[i] += biases[i % units]; });
}

extern "C" __global__ void apply_activation(Index count, int activation, const float* inputs, float* outputs) {
    await_previous_kernel();
    for_each_element(count, [&](Index i) { outputs[i] = activate(activation, inputs[i]); });
}

extern "C" __global__ void apply_slope(Index count, int activation, const float* outputs, const float* deltas,
                                       float* back) {
    await_previous_kernel();
    for_each_element(count, [&](Index i) { back[i] = through(activation, outputs[i], deltas[i]); });
}

// A sample has `size` values.
extern "C" __global__ void apply_pointwise(Index count, Pointwise op, int size, const unsigned* keys,
                                           const float* inputs, float* outputs, float* slopes) {
    await_previous_kernel();
    for_each_element(count, [&](Index i) {
        const Index row = i / size;
        float slope;
        outputs[i] = activate(op.activation, op.apply(inputs[i], keys[row], i - row * size, slope));
        slopes[i] = slope;
    });
}

// Goes back through the `pending` activation, the operation that left `slopes`, and the `earlier` activation.
extern "C" __global__ void pointwise_backward(Index count, int pending, int earlier, const float* inputs,
                                              const float* outputs, const float* slopes, const float* deltas,
                                              float* back) {
    await_previous_kernel();
    for_each_element(count, [&](Index i) {
        back[i] = through(earlier, inputs[i], slopes[i] * through(pending, outputs[i], deltas[i]));
    });
}

// The slope of a dense stage's activation and its bias gradient, in one pass. A block takes
// `columns` neighbouring units, a power of two, and its threads divide the rows.
extern "C" __global__ void dense_slope_and_bias(Stage s, int rows, int columns, const float* outputs, float* deltas,
                                                float* gradient) {
    await_previous_kernel();
    __shared__ float sums[1024];
    const int units = s.out.size(), unit = blockIdx.x * columns + threadIdx.x % columns;
    float sum = 0;
    if (unit < units) {
#pragma unroll 8
        for (int row = threadIdx.x / columns; row < rows; row += blockDim.x / columns) {
            const Index at = Index(row) * units + unit;
            const float delta = through(s.activation, outputs[at], deltas[at]);
            if (s.activation != IDENTITY) deltas[at] = delta;
            sum += delta;
        }
    }
    sums[threadIdx.x] = sum;
    for (int half = blockDim.x / 2; half >= columns; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x < columns && unit < units) gradient[s.biases + unit] = sums[threadIdx.x];
}

// Adds up a convolution's partial gradients. A lane takes a parameter, and the warps divide the parts.
extern "C" __global__ void sum_gradients(int count, int parts, const float* partials, float* gradient) {
    __shared__ float sums[WARP][WARP];
    const int parameter = blockIdx.x * WARP + lane_index(), warps = blockDim.x / WARP;
    float sum = 0;
    await_previous_kernel();
#pragma unroll 8
    for (int part = warp_index(); part < parts; part += warps)
        sum += partials[Index(part) * count + min(parameter, count - 1)];
    sums[warp_index()][lane_index()] = sum;
    __syncthreads();
    if (warp_index() > 0 || parameter >= count) return;
    for (int warp = 1; warp < warps; warp++) sum += sums[warp][lane_index()];
    gradient[parameter] = sum;
}

// A warp to a row.
extern "C" __global__ void loss_gradient(Run run, Slice slice, int loss, int classes, const float* outputs,
                                         float* deltas, int ahead) {
    const Batch batch(run, slice.batch, ahead);
    const int row = blockIdx.x * (blockDim.x / WARP) + warp_index(), place = slice.first + row;
    const bool present = row < slice.rows && place < batch.rows;
    const Target target = present ? run.target(batch.samples[place], classes) : Target{};
    const Index first = Index(row) * classes;
    await_previous_kernel();
    if (!present) {
        for (int i = lane_index(); row < slice.rows && i < classes; i += WARP) deltas[first + i] = 0;
        return;
    }
    const float value = warp_loss(
        loss, classes, target, 1.0f / batch.rows, [&](int i) { return outputs[first + i]; },
        [&](int i, float gradient) { deltas[first + i] = gradient; });
    // Each row has one writer, so the order is fixed; unlike +=, this does not wait for a load.
    if (lane_index() == 0) atomicAdd(run.losses + place, double(value));
}

// A gradient as the sum of its slices', taken in order.
struct Gradient {
    const float* first;
    const float* const* others;
    long long other_count;

    template <int COUNT>
    __device__ Floats<COUNT> at(Index index) const {
        Floats<COUNT> sums = floats_at<COUNT>(first + index);
#pragma unroll 4
        for (int other = 0; other < other_count; other++) {
            const Floats<COUNT> part = floats_at<COUNT>(others[other] + index);
#pragma unroll
            for (int i = 0; i < COUNT; i++) sums.values[i] += part.values[i];
        }
        return sums;
    }
};

template <int COUNT>
__device__ void update_run(const Run& run, Sgd sgd, const Gradient& gradient, Index first, StepSize size) {
    Floats<COUNT> weights = floats_at<COUNT>(run.parameters + first), velocities = {};
    if (sgd.momentum != 0) velocities = floats_at<COUNT>(run.velocity + first);
    const Floats<COUNT> slopes = gradient.at<COUNT>(first);
#pragma unroll
    for (int i = 0; i < COUNT; i++) sgd.update(weights.values[i], velocities.values[i], slopes.values[i], size.rate);
    floats_at<COUNT>(run.parameters + first) = weights;
    if (sgd.momentum != 0) floats_at<COUNT>(run.velocity + first) = velocities;
}

template <int COUNT>
__device__ void update_run(const Run& run, Adam adam, const Gradient& gradient, Index first, StepSize size) {
    Floats<COUNT> weights = floats_at<COUNT>(run.parameters + first);
    Floats<COUNT> means = floats_at<COUNT>(run.velocity + first), squares = floats_at<COUNT>(run.squares + first);
    const Floats<COUNT> slopes = gradient.at<COUNT>(first);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        adam.update(weights.values[i], means.values[i], squares.values[i], slopes.values[i], size);
    floats_at<COUNT>(run.parameters + first) = weights;
    floats_at<COUNT>(run.velocity + first) = means;
    floats_at<COUNT>(run.squares + first) = squares;
}

// It also gathers the next step's rows, if `next` has any, and finds their images while it waits.
template <class Rule>
__device__ __forceinline__ void update_all(Index quads, const Run& run, int count, Rule rule, StepSize size,
                                           const Gradient& gradient, const Gather& next, int ahead) {
    constexpr int SECTOR = 32;
    const bool gathers = blockIdx.x < next.slice.rows;
    const Gather::Sample sample = gathers ? next.find(run, ahead + 1) : Gather::Sample{};
    for (int at = threadIdx.x * SECTOR; sample.image && at < next.bytes(); at += blockDim.x * SECTOR)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(sample.image + at));
    await_previous_kernel();
    for_each_element(quads, [&](Index quad) {
        if (4 * quad + 4 <= count) return update_run<4>(run, rule, gradient, 4 * quad, size);
        for (Index i = 4 * quad; i < count; i++) update_run<1>(run, rule, gradient, i, size);
    });
    if (gathers) next.write(sample);
}

extern "C" __global__ void update_by_sgd(Index quads, Run run, int count, Sgd sgd, Gradient gradient, Gather next,
                                         int ahead) {
    update_all(quads, run, count, sgd, {run.rates[run.progress->step + ahead]}, gradient, next, ahead);
}

extern "C" __global__ void update_by_adam(Index quads, Run run, int count, Adam adam, Gradient gradient, Gather next,
                                          int ahead) {
    const int step = run.progress->step + ahead;
    update_all(quads, run, count, adam, {run.rates[step], run.corrections[step]}, gradient, next, ahead);
}

extern "C" __global__ void advance(Run run, int steps) { run.progress->step += steps; }
