// Kernels that want many registers.
#ifndef COUNT
#define COUNT 16
#endif
#ifndef CHANNELS
#define CHANNELS 2
#endif
#ifndef NEURONS
#define NEURONS 4
#endif
#ifndef LENGTH
#define LENGTH 4
#endif

__global__ void keep_the_best(const float* scores, float* out, int each) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float best[COUNT] = {};
    for (int j = 0; j < each; ++j) {
        float score = scores[j * n + i];
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
            float lower = fminf(best[k], score);
            best[k] = fmaxf(best[k], score);
            score = lower;
        }
    }
#pragma unroll
    for (int k = 0; k < COUNT; ++k) out[k * n + i] = best[k];
}

__global__ void oscillator_bank(const float* in, float* out, int samples) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float now[COUNT] = {}, before[COUNT] = {}, energy = 0;
    for (int s = 0; s < samples; ++s) {
        float x = in[s * n + i];
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
            float next = x + (1.9f - 0.05f * k) * now[k] - before[k];
            before[k] = now[k];
            now[k] = next;
        }
    }
#pragma unroll
    for (int k = 0; k < COUNT; ++k) energy += now[k] * now[k] + before[k] * before[k];
    out[i] = energy;
}

// LENGTH is a power of two.
__global__ void walsh_columns(const float* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float x[LENGTH];
#pragma unroll
    for (int k = 0; k < LENGTH; ++k) x[k] = in[k * n + i];
#pragma unroll
    for (int gap = 1; gap < LENGTH; gap *= 2)
#pragma unroll
        for (int k = 0; k < LENGTH; ++k)
            if (!(k & gap)) {
                float sum = x[k] + x[k | gap];
                x[k | gap] = x[k] - x[k | gap];
                x[k] = sum;
            }
#pragma unroll
    for (int k = 0; k < LENGTH; ++k) out[k * n + i] = x[k];
}

__global__ void running_covariance(const float* in, float* out, int samples) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float sums[CHANNELS][CHANNELS] = {}, x[CHANNELS];
    for (int s = 0; s < samples; ++s) {
#pragma unroll
        for (int a = 0; a < CHANNELS; ++a) x[a] = in[(s * CHANNELS + a) * n + i];
#pragma unroll
        for (int a = 0; a < CHANNELS; ++a)
#pragma unroll
            for (int b = 0; b <= a; ++b) sums[a][b] += x[a] * x[b];
    }
#pragma unroll
    for (int a = 0; a < CHANNELS; ++a)
#pragma unroll
        for (int b = 0; b <= a; ++b) out[(a * (a + 1) / 2 + b) * n + i] = sums[a][b];
}

// Two layers of NEURONS neurons for each thread.
__global__ void tiny_network(const float* in, const float* weights, float* out) {
    __shared__ float near[2 * NEURONS * NEURONS];
    for (int k = threadIdx.x; k < 2 * NEURONS * NEURONS; k += blockDim.x) near[k] = weights[k];
    __syncthreads();
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float x[NEURONS], hidden[NEURONS] = {};
#pragma unroll
    for (int k = 0; k < NEURONS; ++k) x[k] = in[k * n + i];
#pragma unroll
    for (int k = 0; k < NEURONS * NEURONS; ++k) hidden[k / NEURONS] += near[k] * x[k % NEURONS];
    for (int o = 0; o < NEURONS; ++o) {
        float sum = 0;
#pragma unroll
        for (int k = 0; k < NEURONS; ++k) sum += near[(NEURONS + o) * NEURONS + k] * fmaxf(hidden[k], 0);
        out[o * n + i] = sum;
    }
}
