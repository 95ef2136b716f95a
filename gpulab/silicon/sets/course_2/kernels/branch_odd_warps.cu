__global__ void branch(float* out, int a_steps, int b_steps) {
    int tid = blockIdx.x * blockDim.x + threadIdx.x;
    float x = tid * 1e-6f;
    if ((tid / 32) % 2 == 0) {
        for (int s = 0; s < a_steps; ++s) x = x * 0.5f + 1.0f;  // path A
    } else {
        for (int s = 0; s < b_steps; ++s) x = 0.25f - x * x;    // path B
    }
    out[tid] = x;
}
