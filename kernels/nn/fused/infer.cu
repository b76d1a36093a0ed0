// Inference in one kernel: only pixels come from global memory, and only outputs go to it.
#include "nn/fused/forward.cuh"

extern "C" __global__ FUSED_LAUNCH void infer(const float* parameters, const unsigned char* pixels, float* outputs,
                                              int images) {
    load_parameters(parameters);
    for (int first = blockIdx.x / CLUSTER * SAMPLES; first < images; first += gridDim.x / CLUSTER * SAMPLES) {
        load_images([&](int sample) { return pixels + Index(min(first + sample, images - 1)) * INPUTS; });
        forward(parameters, [](auto) {});
        Tensor<STAGES>::for_each([&](int sample, int index) {
            if (first + sample >= images || BlockGroup<CLUSTER>::rank() > 0) return;
            outputs[Index(first + sample) * CLASSES + index] = Tensor<STAGES>::at(sample, index);
        });
        // The next images may take the place of these outputs.
        __syncthreads();
    }
}
