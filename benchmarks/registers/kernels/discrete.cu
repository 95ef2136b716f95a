// Sorting, hashing, searching and counting.

//// sorting_network  N=8|16|32  REAL=int|float  THREADS=128|256
__global__ void KERNEL(REAL* keys, int n) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    REAL v[N];
    for (int i = 0; i < N; ++i) v[i] = keys[i * n + t];
#pragma unroll
    for (int gap = N / 2; gap; gap /= 2)
#pragma unroll
        for (int i = 0; i < N; ++i)
            if ((i ^ gap) > i) {
                REAL low = min(v[i], v[i ^ gap]);
                v[i ^ gap] = max(v[i], v[i ^ gap]), v[i] = low;
            }
    for (int i = 0; i < N; ++i) keys[i * n + t] = v[i];
}

//// mixing_rounds  WORD=unsigned|size_t  N=8|16|32|48  THREADS=128|256
__global__ void KERNEL(WORD* blocks, int rounds) {
    WORD* own = blocks + (size_t)(blockIdx.x * blockDim.x + threadIdx.x) * N;
    WORD v[N];
    for (int i = 0; i < N; ++i) v[i] = own[i];
    for (int r = 0; r < rounds; ++r) {
#pragma unroll
        for (int i = 0; i < N; ++i) {
            WORD mixed = v[(i + 5) % N] ^ (v[i] += v[(i + 1) % N]);
            v[(i + 5) % N] = mixed << 7 | mixed >> (8 * sizeof(WORD) - 7);
        }
    }
    for (int i = 0; i < N; ++i) own[i] += v[i];
}

//// nearest_centre  DIMS=4|16|32|64  THREADS=128|256
__global__ void KERNEL(const float* points, const float* centres, int* labels, int n, int count) {
    int t = blockIdx.x * blockDim.x + threadIdx.x, best = 0;
    if (t >= n) return;
    float own[DIMS], least = 1e30f;
    for (int d = 0; d < DIMS; ++d) own[d] = points[d * n + t];
    for (int c = 0; c < count; ++c) {
        float square = 0;
        for (int d = 0; d < DIMS; ++d) square += (own[d] - centres[c * DIMS + d]) * (own[d] - centres[c * DIMS + d]);
        if (square < least) least = square, best = c;
    }
    labels[t] = best;
}

//// largest_few  held_out  K=4|12|24|40  THREADS=128|256
__global__ void KERNEL(const float* scores, int* out, int n, int length) {
    int t = blockIdx.x * blockDim.x + threadIdx.x, places[K] = {};
    float best[K] = {};
    for (int j = 0; j < length; ++j) {
        float score = scores[j * n + t];
        int place = j;
#pragma unroll
        for (int k = 0; k < K; ++k)
            if (score > best[k]) {
                float was = best[k];
                int from = places[k];
                best[k] = score, places[k] = place, score = was, place = from;
            }
    }
    for (int k = 0; k < K; ++k) out[k * n + t] = places[k];
}

//// block_scan  REAL=int|double  EACH=1|4|16|32  THREADS=256|512
__global__ void KERNEL(const REAL* in, REAL* out, int n) {
    __shared__ REAL totals[THREADS];
    int first = (blockIdx.x * THREADS + threadIdx.x) * EACH;
    REAL v[EACH], sum = 0;
    for (int k = 0; k < EACH; ++k) v[k] = sum += first + k < n ? in[first + k] : 0;
    totals[threadIdx.x] = sum;
    for (int gap = 1; gap < THREADS; gap *= 2) {
        __syncthreads();
        REAL before = threadIdx.x >= gap ? totals[threadIdx.x - gap] : 0;
        __syncthreads();
        totals[threadIdx.x] += before;
    }
    for (int k = 0; k < EACH; ++k)
        if (first + k < n) out[first + k] = v[k] + totals[threadIdx.x] - sum;
}

//// edit_distance  held_out  N=8|16|32|48  THREADS=128|256
__global__ void KERNEL(const char* words, const char* text, int* out, int n, int length) {
    int t = blockIdx.x * blockDim.x + threadIdx.x, row[N];
    char word[N];
    for (int i = 0; i < N; ++i) word[i] = words[i * n + t], row[i] = i + 1;
    for (int j = 0; j < length; ++j) {
        int diagonal = j, left = j + 1;
#pragma unroll
        for (int i = 0; i < N; ++i) {
            left = min(min(left, row[i]) + 1, diagonal + (word[i] != text[j]));
            diagonal = row[i], row[i] = left;
        }
    }
    out[t] = row[N - 1];
}

//// sparse_rows  REAL=float|double  VECTORS=1|4|8  THREADS=128|256
__global__ void KERNEL(const int* starts, const int* columns, const REAL* values, const REAL* x, REAL* y, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    REAL sums[VECTORS] = {};
    for (int at = starts[row]; at < starts[row + 1]; ++at)
        for (int v = 0; v < VECTORS; ++v) sums[v] += values[at] * x[columns[at] * VECTORS + v];
    for (int v = 0; v < VECTORS; ++v) y[row * VECTORS + v] = sums[v];
}

//// strided_sum  held_out  REAL=float|double|int  EACH=1|4|16  THREADS=256|1024
__global__ void KERNEL(const REAL* a, const REAL* b, REAL* total, int n) {
    __shared__ REAL partial[THREADS];
    REAL sums[EACH] = {};
    for (int i = blockIdx.x * THREADS * EACH + threadIdx.x; i < n; i += gridDim.x * THREADS * EACH)
        for (int k = 0; k < EACH; ++k) sums[k] += a[i + k * THREADS] * b[i + k * THREADS];
    for (int k = 1; k < EACH; ++k) sums[0] += sums[k];
    partial[threadIdx.x] = sums[0];
    for (int gap = THREADS / 2; gap; gap /= 2) {
        __syncthreads();
        if (threadIdx.x < gap) partial[threadIdx.x] += partial[threadIdx.x + gap];
    }
    if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}
