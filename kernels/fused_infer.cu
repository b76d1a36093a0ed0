// Recognition in one kernel: only pixels come from global memory, and only outputs go to it.
#include "fused/forward.cuh"

extern "C" __global__ __launch_bounds__(THREADS, 1) void recognise(const float* parameters, const unsigned char* pixels,
                                                                     float* outputs, int images) {
    load_parameters(parameters);
    for (int first = blockIdx.x * SAMPLES; first < images; first += gridDim.x * SAMPLES) {
        load_images([&](int sample) { return pixels + Index(min(first + sample, images - 1)) * INPUTS; });
        forward(parameters);
        Tensor<STAGES>::for_each([&](int sample, int index) {
            if (first + sample < images) outputs[Index(first + sample) * CLASSES + index] = Tensor<STAGES>::at(sample, index);
        });
        // The next images may take the place of these outputs.
        __syncthreads();
    }
}
