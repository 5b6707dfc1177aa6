// Kernels that only move words.

#include "walk.cuh"

// `extra` rotates the source along a dimension.
template <class Word>
__device__ __forceinline__ void copy(Word* to, const Word* from, const Walk& walk) {
    const int unroll = UNROLL(Word);
    FOR_EACH_PIECE(rest, walk.pieces) {
        const u64 first = first_column(rest, walk.pieces, unroll);
        const Word* source = from;
        Word* target = to;
#pragma unroll 1
        for (unsigned d = 1; d < walk.rank; d++) {
            const Dim dim = walk.dims[d];
            const u64 i = take(rest, dim.len), rotated = i + dim.extra;
            source += (rotated < dim.len ? rotated : rotated - dim.len) * dim.from;
            target += i * dim.to;
        }
        const Dim row = walk.dims[0];
        Word words[unroll];
#pragma unroll
        for (int k = 0; k < unroll; k++) {
            const u64 i = first + k * blockDim.x, rotated = i + row.extra;
            if (i < row.len) words[k] = source[(rotated < row.len ? rotated : rotated - row.len) * row.from];
        }
#pragma unroll
        for (int k = 0; k < unroll; k++) {
            const u64 i = first + k * blockDim.x;
            if (i < row.len) target[i * row.to] = words[k];
        }
    }
}

// Along one axis, element `offset + i` of tile `t` pairs with element `t * step + origin + i` of the
// array, for each `i` below `extent`. A negative origin wraps, and so falls outside the array.
struct TileAxis {
    u64 array, tile, count, step, extent, offset, origin;
};

struct Tiling {
    Pieces pieces;
    u64 reversed;
    TileAxis axes[3];
};

// Gathering pads with zeros what lies outside the array; scattering skips it.
template <class Word, bool gather>
__device__ __forceinline__ void tiles(Word* to, const Word* from, const Tiling& tiling) {
    const int unroll = UNROLL(Word);
    const TileAxis x = tiling.axes[0], y = tiling.axes[1], z = tiling.axes[2];
    FOR_EACH_PIECE(rest, tiling.pieces) {
        const u64 first = first_column(rest, tiling.pieces, unroll);
        const u64 iy = y.extent > 1 ? take(rest, y.extent) : 0, iz = z.extent > 1 ? take(rest, z.extent) : 0;
        const u64 in_tiles = ((rest * z.tile + z.offset + iz) * y.tile + y.offset + iy) * x.tile + x.offset;
        const u64 ax = take(rest, x.count) * x.step + x.origin;
        const u64 ay = (y.count > 1 ? take(rest, y.count) * y.step : 0) + y.origin + iy;
        const u64 az = (z.count > 1 ? take(rest, z.count) * z.step : 0) + z.origin + iz;
        const u64 in_array = ((rest * z.array + az) * y.array + ay) * x.array + ax;
        const u64 width = ay < y.array && az < z.array ? x.array : 0;
        Word words[unroll];
#pragma unroll
        for (int k = 0; k < unroll; k++) {
            const u64 i = first + k * blockDim.x;
            const u64 at = tiling.reversed ? tiling.reversed - 1 - (in_array + i) : in_array + i;
            words[k] = Word();
            if (i < x.extent && ax + i < width) words[k] = from[gather ? at : in_tiles + i];
        }
#pragma unroll
        for (int k = 0; k < unroll; k++) {
            const u64 i = first + k * blockDim.x;
            if (i < x.extent && (gather || ax + i < width)) to[(gather ? in_tiles : in_array) + i] = words[k];
        }
    }
}

#define COPY(bytes, Word)                                                                     \
    extern "C" __global__ void cuguard_copy_##bytes(Word* to, const Word* from, Walk walk) { \
        copy(to, from, walk);                                                                 \
    }

#define TILES(bytes, Word)                                                                          \
    extern "C" __global__ void cuguard_gather_##bytes(Word* to, const Word* from, Tiling tiling) { \
        tiles<Word, true>(to, from, tiling);                                                        \
    }                                                                                               \
    extern "C" __global__ void cuguard_scatter_##bytes(Word* to, const Word* from, Tiling tiling) { \
        tiles<Word, false>(to, from, tiling);                                                       \
    }

#ifdef WITH_TILES
TILES(2, unsigned short)
TILES(4, unsigned)
TILES(8, uint2)
TILES(16, uint4)
#else
COPY(1, unsigned char)
COPY(2, unsigned short)
COPY(4, unsigned)
COPY(8, uint2)
COPY(16, uint4)
#endif
