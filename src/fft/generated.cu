// One pass of a complex transform, along one power-of-two axis of a dense array, with the factors
// and the scale applied on the way in and out. The macros come from generated.rs.
//
// It is Stockham's algorithm in radix 16. A thread keeps 16 elements of one line in registers, and
// the stages exchange them through shared memory, so the pass reads and writes the array once.

typedef SCALAR Scalar;
typedef ELEMENT Element;
typedef INDEX_TYPE Index;

constexpr int HELD = 16, THREADS_PER_LINE = LENGTH / HELD;

#define INLINE static __device__ __forceinline__

INLINE Element operator+(Element a, Element b) { return {a.x + b.x, a.y + b.y}; }
INLINE Element operator-(Element a, Element b) { return {a.x - b.x, a.y - b.y}; }
INLINE Element operator*(Element a, Element b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
INLINE Element operator*(Element a, Scalar b) { return {a.x * b, a.y * b}; }

// The root of unity that lies `turns` of the way round, in the transform's direction.
INLINE Element root(Scalar turns) {
    Element w;
    SINCOSPI(2 * SIGN * turns, &w.y, &w.x);
    return w;
}

// x times root(sixteenths / 16), for a constant below 8.
INLINE Element rotate(Element x, int sixteenths) {
    const Scalar cosines[5] = {1, 0.92387953251128675613, 0.70710678118654752440, 0.38268343236508977173, 0};
    if (sixteenths >= 4) x = {-SIGN * x.y, SIGN * x.x};
    const int rest = sixteenths % 4;
    return rest ? x * Element{cosines[rest], SIGN * cosines[4 - rest]} : x;
}

// Transforms v[0], v[step], ... in registers.
template <int radix, int step>
INLINE void butterfly(Element* v) {
    if constexpr (radix > 1) {
        butterfly<radix / 2, 2 * step>(v);
        butterfly<radix / 2, 2 * step>(v + step);
        Element out[radix];
#pragma unroll
        for (int k = 0; k < radix / 2; k++) {
            const Element even = v[2 * k * step], odd = rotate(v[(2 * k + 1) * step], k * (16 / radix));
            out[k] = even + odd, out[k + radix / 2] = even - odd;
        }
#pragma unroll
        for (int k = 0; k < radix; k++) v[k * step] = out[k];
    }
}

// Multiplies v[k * step] by root(k * turns). Starting from two exact roots keeps the error small.
template <int radix, int step>
INLINE void twiddle(Element* v, Scalar turns) {
    const Element fine = root(turns), coarse = radix > 4 ? root(4 * turns) : fine;
    const Element low[3] = {fine, fine * fine, fine * fine * fine};
    const Element high[3] = {coarse, coarse * coarse, coarse * coarse * coarse};
#pragma unroll
    for (int k = 1; k < radix; k++) {
        v[k * step] = v[k * step] * (k < 4 ? low[k - 1] : k % 4 ? high[k / 4 - 1] * low[k % 4 - 1] : high[k / 4 - 1]);
    }
}

// Neighbouring threads take neighbouring memory: along a line if it is contiguous, else across
// lines. The padding spreads a stage's strided writes over the banks.
INLINE Element& exchanged(int line, int position) {
    extern __shared__ Element exchange[];
    const int padded = position + position / 16;
    return exchange[STRIDE == 1 ? line * (LENGTH + LENGTH / 16) + padded : padded * LINES + line];
}

// On entry and on return, v[k] is element `thread + k * THREADS_PER_LINE` of the line.
template <int done>
INLINE void stages(Element* v, int line, int thread) {
    constexpr int radix = LENGTH / done < HELD ? LENGTH / done : HELD, groups = HELD / radix;
#pragma unroll
    for (int group = 0; group < groups; group++) {
        if (done > 1) twiddle<radix, groups>(v + group, Scalar((thread + group * THREADS_PER_LINE) & (done - 1)) / (done * radix));
        butterfly<radix, groups>(v + group);
    }
    if constexpr (done * radix < LENGTH) {
        const int within = thread & (done - 1);
        if (done > 1) __syncthreads();
#pragma unroll
        for (int k = 0; k < HELD; k++) exchanged(line, (thread - within) * HELD + within + k * done) = v[k];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < HELD; k++) v[k] = exchanged(line, thread + k * THREADS_PER_LINE);
        stages<done * HELD>(v, line, thread);
    }
}

// `parts` is the scalars in a factor, or 0 for none.
template <int parts>
INLINE Element weigh(Element x, const void* factors, Index offset) {
    if constexpr (parts == 1) return x * __ldg((const Scalar*)factors + (FACTOR_INDEX));
    if constexpr (parts == 2) return x * __ldg((const Element*)factors + (FACTOR_INDEX));
    return x;
}

extern "C" __global__ void __launch_bounds__(LINES * THREADS_PER_LINE, BLOCKS)
    cuguard_pass(Element* output, const Element* input, const void* before, const void* after) {
    const int line = STRIDE == 1 ? threadIdx.x / THREADS_PER_LINE : threadIdx.x % LINES;
    const int thread = STRIDE == 1 ? threadIdx.x % THREADS_PER_LINE : threadIdx.x / LINES;
    const Index index = (Index)blockIdx.x * LINES + line, gap = (Index)THREADS_PER_LINE * STRIDE;
    const Index first = (index / STRIDE * LENGTH + thread) * STRIDE + index % STRIDE;
    // Threads past the last line still take part in the barriers.
    const bool active = LINE_COUNT % LINES == 0 || index < LINE_COUNT;
    Element v[HELD] = {};
    if (active) {
#pragma unroll
        for (int k = 0; k < HELD; k++) v[k] = weigh<BEFORE_PARTS>(input[first + k * gap], before, first + k * gap);
    }
    stages<1>(v, line, thread);
    if (active) {
#pragma unroll
        for (int k = 0; k < HELD; k++) output[first + k * gap] = weigh<AFTER_PARTS>(v[k], after, first + k * gap) * Scalar(SCALE);
    }
}
