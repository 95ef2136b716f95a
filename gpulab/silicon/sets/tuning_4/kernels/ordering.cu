// Sorting and searching.
#ifndef LETTERS
#define LETTERS 32
#endif

// A block sorts one key for each thread. In each round, a key finds its place by searching the other run.
__global__ void merge_sort_block(const int* in, int* out) {
    extern __shared__ int keys[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    keys[t] = in[i];
    for (int run = 1; run < blockDim.x; run *= 2) {
        __syncthreads();
        int key = keys[t], pair = t & ~(2 * run - 1);
        bool second = t & run;
        int other = second ? pair : pair + run, low = 0, high = run;
        while (low < high) {
            int middle = (low + high) / 2, seen = keys[other + middle];
            if (seen < key || (second && seen == key)) low = middle + 1;
            else high = middle;
        }
        __syncthreads();
        keys[pair + (t & (run - 1)) + low] = key;
    }
    __syncthreads();
    out[i] = keys[t];
}

__global__ void count_matches(const unsigned char* text, const unsigned char* pattern, int* matches, int length,
                              int n) {
    int start = blockIdx.x * blockDim.x + threadIdx.x;
    if (start > n - length) return;
    int same = 0;
    while (same < length && text[start + same] == pattern[same]) ++same;
    if (same == length) atomicAdd(matches, 1);
}

// The edit distance from one query to each word of LETTERS letters. A thread keeps one row of the table.
__global__ void edit_distances(const unsigned char* words, const unsigned char* query, int* distance, int length,
                               int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int word[LETTERS], row[LETTERS];
#pragma unroll
    for (int j = 0; j < LETTERS; ++j) {
        word[j] = words[j * n + i];
        row[j] = j + 1;
    }
    for (int q = 0; q < length; ++q) {
        int letter = query[q], diagonal = q, before = q + 1;
#pragma unroll
        for (int j = 0; j < LETTERS; ++j) {
            before = min(min(before, row[j]) + 1, diagonal + (word[j] != letter));
            diagonal = row[j];
            row[j] = before;
        }
    }
    distance[i] = row[LETTERS - 1];
}

// Each sample walks down every tree of a forest. The trees are complete, and stored level by level.
__global__ void forest_predict(const float* samples, const int* feature, const float* threshold, float* score,
                               int trees, int depth, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0;
    for (int tree = 0; tree < trees; ++tree) {
        int root = tree << (depth + 1), node = 1;
        for (int level = 0; level < depth; ++level)
            node = 2 * node + (samples[16 * i + feature[root + node]] > threshold[root + node]);
        sum += threshold[root + node];
    }
    score[i] = sum / trees;
}
