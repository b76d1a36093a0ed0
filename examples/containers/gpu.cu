// The GPU's share of work.c. Small whole numbers keep every sum exact, so the checksum is the same in every run.
//
//   gpu product SIDE COUNT   products of two square matrices, by tiles in shared memory
//   gpu copy BYTES COUNT     copies from pinned host memory to the GPU and back

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int TILE = 32;
// By this exit status, repro skips the trial.
constexpr int CANNOT_RUN_HERE = 77;

static void check(cudaError_t status, int exit_status = 1) {
    if (status != cudaSuccess) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
        exit(exit_status);
    }
}

__global__ void product(const float* a, const float* b, float* c, long side) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    long row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (long start = 0; start < side; start += TILE) {
        a_tile[y][x] = row < side && start + x < side ? a[row * side + start + x] : 0;
        b_tile[y][x] = column < side && start + y < side ? b[(start + y) * side + column] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    if (row < side && column < side) c[row * side + column] = sum;
}

int main(int given, char** arguments) {
    long size = given == 4 ? atol(arguments[2]) : 0, count = given == 4 ? atol(arguments[3]) : 0;
    if (size < 1 || count < 1) {
        fputs("usage: gpu product|copy SIZE COUNT\n", stderr);
        return 2;
    }
    bool is_product = !strcmp(arguments[1], "product");
    long floats = is_product ? size * size : (size + 3) / 4, bytes = floats * sizeof(float);
    check(cudaFree(nullptr), CANNOT_RUN_HERE);
    float *sent, *received, *input, *output;
    check(cudaMallocHost(&sent, bytes));
    check(cudaMallocHost(&received, bytes));
    check(cudaMalloc(&input, bytes));
    check(cudaMalloc(&output, bytes));
    for (long at = 0; at < floats; at++) sent[at] = at % 7;
    check(cudaMemcpy(input, sent, bytes, cudaMemcpyHostToDevice));

    auto work = [&](long times) {
        auto start = std::chrono::steady_clock::now();
        for (long done = 0; done < times; done++) {
            if (is_product) {
                unsigned tiles = (size + TILE - 1) / TILE;
                product<<<dim3(tiles, tiles), dim3(TILE, TILE)>>>(input, input, output, size);
            } else {
                check(cudaMemcpy(output, sent, bytes, cudaMemcpyHostToDevice));
                check(cudaMemcpy(received, output, bytes, cudaMemcpyDeviceToHost));
            }
        }
        check(cudaGetLastError());
        check(cudaDeviceSynchronize());
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    work(1);
    printf("repro: seconds=%.9f\n", work(count));

    check(cudaMemcpy(received, output, bytes, cudaMemcpyDeviceToHost));
    unsigned long long checksum = 0;
    for (long at = 0; at < floats; at++) checksum = 31 * checksum + (unsigned long long)received[at];
    printf("checksum %llu\n", checksum);
}
