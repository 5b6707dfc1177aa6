extern "C" __global__ void fetch(int* output, cudaTextureObject_t pairs) {
    const short2 pair = tex1Dfetch<short2>(pairs, threadIdx.x);
    output[threadIdx.x] = pair.x - pair.y;
}

extern "C" __global__ void sample(float* output, cudaTextureObject_t image, float x, float y) {
    *output = tex2D<float>(image, x, y);
}
