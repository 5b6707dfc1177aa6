// A field is its components one after another: n^3 points each, or n * n * (n/2 + 1) modes.

static __device__ size_t thread_index() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }

// a * x + b * y
static __device__ double2 mix(double a, double2 x, double b, double2 y) {
    return {a * x.x + b * y.x, a * x.y + b * y.y};
}

static __device__ void wave_vector(size_t mode, size_t n, double k[3]) {
    size_t half = n / 2 + 1, index[3] = {mode / half / n, mode / half % n, mode % half};
    for (int c = 0; c < 3; c++) k[c] = index[c] <= n / 2 ? (double)index[c] : (double)index[c] - n;
}

// Writes six components: the velocity, then its curl, i k x u.
extern "C" __global__ void vortex_curl(const double2* u, double2* both, size_t n) {
    size_t i = thread_index(), modes = n * n * (n / 2 + 1);
    if (i >= modes) return;
    double k[3];
    wave_vector(i, n, k);
    for (int c = 0; c < 3; c++) {
        int a = (c + 1) % 3, b = (c + 2) % 3;
        double2 cross = mix(k[a], u[b * modes + i], -k[b], u[a * modes + i]);
        both[c * modes + i] = u[c * modes + i];
        both[(3 + c) * modes + i] = {-cross.y, cross.x};
    }
}

// The velocity crossed with its curl, at each point.
extern "C" __global__ void vortex_cross(const double* both, double* product, size_t points) {
    size_t i = thread_index();
    if (i >= points) return;
    const double *u = both + i, *curl = u + 3 * points;
    for (int c = 0; c < 3; c++) {
        size_t a = (c + 1) % 3 * points, b = (c + 2) % 3 * points;
        product[c * points + i] = u[a] * curl[b] - u[b] * curl[a];
    }
}

// One Runge-Kutta stage. The slope is the product, dealiased and with its divergence removed, less
// the viscous term. `sum` gains `weight` times that, and `trial` becomes `start` plus `reach` times it.
extern "C" __global__ void vortex_stage(const double2* product, const double2* start, double2* trial,
                                        double2* sum, size_t n, double viscosity, double weight,
                                        double reach) {
    size_t i = thread_index(), modes = n * n * (n / 2 + 1);
    if (i >= modes) return;
    double k[3], k2 = 0, kept = 1;
    double2 divergence = {0, 0};
    wave_vector(i, n, k);
    for (int c = 0; c < 3; c++) {
        k2 += k[c] * k[c];
        if (3 * fabs(k[c]) >= n) kept = 0;
        divergence = mix(1, divergence, k[c], product[c * modes + i]);
    }
    for (int c = 0; c < 3; c++) {
        size_t at = c * modes + i;
        double2 projected = mix(1, product[at], -k[c] / fmax(k2, 1.0), divergence);
        double2 slope = mix(kept, projected, -viscosity * k2, trial[at]);
        sum[at] = mix(1, sum[at], weight, slope);
        trial[at] = mix(1, start[at], reach, slope);
    }
}
