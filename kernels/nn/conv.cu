// The general path's convolution for any stride, size and card. Its three passes are matrix products
// whose operands are read straight from the images, so no unrolled copy of them is ever stored.
#include "common/overlap.cuh"
#include "nn/single_stage.cuh"

constexpr int TAPS = S.kernel * S.kernel, FAN_IN = S.fan_in();
constexpr int IN_PLANE = S.in.plane(), IN_SIZE = S.in.size(), OUT_PLANE = S.out.plane(), OUT_SIZE = S.out.size();
constexpr int THREADS = 256, DEPTH_STEP = 16;

// One block's ROWS × COLUMNS tile of Σ a(row, k) · b(k, column) over k in [begin, end). A thread
// holds ROWS / 16 rows of 4 columns. The next operands wait in registers while these multiply.
// B_ALONG_DEPTH says that b's neighbours in memory differ in k, and not in the column.
template <int ROWS, bool B_ALONG_DEPTH, class A, class B, class Store>
__device__ __forceinline__ void tile_product(int tile, int rows, int columns, int begin, int end, A a, B b,
                                             Store store) {
    constexpr int HELD = ROWS / 16, B_LOADS = COLUMNS * DEPTH_STEP / THREADS;
    __shared__ __align__(16) float a_tile[DEPTH_STEP][ROWS + 4], b_tile[DEPTH_STEP][COLUMNS + 4];
    const int top = tile % ceil_div(rows, ROWS) * ROWS, left = tile / ceil_div(rows, ROWS) * COLUMNS;
    const int slow = threadIdx.x / 16, fast = threadIdx.x % 16;
    const auto b_depth = [&](int i) {
        return B_ALONG_DEPTH ? fast : int(threadIdx.x / COLUMNS) + i * THREADS / COLUMNS;
    };
    const auto b_column = [&](int i) { return B_ALONG_DEPTH ? slow + 16 * i : int(threadIdx.x % COLUMNS); };

    float a_next[HELD], b_next[B_LOADS], sums[HELD][4] = {};
    const auto fetch = [&](int first) {
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            const int row = top + slow + 16 * i;
            a_next[i] = row < rows && first + fast < end ? a(row, first + fast) : 0.0f;
        }
#pragma unroll
        for (int i = 0; i < B_LOADS; i++) {
            const int k = first + b_depth(i), column = left + b_column(i);
            b_next[i] = column < columns && k < end ? b(k, column) : 0.0f;
        }
    };
    fetch(begin);
    for (int first = begin; first < end; first += DEPTH_STEP) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < HELD; i++) a_tile[fast][slow + 16 * i] = a_next[i];
#pragma unroll
        for (int i = 0; i < B_LOADS; i++) b_tile[b_depth(i)][b_column(i)] = b_next[i];
        __syncthreads();
        fetch(first + DEPTH_STEP);
#pragma unroll
        for (int k = 0; k < DEPTH_STEP; k++) {
#pragma unroll
            for (int i = 0; i < HELD; i++) {
#pragma unroll
                for (int j = 0; j < 4; j++) sums[i][j] += a_tile[k][slow * HELD + i] * b_tile[k][fast * 4 + j];
            }
        }
    }
#pragma unroll
    for (int i = 0; i < HELD; i++) {
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const int row = top + slow * HELD + i, column = left + fast * 4 + j;
            if (row < rows && column < columns) store(row, column, sums[i][j]);
        }
    }
}

// The pixel under a filter's tap at an output place, counted across the batch.
__device__ __forceinline__ float pixel_under(const float* inputs, unsigned tap, unsigned place) {
    const unsigned y = place / S.out.width % S.out.height * S.stride - S.padding + tap / S.kernel % S.kernel;
    const unsigned x = place % S.out.width * S.stride - S.padding + tap % S.kernel;
    if (S.padding > 0 && (y >= S.in.height || x >= S.in.width)) return 0.0f;
    return inputs[Index(place / OUT_PLANE) * IN_SIZE + (tap / TAPS * IN_PLANE + y * S.in.width + x)];
}

__device__ __forceinline__ Index output_index(unsigned filter, unsigned place) {
    return Index(place / OUT_PLANE) * OUT_SIZE + (filter * OUT_PLANE + place % OUT_PLANE);
}

extern "C" __global__ __launch_bounds__(THREADS) void forward(int rows, const float* parameters, const float* inputs,
                                                              float* outputs) {
    await_previous_kernel();
    tile_product<FILTER_ROWS, false>(
        blockIdx.x, S.out.channels, rows * OUT_PLANE, 0, FAN_IN,
        [&](int filter, int tap) { return parameters[S.weights + filter * FAN_IN + tap]; },
        [&](int tap, int place) { return pixel_under(inputs, tap, place); },
        [&](int filter, int place, float sum) {
            outputs[output_index(filter, place)] = activate(S.activation, sum + parameters[S.biases + filter]);
        });
}

extern "C" __global__ __launch_bounds__(THREADS) void backward(int rows, const float* parameters, const float* deltas,
                                                               float* back) {
    await_previous_kernel();
    tile_product<CHANNEL_ROWS, false>(
        blockIdx.x, S.in.channels, rows * IN_PLANE, 0, S.out.channels * TAPS,
        [&](int channel, unsigned k) { return parameters[S.weights + k / TAPS * FAN_IN + channel * TAPS + k % TAPS]; },
        [&](unsigned k, unsigned pixel) {
            // A negative offset wraps to a large one, and so fails the range test.
            const unsigned y = pixel / S.in.width % S.in.height + S.padding - k / S.kernel % S.kernel;
            const unsigned x = pixel % S.in.width + S.padding - k % S.kernel;
            const unsigned row = y / S.stride, column = x / S.stride;
            if (y % S.stride || x % S.stride || row >= S.out.height || column >= S.out.width) return 0.0f;
            return deltas[Index(pixel / IN_PLANE) * OUT_SIZE + (k / TAPS * OUT_PLANE + row * S.out.width + column)];
        },
        [&](int channel, unsigned pixel, float sum) {
            back[Index(pixel / IN_PLANE) * IN_SIZE + (channel * IN_PLANE + pixel % IN_PLANE)] = sum;
        });
}

constexpr int PARAMETERS = S.out.channels * (FAN_IN + 1);

// There are too few weights to fill the card, so the places are cut into `parts`, each with a
// gradient of its own. The bias is one more tap, over a pixel of 1.
extern "C" __global__ __launch_bounds__(THREADS) void partial_gradients(int rows, int parts, const float* inputs,
                                                                        const float* deltas, float* partials) {
    await_previous_kernel();
    const int part = blockIdx.x % parts, places = rows * OUT_PLANE;
    const int length = round_up(ceil_div(places, parts), DEPTH_STEP);
    float* partial = partials + Index(part) * PARAMETERS;
    tile_product<FILTER_ROWS, true>(
        blockIdx.x / parts, S.out.channels, FAN_IN + 1, part * length, min(places, (part + 1) * length),
        [&](int filter, int place) { return deltas[output_index(filter, place)]; },
        [&](int place, int tap) { return tap < FAN_IN ? pixel_under(inputs, tap, place) : 1.0f; },
        [&](int filter, int tap, float sum) {
            partial[tap < FAN_IN ? filter * FAN_IN + tap : S.out.channels * FAN_IN + filter] = sum;
        });
}
