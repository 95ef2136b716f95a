// Kernels of the kind that courses set. All are correct: test_course_kernels.py has their answers.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/atomic>
#include <mma.h>

namespace cg = cooperative_groups;
using namespace nvcuda;
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void double_buffered_product(const float* a, const float* b, float* c, int n) {
    __shared__ float left[2][8][8], right[2][8][8];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 8 + y, column = blockIdx.x * 8 + x;
    float sum = 0;
    for (int part = 0; part * 8 < n; part++) {
        left[part & 1][y][x] = row < n && part * 8 + x < n ? a[row * n + part * 8 + x] : 0;
        right[part & 1][y][x] = column < n && part * 8 + y < n ? b[(part * 8 + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < 8; k++) sum += left[part & 1][y][k] * right[part & 1][k][x];
    }
    if (row < n && column < n) c[row * n + column] = sum;
}

template <class T, class Sum, int M, int N, class Layout>
__global__ void tensor_product(const T* a, const T* b, Sum* c) {
    __shared__ __align__(32) Sum staged[M * N];
    wmma::fragment<wmma::matrix_a, M, N, 16, T, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, M, N, 16, T, Layout> right;
    wmma::fragment<wmma::accumulator, M, N, 16, Sum> sum;
    constexpr bool by_rows = __is_same(Layout, wmma::row_major);
    wmma::fill_fragment(sum, 1);
    for (int k = 0; k < 32; k += 16) {
        wmma::load_matrix_sync(left, a + k, 32);
        wmma::load_matrix_sync(right, b + (by_rows ? k * N : k), by_rows ? N : 32);
        wmma::mma_sync(sum, left, right, sum);
    }
    for (int i = 0; i < sum.num_elements; i++) sum.x[i] += sum.x[i];
    wmma::store_matrix_sync(staged, sum, N, wmma::mem_row_major);
    for (int i = threadIdx.x; i < M * N; i += 32) c[i] = staged[i];
}

__global__ void work_efficient_scan(int* data) {
    extern __shared__ int tree[];
    int t = threadIdx.x, n = 2 * blockDim.x, offset = 1;
    tree[2 * t] = data[2 * t], tree[2 * t + 1] = data[2 * t + 1];
    for (int d = n / 2; d > 0; d /= 2, offset *= 2) {
        __syncthreads();
        if (t < d) tree[offset * (2 * t + 2) - 1] += tree[offset * (2 * t + 1) - 1];
    }
    if (t == 0) tree[n - 1] = 0;
    for (int d = 1; d < n; d *= 2) {
        offset /= 2;
        __syncthreads();
        if (t < d) {
            int i = offset * (2 * t + 1) - 1, j = i + offset, left = tree[i];
            tree[i] = tree[j], tree[j] += left;
        }
    }
    __syncthreads();
    data[2 * t] = tree[2 * t], data[2 * t + 1] = tree[2 * t + 1];
}

// Each block waits for the one before it.
__global__ void chained_scan(int* data, volatile int* totals, int* flags, int* next_block) {
    __shared__ int s[64], block, before;
    int t = threadIdx.x;
    if (t == 0) block = atomicAdd(next_block, 1);
    __syncthreads();
    s[t] = data[block * 64 + t];
    for (int gap = 1; gap < 64; gap *= 2) {
        __syncthreads();
        int left = t >= gap ? s[t - gap] : 0;
        __syncthreads();
        s[t] += left;
    }
    __syncthreads();
    if (t == 0) {
        while (block > 0 && atomicAdd(&flags[block], 0) == 0) {}
        before = totals[block];
        totals[block + 1] = before + s[63];
        __threadfence();
        atomicAdd(&flags[block + 1], 1);
    }
    __syncthreads();
    data[block * 64 + t] = s[t] + before;
}

__device__ unsigned tickets;
__global__ void last_block_adds_up(const int* in, int* partial, int* total) {
    __shared__ int s[64];
    __shared__ bool is_last;
    int t = threadIdx.x;
    s[t] = in[THREAD];
    __syncthreads();
    if (t < 32) {
        for (int gap = 32; gap > 0; gap /= 2) {
            int other = s[t + gap];
            __syncwarp();
            s[t] += other;
            __syncwarp();
        }
    }
    if (t == 0) {
        partial[blockIdx.x] = s[0];
        __threadfence();
        is_last = atomicInc(&tickets, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last) return;
    for (int b = t; b < gridDim.x; b += 64) atomicAdd(total, partial[b]);
    if (t == 0) tickets = 0;
}

__global__ void every_thread_takes_a_lock(int* lock, int* total) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    *total += THREAD;
    __threadfence();
    atomicExch(lock, 0);
}

__global__ void lock_inside_the_loop(int* lock, int* total) {
    for (bool done = false; !done;) {
        if (atomicExch(lock, 1) == 0) {
            *total += THREAD;
            __threadfence();
            *lock = 0;
            done = true;
        }
    }
}

__global__ void ticket_lock(int* counters, int* total) {
    cuda::atomic_ref<int, cuda::thread_scope_device> next(counters[0]), serving(counters[1]);
    int mine = next.fetch_add(1, cuda::memory_order_relaxed);
    while (serving.load(cuda::memory_order_acquire) != mine) __nanosleep(20);
    *total += THREAD;
    serving.store(mine + 1, cuda::memory_order_release);
}

// The first warp consumes what the second produces, so running them in order would never end.
__global__ void producer_and_consumer(int* out) {
    __shared__ int box[32];
    __shared__ volatile int filled, emptied;
    int lane = threadIdx.x % 32, sum = 0;
    if (threadIdx.x == 0) filled = emptied = 0;
    __syncthreads();
    for (int round = 0; round < 5; round++) {
        if (threadIdx.x < 32) {
            while (filled <= round) {}
            sum += box[31 - lane];
            __syncwarp();
            __threadfence_block();
            if (lane == 0) emptied = round + 1;
        } else {
            while (emptied < round) {}
            box[lane] = lane * round;
            __threadfence_block();
            __syncwarp();
            if (lane == 0) filled = round + 1;
        }
    }
    if (threadIdx.x < 32) out[lane] = sum;
}

__global__ void barrier_across_the_grid(int* data, int* arrived) {
    int n = gridDim.x * blockDim.x;
    for (int phase = 1; phase <= 6; phase++) {
        int* from = data + (phase & 1 ? 0 : n);
        (phase & 1 ? data + n : data)[THREAD] = from[(THREAD + 50) % n];
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicAdd(arrived, 1);
            while (*(volatile int*)arrived < phase * gridDim.x) {}
        }
        __syncthreads();
    }
}

__global__ void largest_by_retrying(const float* in, float* largest) {
    int old = *(int*)largest, assumed;
    do {
        assumed = old;
        old = atomicCAS((int*)largest, assumed, __float_as_int(fmaxf(in[THREAD], __int_as_float(assumed))));
    } while (old != assumed);
}

__global__ void hash_insert(const int* keys, int* table, int slots) {
    for (int key = keys[THREAD], slot = key % slots;; slot = (slot + 1) % slots) {
        int found = atomicCAS(&table[slot], -1, key);
        if (found == -1 || found == key) return;
    }
}

__global__ void private_histogram(const unsigned char* text, int n, unsigned* bins) {
    __shared__ unsigned mine[256];
    for (int b = threadIdx.x; b < 256; b += blockDim.x) mine[b] = 0;
    __syncthreads();
    for (int i = THREAD; i < n; i += gridDim.x * blockDim.x) atomicAdd(&mine[text[i]], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < 256; b += blockDim.x) atomicAdd(&bins[b], mine[b]);
}

__global__ void keep_positive(const int* in, int* out, int* count) {
    if (in[THREAD] <= 0) return;
    auto active = cg::coalesced_threads();
    int first = active.thread_rank() == 0 ? atomicAdd(count, active.size()) : 0;
    out[active.shfl(first, 0) + active.thread_rank()] = in[THREAD];
}

__global__ void bitonic_sort(short* data) {
    __shared__ short s[128];
    int t = threadIdx.x;
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, s, data, sizeof s);
    cg::wait(block);
    for (int run = 2; run <= 128; run *= 2)
        for (int gap = run / 2; gap > 0; gap /= 2) {
            int other = t ^ gap;
            if (other > t && (s[t] > s[other]) == !(t & run)) { short x = s[t]; s[t] = s[other]; s[other] = x; }
            block.sync();
        }
    data[t] = s[t];
}

__global__ void sums_by_tile(const int* in, int* out) {
    __shared__ int s[64];
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    int t = threadIdx.x;
    s[t] = in[t];
    for (int gap = 4; gap > 0; gap /= 2) {
        tile.sync();
        if (tile.thread_rank() < gap) s[t] += s[t + gap];
    }
    if (tile.thread_rank() == 0) out[t / 8] = s[t];
}

__global__ void softmax_rows(const float* in, float* out, int columns) {
    int row = THREAD / 32, lane = threadIdx.x % 32;
    float top = -INFINITY, sum = 0;
    for (int c = lane; c < columns; c += 32) top = fmaxf(top, in[row * columns + c]);
    for (int gap = 16; gap; gap /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, gap));
    for (int c = lane; c < columns; c += 32) sum += out[row * columns + c] = __expf(in[row * columns + c] - top);
    for (int gap = 16; gap; gap /= 2) sum += __shfl_xor_sync(~0u, sum, gap);
    for (int c = lane; c < columns; c += 32) out[row * columns + c] /= sum;
}

struct Sparse { int rows; const int* starts; const int* columns; const double* values; };
__global__ void sparse_product(Sparse m, const double* x, double* y) {
    if (THREAD >= m.rows) return;
    for (int k = m.starts[THREAD]; k < m.starts[THREAD + 1]; k++) y[THREAD] += m.values[k] * x[m.columns[k]];
}

struct Particle { float3 place; char alive; double mass; };
__global__ void move_particles(Particle* particles, float3 step) {
    Particle p = particles[THREAD];
    if (p.alive) p.place = make_float3(p.place.x + step.x, p.place.y + step.y, p.place.z + step.z), p.mass /= 2;
    particles[THREAD] = p;
}

__global__ void __launch_bounds__(64) blur_bytes(const unsigned char* in, unsigned char* out, int width, int height) {
    __shared__ unsigned char tile[10][10];
    for (int i = threadIdx.y * 8 + threadIdx.x; i < 100; i += 64) {
        int x = blockIdx.x * 8 + i % 10 - 1, y = blockIdx.y * 8 + i / 10 - 1;
        tile[i / 10][i % 10] = in[min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
    }
    __syncthreads();
    int x = blockIdx.x * 8 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y, sum = 0;
    for (int k = 0; k < 9; k++) sum += tile[threadIdx.y + k / 3][threadIdx.x + k % 3];
    if (x < width && y < height) out[y * width + x] = sum / 9;
}
