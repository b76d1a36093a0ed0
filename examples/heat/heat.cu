// The heat stencil on the GPU: a thread to a cell, and a launch to a step.

#include "heat.h"

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

__global__ void step(const float* __restrict__ old, float* __restrict__ next, int size) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row > 0 && row < size - 1 && column > 0 && column < size - 1) {
        int at = row * size + column;
        next[at] = old[at] + RATE * (old[at - size] + old[at + size] + old[at - 1] + old[at + 1] - 4 * old[at]);
    }
}

int main(int count, char** arguments) {
    int size, steps;
    read_arguments(count, arguments, &size, &steps);
    float *plate = new_plate(size), *plates[2];
    size_t bytes = sizeof(float) * size * size;
    check(cudaMalloc(&plates[0], bytes));
    check(cudaMalloc(&plates[1], bytes));
    dim3 block(32, 8), grid((size + block.x - 1) / block.x, (size + block.y - 1) / block.y);
    printf("Block size: %u x %u\n", block.x, block.y);
    // Loads the kernel, which the first launch would otherwise do.
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, step));

    double start = seconds();
    check(cudaMemcpy(plates[0], plate, bytes, cudaMemcpyHostToDevice));
    check(cudaMemcpy(plates[1], plates[0], bytes, cudaMemcpyDeviceToDevice));
    check(cudaDeviceSynchronize());
    double uploaded = seconds();
    for (int done = 0; done < steps; done++) {
        step<<<grid, block>>>(plates[done % 2], plates[1 - done % 2], size);
    }
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    double computed = seconds();
    check(cudaMemcpy(plate, plates[steps % 2], bytes, cudaMemcpyDeviceToHost));
    printf("Kernels: %.4f ms\nWith copies: %.4f ms\n", 1e3 * (computed - uploaded), 1e3 * (seconds() - start));
    write_result(plate, size);
}
