// Image kernels.

__global__ void sobel(const unsigned char* in, unsigned char* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    const unsigned char *above = in + (y - 1) * width + x, *here = above + width, *below = here + width;
    float gx = above[1] + 2 * here[1] + below[1] - above[-1] - 2 * here[-1] - below[-1];
    float gy = below[-1] + 2 * below[0] + below[1] - above[-1] - 2 * above[0] - above[1];
    out[y * width + x] = fminf(sqrtf(gx * gx + gy * gy), 255.0f);
}

__global__ void gamma_correct(uchar4* pixels, float gamma, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uchar4 p = pixels[i];
    p.x = 255 * powf(p.x / 255.0f, gamma);
    p.y = 255 * powf(p.y / 255.0f, gamma);
    p.z = 255 * powf(p.z / 255.0f, gamma);
    pixels[i] = p;
}

__constant__ float bell[17] = {1, 2, 4, 8, 14, 21, 28, 33, 35, 33, 28, 21, 14, 8, 4, 2, 1};

__global__ void blur_columns(const float* in, float* out, int n, int radius) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = -radius; k <= radius; ++k) sum += bell[8 + k] * in[min(max(y + k, 0), n - 1) * n + x];
    out[y * n + x] = sum;
}

__global__ void rotate_bilinear(const float* in, float* out, int n, float cosine, float sine) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    float u = (x - n / 2) * cosine - (y - n / 2) * sine + n / 2, v = (x - n / 2) * sine + (y - n / 2) * cosine + n / 2;
    int left = floorf(u), top = floorf(v);
    float value = 0;
    if (left >= 0 && top >= 0 && left < n - 1 && top < n - 1) {
        const float* p = in + top * n + left;
        float a = u - left, b = v - top;
        value = (1 - b) * ((1 - a) * p[0] + a * p[1]) + b * ((1 - a) * p[n] + a * p[n + 1]);
    }
    out[y * n + x] = value;
}
