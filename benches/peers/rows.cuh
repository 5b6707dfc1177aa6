// Kernels over contiguous rows.
#pragma once
#include "common.cuh"

// PAIRED: two real rows, `span` rows apart, travel as one complex row.
enum Format { COMPLEX, PAIRED };

// exp(2 pi i k turn). The fast sine is accurate only near zero, so whole turns are taken off.
template <class C> __device__ C root(unsigned k, float turn) {
    float angle = k * turn;
    angle = (angle - rintf(angle)) * 6.283185307f;
    return C(__cosf(angle), __sinf(angle));
}

// TWIDDLED_FILTER is the middle pass of a four-step filter, whose signals have `span` rows each.
// `span` is a power of two.
template <class T, int N, int E, int F, Step step, Format from = COMPLEX, Format to = COMPLEX>
__global__ __launch_bounds__(N / E * F) void rows(Arguments a) {
    using C = commondx::complex<T>;
    constexpr unsigned STRIDE = N / E;
    constexpr bool TWIDDLED = step == TWIDDLED_FILTER;
    // Threads beyond the last row repeat it, since they must reach the barriers.
    const unsigned row = min(blockIdx.x * F + threadIdx.y, a.lines - 1);
    const unsigned x = threadIdx.x, within = row & (a.span - 1);
    const size_t at = size_t(row) * N + x;
    const size_t re = size_t(2 * row - within) * N + x, im = re + size_t(a.span) * N;
    const float turn = 1.f / (N * a.span);

    C v[Forward<T, N, E, F>::storage_size];
    const T* in = (const T*)a.in;
    EACH(E) {
        v[i] = from == PAIRED ? C(in[re + i * STRIDE], in[im + i * STRIDE])
                              : ((const C*)in)[at + i * STRIDE];
    }
    if (TWIDDLED) EACH(E) v[i] = times(v[i], root<C>(within * (x + i * STRIDE), -turn));
    perform<T, N, E, F, step>(v, (const C*)a.response + (TWIDDLED ? within * N : 0) + x);
    if (TWIDDLED) EACH(E) v[i] = times(v[i], root<C>(within * (x + i * STRIDE), turn));

    if (blockIdx.x * F + threadIdx.y >= a.lines) return;
    T* out = (T*)a.out;
    EACH(E) {
        if (to == PAIRED) out[re + i * STRIDE] = v[i].x, out[im + i * STRIDE] = v[i].y;
        else ((C*)out)[at + i * STRIDE] = v[i];
    }
}

// Filters rows of any length `span` as a linear convolution, padded to N >= 2 span - 1.
template <int N, int E> __global__ __launch_bounds__(N / E) void padded(Arguments a) {
    constexpr unsigned STRIDE = N / E, HALF = (E + 1) / 2;
    const size_t at = size_t(blockIdx.x) * a.span + threadIdx.x;
    C32 v[Forward<float, N, E, 1>::storage_size];
    EACH(E) {
        const bool inside = i < HALF && threadIdx.x + i * STRIDE < a.span;
        v[i] = inside ? ((const C32*)a.in)[at + i * STRIDE] : C32(0.f, 0.f);
    }
    filter<float, N, E, 1>(v, (const C32*)a.response + threadIdx.x);
    EACH(HALF) if (threadIdx.x + i * STRIDE < a.span) ((C32*)a.out)[at + i * STRIDE] = v[i];
}

// A full convolution with OVERLAP + 1 taps by overlap-save, two real segments to a complex row.
template <int OVERLAP, int N, int E> __global__ __launch_bounds__(N / E) void fir(Arguments a) {
    constexpr unsigned STRIDE = N / E, HOP = N - OVERLAP;
    static_assert(OVERLAP % STRIDE == 0);
    const float* in = (const float*)a.in;
    // An index before the signal wraps around, and so fails the test for its end.
    const unsigned first = blockIdx.x * 2 * HOP + threadIdx.x - OVERLAP;
    C32 v[Forward<float, N, E, 1>::storage_size];
    EACH(E) {
        const unsigned k = first + i * STRIDE;
        v[i] = C32(k < a.samples ? in[k] : 0.f, k + HOP < a.samples ? in[k + HOP] : 0.f);
    }
    filter<float, N, E, 1>(v, (const C32*)a.response + threadIdx.x);
    EACH(E) if (const unsigned k = first + i * STRIDE; i * STRIDE >= OVERLAP) {
        if (k < a.samples + OVERLAP) ((float*)a.out)[k] = v[i].x;
        if (k + HOP < a.samples + OVERLAP) ((float*)a.out)[k + HOP] = v[i].y;
    }
}
