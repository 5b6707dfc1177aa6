// Too small to keep the device busy, so that launching it is all that costs.
extern "C" __global__ void gain(float* output, const float* input, float factor, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) output[i] = factor * input[i];
}
