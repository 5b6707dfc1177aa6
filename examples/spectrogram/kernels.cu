// Cuts `samples` into overlapping frames under a periodic Hann window. Beyond the end it reads 0.
extern "C" __global__ void spectrogram_window(const float* samples, size_t sample_count, float* frames,
                                              size_t count, size_t frame, size_t hop) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    size_t within = i % frame, source = i / frame * hop + within;
    float sine = sinpif((float)within / frame);
    frames[i] = source < sample_count ? samples[source] * sine * sine : 0.0f;
}

extern "C" __global__ void spectrogram_power(const float2* spectrum, float* power, size_t count) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float2 value = spectrum[i];
    power[i] = value.x * value.x + value.y * value.y;
}
