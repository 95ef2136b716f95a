// Images.
#ifndef TILE
#define TILE 16
#endif

__device__ unsigned char clip(int x) { return min(max(x, 0), 255); }

// A video frame, whose two colour planes have half the resolution, to RGBA.
__global__ void yuv420_to_rgba(const unsigned char* luma, const unsigned char* blue, const unsigned char* red,
                               uchar4* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int coarse = y / 2 * (width / 2) + x / 2;
    int l = 298 * (luma[y * width + x] - 16) + 128, u = blue[coarse] - 128, v = red[coarse] - 128;
    out[y * width + x] =
        make_uchar4(clip((l + 409 * v) >> 8), clip((l - 100 * u - 208 * v) >> 8), clip((l + 516 * u) >> 8), 255);
}

// Harris's corner response over 5 x 5 windows. A block first puts the gradients of its tile in shared memory.
__global__ void harris_corners(const unsigned char* image, float* response, int side) {
    __shared__ float across[TILE + 4][TILE + 4], down[TILE + 4][TILE + 4];
    int tx = threadIdx.x, ty = threadIdx.y, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    for (int i = ty; i < TILE + 4; i += TILE)
        for (int j = tx; j < TILE + 4; j += TILE) {
            int at = min(max(top + i - 2, 1), side - 2) * side + min(max(left + j - 2, 1), side - 2);
            across[i][j] = (image[at + 1] - image[at - 1]) * (1.0f / 510);
            down[i][j] = (image[at + side] - image[at - side]) * (1.0f / 510);
        }
    __syncthreads();
    float xx = 0, xy = 0, yy = 0;
    for (int i = 0; i < 5; ++i)
        for (int j = 0; j < 5; ++j) {
            float gx = across[ty + i][tx + j], gy = down[ty + i][tx + j];
            xx += gx * gx, xy += gx * gy, yy += gy * gy;
        }
    response[(top + ty) * side + left + tx] = xx * yy - xy * xy - 0.04f * (xx + yy) * (xx + yy);
}

// Tomography: each pixel adds up what the detector saw of it from every angle.
__global__ void back_project(const float* sinogram, float* image, int angles, int detectors, int side) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= side || y >= side) return;
    float step = 3.14159265f / angles, sum = 0;
    for (int a = 0; a < angles; ++a) {
        float place = (x - side / 2) * __cosf(a * step) + (y - side / 2) * __sinf(a * step) + detectors / 2;
        int bin = (int)floorf(place);
        if (bin < 0 || bin >= detectors - 1) continue;
        float part = place - bin;
        sum += (1 - part) * sinogram[a * detectors + bin] + part * sinogram[a * detectors + bin + 1];
    }
    image[y * side + x] = sum * step;
}

// Hough's transform. A block takes one angle, and counts the edge points' votes for each distance in shared memory.
__global__ void hough_lines(const short2* points, int* votes, int bins, int n) {
    extern __shared__ int counts[];
    for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();
    float angle = 3.14159265f * blockIdx.x / gridDim.x, c = cosf(angle), s = sinf(angle);
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        short2 p = points[i];
        int bin = __float2int_rn(p.x * c + p.y * s) + bins / 2;
        if (bin >= 0 && bin < bins) atomicAdd(&counts[bin], 1);
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) votes[blockIdx.x * bins + bin] = counts[bin];
}
