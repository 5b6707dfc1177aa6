// The cuFFTDx kernels that were fastest on an H100 or an H200, as a table with a C interface.
// speed/peers/cufftdx.rs puts them together into jobs.
#include "columns.cuh"
#include "rows.cuh"
#include "signals.cuh"

#include <algorithm>
#include <iterator>

namespace {

struct Entry {
    // "role/length/tuning"
    const char* name;
    void (*kernel)(Arguments);
    dim3 block;
    unsigned shared_bytes;
    // Of the output, which the kernel adds to.
    unsigned cleared_bytes = 0;
};

template <class Fft>
Entry entry_of(const char* name, void (*kernel)(Arguments), unsigned own_bytes = 0,
               unsigned cleared_bytes = 0) {
    const unsigned shared_bytes = std::max(own_bytes, +Fft::shared_memory_size);
    return {name, kernel, Fft::block_dim, shared_bytes, cleared_bytes};
}

template <class T, int N, int E, int F>
Entry entry(const char* name, void (*kernel)(Arguments), unsigned turning_bytes = 0) {
    const unsigned forward = Forward<T, N, E, F>::shared_memory_size;
    const unsigned inverse = Inverse<T, N, E, F>::shared_memory_size;
    return {name, kernel, dim3(N / E, F), std::max({turning_bytes, forward, inverse})};
}

#define NAME(role, N, E, F) role "/" #N "/e" #E "f" #F
#define ROWS(role, T, N, E, F, ...) \
    entry<T, N, E, F>(NAME(role, N, E, F), rows<T, N, E, F, __VA_ARGS__>)
#define COLUMNS(role, N, E, F, ...)                                           \
    entry<float, N, E, F>(NAME(role, N, E, F), columns<N, E, F, __VA_ARGS__>, \
                          PITCH<N, F> * F * sizeof(C32))
#define PADDED(N, E) entry<float, N, E, 1>(NAME("padded", N, E, 1), padded<N, E>)
#define FIR(TAPS, N, E) entry<float, N, E, 1>(NAME("fir" #TAPS, N, E, 1), fir<TAPS - 1, N, E>)
#define REAL(kernel, Fft, N, E, F, own_bytes) \
    entry_of<Fft<N, E, F>>(NAME(#kernel, N, E, F), kernel<N, E, F>, own_bytes)
#define WELCH(N, E) \
    entry_of<Forward<float, N, E, 1>>(NAME("welch", N, E, 1), welch<N, E>, 0, (N / 2 + 1) * 4)
#define MEL(F) \
    entry_of<Forward<float, 400, 20, F>>(NAME("logmel", 400, 20, F), log_mel<F>, F * 404 * 8)

const Entry TABLE[] = {
    ROWS("filter", float, 256, 16, 8, FILTER),
    ROWS("filter", float, 256, 8, 4, FILTER),
    ROWS("filter", float, 1000, 10, 1, FILTER),
    ROWS("filter", float, 1000, 10, 5, FILTER),
    ROWS("filter", float, 1024, 16, 1, FILTER),
    ROWS("filter", float, 1296, 6, 1, FILTER),
    ROWS("filter", float, 4096, 16, 1, FILTER),
    ROWS("filter", float, 8192, 32, 1, FILTER),
    ROWS("filter", float, 16384, 16, 1, FILTER),
    ROWS("filter", float, 16384, 32, 1, FILTER),
    ROWS("filter64", double, 1024, 8, 1, FILTER),
    ROWS("paired-filter", float, 1024, 16, 1, FILTER, PAIRED, PAIRED),
    ROWS("paired-filter", float, 4096, 16, 1, FILTER, PAIRED, PAIRED),
    PADDED(2048, 16),
    PADDED(2187, 9),
    PADDED(8192, 32),
    FIR(129, 1024, 16),
    FIR(129, 2048, 16),
    FIR(1025, 4096, 16),
    FIR(16385, 32768, 32),

    REAL(dct, RealForward, 1024, 16, 2, 0),
    REAL(dct, RealForward, 1024, 32, 4, 0),
    REAL(power, RealForward, 1024, 16, 4, 0),
    REAL(power, RealForward, 1024, 32, 8, 0),
    REAL(istft, RealInverse, 1024, 16, 16, 16 * 4096),
    REAL(istft, RealInverse, 1024, 32, 16, 16 * 4096),
    WELCH(4096, 16),
    WELCH(4096, 32),
    MEL(4),
    MEL(8),

    // The passes of jobs that do not fit on chip.
    ROWS("forward", float, 256, 16, 8, FORWARD),
    ROWS("inverse", float, 256, 16, 8, INVERSE),
    ROWS("forward", float, 1024, 16, 2, FORWARD),
    ROWS("inverse", float, 1024, 16, 2, INVERSE),
    ROWS("paired-forward", float, 1024, 16, 2, FORWARD, PAIRED, COMPLEX),
    ROWS("paired-inverse", float, 1024, 16, 2, INVERSE, COMPLEX, PAIRED),
    ROWS("twiddled", float, 256, 16, 8, TWIDDLED_FILTER),
    ROWS("twiddled", float, 1024, 16, 1, TWIDDLED_FILTER),
    ROWS("twiddled", float, 4096, 16, 1, TWIDDLED_FILTER),
    COLUMNS("column-forward", 256, 16, 16, FORWARD),
    COLUMNS("column-inverse", 256, 16, 16, INVERSE),
    COLUMNS("column-filter", 256, 16, 16, FILTER),
    COLUMNS("column-filter", 1024, 16, 8, FILTER),
    COLUMNS("gather16385", 256, 16, 16, FORWARD, 16384),
    COLUMNS("scatter16385", 256, 16, 16, INVERSE, 16384),
};

}  // namespace

// Null beyond the table's end.
extern "C" const char* dx_name(unsigned index) {
    return index < std::size(TABLE) ? TABLE[index].name : nullptr;
}

// Returns the runtime's status.
extern "C" int dx_launch(unsigned index, const Arguments* arguments, cudaStream_t stream) {
    const Entry& it = TABLE[index];
    if (it.shared_bytes > 48 << 10) {
        cudaFuncSetAttribute(it.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             it.shared_bytes);
    }
    if (it.cleared_bytes) cudaMemsetAsync(arguments->out, 0, it.cleared_bytes, stream);
    const unsigned blocks = (arguments->lines + it.block.y - 1) / it.block.y;
    it.kernel<<<blocks, it.block, it.shared_bytes, stream>>>(*arguments);
    return cudaGetLastError();
}
