// Three chains that have nothing to do with each other. REAL is float or double.
__global__ void mix(float* out, REAL a, unsigned key, int steps) {
    REAL x = threadIdx.x;
    unsigned bits = threadIdx.x;
    float angle = threadIdx.x;
    for (int done = 0; done < steps; done += 8)
#pragma unroll
        for (int step = 0; step < 8; ++step) {
            for (int i = 0; i < FMAS; ++i) x = x * a + REAL(0.5);
            for (int i = 0; i < INTS; i += 2) bits = (bits >> 3) ^ (bits | key);
            for (int i = 0; i < SINES; ++i) angle = __sinf(angle);
        }
    out[blockIdx.x * blockDim.x + threadIdx.x] = x + bits + angle;
}
