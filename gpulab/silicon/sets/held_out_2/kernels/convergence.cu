// Loops whose length or work cannot be seen from their first trips.

__global__ void cooling_time(const float* start, float* seconds, float rate) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float temperature = 60 + 40 * start[i], time = 0;
    while (temperature > 21) {
        temperature -= rate * (temperature - 20);
        time += 1;
    }
    seconds[i] = time;
}

__global__ void walk_to_the_wall(const int* seeds, int* steps, int wall) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, place = 0, count = 0;
    unsigned bits = seeds[i] | 1;
    while (abs(place) < wall) {
        bits ^= bits << 13;
        bits ^= bits >> 17;
        bits ^= bits << 5;
        place += bits & 256 ? 1 : -1;
        ++count;
    }
    steps[i] = count;
}

__global__ void series_until_small(const float* in, float* out, float least) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = 0.9f + 0.099f * in[i], power = x, sum = 0;
    for (int k = 1; power > least * k; ++k) {
        sum += __fdividef(power, k);
        power *= x;
    }
    out[i] = sum;
}

// The early steps explore, which costs more than the later ones.
__global__ void anneal(const float* in, float* out, int hot_steps, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i];
    for (int s = 0; s < steps; ++s) {
        if (s < hot_steps) x += 0.1f * cosf(7 * x + s) * expf(-0.001f * s);
        x -= 0.01f * x * (x * x - 1);
    }
    out[i] = x;
}

__global__ void first_match(const int* keys, const int* wanted, int* places, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, key = wanted[i], place = 0;
    while (place < count && keys[place] != key) ++place;
    places[i] = place;
}
