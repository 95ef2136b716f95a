// Work that is mostly arithmetic.

__global__ void nbody_direct(const double* x, const double* y, const double* z, double* energy, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double sum = 0;
    for (int j = 0; j < n; ++j) {
        double dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
        if (j != i) sum -= 1.0 / sqrt(dx * dx + dy * dy + dz * dz);
    }
    energy[i] = sum;
}

__global__ void haversine(const float* latitude, const float* longitude, float* km, float from_latitude, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float north = sinf((latitude[i] - from_latitude) / 2), east = sinf(longitude[i] / 2);
    float a = north * north + cosf(from_latitude) * cosf(latitude[i]) * east * east;
    km[i] = 12742 * atan2f(sqrtf(a), sqrtf(1 - a));
}

__global__ void monte_carlo_pi(unsigned long long* hits, int throws) {
    unsigned long long state = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned inside = 0;
    for (int k = 0; k < throws; ++k) {
        state = state * 6364136223846793005ull + 1442695040888963407ull;
        float x = (unsigned)(state >> 40) / 16777216.0f;
        state = state * 6364136223846793005ull + 1442695040888963407ull;
        float y = (unsigned)(state >> 40) / 16777216.0f;
        inside += x * x + y * y <= 1.0f;
    }
    atomicAdd(hits, (unsigned long long)inside);
}
