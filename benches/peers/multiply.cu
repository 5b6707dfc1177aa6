// The pass between VkFFT's two transforms, where it cannot convolve. The benchmark compiles it with
// NVRTC. A thread takes two complex numbers, since wide accesses are faster.
extern "C" __global__ void multiply(float4* data, unsigned pairs, const float4* response,
                                    unsigned period) {
    const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= pairs) return;
    const float4 a = data[at], b = response[at % period];
    data[at] = make_float4(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x,
                           a.z * b.z - a.w * b.w, a.z * b.w + a.w * b.z);
}
