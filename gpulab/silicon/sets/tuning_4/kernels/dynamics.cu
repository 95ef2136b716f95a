// Particles and differential equations.
#ifndef TARGETS
#define TARGETS 4
#endif
#ifndef SITES
#define SITES 20
#endif

// The velocity that all vortex particles induce at each of them. A thread takes TARGETS particles.
__global__ void vortex_velocities(const float4* position, const float4* spin, float4* velocity, int n) {
    __shared__ float4 where[128], strength[128];
    int first = blockIdx.x * 128 * TARGETS + threadIdx.x;
    float4 mine[TARGETS], sum[TARGETS];
#pragma unroll
    for (int t = 0; t < TARGETS; ++t) {
        mine[t] = position[first + 128 * t];
        sum[t] = make_float4(0, 0, 0, 0);
    }
    for (int start = 0; start < n; start += 128) {
        where[threadIdx.x] = position[start + threadIdx.x];
        strength[threadIdx.x] = spin[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < 128; ++j) {
            float4 p = where[j], s = strength[j];
#pragma unroll
            for (int t = 0; t < TARGETS; ++t) {
                float dx = mine[t].x - p.x, dy = mine[t].y - p.y, dz = mine[t].z - p.z;
                float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 1e-4f), cube = inverse * inverse * inverse;
                sum[t].x += (s.y * dz - s.z * dy) * cube;
                sum[t].y += (s.z * dx - s.x * dz) * cube;
                sum[t].z += (s.x * dy - s.y * dx) * cube;
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int t = 0; t < TARGETS; ++t) velocity[first + 128 * t] = sum[t];
}

__device__ __forceinline__ void lorenz_slope(const float* x, float* slope) {
#pragma unroll
    for (int i = 0; i < SITES; ++i)
        slope[i] = (x[(i + 1) % SITES] - x[(i + SITES - 2) % SITES]) * x[(i + SITES - 1) % SITES] - x[i] + 8.0f;
}

// Each thread integrates its own Lorenz 96 system by the classical Runge-Kutta method.
__global__ void lorenz_ensemble(float* states, float dt, int steps, int members) {
    int member = blockIdx.x * blockDim.x + threadIdx.x;
    if (member >= members) return;
    float x[SITES], trial[SITES], slope[SITES], total[SITES];
#pragma unroll
    for (int i = 0; i < SITES; ++i) x[i] = states[i * members + member];
    for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int stage = 0; stage < 4; ++stage) {
            lorenz_slope(stage == 0 ? x : trial, slope);
#pragma unroll
            for (int i = 0; i < SITES; ++i) {
                total[i] = stage == 0 ? slope[i] : total[i] + (stage == 3 ? 1 : 2) * slope[i];
                trial[i] = x[i] + (stage == 2 ? dt : 0.5f * dt) * slope[i];
            }
        }
#pragma unroll
        for (int i = 0; i < SITES; ++i) x[i] += dt / 6 * total[i];
    }
#pragma unroll
    for (int i = 0; i < SITES; ++i) states[i * members + member] = x[i];
}

// Follows a shot with air drag until it lands.
__global__ void projectile_range(const float* angle, const float* charge, float* range, float dt, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float launch = 20 + 80 * charge[i], x = 0, y = 0;
    float vx = launch * cosf(1.5f * angle[i]), vy = launch * sinf(1.5f * angle[i]);
    while (y >= 0) {
        float drag = 0.002f * sqrtf(vx * vx + vy * vy);
        vx -= drag * vx * dt;
        vy -= (9.81f + drag * vy) * dt;
        x += vx * dt;
        y += vy * dt;
    }
    range[i] = x;
}
