// Particles, prices and other work that is mostly arithmetic.
#ifndef ORDER
#define ORDER 24
#endif

__global__ void nbody_tiled(const float4* bodies, float4* pull, int n) {
    extern __shared__ float4 tile[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 me = bodies[i];
    float ax = 0, ay = 0, az = 0;
    for (int first = 0; first < n; first += blockDim.x) {
        tile[threadIdx.x] = bodies[first + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < blockDim.x; ++j) {
            float dx = tile[j].x - me.x, dy = tile[j].y - me.y, dz = tile[j].z - me.z;
            float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 1e-4f);
            float weight = tile[j].w * inverse * inverse * inverse;
            ax += dx * weight;
            ay += dy * weight;
            az += dz * weight;
        }
        __syncthreads();
    }
    pull[i] = make_float4(ax, ay, az, 0);
}

__global__ void black_scholes(const float* spot, const float* strike, const float* years, float* call, float rate,
                              float volatility, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float s = 50 + 50 * spot[i], k = 50 + 50 * strike[i], t = 0.25f + years[i];
    float spread = volatility * sqrtf(t);
    float d1 = (logf(s / k) + (rate + 0.5f * volatility * volatility) * t) / spread, d2 = d1 - spread;
    call[i] = 0.5f * (s * (1 + erff(d1 * 0.70710678f)) - k * expf(-rate * t) * (1 + erff(d2 * 0.70710678f)));
}

__global__ void integrate_double(double* parts, int slices) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    double width = 1.0 / slices, sum = 0;
    for (int i = t; i < slices; i += gridDim.x * blockDim.x) {
        double x = (i + 0.5) * width;
        sum += exp(-x * x) / (1.0 + x * x);
    }
    parts[t] = sum * width;
}

// A filter whose ORDER taps and last ORDER samples stay in registers.
__global__ void filter_bank(const float* taps, const float* signal, float* out, int channels, int samples) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    float tap[ORDER], past[ORDER];
#pragma unroll
    for (int k = 0; k < ORDER; ++k) {
        tap[k] = taps[k * channels + c];
        past[k] = 0;
    }
#pragma unroll 1
    for (int s = 0; s < samples; ++s) {
        float x = signal[s * channels + c], y = past[0] + tap[0] * x;
#pragma unroll
        for (int k = 1; k < ORDER; ++k) past[k - 1] = past[k] + tap[k] * x;
        out[s * channels + c] = y;
    }
}
