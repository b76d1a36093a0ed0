// Inference in one kernel: only pixels come from global memory, and only outputs go to it.
#include "nn/fused/forward.cuh"

// A cluster has one sample, and so one round.
extern "C" __global__ FUSED_LAUNCH void infer(const float* parameters, const unsigned char* pixels, float* outputs,
                                              int images) {
    const int own_first = blockIdx.x / CLUSTER * SAMPLES, stride = gridDim.x / CLUSTER * SAMPLES;
    if (own_first >= images) return;
    NextImages next;
    const auto fetch = [&](int first) {
        next.fetch([&](int sample) { return pixels + Index(min(first + sample, images - 1)) * INPUTS; });
    };
    fetch(own_first);
    prepare_arrivals();
    load_parameters(parameters);
    for (int first = own_first; first < images; first += stride) {
        next.store();
        forward(parameters, 0, [&](auto i) {
            if (decltype(i)::value == 0 && first == own_first) fetch_parameters(parameters);
            if constexpr (decltype(i)::value == LAST && CLUSTER == 1) fetch(first + stride);
        });
        Tensor<STAGES>::for_each([&](int sample, int index) {
            if (first + sample >= images || cluster_rank() > 0) return;
            outputs[Index(first + sample) * CLASSES + index] = Tensor<STAGES>::at(sample, index);
        });
        // The next images may take the place of these outputs.
        __syncthreads();
    }
}
