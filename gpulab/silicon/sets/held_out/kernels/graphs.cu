// Sparse matrices and graphs.

// A score for each edge, the dot product of its ends' features: a sampled dense product, with a warp for each edge.
__global__ void edge_scores(const int* targets, const float* features, float* scores, int degree, int width,
                            int edges) {
    int edge = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (edge >= edges) return;
    const float* from = features + edge / degree * width;
    const float* to = features + targets[edge] * width;
    float sum = 0;
    for (int k = lane; k < width; k += 32) sum += from[k] * to[k];
    for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(0xffffffff, sum, offset);
    if (lane == 0) scores[edge] = sum;
}

// One round of Bellman and Ford's algorithm, with a thread for each edge.
__global__ void relax_edges(const int* sources, const int* targets, const int* weights, const int* distance, int* next,
                            int edges) {
    int edge = blockIdx.x * blockDim.x + threadIdx.x;
    if (edge >= edges) return;
    int target = targets[edge], offer = distance[sources[edge]] + weights[edge];
    if (offer < distance[target]) atomicMin(&next[target], offer);
}

// A round of greedy colouring: each vertex proposes the first colour that none of its neighbours has.
__global__ void first_free_colour(const int* degrees, const int* neighbours, const int* colours, int* proposed,
                                  int slots, int n) {
    int vertex = blockIdx.x * blockDim.x + threadIdx.x;
    if (vertex >= n) return;
    unsigned long long taken = 0;
    for (int k = 0; k < degrees[vertex]; ++k) taken |= 1ull << colours[neighbours[vertex * slots + k]];
    proposed[vertex] = __ffsll(~taken) - 1;
}
