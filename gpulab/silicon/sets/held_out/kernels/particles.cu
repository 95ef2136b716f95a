// Bodies and particles.
#ifndef BLOCK
#define BLOCK 128
#endif

// The acceleration and its rate of change, for Hermite's integrator. A body is a position, a velocity and a mass.
__global__ void hermite_forces(const double* bodies, double* out, double softening, int n) {
    __shared__ double tile[7][BLOCK];
    int i = blockIdx.x * BLOCK + threadIdx.x;
    double own[6], pull[3] = {}, jerk[3] = {};
    for (int k = 0; k < 6; ++k) own[k] = bodies[k * n + i];
    for (int start = 0; start < n; start += BLOCK) {
        for (int k = 0; k < 7; ++k) tile[k][threadIdx.x] = bodies[k * n + start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < BLOCK; ++j) {
            double r[3], v[3], square = softening, closing = 0;
            for (int k = 0; k < 3; ++k) {
                r[k] = tile[k][j] - own[k], v[k] = tile[3 + k][j] - own[3 + k];
                square += r[k] * r[k], closing += r[k] * v[k];
            }
            double inverse = rsqrt(square), strength = tile[6][j] * inverse * inverse * inverse;
            double rate = 3 * closing * inverse * inverse;
            for (int k = 0; k < 3; ++k) pull[k] += strength * r[k], jerk[k] += strength * (v[k] - rate * r[k]);
        }
        __syncthreads();
    }
    for (int k = 0; k < 3; ++k) out[k * n + i] = pull[k], out[(3 + k) * n + i] = jerk[k];
}

// The density at each particle, from the 27 cells around it. A cell has `slots` places, and positions are within it.
__global__ void sph_density(const float4* particles, const int* counts, float* density, int slots, int side) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, cell = i / slots;
    if (cell >= side * side * side || i % slots >= counts[cell]) return;
    int cx = cell % side, cy = cell / side % side, cz = cell / (side * side);
    float4 own = particles[i];
    float sum = 0;
    for (int z = max(cz - 1, 0); z <= min(cz + 1, side - 1); ++z)
        for (int y = max(cy - 1, 0); y <= min(cy + 1, side - 1); ++y)
            for (int x = max(cx - 1, 0); x <= min(cx + 1, side - 1); ++x) {
                int other = (z * side + y) * side + x;
                for (int k = 0; k < counts[other]; ++k) {
                    float4 p = particles[other * slots + k];
                    float dx = x - cx + p.x - own.x, dy = y - cy + p.y - own.y, dz = z - cz + p.z - own.z;
                    float gap = 1 - (dx * dx + dy * dy + dz * dz);
                    if (gap > 0) sum += p.w * gap * gap * gap;
                }
            }
    density[i] = 1.5667f * sum;
}

// Particle in cell: each particle of the unit square shares its charge among the four nodes around it.
__global__ void deposit_charge(const float2* positions, const float* charges, float* mesh, int side, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float2 p = positions[i];
    float x = p.x * (side - 1), y = p.y * (side - 1), q = charges[i];
    int column = min((int)x, side - 2), row = min((int)y, side - 2);
    float u = x - column, v = y - row;
    float* node = mesh + row * side + column;
    atomicAdd(node, q * (1 - u) * (1 - v));
    atomicAdd(node + 1, q * u * (1 - v));
    atomicAdd(node + side, q * (1 - u) * v);
    atomicAdd(node + side + 1, q * u * v);
}
