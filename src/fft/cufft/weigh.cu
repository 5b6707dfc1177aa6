// A cuFFT callback that applies a factor and a scale. The macros come from callback.rs.

typedef ELEMENT Element;
typedef SCALAR Scalar;

static __device__ __forceinline__ Element weigh(Element x, unsigned long long position, const void* factors) {
    const Scalar scale = SCALE;
#if FACTOR_PARTS
    const INDEX_TYPE offset = position;
#endif
#if FACTOR_PARTS == 2
    const Element by = __ldg((const Element*)factors + (FACTOR_INDEX));
    return {(x.x * by.x - x.y * by.y) * scale, (x.x * by.y + x.y * by.x) * scale};
#elif FACTOR_PARTS == 1
    const Scalar by = __ldg((const Scalar*)factors + (FACTOR_INDEX)) * scale;
    return {x.x * by, x.y * by};
#elif COMPLEX
    return {x.x * scale, x.y * scale};
#else
    return x * scale;
#endif
}

#if STORES
__device__ void cuguard_store(void* data, unsigned long long offset, Element x, void* factors, void*) {
    ((Element*)data)[offset] = weigh(x, offset, factors);
}
#else
__device__ Element cuguard_load(void* data, unsigned long long offset, void* factors, void*) {
    return weigh(((const Element*)data)[offset], offset, factors);
}
#endif
