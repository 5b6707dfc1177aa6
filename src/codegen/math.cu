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
ONE(sinpi) ONE(cospi) ONE(sinh) ONE(cosh) ONE(tanh)
ONE(erf) ONE(cyl_bessel_i0)
TWO(pow) TWO(atan2) TWO(fmod) TWO(copysign)

extern "C" __device__ double cuguard_hypot_f64(double a, double b) { return hypot(a, b); }
extern "C" __device__ double cuguard_reciprocal_f64(double a) { return 1 / a; }

// Spectra are full of these two, and CUDA's forms branch for rare operands, which keeps a thread's
// elements from overlapping. One Newton step from the hardware's estimate needs no branch.

// The caller has scaled `a`, so that neither it nor its reciprocal is subnormal.
extern "C" __device__ float cuguard_reciprocal_f32(float a) {
    float estimate;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(a));
    float refined = fmaf(fmaf(-a, estimate, 1), estimate, estimate);
    return isfinite(refined) ? refined : estimate;
}

extern "C" __device__ float cuguard_hypot_f32(float a, float b) {
    float larger = fmaxf(fabsf(a), fabsf(b));
    bool huge = larger > 0x1p60f, tiny = larger < 0x1p-40f;
    float scale = huge ? 0x1p-70f : tiny ? 0x1p100f : 1, undo = huge ? 0x1p70f : tiny ? 0x1p-100f : 1;
    float square = fmaf(a * scale, a * scale, (b * scale) * (b * scale)), inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(square));
    float estimate = square * inverse;
    float root = fmaf(fmaf(-estimate, estimate, square), inverse / 2, estimate);
    return isinf(larger) || square == 0 ? larger : root * undo;
}
