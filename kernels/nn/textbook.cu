// The textbook engine's products: the tiled matrix product that every CUDA course teaches, and
// convolutions and pools with a thread to an output. Shapes are arguments.
#include "nn/pool.cuh"

constexpr int TILE = 16;
constexpr int THREADS = TILE * TILE;

// Element (row, column) is at row * down + column * across, so a transpose swaps the two.
struct Matrix {
    const float* values;
    int down, across;
};

// Loads a tile so that neighbouring threads read neighbouring addresses, whichever way they run.
__device__ void load_tile(float (&tile)[TILE][TILE + 1], Matrix m, int top, int rows, int left, int columns) {
    const int slow = threadIdx.x / TILE, fast = threadIdx.x % TILE;
    const int r = m.across == 1 ? slow : fast, c = m.across == 1 ? fast : slow;
    const bool inside = top + r < rows && left + c < columns;
    tile[r][c] = inside ? m.values[Index(top + r) * m.down + Index(left + c) * m.across] : 0.0f;
}

extern "C" __global__ void multiply(Matrix a, Matrix b, float* product, int rows, int columns, int depth) {
    __shared__ float a_tile[TILE][TILE + 1], b_tile[TILE][TILE + 1];
    const int top = blockIdx.x / ceil_div(columns, TILE) * TILE, left = blockIdx.x % ceil_div(columns, TILE) * TILE;
    const int r = threadIdx.x / TILE, c = threadIdx.x % TILE;
    float sum = 0;
    for (int first = 0; first < depth; first += TILE) {
        load_tile(a_tile, a, top, rows, first, depth);
        load_tile(b_tile, b, first, depth, left, columns);
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[r][k] * b_tile[k][c];
        __syncthreads();
    }
    if (top + r < rows && left + c < columns) product[Index(top + r) * columns + left + c] = sum;
}

extern "C" __global__ void conv_forward(Index count, Stage s, const float* parameters, const float* inputs,
                                        float* outputs) {
    for_each_element(count, [&](Index i) {
        const float* input = inputs + i / s.out.size() * s.in.size();
        const int at = i % s.out.size(), filter = at / s.out.plane();
        const int top = at / s.out.width % s.out.height * s.stride - s.padding;
        const int left = at % s.out.width * s.stride - s.padding;
        const float* weights = parameters + s.weights + filter * s.fan_in();
        float sum = parameters[s.biases + filter];
        for (int channel = 0; channel < s.in.channels; channel++) {
            for (int r = max(0, -top); r < min(s.kernel, s.in.height - top); r++) {
                for (int c = max(0, -left); c < min(s.kernel, s.in.width - left); c++) {
                    sum += weights[(channel * s.kernel + r) * s.kernel + c] *
                           input[(channel * s.in.height + top + r) * s.in.width + left + c];
                }
            }
        }
        outputs[i] = sum;
    });
}

extern "C" __global__ void conv_backward(Index count, Stage s, const float* parameters, const float* deltas,
                                         float* back) {
    for_each_element(count, [&](Index i) {
        const float* delta = deltas + i / s.in.size() * s.out.size();
        const int at = i % s.in.size(), channel = at / s.in.plane();
        const int y = at / s.in.width % s.in.height + s.padding, x = at % s.in.width + s.padding;
        const int top = max(0, y - s.kernel + s.stride) / s.stride, bottom = min(y / s.stride + 1, s.out.height);
        const int left = max(0, x - s.kernel + s.stride) / s.stride, right = min(x / s.stride + 1, s.out.width);
        float sum = 0;
        for (int filter = 0; filter < s.out.channels; filter++) {
            const float* weights = parameters + s.weights + filter * s.fan_in() + channel * s.kernel * s.kernel;
            for (int row = top; row < bottom; row++) {
                for (int column = left; column < right; column++) {
                    sum += weights[(y - row * s.stride) * s.kernel + x - column * s.stride] *
                           delta[(filter * s.out.height + row) * s.out.width + column];
                }
            }
        }
        back[i] = sum;
    });
}

// Sums term(sample, place) over the batch and the output plane, as a tree in shared memory.
template <class Term>
__device__ void sum_over_outputs(const Stage& s, int rows, float& total, Term term) {
    __shared__ float sums[THREADS];
    float sum = 0;
    Index sample = 0;
    for (int place = threadIdx.x;; place += THREADS) {
        sample += place / s.out.plane();
        place %= s.out.plane();
        if (sample >= rows) break;
        sum += term(sample, place);
    }
    sums[threadIdx.x] = sum;
    for (int half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) total = sums[0];
}

// A block to a weight.
extern "C" __global__ void conv_gradient(Stage s, int rows, const float* inputs, const float* deltas, float* gradient) {
    const int filter = blockIdx.x / s.fan_in(), tap = blockIdx.x % s.fan_in();
    const int channel = tap / (s.kernel * s.kernel), r = tap / s.kernel % s.kernel, c = tap % s.kernel;
    sum_over_outputs(s, rows, gradient[s.weights + blockIdx.x], [&](Index sample, int place) {
        const int y = place / s.out.width * s.stride - s.padding + r,
                  x = place % s.out.width * s.stride - s.padding + c;
        if (y < 0 || y >= s.in.height || x < 0 || x >= s.in.width) return 0.0f;
        return deltas[sample * s.out.size() + filter * s.out.plane() + place] *
               inputs[sample * s.in.size() + (channel * s.in.height + y) * s.in.width + x];
    });
}

// A block to a bias, of a dense stage or a convolution.
extern "C" __global__ void bias_gradient(Stage s, int rows, const float* deltas, float* gradient) {
    sum_over_outputs(s, rows, gradient[s.biases + blockIdx.x], [&](Index sample, int place) {
        return deltas[sample * s.out.size() + blockIdx.x * s.out.plane() + place];
    });
}

extern "C" __global__ void pool_forward(Index count, Stage s, const float* inputs, float* outputs, int* choices) {
    for_each_element(count, [&](Index i) {
        const float* image = inputs + i / s.out.plane() * s.in.plane();
        const int place = i % s.out.plane();
        const auto input = [&](int y, int x) { return image[y * s.in.width + x]; };
        int choice;
        outputs[i] = pool_at(s, place / s.out.width, place % s.out.width, input, choice);
        if (s.op == MAX_POOL) choices[i] = choice;
    });
}

extern "C" __global__ void pool_backward(Index count, Stage s, const float* deltas, const int* choices, float* back) {
    for_each_element(count, [&](Index i) {
        const Index first = i / s.in.plane() * s.out.plane();
        const int place = i % s.in.plane();
        const auto delta = [&](int y, int x) { return deltas[first + y * s.out.width + x]; };
        const auto choice = [&](int y, int x) { return choices[first + y * s.out.width + x]; };
        back[i] = unpool_at(s, place / s.in.width, place % s.in.width, delta, choice);
    });
}
