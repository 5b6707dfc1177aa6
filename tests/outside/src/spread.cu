// Adds each charge to the ORDER^3 grid points around it, with the weights of a B-spline.

// The spline's values at fraction, fraction + 1, and so on.
__device__ void spline(double fraction, double* values) {
    values[0] = 1.0;
    for (int order = 2; order <= ORDER; order++) {
        values[order - 1] = 0.0;
        for (int j = order - 1; j >= 0; j--) {
            double x = fraction + j, earlier = j > 0 ? values[j - 1] : 0.0;
            values[j] = (x * values[j] + (order - x) * earlier) / (order - 1);
        }
    }
}

// A particle is its three coordinates, from 0 to 1, and its charge.
extern "C" __global__ void spread(const double* particles, size_t count, double* grid, int side) {
    size_t particle = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (particle >= count) return;
    double weights[3][ORDER];
    int cells[3][ORDER];
    for (int axis = 0; axis < 3; axis++) {
        double place = particles[4 * particle + axis] * side;
        spline(place - floor(place), weights[axis]);
        for (int j = 0; j < ORDER; j++) {
            cells[axis][j] = (((int)floor(place) - j) % side + side) % side;
        }
    }
    for (int point = 0; point < ORDER * ORDER * ORDER; point++) {
        int x = point / (ORDER * ORDER), y = point / ORDER % ORDER, z = point % ORDER;
        size_t index = ((size_t)cells[0][x] * side + cells[1][y]) * side + cells[2][z];
        double weight = weights[0][x] * weights[1][y] * weights[2][z];
        atomicAdd(&grid[index], particles[4 * particle + 3] * weight);
    }
}
