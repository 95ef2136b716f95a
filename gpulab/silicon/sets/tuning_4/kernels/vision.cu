// Images.
__global__ void bilateral_filter(const float* in, float* out, int radius, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float centre = in[y * width + x], sum = 0, weights = 0;
    for (int dy = -radius; dy <= radius; ++dy)
        for (int dx = -radius; dx <= radius; ++dx) {
            float value = in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
            float weight = __expf(-0.1f * (dx * dx + dy * dy) - 8.0f * (value - centre) * (value - centre));
            sum += weight * value;
            weights += weight;
        }
    out[y * width + x] = sum / weights;
}

// A thread takes the Walsh-Hadamard transform of one patch of 8 x 8 pixels.
__global__ void hadamard_patches(const float* in, float* out, int n) {
    int left = 8 * (blockIdx.x * blockDim.x + threadIdx.x);
    int top = 8 * (blockIdx.y * blockDim.y + threadIdx.y);
    if (left >= n || top >= n) return;
    float patch[64];
#pragma unroll
    for (int i = 0; i < 64; ++i) patch[i] = in[(top + i / 8) * n + left + i % 8];
#pragma unroll
    for (int stage = 0; stage < 6; ++stage)
#pragma unroll
        for (int i = 0; i < 64; ++i) {
            int partner = i ^ (1 << stage);
            if (partner < i) continue;
            float a = patch[i], b = patch[partner];
            patch[i] = a + b;
            patch[partner] = a - b;
        }
#pragma unroll
    for (int i = 0; i < 64; ++i) out[(top + i / 8) * n + left + i % 8] = 0.125f * patch[i];
}

// The shift at which the 5 x 5 windows of two views differ least.
__global__ void stereo_disparity(const unsigned char* left, const unsigned char* right, unsigned char* disparity,
                                 int shifts, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < shifts + 2 || y < 2 || x >= width - 2 || y >= height - 2) return;
    int least = 1 << 30, best = 0;
    for (int shift = 0; shift < shifts; ++shift) {
        int cost = 0;
        for (int dy = -2; dy <= 2; ++dy)
            for (int dx = -2; dx <= 2; ++dx) {
                int at = (y + dy) * width + x + dx;
                cost += abs(left[at] - right[at - shift]);
            }
        if (cost < least) {
            least = cost;
            best = shift;
        }
    }
    disparity[y * width + x] = best;
}

// Parallel rays along z. A sphere is its centre and a size.
__global__ void trace_spheres(const float4* spheres, const float* colours, uchar4* image, int count, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    float u = (float)x / n, v = (float)y / n, nearest = -1e30f, red = 0, green = 0, blue = 0;
    for (int s = 0; s < count; ++s) {
        float4 sphere = spheres[s];
        float dx = u - sphere.x, dy = v - sphere.y, radius = 0.02f + 0.1f * sphere.w;
        float inside = radius * radius - dx * dx - dy * dy;
        if (inside <= 0) continue;
        float dz = sqrtf(inside);
        if (sphere.z + dz > nearest) {
            nearest = sphere.z + dz;
            float light = 255 * dz / radius;
            red = light * colours[3 * s];
            green = light * colours[3 * s + 1];
            blue = light * colours[3 * s + 2];
        }
    }
    image[y * n + x] = make_uchar4(red, green, blue, 255);
}
