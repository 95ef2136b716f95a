// Steps of a language model.

__global__ void gated_silu(const float4* gates, const float4* values, float4* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 g = gates[i], v = values[i];
    out[i] = make_float4(v.x * g.x / (1 + expf(-g.x)), v.y * g.y / (1 + expf(-g.y)), v.z * g.z / (1 + expf(-g.z)), v.w * g.w / (1 + expf(-g.w)));
}

// Heads have 64 features, which turn in pairs.
__global__ void rotate_positions(const float2* in, float2* out, int tokens) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float angle = i / 32 % tokens * __expf(-0.2878f * (i % 32)), sine, cosine;
    __sincosf(angle, &sine, &cosine);
    float2 x = in[i];
    out[i] = make_float2(x.x * cosine - x.y * sine, x.x * sine + x.y * cosine);
}

// A thread for each feature of each token's output.
__global__ void weigh_values(const float* weights, const float* values, float* out, int tokens) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, d = i % 64, token = i / 64 % tokens, head = i / 64 / tokens;
    float sum = 0;
    for (int earlier = 0; earlier <= token; ++earlier)
        sum += weights[(head * tokens + token) * tokens + earlier] * values[(head * tokens + earlier) * 64 + d];
    out[i] = sum;
}

__global__ void bias_gradient(const float* gradient, float* out, int rows, int width) {
    __shared__ float parts[8][32];
    int column = blockIdx.x * 32 + threadIdx.x;
    float sum = 0;
    for (int row = threadIdx.y; row < rows; row += 8) sum += gradient[row * width + column];
    parts[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y != 0) return;
    for (int k = 1; k < 8; ++k) sum += parts[k][threadIdx.x];
    out[column] = sum;
}

// A warp for each request, whose cache holds `lengths` keys of 64 features.
__global__ void decode_step(const float2* queries, const float2* keys, const int* lengths, float2* out, int room) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, request = i / 32;
    float2 query = queries[i], sum = make_float2(0, 0);
    float total = 1e-9f;
    for (int t = 0; t < lengths[request]; ++t) {
        float2 key = keys[(request * room + t) * 32 + i % 32];
        float score = query.x * key.x + query.y * key.y;
        for (int gap = 16; gap > 0; gap /= 2) score += __shfl_xor_sync(0xffffffff, score, gap);
        float weight = __expf(0.125f * score);
        total += weight;
        sum = make_float2(sum.x + weight * key.x, sum.y + weight * key.y);
    }
    out[i] = make_float2(sum.x / total, sum.y / total);
}

// A block of 256 threads for each row of logits.
__global__ void log_sum_exp(const float* logits, float* out, int words) {
    __shared__ float parts[256];
    int t = threadIdx.x;
    const float* row = logits + blockIdx.x * words;
    float sum = 0;
    for (int k = t; k < words; k += 256) sum += expf(row[k]);
    parts[t] = sum;
    for (int half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (t < half) parts[t] += parts[t + half];
    }
    if (t == 0) out[blockIdx.x] = logf(parts[0]);
}
