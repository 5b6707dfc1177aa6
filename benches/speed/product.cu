#include <cooperative_groups.h>
#include <mma.h>

namespace cg = cooperative_groups;
namespace wmma = nvcuda::wmma;

// The salt reaches the code, so that no cache inside NVRTC can answer a cold compile either.
__device__ unsigned long long salt = SALT;

// c = a * b for row-major n x n matrices, n a multiple of 16. Each block is one warp, for one tile.
extern "C" __global__ void product(float* c, const float* a, const float* b, unsigned n) {
    __shared__ __align__(32) float left[16 * 8], right[8 * 16];
    cg::thread_block block = cg::this_thread_block();
    unsigned row = 16 * block.group_index().y, column = 16 * block.group_index().x;

    wmma::fragment<wmma::matrix_a, 16, 16, 8, wmma::precision::tf32, wmma::row_major> a_tile;
    wmma::fragment<wmma::matrix_b, 16, 16, 8, wmma::precision::tf32, wmma::row_major> b_tile;
    wmma::fragment<wmma::accumulator, 16, 16, 8, float> sum;
    wmma::fill_fragment(sum, 0.0f);
    for (unsigned k = 0; k < n; k += 8) {
        for (unsigned i = block.thread_rank(); i < 16 * 8; i += block.size()) {
            left[i] = wmma::__float_to_tf32(a[(row + i / 8) * n + k + i % 8]);
            right[i] = wmma::__float_to_tf32(b[(k + i / 16) * n + column + i % 16]);
        }
        block.sync();
        wmma::load_matrix_sync(a_tile, left, 8);
        wmma::load_matrix_sync(b_tile, right, 16);
        wmma::mma_sync(sum, a_tile, b_tile, sum);
        block.sync();
    }
    wmma::store_matrix_sync(c + row * n + column, sum, n, wmma::mem_row_major);
}
