// The suite's kernels.

typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define INDEX ((u64)blockIdx.x * blockDim.x + threadIdx.x)

__device__ unsigned table[4];

KERNEL spin(u64 nanoseconds) {
    u64 start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (now - start < nanoseconds);
}

KERNEL add_one(float* data, u64 count) {
    if (INDEX < count) data[INDEX] += 1.0f;
}

KERNEL scale_by(float* data, u64 count, float factor) {
    if (INDEX < count) data[INDEX] *= factor;
}

// The result depends on the order of launches.
KERNEL mix(unsigned* target, const unsigned* source, u64 count, unsigned salt) {
    if (INDEX < count) target[INDEX] = target[INDEX] * 3 + (source ? source[INDEX] : 0) + salt;
}

KERNEL sum(float* total, const float* data, u64 count) {
    if (INDEX < count) atomicAdd(total, data[INDEX]);
}

KERNEL write_far_away(float* data) { data[1ull << 36] = 1.0f; }

struct Order {
    unsigned* target;
    unsigned index, value;
};

KERNEL follow_order(Order order) { order.target[order.index] = order.value + table[order.index]; }

KERNEL reverse_through_shared(unsigned* data, unsigned count) {
    extern __shared__ unsigned staged[];
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) staged[i] = data[i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) data[i] = staged[count - 1 - i];
}
