// The functions that expressions take from CUDA's math library, and a few of the crate's own.
// scripts/generate compiles them to math.ptx, and takes the branches out of the short ones.

#define ONE(name)                                                                  \
    extern "C" __device__ float cuguard_##name##_f32(float a) { return name##f(a); } \
    extern "C" __device__ double cuguard_##name##_f64(double a) { return name(a); }

#define TWO(name)                                                                              \
    extern "C" __device__ float cuguard_##name##_f32(float a, float b) { return name##f(a, b); } \
    extern "C" __device__ double cuguard_##name##_f64(double a, double b) { return name(a, b); }

ONE(exp) ONE(log) ONE(log2) ONE(log10)
ONE(asin) ONE(acos) ONE(atan)
ONE(sinpi) ONE(cospi) ONE(sinh) ONE(cosh) ONE(tanh)
ONE(erf) ONE(cyl_bessel_i0) ONE(cyl_bessel_i1)
TWO(pow) TWO(fmod) TWO(copysign)

extern "C" __device__ double cuguard_hypot_f64(double a, double b) { return hypot(a, b); }

// CUDA's forms of the rest branch for rare operands, which keeps a thread's elements from overlapping.
// Newton's method from the hardware's estimate needs no branch.

static __device__ float inverse_root_estimate(float a) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(a));
    return a;
}

// Both are correctly rounded. A tiny operand is scaled, so that the remainder is exact.
extern "C" __device__ float cuguard_sqrt_f32(float a) {
    bool tiny = a < 0x1p-100f;
    float square = tiny ? a * 0x1p64f : a, inverse = inverse_root_estimate(square);
    float estimate = square * inverse;
    float root = fmaf(fmaf(-estimate, estimate, square), inverse / 2, estimate);
    return a == 0 || a == __int_as_float(0x7f800000) ? a : tiny ? root * 0x1p-32f : root;
}

extern "C" __device__ double cuguard_sqrt_f64(double a) {
    bool tiny = __double2hiint(a) < 0x04000000;
    double square = a * (tiny ? 0x1p128 : 1), inverse;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(square));
    double error = fma(-square, inverse * inverse, 1.0);
    inverse = fma(fma(error, 0.375, 0.5), inverse * error, inverse);
    double estimate = square * inverse;
    double root = fma(fma(-estimate, estimate, square), inverse / 2, estimate) * (tiny ? 0x1p-64 : 1);
    return a == 0 || a == __hiloint2double(0x7ff00000, 0) ? a : root;
}

// The caller has scaled `a`, so that neither it nor its reciprocal is subnormal.
extern "C" __device__ float cuguard_reciprocal_f32(float a) {
    float estimate;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(a));
    float refined = fmaf(fmaf(-a, estimate, 1), estimate, estimate);
    return isfinite(refined) ? refined : estimate;
}

extern "C" __device__ double cuguard_reciprocal_f64(double a) {
    double estimate;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(a));
    double error = fma(-a, estimate, 1.0), closer = fma(fma(error, error, error), estimate, estimate);
    double refined = fma(fma(-a, closer, 1.0), closer, closer);
    return isfinite(refined) ? refined : estimate;
}

// It is within a unit in the last place, for a divisor that `reciprocal` takes.
template <class T> static __device__ T quotient(T a, T b, T inverse) {
    T estimate = a * inverse, refined = fma(fma(-b, estimate, a), inverse, estimate);
    return isnan(refined) ? estimate : copysign(refined, estimate);
}

extern "C" __device__ float cuguard_quotient_f32(float a, float b) {
    return quotient(a, b, cuguard_reciprocal_f32(b));
}

extern "C" __device__ double cuguard_quotient_f64(double a, double b) {
    return quotient(a, b, cuguard_reciprocal_f64(b));
}

template <class T, T (*divide)(T, T)> static __device__ T angle_of(T y, T x) {
    const T pi = 3.141592653589793;
    bool steep = fabs(y) > fabs(x);
    T large = steep ? fabs(y) : fabs(x), small = steep ? fabs(x) : fabs(y);
    T scale = large > T(0x1p60) ? T(0x1p-4) : large < T(0x1p-60) ? T(0x1p64) : T(1);
    T slope = divide(small * scale, large * scale);
    T angle = atan(small != large ? slope : large == 0 ? T(0) : T(1));
    angle = steep ? pi / 2 - angle : angle;
    return copysign(signbit(x) ? pi - angle : angle, y);
}

extern "C" __device__ float cuguard_atan2_f32(float y, float x) {
    return angle_of<float, cuguard_quotient_f32>(y, x);
}

extern "C" __device__ double cuguard_atan2_f64(double y, double x) {
    return angle_of<double, cuguard_quotient_f64>(y, x);
}

extern "C" __device__ float cuguard_hypot_f32(float a, float b) {
    float larger = fmaxf(fabsf(a), fabsf(b));
    bool huge = larger > 0x1p60f, tiny = larger < 0x1p-40f;
    float scale = huge ? 0x1p-70f : tiny ? 0x1p100f : 1, undo = huge ? 0x1p70f : tiny ? 0x1p-100f : 1;
    float square = fmaf(a * scale, a * scale, (b * scale) * (b * scale));
    float inverse = inverse_root_estimate(square), estimate = square * inverse;
    float root = fmaf(fmaf(-estimate, estimate, square), inverse / 2, estimate);
    return isinf(larger) || square == 0 ? larger : root * undo;
}
