// Loops that end on data, or whose later trips do other work.

__global__ void half_lives(const float* amounts, int* steps, float kept, float least) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
    for (float amount = 1 + amounts[i]; amount > least; amount *= kept) ++count;
    steps[i] = count;
}

__global__ void damped_fixed_point(const float* in, float* out, float damping, int most) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float target = 1 + 9 * in[i], x = 1;
    for (int s = 0; s < most; ++s) {
        float error = target - x * x;
        if (fabsf(error) < 1e-3f) break;
        x += damping * error;
    }
    out[i] = x;
}

// A list ends at a node whose mark is zero.
__global__ void list_lengths(const int* next, const int* marks, int* lengths, int most) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, node = i, length = 0;
    while (marks[node] != 0 && length < most) {
        node = next[node] ^ (length & 1023);
        ++length;
    }
    lengths[i] = length;
}

// After its warm-up, a chain also takes measurements.
__global__ void warm_up_then_sample(const float* in, float* out, int warm_up, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = 0.1f + 0.8f * in[i], sum = 0;
    for (int s = 0; s < steps; ++s) {
        x = 3.9f * x * (1 - x);
        if (s >= warm_up) sum += logf(fabsf(3.9f - 7.8f * x) + 1e-9f) + sqrtf(x);
    }
    out[i] = sum;
}

__global__ void tries_until_hit(const int* seeds, int* tries, unsigned below) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
    unsigned state = seeds[i];
    do {
        state = state * 1664525u + 1013904223u;
        ++count;
    } while (state >= below);
    tries[i] = count;
}

// Each block of 128 threads relaxes its own rod until nothing moves.
__global__ void relax_until_still(const float* in, float* out, float least) {
    __shared__ float rod[130];
    int t = threadIdx.x + 1, i = blockIdx.x * 128 + threadIdx.x;
    float x = rod[t] = in[i];
    if (t == 1) rod[0] = rod[129] = 0;
    bool moved = true;
    while (__syncthreads_or(moved)) {
        float next = 0.25f * (rod[t - 1] + rod[t + 1]) + 0.5f * x;
        moved = fabsf(next - x) > least;
        __syncthreads();
        rod[t] = x = next;
    }
    out[i] = x;
}

// A trace is written only for the last steps.
__global__ void record_the_end(const float* in, float* history, int steps, int recorded) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    float x = in[i], v = 0;
    for (int s = 0; s < steps; ++s) {
        v -= 0.01f * x;
        x += 0.01f * v;
        if (s >= steps - recorded) history[(s - steps + recorded) * n + i] = x;
    }
}
