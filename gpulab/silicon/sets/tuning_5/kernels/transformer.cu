// The layers of a transformer.
#ifndef HEAD
#define HEAD 64
#endif

__device__ float warp_total(float x) {
    for (int gap = 16; gap > 0; gap /= 2) x += __shfl_xor_sync(0xffffffff, x, gap);
    return x;
}

// A warp for each token.
__global__ void add_and_normalise(const float* x, const float* skip, const float* gain, float* sum, float* out, int width) {
    int first = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * width, lane = threadIdx.x % 32;
    float total = 0, squares = 0;
    for (int k = lane; k < width; k += 32) {
        float value = sum[first + k] = x[first + k] + skip[first + k];
        total += value;
        squares += value * value;
    }
    float mean = warp_total(total) / width, scale = rsqrtf(warp_total(squares) / width - mean * mean + 1e-5f);
    for (int k = lane; k < width; k += 32) out[first + k] = (sum[first + k] - mean) * scale * gain[k];
}

__global__ void bias_and_gelu(const float* in, const float* bias, float* out, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i] + bias[i % width];
    out[i] = 0.5f * x * (1 + tanhf(0.7978846f * (x + 0.044715f * x * x * x)));
}

// A thread for each pair of a query and an earlier key.
__global__ void causal_scores(const float* q, const float* k, float* scores, int tokens) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, key = i % tokens, query = i / tokens % tokens, head = i / tokens / tokens;
    if (key > query) return;
    float sum = 0;
    for (int d = 0; d < HEAD; ++d) sum += q[(head * tokens + query) * HEAD + d] * k[(head * tokens + key) * HEAD + d];
    scores[i] = sum * rsqrtf(HEAD);
}

// A thread for each query, with its sums in registers. Keys and values pass through shared memory, 32 at a time.
__global__ void fused_attention(const float* q, const float* k, const float* v, float* out, int tokens) {
    __shared__ float keys[32 * HEAD], values[32 * HEAD];
    int first = blockIdx.y * tokens * HEAD, own = first + (blockIdx.x * blockDim.x + threadIdx.x) * HEAD;
    float query[HEAD], sums[HEAD] = {}, peak = -1e30f, weights = 0;
#pragma unroll
    for (int d = 0; d < HEAD; ++d) query[d] = q[own + d];
    for (int start = 0; start < tokens; start += 32) {
        __syncthreads();
        for (int at = threadIdx.x; at < 32 * HEAD; at += blockDim.x) {
            keys[at] = k[first + start * HEAD + at];
            values[at] = v[first + start * HEAD + at];
        }
        __syncthreads();
        for (int j = 0; j < 32; ++j) {
            float score = 0;
#pragma unroll
            for (int d = 0; d < HEAD; ++d) score += query[d] * keys[j * HEAD + d];
            float higher = fmaxf(peak, score), fade = __expf(peak - higher), weight = __expf(score - higher);
            peak = higher;
            weights = weights * fade + weight;
#pragma unroll
            for (int d = 0; d < HEAD; ++d) sums[d] = sums[d] * fade + weight * values[j * HEAD + d];
        }
    }
#pragma unroll
    for (int d = 0; d < HEAD; ++d) out[own + d] = sums[d] / weights;
}

__global__ void split_heads(const float* in, float* q, float* k, float* v, int tokens, int heads) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int d = i % HEAD, token = i / HEAD % tokens, head = i / HEAD / tokens % heads, batch = i / HEAD / tokens / heads;
    int at = ((batch * tokens + token) * 3 * heads + head) * HEAD + d;
    q[i] = in[at];
    k[i] = in[at + heads * HEAD];
    v[i] = in[at + 2 * heads * HEAD];
}

__global__ void embedding_gradient(const int* words, const float* gradient, float* table, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&table[words[i / width] * width + i % width], gradient[i]);
}

// A warp for each sequence, of which only the first `lengths` scores count.
__global__ void padded_softmax(const float* scores, const int* lengths, float* out, int width) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32, length = lengths[row];
    float total = 0;
    for (int k = lane; k < length; k += 32) total += expf(scores[row * width + k]);
    total = warp_total(total);
    for (int k = lane; k < width; k += 32) out[row * width + k] = k < length ? expf(scores[row * width + k]) / total : 0;
}
