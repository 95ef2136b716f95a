// Particles, orbits and number theory.
#ifndef MASSES
#define MASSES 16
#endif

// Each thread sums the potential of all atoms at four points of a grid.
__global__ void coulomb_slice(const float4* atoms, float* potential, int count, int side) {
    int x = blockIdx.x * blockDim.x * 4 + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    float spacing = 1.0f / side, sum[4] = {};
    for (int a = 0; a < count; ++a) {
        float4 atom = atoms[a];
        float dy = y * spacing - atom.y, across = dy * dy + atom.z * atom.z + 1e-6f;
        for (int k = 0; k < 4; ++k) {
            float dx = (x + k * blockDim.x) * spacing - atom.x;
            sum[k] += atom.w * rsqrtf(dx * dx + across);
        }
    }
    for (int k = 0; k < 4; ++k) potential[y * side + x + k * blockDim.x] = sum[k];
}

// Lennard-Jones forces between all pairs that lie within the cutoff.
__global__ void lennard_jones(const float3* positions, float3* forces, int n, float cutoff) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float3 me = positions[i], force = make_float3(0, 0, 0);
    for (int j = 0; j < n; ++j) {
        float dx = me.x - positions[j].x, dy = me.y - positions[j].y, dz = me.z - positions[j].z;
        float r2 = dx * dx + dy * dy + dz * dz;
        if (j == i || r2 > cutoff * cutoff) continue;
        float s2 = 1e-4f / r2, s6 = s2 * s2 * s2, push = 24 * s6 * (2 * s6 - 1) / r2;
        force.x += push * dx;
        force.y += push * dy;
        force.z += push * dz;
    }
    forces[i] = force;
}

// Newton's method on Kepler's equation, until it settles.
__global__ void kepler_anomaly(const double* phase, const double* eccentricity, double* anomaly, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double mean = 6.283185307179586 * phase[i], e = 0.9 * eccentricity[i], x = 3.141592653589793;
    for (int step = 0; step < 20; ++step) {
        double change = (x - e * sin(x) - mean) / (1 - e * cos(x));
        x -= change;
        if (fabs(change) < 1e-10) break;
    }
    anomaly[i] = x;
}

__global__ void modular_power(const unsigned* bases, unsigned* out, unsigned exponent, unsigned modulus) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned long long base = bases[i], result = 1;
    for (; exponent; exponent >>= 1) {
        if (exponent & 1) result = result * base % modulus;
        base = base * base % modulus;
    }
    out[i] = result;
}

// Each thread moves its own chain of MASSES masses and springs.
__global__ void spring_chains(float* state, int chains, int steps, float dt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x[MASSES], v[MASSES];
#pragma unroll
    for (int k = 0; k < MASSES; ++k) {
        x[k] = state[2 * k * chains + i];
        v[k] = state[(2 * k + 1) * chains + i];
    }
#pragma unroll 1
    for (int s = 0; s < steps; ++s) {
#pragma unroll
        for (int k = 1; k < MASSES - 1; ++k) v[k] += dt * (x[k - 1] - 2 * x[k] + x[k + 1]);
#pragma unroll
        for (int k = 0; k < MASSES; ++k) x[k] += dt * v[k];
    }
#pragma unroll
    for (int k = 0; k < MASSES; ++k) {
        state[2 * k * chains + i] = x[k];
        state[(2 * k + 1) * chains + i] = v[k];
    }
}
