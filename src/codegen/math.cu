// The functions that expressions take from CUDA's math library. scripts/generate compiles them to
// math.ptx.

#define ONE(name)                                                                  \
    extern "C" __device__ float cuguard_##name##_f32(float a) { return name##f(a); } \
    extern "C" __device__ double cuguard_##name##_f64(double a) { return name(a); }

#define TWO(name)                                                                              \
    extern "C" __device__ float cuguard_##name##_f32(float a, float b) { return name##f(a, b); } \
    extern "C" __device__ double cuguard_##name##_f64(double a, double b) { return name(a, b); }

ONE(exp) ONE(log) ONE(log2) ONE(log10)
ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan)
ONE(sinh) ONE(cosh) ONE(tanh)
TWO(pow) TWO(atan2) TWO(hypot) TWO(fmod) TWO(copysign)
