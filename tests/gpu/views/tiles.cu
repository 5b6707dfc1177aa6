// Each block of 256 threads takes one tile of 8 rows and 32 columns through shared memory.

struct alignas(64) Map {
    unsigned long long words[16];
};

extern "C" __global__ void double_and_add_one(const __grid_constant__ Map from,
                                              const __grid_constant__ Map to) {
    alignas(1024) __shared__ float values[8 * 32];
    __shared__ unsigned long long arrival;
    const unsigned tile = __cvta_generic_to_shared(values), barrier = __cvta_generic_to_shared(&arrival);
    const int column = blockIdx.x * 32, row = blockIdx.y * 8;

    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;\n"
                     "fence.proxy.async.shared::cta;\n"
                     "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 1024;\n"
                     "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%1], [%2, {%3, %4}], [%0];"
                     :: "r"(barrier), "r"(tile), "l"(&from), "r"(column), "r"(row) : "memory");
    }
    __syncthreads();
    for (unsigned arrived = 0; !arrived;) {
        asm volatile("{ .reg .pred p;\n"
                     "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0;\n"
                     "selp.u32 %0, 1, 0, p; }"
                     : "=r"(arrived) : "r"(barrier) : "memory");
    }

    values[threadIdx.x] = 2 * values[threadIdx.x] + 1;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];\n"
                     "cp.async.bulk.commit_group;\n"
                     "cp.async.bulk.wait_group 0;"
                     :: "l"(&to), "r"(column), "r"(row), "r"(tile) : "memory");
    }
}
