// cuFINUFFT behind one set of calls for both precisions. benches/speed/peers/cufinufft.rs loads it.

#include <cufinufft.h>
#include <cufinufft/types.h>

struct Options {
    int64_t type, rank;
    // The last axis comes first, as cuFINUFFT has it.
    int64_t modes[3];
    int64_t sign, batch, is_double, method;
    double tolerance, oversampling;
};

template <class Plan> static size_t cufft_bytes(void *plan) {
    size_t bytes = 0;
    cufftGetSize(static_cast<Plan *>(plan)->fftplan, &bytes);
    return bytes;
}

extern "C" {

int nu_plan(const Options *it, void *stream, void **plan) {
    cufinufft_opts opts;
    cufinufft_default_opts(&opts);
    opts.gpu_method = it->method;
    opts.upsampfac = it->oversampling;
    opts.gpu_stream = stream;
    return it->is_double ? cufinufft_makeplan(it->type, it->rank, it->modes, it->sign, it->batch, it->tolerance,
                                              (cufinufft_plan *)plan, &opts)
                         : cufinufftf_makeplan(it->type, it->rank, it->modes, it->sign, it->batch, it->tolerance,
                                               (cufinufftf_plan *)plan, &opts);
}

int nu_set_points(const Options *it, void *plan, int64_t count, void *const *axes) {
    return it->is_double ? cufinufft_setpts((cufinufft_plan)plan, count, (double *)axes[0], (double *)axes[1],
                                            (double *)axes[2], 0, nullptr, nullptr, nullptr)
                         : cufinufftf_setpts((cufinufftf_plan)plan, count, (float *)axes[0], (float *)axes[1],
                                             (float *)axes[2], 0, nullptr, nullptr, nullptr);
}

int nu_run(const Options *it, void *plan, void *strengths, void *modes) {
    return it->is_double
               ? cufinufft_execute((cufinufft_plan)plan, (cuDoubleComplex *)strengths, (cuDoubleComplex *)modes)
               : cufinufftf_execute((cufinufftf_plan)plan, (cuFloatComplex *)strengths, (cuFloatComplex *)modes);
}

// What the device's default pool has given out, and the work area of cuFFT for this plan, if there is one.
size_t nu_bytes(const Options *it, void *plan) {
    cudaMemPool_t pool;
    uint64_t used = 0;
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used);
    if (!plan) return used;
    return used + (it->is_double ? cufft_bytes<cufinufft_plan_t<double>> : cufft_bytes<cufinufft_plan_t<float>>)(plan);
}

void nu_free(const Options *it, void *plan) {
    it->is_double ? cufinufft_destroy((cufinufft_plan)plan) : cufinufftf_destroy((cufinufftf_plan)plan);
}
}
