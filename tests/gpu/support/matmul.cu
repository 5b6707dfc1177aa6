// C = A B on tensor cores, for row-major matrices of 64 x 80 (A), 80 x 64 (B) and 64 x 64 (C).
// Three staging arrays of 5120 floats take 61,440 bytes of shared memory.

#include <cooperative_groups.h>
#include <mma.h>

namespace cg = cooperative_groups;
using namespace nvcuda;

constexpr int ROWS = 64, DEPTH = 80, STAGE = ROWS * DEPTH;

extern "C" __global__ void tensor_product(float* c, const float* a, const float* b) {
#ifdef STATIC_SHARED
    __shared__ __align__(32) float left[STAGE], right[STAGE], result[STAGE];
#else
    extern __shared__ __align__(32) float staged[];
    float *left = staged, *right = staged + STAGE, *result = staged + 2 * STAGE;
#endif
    const cg::thread_block block = cg::this_thread_block();
    for (int i = block.thread_rank(); i < STAGE; i += block.size()) {
        left[i] = wmma::__float_to_tf32(a[i]);
        right[i] = wmma::__float_to_tf32(b[i]);
    }
    block.sync();

    // Each of the 16 warps computes one 16 x 16 tile.
    const int warp = cg::tiled_partition<32>(block).meta_group_rank();
    const int row = warp / 4 * 16, column = warp % 4 * 16;
    wmma::fragment<wmma::matrix_a, 16, 16, 8, wmma::precision::tf32, wmma::row_major> from_left;
    wmma::fragment<wmma::matrix_b, 16, 16, 8, wmma::precision::tf32, wmma::row_major> from_right;
    wmma::fragment<wmma::accumulator, 16, 16, 8, float> total;
    wmma::fill_fragment(total, 0.0f);
    for (int k = 0; k < DEPTH; k += 8) {
        wmma::load_matrix_sync(from_left, left + row * DEPTH + k, DEPTH);
        wmma::load_matrix_sync(from_right, right + k * ROWS + column, ROWS);
        wmma::mma_sync(total, from_left, from_right, total);
    }
    wmma::store_matrix_sync(result + row * DEPTH + column, total, DEPTH, wmma::mem_row_major);
    block.sync();
    for (int i = block.thread_rank(); i < ROWS * ROWS; i += block.size()) c[i] = result[i / ROWS * DEPTH + i % ROWS];
}
