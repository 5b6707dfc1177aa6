// Kernels for the signal jobs, each for the one set of lengths that the benchmark has.
#pragma once
#include "common.cuh"

// cuFFTDx's real transforms, as complex ones of half the length.
template <int N, int E, int F, cufftdx::fft_type type>
using Folded = decltype(cufftdx::Block() + cufftdx::Size<N>() + cufftdx::Precision<float>() +
                        cufftdx::ElementsPerThread<E>() + cufftdx::FFTsPerBlock<F>() +
                        cufftdx::SM<900>() + cufftdx::Type<type>() +
                        cufftdx::RealFFTOptions<cufftdx::complex_layout::natural,
                                                cufftdx::real_mode::folded>());
template <int N, int E, int F> using RealForward = Folded<N, E, F, cufftdx::fft_type::r2c>;
template <int N, int E, int F> using RealInverse = Folded<N, E, F, cufftdx::fft_type::c2r>;

__device__ inline float squared(float x, float y) { return x * x + y * y; }

__device__ inline float reflected(const Arguments& a, int time) {
    const int len = a.samples;
    time = abs(time);
    return ((const float*)a.in)[time < len ? time : 2 * len - 2 - time];
}

// DCT-II by Makhoul's order. The response has the twiddles.
template <int N, int E, int F>
__global__ __launch_bounds__(RealForward<N, E, F>::max_threads_per_block) void dct(Arguments a) {
    using Fft = RealForward<N, E, F>;
    const size_t row = blockIdx.x * F + threadIdx.y;
    const float4* in = (const float4*)a.in + row * (N / 4);
    float* out = (float*)a.out + row * N;
    C32 v[Fft::storage_size];
    EACH(Fft::input_ept) {
        const unsigned m = threadIdx.x + i * Fft::stride;
        const bool is_even = i < Fft::input_ept / 2;
        const float4 four = in[is_even ? m : N / 2 - 1 - m];
        v[i] = is_even ? C32(four.x, four.z) : C32(four.w, four.y);
    }
    Fft().execute(v, shared);
    EACH(Fft::output_ept) if (unsigned k = threadIdx.x + i * Fft::stride; k <= N / 2) {
        const C32 turned = times(v[i], ((const C32*)a.response)[k]);
        out[k] = turned.x;
        if (k && k < N / 2) out[N - k] = -turned.y;
    }
}

// The mean power of `span` segments that overlap by half, two to a complex row. Each line sums its
// share in registers, and adds it to an output of zeros. The response is the scaled window.
template <int N, int E> __global__ __launch_bounds__(N / E) void welch(Arguments a) {
    constexpr unsigned STRIDE = N / E;
    float sums[E] = {};
    for (unsigned segment = 2 * blockIdx.x; segment < a.span; segment += 2 * gridDim.x) {
        const float* in = (const float*)a.in + size_t(segment) * (N / 2) + threadIdx.x;
        C32 v[Forward<float, N, E, 1>::storage_size];
        EACH(E) {
            const float weight = ((const float*)a.response)[threadIdx.x + i * STRIDE];
            v[i] = C32(in[i * STRIDE] * weight,
                       segment + 1 < a.span ? in[N / 2 + i * STRIDE] * weight : 0.f);
        }
        __syncthreads();
        Forward<float, N, E, 1>().execute(v, shared);
        EACH(E) sums[i] += squared(v[i].x, v[i].y);
    }
    EACH(E) {
        const unsigned k = threadIdx.x + i * STRIDE;
        atomicAdd((float*)a.out + min(k, N - k), sums[i]);
    }
}

// The power of frames of 1024 that are 256 apart. The response is the window.
template <int N, int E, int F>
__global__ __launch_bounds__(RealForward<N, E, F>::max_threads_per_block) void power(Arguments a) {
    using Fft = RealForward<N, E, F>;
    const int frame = blockIdx.x * F + threadIdx.y;
    const int start = min(frame, int(a.lines) - 1) * (N / 4) - N / 2;
    C32 v[Fft::storage_size];
    if (start >= 0 && start + N <= int(a.samples)) {
        EACH(Fft::input_ept) v[i] = ((const C32*)a.in)[start / 2 + threadIdx.x + i * Fft::stride];
    } else {
        EACH(Fft::input_ept) {
            const int time = start + 2 * (threadIdx.x + i * Fft::stride);
            v[i] = C32(reflected(a, time), reflected(a, time + 1));
        }
    }
    EACH(Fft::input_ept) {
        const C32 weights = ((const C32*)a.response)[threadIdx.x + i * Fft::stride];
        v[i] = C32(v[i].x * weights.x, v[i].y * weights.y);
    }
    Fft().execute(v, shared);
    EACH(Fft::output_ept) {
        const unsigned k = threadIdx.x + i * Fft::stride;
        if (k <= N / 2 && frame < a.lines) {
            ((float*)a.out)[frame * (N / 2 + 1) + k] = squared(v[i].x, v[i].y);
        }
    }
}

// 80 log-mel bands of `span` frames of 400 that are 160 apart. Only powers of two can be folded, so
// a line is two frames. The response has the window, each band's first bin, and 16 rows of weights.
template <int F> __global__ __launch_bounds__(20 * F) void log_mel(Arguments a) {
    const float *in = (const float*)a.in, *window = (const float*)a.response, *bank = window + 400;
    const int x = threadIdx.x, start = min(blockIdx.x * F + threadIdx.y, a.lines - 1) * 320 - 200;
    C32 v[20], *line = (C32*)shared + threadIdx.y * 404;
    if (start >= 0 && start + 560 <= int(a.samples)) {
        EACH(20) v[i] = C32(in[start + x + int(i) * 20], in[start + 160 + x + int(i) * 20]);
    } else {
        EACH(20) v[i] = C32(reflected(a, start + x + int(i) * 20),
                            reflected(a, start + 160 + x + int(i) * 20));
    }
    EACH(20) {
        const float weight = .5f * window[x + i * 20];
        v[i] = C32(v[i].x * weight, v[i].y * weight);
    }
    Forward<float, 400, 20, F>().execute(v, shared);
    __syncthreads();
    EACH(20) if (i >= 10) line[x + i * 20] = v[i];
    if (x == 0) line[400] = v[0];
    __syncthreads();
    EACH(11) if (x + i * 20 <= 200) {
        const C32 own = v[i], image = line[400 - x - i * 20];
        v[i] = C32(squared(own.x + image.x, own.y - image.y),
                   squared(own.x - image.x, own.y + image.y));
    }
    __syncthreads();
    EACH(11) if (x + i * 20 <= 200) line[x + i * 20] = v[i];
    __syncthreads();
    const unsigned thread = threadIdx.y * 20 + x, band = thread % 80, first = bank[band];
    float weights[16];
    EACH(16) weights[i] = bank[80 + i * 80 + band];
    for (unsigned pair = thread / 80; pair < F; pair += F / 4) {
        const unsigned frame = 2 * (blockIdx.x * F + pair);
        float even = 1e-6f, odd = 1e-6f;
        EACH(16) {
            const C32 bin = ((C32*)shared)[pair * 404 + first + i];
            even += weights[i] * bin.x, odd += weights[i] * bin.y;
        }
        if (frame < a.span) ((float*)a.out)[frame * 80 + band] = __logf(even);
        if (frame + 1 < a.span) ((float*)a.out)[frame * 80 + 80 + band] = __logf(odd);
    }
}

// The inverse of `span` frames of 1024 that are 256 apart. A block's frames give three fewer hops,
// which it adds up in shared memory. The response is a Hann window.
template <int N, int E, int F>
__global__ __launch_bounds__(RealInverse<N, E, F>::max_threads_per_block) void istft(Arguments a) {
    using Fft = RealInverse<N, E, F>;
    constexpr int HOP = N / 4;
    const int first = blockIdx.x * (F - 3) - 1, frames = a.span;
    const unsigned frame = first + threadIdx.y;
    const float* window = (const float*)a.response;
    C32 v[Fft::storage_size];
    EACH(Fft::input_ept) if (unsigned k = threadIdx.x + i * Fft::stride; k <= N / 2) {
        v[i] = frame < a.span ? ((const C32*)a.in)[frame * (N / 2 + 1) + k] : C32(0.f, 0.f);
    }
    Fft().execute(v, shared);
    __syncthreads();
    EACH(Fft::output_ept) {
        const unsigned k = threadIdx.x + i * Fft::stride;
        const C32 weights = ((const C32*)window)[k];
        ((C32*)shared)[threadIdx.y * (N / 2) + k] = C32(v[i].x * weights.x, v[i].y * weights.y);
    }
    __syncthreads();
    for (int t = threadIdx.y * Fft::stride + threadIdx.x; t < (F - 3) * HOP; t += Fft::stride * F) {
        const int hop = t / HOP, place = t % HOP, oldest = first + hop;
        if (oldest + 2 >= frames) break;
        float sum = 0, envelope = 1.5f;
        EACH(4) sum += ((float*)shared)[(hop + i) * N + (3 - i) * HOP + place];
        if (oldest < 0) envelope -= window[3 * HOP + place] * window[3 * HOP + place];
        if (oldest + 3 >= frames) envelope -= window[place] * window[place];
        ((float*)a.out)[(oldest + 1) * HOP + place] = __fdividef(sum, envelope * N);
    }
}
