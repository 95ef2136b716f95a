__global__ void settle(float* x, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i];
    for (int s = 0; s < steps; s++) value = 0.5f * value + 1.0f;
    x[i] = value;
}
