// Kernels that compute, built once for each precision: FORMAT is f16, bf16, f32 or f64.

#include "walk.cuh"

struct f32 {
    typedef float Wide;
    float value;
    __device__ Wide get() const { return value; }
    __device__ void set(Wide x) { value = x; }
};

struct f64 {
    typedef double Wide;
    double value;
    __device__ Wide get() const { return value; }
    __device__ void set(Wide x) { value = x; }
};

struct f16 {
    typedef float Wide;
    unsigned short bits;
    __device__ Wide get() const {
        float x;
        asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
        return x;
    }
    __device__ void set(Wide x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
};

// By hand, because the instruction needs a newer GPU than this PTX targets.
struct bf16 {
    typedef float Wide;
    unsigned short bits;
    __device__ Wide get() const { return __uint_as_float((unsigned)bits << 16); }
    __device__ void set(Wide x) {
        const unsigned all = __float_as_uint(x);
        bits = x != x ? 0x7fc0 : (all + 0x7fff + (all >> 16 & 1)) >> 16;
    }
};

typedef FORMAT Scalar;
typedef Scalar::Wide Wide;

template <int lanes>
struct alignas(lanes * sizeof(Scalar)) Vector {
    Scalar lane[lanes];
};

#define PASTE(a, b) a##b
#define WITH_FORMAT(name, format) PASTE(name, format)
#define KERNEL(name) extern "C" __global__ void WITH_FORMAT(cuguard_##name##_, FORMAT)

// to = from * factor, with even lanes then scaled by `even` and odd ones by `odd`. `parts` is the
// scalars in a factor: 0 for none, 1 for real, 2 for complex. `extra` is the factor's stride.
template <int lanes, int parts>
__device__ __forceinline__ void multiply(void* to, const void* from, const void* factor, Wide even, Wide odd,
                                         const Walk& walk) {
    typedef Vector<lanes> Data;
    typedef Vector<parts ? lanes / 2 * parts : 1> Weights;
    const int unroll = UNROLL(Data);
    FOR_EACH_PIECE(rest, walk.pieces) {
        const u64 first = first_column(rest, walk.pieces, unroll);
        const Data* source = (const Data*)from;
        const Weights* weights = (const Weights*)factor;
        Data* target = (Data*)to;
#pragma unroll 1
        for (unsigned d = 1; d < walk.rank; d++) {
            const Dim dim = walk.dims[d];
            const u64 i = take(rest, dim.len);
            source += i * dim.from, target += i * dim.to, weights += i * dim.extra;
        }
        const Dim row = walk.dims[0];
        Data data[unroll];
        Weights by[unroll];
#pragma unroll
        for (int k = 0; k < unroll; k++) {
            const u64 i = first + k * blockDim.x;
            if (i < row.len) {
                data[k] = source[i * row.from];
                if (parts) by[k] = weights[i * row.extra];
            }
        }
#pragma unroll
        for (int k = 0; k < unroll; k++) {
            const u64 i = first + k * blockDim.x;
            Data result;
#pragma unroll
            for (int l = 0; l < lanes; l++) {
                Wide x = data[k].lane[l].get();
                if constexpr (parts == 1) x *= by[k].lane[l / 2].get();
                if constexpr (parts == 2) {
                    const Wide cross = data[k].lane[l ^ 1].get() * by[k].lane[l | 1].get();
                    x = x * by[k].lane[l & ~1].get() + (l & 1 ? cross : -cross);
                }
                result.lane[l].set(x * (l & 1 ? odd : even));
            }
            if (i < row.len) target[i * row.to] = result;
        }
    }
}

#define MULTIPLY(lanes, parts)                                                                      \
    KERNEL(multiply_##lanes##_##parts)(void* to, const void* from, const void* factor, double even, \
                                       double odd, Walk walk) {                                     \
        multiply<lanes, parts>(to, from, factor, even, odd, walk);                                  \
    }

MULTIPLY(1, 0)
MULTIPLY(2, 0)
MULTIPLY(2, 1)
MULTIPLY(2, 2)
#ifdef FOUR_LANES
MULTIPLY(4, 0)
MULTIPLY(4, 1)
MULTIPLY(4, 2)
#endif

// Replaces each element by its mean with the conjugate of its mirror image, over the dimensions
// whose `extra` is set. Here a piece is one element, and the lower of a pair writes both.
KERNEL(hermitian)(Vector<2>* data, Walk walk) {
    FOR_EACH_PIECE(rest, walk.pieces) {
        u64 here = 0, mirror = 0;
#pragma unroll 1
        for (unsigned d = 0; d < walk.rank; d++) {
            const Dim dim = walk.dims[d];
            const u64 i = take(rest, dim.len);
            here += i * dim.to, mirror += (dim.extra && i ? dim.len - i : i) * dim.to;
        }
        if (here > mirror) continue;
        Vector<2> a = data[here], b = data[mirror];
        const Wide re = a.lane[0].get() / 2 + b.lane[0].get() / 2;
        const Wide im = here == mirror ? 0 : a.lane[1].get() / 2 - b.lane[1].get() / 2;
        a.lane[0].set(re), a.lane[1].set(im), b.lane[0].set(re), b.lane[1].set(-im);
        data[mirror] = b, data[here] = a;
    }
}

// Uniform values in [-1, 1), by the SplitMix64 mix of the index.
KERNEL(random)(Scalar* to, u64 count, u64 seed) {
    for (u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += (u64)gridDim.x * blockDim.x) {
        u64 x = (i + (seed << 48) + 1) * 0x9e3779b97f4a7c15ull;
        x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
        x = (x ^ x >> 27) * 0x94d049bb133111ebull;
        to[i].set((Wide)(long long)(x ^ x >> 31) * (Wide)0x1p-63);
    }
}

// Each thread's share of the sums of (actual - expected)^2 and of expected^2.
KERNEL(difference)(double2* sums, const Scalar* actual, const Scalar* expected, u64 count) {
    const u64 thread = (u64)blockIdx.x * blockDim.x + threadIdx.x;
    double2 sum = {0, 0};
#pragma unroll 1
    for (u64 i = thread; i < count; i += (u64)gridDim.x * blockDim.x) {
        const double wanted = expected[i].get(), off = actual[i].get() - wanted;
        sum.x += off * off, sum.y += wanted * wanted;
    }
    sums[thread] = sum;
}
