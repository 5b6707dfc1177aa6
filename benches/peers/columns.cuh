// The kernel over columns, which turns them through shared memory to keep accesses coalesced.
#pragma once
#include "common.cuh"

// The distance between columns in shared memory, padded against bank conflicts.
template <int N, int F> constexpr unsigned PITCH = N + (F < 16 ? 16 / F : 1);

// Columns of N x `span` matrices, F adjacent ones to a block. The response is stored by column.
// With an OVERLAP, a matrix is two real overlap-save segments of an FIR: FORWARD gathers them from
// the signal, and INVERSE scatters what is valid.
template <int N, int E, int F, Step step, unsigned OVERLAP = 0>
__global__ __launch_bounds__(N / E * F) void columns(Arguments a) {
    constexpr unsigned STRIDE = N / E;
    const unsigned tiles = a.span / F, matrices = a.lines / a.span;
    // A wide response does not fit in L2, so neighbouring blocks share a tile of it.
    const bool wide = a.span > 4096;
    const unsigned matrix = wide ? blockIdx.x % matrices : blockIdx.x / tiles;
    const unsigned tile = wide ? blockIdx.x / matrices : blockIdx.x % tiles;
    const unsigned thread = threadIdx.y * STRIDE + threadIdx.x;
    const unsigned row = thread / F, column = thread % F;
    const size_t at = (size_t(matrix) * N + row) * a.span + tile * F + column;
    const unsigned hop = N * a.span - OVERLAP, within = row * a.span + tile * F + column;
    const unsigned first = matrix * 2 * hop + within - OVERLAP;
    C32* across = (C32*)shared + column * PITCH<N, F> + row;
    C32* along = (C32*)shared + threadIdx.y * PITCH<N, F> + threadIdx.x;

    C32 v[Forward<float, N, E, F>::storage_size];
    auto sample = [&](unsigned k) { return k < a.samples ? ((const float*)a.in)[k] : 0.f; };
    EACH(E) {
        const unsigned down = i * STRIDE * a.span;
        v[i] = OVERLAP && step == FORWARD ? C32(sample(first + down), sample(first + down + hop))
                                          : ((const C32*)a.in)[at + down];
    }
    EACH(E) across[i * STRIDE] = v[i];
    __syncthreads();
    EACH(E) v[i] = along[i * STRIDE];
    __syncthreads();
    const C32* response = (const C32*)a.response + (tile * F + threadIdx.y) * N + threadIdx.x;
    perform<float, N, E, F, step>(v, response);
    __syncthreads();
    EACH(E) along[i * STRIDE] = v[i];
    __syncthreads();
    EACH(E) {
        const C32 value = across[i * STRIDE];
        const unsigned down = i * STRIDE * a.span, k = first + down;
        if (!OVERLAP || step != INVERSE) {
            ((C32*)a.out)[at + down] = value;
        } else if (within + down >= OVERLAP) {
            if (k < a.samples + OVERLAP) ((float*)a.out)[k] = value.x;
            if (k + hop < a.samples + OVERLAP) ((float*)a.out)[k + hop] = value.y;
        }
    }
}
