// What the cuFFTDx kernels share: their arguments, their transforms, and complex arithmetic.
#pragma once

// Only these precisions of cuFFTDx's database are parsed, which shortens the build.
#define CUFFTDX_DETAIL_MANUAL_IMPL_FILTER
#define CUFFTDX_DETAIL_INCLUDE_PRECISION_FP32
#define CUFFTDX_DETAIL_INCLUDE_PRECISION_FP64
#include <cufftdx.hpp>

// The same as `Arguments` in speed/peers/cufftdx.rs.
struct Arguments {
    const void* in;
    void* out;
    const void* response;
    // The transforms of this launch.
    unsigned lines;
    // Each kernel says what this means to it.
    unsigned span;
    // The length of a signal that is cut into segments or frames.
    unsigned samples;
};

enum Step { FORWARD, INVERSE, FILTER, TWIDDLED_FILTER };

// Everywhere, N is a transform's length, E its elements in a thread, and F the lines in a block.
template <class T, int N, int E, int F, cufftdx::fft_direction direction>
using Transform = decltype(cufftdx::Block() + cufftdx::Size<N>() + cufftdx::Precision<T>() +
                           cufftdx::ElementsPerThread<E>() + cufftdx::FFTsPerBlock<F>() +
                           cufftdx::SM<900>() + cufftdx::Type<cufftdx::fft_type::c2c>() +
                           cufftdx::Direction<direction>());
template <class T, int N, int E, int F>
using Forward = Transform<T, N, E, F, cufftdx::fft_direction::forward>;
template <class T, int N, int E, int F>
using Inverse = Transform<T, N, E, F, cufftdx::fft_direction::inverse>;
using C32 = commondx::complex<float>;

extern __shared__ __align__(16) unsigned char shared[];

// Unrolled, so that a thread's elements stay in registers.
#define EACH(count) _Pragma("unroll") for (unsigned i = 0; i < (count); i++)

template <class C> __device__ C times(C a, C b) {
    return C(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// Filters the line that a block's threads hold. `response` starts at this thread's first element.
template <class T, int N, int E, int F>
__device__ __forceinline__ void filter(commondx::complex<T>* v,
                                       const commondx::complex<T>* response) {
    Forward<T, N, E, F>().execute(v, shared);
    EACH(E) v[i] = times(v[i], response[i * (N / E)]);
    __syncthreads();
    Inverse<T, N, E, F>().execute(v, shared);
}

// One step on the line that a block's threads hold.
template <class T, int N, int E, int F, Step step>
__device__ __forceinline__ void perform(commondx::complex<T>* v,
                                        const commondx::complex<T>* response) {
    if constexpr (step == FORWARD) Forward<T, N, E, F>().execute(v, shared);
    else if constexpr (step == INVERSE) Inverse<T, N, E, F>().execute(v, shared);
    else filter<T, N, E, F>(v, response);
}
