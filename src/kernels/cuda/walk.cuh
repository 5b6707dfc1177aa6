// How threads walk a strided array. src/kernels/walk.rs builds the parameters.

#pragma once

typedef unsigned long long u64;

// A piece of work is one segment of one row. A thread takes several elements of it, so that it
// works out one set of offsets for several loads in flight.
struct Pieces {
    u64 count, per_row;
};

// Strides are in elements, innermost dimension first. Each kernel says what `extra` is.
struct Dim {
    u64 len, from, to, extra;
};

struct Walk {
    Pieces pieces;
    u64 rank;
    Dim dims[18];
};

#define UNROLL(type) (sizeof(type) >= 16 ? 4 : 8)

#define FOR_EACH_PIECE(rest, pieces)                                                  \
    for (u64 piece = (u64)blockIdx.x * blockDim.y + threadIdx.y, rest;                \
         rest = piece, piece < pieces.count; piece += (u64)gridDim.x * blockDim.y)

// Takes the next coordinate off a flat index.
__device__ __forceinline__ u64 take(u64& rest, u64 len) {
    u64 quotient = rest / len, coordinate = rest - quotient * len;
    rest = quotient;
    return coordinate;
}

__device__ __forceinline__ u64 first_column(u64& rest, const Pieces& pieces, int unroll) {
    return take(rest, pieces.per_row) * (blockDim.x * unroll) + threadIdx.x;
}
