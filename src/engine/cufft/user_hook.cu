// Calls the user's function for each element, where cuFFT cannot be trusted to. The macros come
// from user_code.rs.

struct cuguard_addresses {
    void *to, *from, *data;
};

extern "C" __global__ void cuguard_user_hook(cuguard_addresses cuguard_at) {
    const unsigned long long cuguard_index = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (cuguard_index >= CUGUARD_COUNT) return;
    const unsigned long long cuguard_offset = CUGUARD_OFFSET;
#if CUGUARD_STORES
    CUGUARD_FUNCTION(cuguard_at.to, cuguard_offset, ((CUGUARD_ELEMENT*)cuguard_at.from)[cuguard_offset], cuguard_at.data, (void*)0);
#else
    ((CUGUARD_ELEMENT*)cuguard_at.to)[cuguard_offset] = CUGUARD_FUNCTION(cuguard_at.from, cuguard_offset, cuguard_at.data, (void*)0);
#endif
}
