// A C interface to VkFFT's in-place plans, for speed/peers/vkfft.rs. Statuses are VkFFT's.
#define VKFFT_BACKEND 1
#include "vkFFT.h"

#include <memory>

// The same as `Options` in speed/peers/vkfft.rs. A zero leaves VkFFT's default.
struct Options {
    // The contiguous axis comes first.
    uint64_t rank, lengths[3], batch;
    uint64_t is_double, is_real, forward_only;
    // The type of a cosine transform.
    uint64_t cosine;
    // Whether the plan transforms a convolution's kernel.
    uint64_t for_kernel;
    uint64_t coalesced_bytes, threads;
    uint64_t buffer_bytes;
    // A transformed kernel, which makes the plan a convolution.
    uint64_t kernel, kernel_bytes;
};

// VkFFT keeps pointers to all of these.
struct Plan {
    VkFFTApplication application;
    CUdevice device;
    cudaStream_t stream;
    void *buffer, *kernel;
    uint64_t buffer_bytes, kernel_bytes;
};

extern "C" int vk_plan(const Options* options, void* buffer, cudaStream_t stream, Plan** result) {
    auto plan = std::make_unique<Plan>();
    plan->stream = stream;
    plan->buffer = buffer, plan->buffer_bytes = options->buffer_bytes;
    plan->kernel = (void*)options->kernel, plan->kernel_bytes = options->kernel_bytes;
    if (cuCtxGetDevice(&plan->device)) return VKFFT_ERROR_INVALID_DEVICE;

    VkFFTConfiguration config = {};
    config.device = &plan->device;
    config.stream = &plan->stream, config.num_streams = 1;
    config.buffer = &plan->buffer, config.bufferSize = &plan->buffer_bytes;
    config.FFTdim = options->rank;
    for (uint64_t axis = 0; axis < options->rank; axis++) {
        config.size[axis] = options->lengths[axis];
    }
    config.numberBatches = options->batch;
    config.normalize = 1;
    config.doublePrecision = options->is_double;
    config.performR2C = options->is_real;
    config.performDCT = options->cosine;
    config.makeForwardPlanOnly = options->forward_only;
    config.kernelConvolution = options->for_kernel;
    config.coalescedMemory = options->coalesced_bytes;
    config.aimThreads = options->threads;
    if (plan->kernel) {
        config.performConvolution = 1, config.singleKernelMultipleBatches = 1;
        config.kernel = &plan->kernel, config.kernelSize = &plan->kernel_bytes;
    }
    if (const int status = initializeVkFFT(&plan->application, config)) return status;
    // Its tables were uploaded on the default stream, which `stream` does not wait for.
    cudaDeviceSynchronize();
    *result = plan.release();
    return 0;
}

// The direction -1 is forward, or the whole of a convolution, and 1 is the inverse.
extern "C" int vk_run(Plan* plan, void* buffer, int direction) {
    plan->buffer = buffer;
    VkFFTLaunchParams launch = {};
    launch.buffer = &plan->buffer;
    return VkFFTAppend(&plan->application, direction, &launch);
}

extern "C" void vk_free(Plan* plan) {
    deleteVkFFT(&plan->application);
    delete plan;
}
