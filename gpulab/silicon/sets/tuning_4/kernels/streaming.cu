// One element for each thread.
__global__ void adam_step(float* weight, const float* gradient, float* mean, float* square, float rate, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float g = gradient[i];
    float m = 0.9f * mean[i] + 0.1f * g;
    float v = 0.999f * square[i] + 0.001f * g * g;
    mean[i] = m;
    square[i] = v;
    weight[i] -= rate * m / (sqrtf(v) + 1e-8f);
}

__global__ void complex_product(const float2* a, const float2* b, float2* c, float scale, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        float2 p = a[i], q = b[i];
        c[i] = make_float2(scale * (p.x * q.x - p.y * q.y), scale * (p.x * q.y + p.y * q.x));
    }
}

// Pixels are three bytes each.
__global__ void alpha_blend(const unsigned char* front, const unsigned char* back, const unsigned char* alpha,
                            unsigned char* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int pixel = y * width + x, a = alpha[pixel];
    for (int at = 3 * pixel; at < 3 * pixel + 3; ++at) out[at] = (a * front[at] + (255 - a) * back[at]) / 255;
}
