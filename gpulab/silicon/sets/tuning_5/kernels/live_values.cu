// Kernels that keep many values alive.
#ifndef SIZE
#define SIZE 8
#endif
#ifndef ORDER
#define ORDER 2
#endif
#ifndef TAPS
#define TAPS 4
#endif
#ifndef LENGTH
#define LENGTH 4
#endif
#ifndef VARIABLES
#define VARIABLES 4
#endif

__global__ void ring_of_states(const float* in, float* out, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float state[SIZE];
#pragma unroll
    for (int k = 0; k < SIZE; ++k) state[k] = in[k * n + i];
    for (int s = 0; s < steps; ++s)
#pragma unroll
        for (int k = 0; k < SIZE; ++k) state[k] = 0.6f * state[k] + 0.4f * state[(k + 7) % SIZE];
#pragma unroll
    for (int k = 0; k < SIZE; ++k) out[k * n + i] = state[k];
}

__global__ void power_sums(const float* in, float* out, int each) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float sums[SIZE] = {};
    for (int j = 0; j < each; ++j) {
        float x = in[j * n + i], power = 1;
#pragma unroll
        for (int k = 0; k < SIZE; ++k) sums[k] += power *= x;
    }
#pragma unroll
    for (int k = 0; k < SIZE; ++k) out[k * n + i] = sums[k];
}

__global__ void load_all_then_centre(const float* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float x[SIZE], mean = 0, spread = 0;
#pragma unroll
    for (int k = 0; k < SIZE; ++k) mean += (x[k] = in[k * n + i]) / SIZE;
#pragma unroll
    for (int k = 0; k < SIZE; ++k) spread += (x[k] - mean) * (x[k] - mean);
    float scale = rsqrtf(spread + 1e-5f);
#pragma unroll
    for (int k = 0; k < SIZE; ++k) out[k * n + i] = (x[k] - mean) * scale;
}

__global__ void sort_in_registers(const float* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float x[LENGTH];
#pragma unroll
    for (int k = 0; k < LENGTH; ++k) x[k] = in[k * n + i];
#pragma unroll
    for (int round = 0; round < LENGTH; ++round)
#pragma unroll
        for (int k = round % 2; k + 1 < LENGTH; k += 2) {
            float low = fminf(x[k], x[k + 1]);
            x[k + 1] = fmaxf(x[k], x[k + 1]);
            x[k] = low;
        }
#pragma unroll
    for (int k = 0; k < LENGTH; ++k) out[k * n + i] = x[k];
}

__global__ void square_repeatedly(const float* in, float* out, int times) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float m[ORDER * ORDER], square[ORDER * ORDER];
#pragma unroll
    for (int k = 0; k < ORDER * ORDER; ++k) m[k] = in[k * n + i] / ORDER;
    for (int s = 0; s < times; ++s) {
#pragma unroll
        for (int k = 0; k < ORDER * ORDER; ++k) {
            square[k] = 0;
#pragma unroll
            for (int j = 0; j < ORDER; ++j) square[k] += m[k / ORDER * ORDER + j] * m[j * ORDER + k % ORDER];
        }
#pragma unroll
        for (int k = 0; k < ORDER * ORDER; ++k) m[k] = square[k];
    }
#pragma unroll
    for (int k = 0; k < ORDER * ORDER; ++k) out[k * n + i] = m[k];
}

// A thread makes TAPS outputs of a filter of TAPS taps.
__global__ void filter_window(const float* in, const float* taps, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float window[2 * TAPS], sums[TAPS] = {};
#pragma unroll
    for (int k = 0; k < 2 * TAPS - 1; ++k) window[k] = in[k * n + i];
#pragma unroll
    for (int j = 0; j < TAPS; ++j)
#pragma unroll
        for (int k = 0; k < TAPS; ++k) sums[k] += taps[j] * window[k + j];
#pragma unroll
    for (int k = 0; k < TAPS; ++k) out[k * n + i] = sums[k];
}

__global__ void stir_words(const unsigned* in, unsigned* out, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    unsigned word[SIZE], digest = 0;
#pragma unroll
    for (int k = 0; k < SIZE; ++k) word[k] = in[k * n + i];
    for (int r = 0; r < rounds; ++r)
#pragma unroll
        for (int k = 0; k < SIZE; ++k) {
            unsigned mixed = word[(k + 1) % SIZE] ^ word[(k + 9) % SIZE];
            word[k] += (mixed << 7 | mixed >> 25) + word[(k + SIZE - 2) % SIZE];
        }
#pragma unroll
    for (int k = 0; k < SIZE; ++k) digest ^= word[k];
    out[i] = digest;
}

// The classical Runge-Kutta method, for a ring of coupled variables.
__global__ void ring_runge_kutta(const float* in, float* out, float dt, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float x[VARIABLES], trial[VARIABLES], slope[VARIABLES], change[VARIABLES];
#pragma unroll
    for (int k = 0; k < VARIABLES; ++k) x[k] = in[k * n + i];
    for (int s = 0; s < steps; ++s) {
#pragma unroll
        for (int stage = 0; stage < 4; ++stage) {
#pragma unroll
            for (int k = 0; k < VARIABLES; ++k) trial[k] = stage ? x[k] + (stage == 3 ? dt : dt / 2) * slope[k] : x[k];
#pragma unroll
            for (int k = 0; k < VARIABLES; ++k) {
                slope[k] = (trial[(k + 1) % VARIABLES] - trial[(k + VARIABLES - 2) % VARIABLES]) * trial[(k + VARIABLES - 1) % VARIABLES] - trial[k] + 8;
                change[k] = (stage ? change[k] : 0) + (stage % 3 ? 2 : 1) * slope[k];
            }
        }
#pragma unroll
        for (int k = 0; k < VARIABLES; ++k) x[k] += dt / 6 * change[k];
    }
#pragma unroll
    for (int k = 0; k < VARIABLES; ++k) out[k * n + i] = x[k];
}
