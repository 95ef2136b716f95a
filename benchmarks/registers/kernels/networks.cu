// The layers of neural networks.

//// softmax_in_registers  EACH=4|8|16|32|48  THREADS=128|256
__global__ void KERNEL(const float* in, float* out, int width) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float v[EACH], top = -1e30f, sum = 0;
    for (int k = 0; k < EACH; ++k) top = fmaxf(top, v[k] = in[row * width + lane + 32 * k]);
    for (int gap = 16; gap; gap /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, gap));
    for (int k = 0; k < EACH; ++k) sum += v[k] = expf(v[k] - top);
    for (int gap = 16; gap; gap /= 2) sum += __shfl_xor_sync(~0u, sum, gap);
    float scale = 1 / sum;
    for (int k = 0; k < EACH; ++k) out[row * width + lane + 32 * k] = v[k] * scale;
}

//// softmax_in_passes  REAL=float|double  THREADS=128|256
__global__ void KERNEL(const REAL* in, REAL* out, int rows, int width) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    in += row * width, out += row * width;
    REAL top = in[0], sum = 0;
    for (int j = 1; j < width; ++j) top = fmax(top, in[j]);
    for (int j = 0; j < width; ++j) sum += out[j] = exp(in[j] - top);
    for (int j = 0; j < width; ++j) out[j] /= sum;
}

//// layer_norm  held_out  EACH=1|2|4|8|12  THREADS=128|256
__global__ void KERNEL(const float4* in, const float4* gain, float4* out, int width) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float4 v[EACH];
    float sum = 0, squares = 0;
    for (int k = 0; k < EACH; ++k) {
        v[k] = in[row * width + lane + 32 * k];
        sum += v[k].x + v[k].y + v[k].z + v[k].w;
        squares += v[k].x * v[k].x + v[k].y * v[k].y + v[k].z * v[k].z + v[k].w * v[k].w;
    }
    for (int gap = 16; gap; gap /= 2)
        sum += __shfl_xor_sync(~0u, sum, gap), squares += __shfl_xor_sync(~0u, squares, gap);
    float mean = sum / (128 * EACH), scale = rsqrtf(squares / (128 * EACH) - mean * mean + 1e-5f);
    for (int k = 0; k < EACH; ++k) {
        float4 g = gain[lane + 32 * k];
        out[row * width + lane + 32 * k] = make_float4((v[k].x - mean) * scale * g.x, (v[k].y - mean) * scale * g.y,
                                                       (v[k].z - mean) * scale * g.z, (v[k].w - mean) * scale * g.w);
    }
}

//// layer_norm_backward  REAL=float|double  THREADS=128|256
__global__ void KERNEL(REAL* d_in, REAL* d_gain, const REAL* d_out, const REAL* in, const REAL* gain, const REAL* means,
                       const REAL* scales, int width) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    d_in += row * width, d_out += row * width, in += row * width;
    REAL mean = means[row], scale = scales[row], plain = 0, weighted = 0;
    for (int j = lane; j < width; j += 32) {
        plain += gain[j] * d_out[j];
        weighted += gain[j] * d_out[j] * (in[j] - mean) * scale;
    }
    for (int gap = 16; gap; gap /= 2)
        plain += __shfl_xor_sync(~0u, plain, gap), weighted += __shfl_xor_sync(~0u, weighted, gap);
    plain /= width, weighted /= width;
    for (int j = lane; j < width; j += 32) {
        REAL normal = (in[j] - mean) * scale;
        atomicAdd(&d_gain[j], normal * d_out[j]);
        d_in[j] += (gain[j] * d_out[j] - plain - normal * weighted) * scale;
    }
}

//// attention  HEAD=8|16|32|64  THREADS=64|128|256
__global__ void KERNEL(const float* q, const float* k, const float* v, float* out, int length) {
    __shared__ float keys[32][HEAD], values[32][HEAD];
    int row = blockIdx.x * THREADS + threadIdx.x;
    float query[HEAD], sums[HEAD] = {}, top = -1e30f, total = 0;
    for (int d = 0; d < HEAD; ++d) query[d] = q[row * HEAD + d];
    for (int at = 0; at < length; at += 32) {
        for (int i = threadIdx.x; i < 32 * HEAD; i += THREADS)
            keys[i / HEAD][i % HEAD] = k[at * HEAD + i], values[i / HEAD][i % HEAD] = v[at * HEAD + i];
        __syncthreads();
#pragma unroll 1
        for (int j = 0; j < 32; ++j) {
            float score = 0;
            for (int d = 0; d < HEAD; ++d) score += query[d] * keys[j][d];
            float next = fmaxf(top, score), fade = __expf(top - next), weight = __expf(score - next);
            total = total * fade + weight, top = next;
            for (int d = 0; d < HEAD; ++d) sums[d] = sums[d] * fade + weight * values[j][d];
        }
        __syncthreads();
    }
    float scale = 1 / total;
    for (int d = 0; d < HEAD; ++d) out[row * HEAD + d] = sums[d] * scale;
}

//// attention_scores  held_out  REAL=float|double  THREADS=256|512
__global__ void KERNEL(REAL* scores, const REAL* qkv, int batch, int length, int width, int heads) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= batch * heads * length * length) return;
    int key = i % length, query = i / length % length, head = i / (length * length) % heads;
    int sample = i / (heads * length * length), size = width / heads;
    const REAL* q = qkv + (sample * length + query) * 3 * width + head * size;
    const REAL* k = qkv + (sample * length + key) * 3 * width + head * size + width;
    REAL sum = 0;
    for (int d = 0; d < size && key <= query; ++d) sum += q[d] * k[d];
    scores[i] = sum / sqrt((REAL)size);
}

//// gelu_backward  REAL=float|double  EACH=1|4|8  THREADS=256
__global__ void KERNEL(const REAL* __restrict__ x, const REAL* __restrict__ d_out, REAL* __restrict__ d_in) {
    int first = blockIdx.x * THREADS * EACH + threadIdx.x;
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
        REAL v = x[first + k * THREADS], t = tanh(REAL(0.79788456) * (v + REAL(0.044715) * v * v * v));
        REAL slope = (1 + t) / 2 + v / 2 * (1 - t * t) * REAL(0.79788456) * (1 + REAL(0.134145) * v * v);
        d_in[first + k * THREADS] = slope * d_out[first + k * THREADS];
    }
}

//// adam  held_out  REAL=float|double  THREADS=256|512
__global__ void KERNEL(REAL* weights, const REAL* slopes, REAL* m, REAL* v, long n, REAL rate, REAL b1, REAL b2, int t) {
    REAL c1 = 1 - pow(b1, (REAL)t), c2 = 1 - pow(b2, (REAL)t);
    for (long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        m[i] = b1 * m[i] + (1 - b1) * slopes[i];
        v[i] = b2 * v[i] + (1 - b2) * slopes[i] * slopes[i];
        weights[i] -= rate * m[i] / c1 / (sqrt(v[i] / c2) + REAL(1e-8));
    }
}

//// convolution_layer  MAPS=1|4|8|16  K=3|5  THREADS=256
__global__ void KERNEL(const float* in, const float* weights, float* out, int channels, int height, int width) {
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    if (x >= width - K || y >= height - K) return;
    float sums[MAPS] = {};
    for (int c = 0; c < channels; ++c)
        for (int p = 0; p < K; ++p)
            for (int q = 0; q < K; ++q)
                for (int m = 0; m < MAPS; ++m)
                    sums[m] += in[(c * height + y + p) * width + x + q] * weights[((c * K + p) * K + q) * MAPS + m];
    for (int m = 0; m < MAPS; ++m) out[(m * height + y) * width + x] = fmaxf(sums[m], 0);
}

//// tiny_network  held_out  WIDTH=8|12|16|24  THREADS=128|256
__global__ void KERNEL(const float* weights, float* data, int n, int layers) {
    extern __shared__ float w[];
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = threadIdx.x; i < layers * WIDTH * WIDTH; i += blockDim.x) w[i] = weights[i];
    __syncthreads();
    float now[WIDTH], next[WIDTH];
    for (int i = 0; i < WIDTH; ++i) now[i] = data[i * n + t];
    for (int layer = 0; layer < layers; ++layer) {
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
            next[i] = 0;
            for (int j = 0; j < WIDTH; ++j) next[i] += w[(layer * WIDTH + i) * WIDTH + j] * now[j];
        }
        for (int i = 0; i < WIDTH; ++i) now[i] = fmaxf(next[i], 0);
    }
    for (int i = 0; i < WIDTH; ++i) data[i * n + t] = now[i];
}
