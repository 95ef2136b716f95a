// Chains of one operation. One warp shows its latency, and full SMs its throughput.
#ifndef REAL
#define REAL float
#endif
#ifndef CALL
#define CALL expf
#endif
#ifndef PAIR_CALL
#define PAIR_CALL powf
#endif

// The multiply-add keeps x near 1.
__global__ void library_chain(REAL* out, REAL a, REAL b, int steps) {
    REAL x = 0.5f + threadIdx.x * 0.001f;
#pragma unroll 1
    for (int s = 0; s < steps; ++s) {
#pragma unroll
        for (int u = 0; u < 4; ++u) x = CALL(x) * a + b;
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void library_pair_chain(REAL* out, REAL a, REAL b, int steps) {
    REAL x = 0.5f + threadIdx.x * 0.001f, y = 1.3f;
#pragma unroll 1
    for (int s = 0; s < steps; ++s) {
#pragma unroll
        for (int u = 0; u < 4; ++u) {
            x = PAIR_CALL(x, y) * a + b;
            y = x + a;
        }
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void double_divide_chain(double* out, double a, int steps) {
    double x = threadIdx.x + 1.0;
#pragma unroll 4
    for (int s = 0; s < steps; ++s) x = a / x + 1.0;
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

// Operands that fit 32 bits take a shorter path.
__global__ void long_divide_chain(unsigned long long* out, unsigned long long a, int steps) {
    unsigned long long x = threadIdx.x + 1000;
#pragma unroll 4
    for (int s = 0; s < steps; ++s) x = a / x + 1;
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void float_int_chain(float* out, float a, int steps) {
    float x = threadIdx.x;
#pragma unroll 16
    for (int s = 0; s < steps; ++s) x = (float)((int)x ^ 5) + a;
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void float_double_chain(float* out, double a, int steps) {
    float x = threadIdx.x;
#pragma unroll 16
    for (int s = 0; s < steps; ++s) x = (float)(x + a);
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void imad_chain(unsigned* out, unsigned a, int steps) {
    unsigned x = threadIdx.x;
#pragma unroll 32
    for (int s = 0; s < steps; ++s) x = x * x + a;
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void long_multiply_chain(unsigned long long* out, unsigned long long a, int steps) {
    unsigned long long x = threadIdx.x;
#pragma unroll 16
    for (int s = 0; s < steps; ++s) x = x * (x ^ a);
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void popc_chain(unsigned* out, unsigned a, int steps) {
    unsigned x = threadIdx.x;
#pragma unroll 16
    for (int s = 0; s < steps; ++s) x = __popc(x) + a;
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

// Both sides of the branch are too long to predicate. With mask 0 the warp never splits.
__global__ void branch_chain(float* out, int mask, int steps) {
    float x = threadIdx.x;
#pragma unroll 1
    for (int s = 0; s < steps; ++s) {
        if (((threadIdx.x & mask) + s) & 1) {
#pragma unroll
            for (int u = 0; u < 12; ++u) x = x * 0.5f + 1.0f;
        } else {
#pragma unroll
            for (int u = 0; u < 12; ++u) x = x * 0.25f - 1.0f;
        }
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}
