// Stands in for the user's callback in a trial. The macros come from user_code.rs.

static __device__ ELEMENT amplified(ELEMENT x) {
#if COMPLEX
    return {x.x * GAIN, x.y * GAIN};
#else
    return x * GAIN;
#endif
}

#if STORES
__device__ void NAME(void* output, unsigned long long offset, ELEMENT x, void*, void*) {
    ((ELEMENT*)output)[offset] = amplified(x);
}
#else
__device__ ELEMENT NAME(void* input, unsigned long long offset, void*, void*) {
    return amplified(((const ELEMENT*)input)[offset]);
}
#endif
