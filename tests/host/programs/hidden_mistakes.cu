// Mistakes that a GPU may hide, one for each argument, and then correct programs that look like them.
// The line that a report must name ends in a comment with the argument.
#include <assert.h>
#include <cuda_pipeline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Record { char tag; double value; };
struct Scale { float factor; };

__device__ int total;
__device__ int table[4];
__constant__ float weights[2];

__global__ void fill(float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = i;  // malloc_in_elements, malloc_of_the_wrong_type, variable_as_argument, pointer_by_value
}
__global__ void twice(const float* in, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * in[i];  // never_copied, copy_in_elements, unwritten_and_copied_on
}
__global__ void tally(int* bins) { atomicAdd(&bins[threadIdx.x % 4], 1); }  // no_memset, memset_in_elements
__global__ void every_other(float* out, int first) { out[2 * threadIdx.x + first] = 1; }
__global__ void weigh(float* out, int which) { out[threadIdx.x] = weights[which]; }
__global__ void scale(float* out, const Scale& by) { out[threadIdx.x] = by.factor; }  // by_reference
__global__ void record(Record* out) { out[threadIdx.x].tag = 'a', out[threadIdx.x].value = 1; }
__global__ void reverse(const Record* in, Record* out) { out[threadIdx.x] = in[31 - threadIdx.x]; }
__global__ void first_of_four(const float4* in, float* out) {
    float4 four = in[threadIdx.x];
    out[threadIdx.x] = four.x + (threadIdx.x < 31 ? four.w : 0);
}
__global__ void count(int* out, int n) {
    int counts[8];
    for (int k = 0; k < n; k++) counts[k * k % 8]++;  // local_array
    out[threadIdx.x] = counts[n % 8];
}
__global__ void largest(int* out, int n) {
    if (threadIdx.x >= n) return;
    int v = -1 - (int)threadIdx.x;
    for (int gap = 16; gap; gap /= 2) v = max(v, __shfl_down_sync(~0u, v, gap));  // lane_has_left
    if (threadIdx.x == 0) *out = v;
}
__global__ void divide(int* out, int n) { out[threadIdx.x] = 5 / n; }  // division_by_zero
__global__ void show(float x) { printf("%d\n", x); }  // printf_format
__global__ void block_count(int* out) { atomicAdd_block(out, 1); }  // block_atomic
__global__ void exchange(const int* in, int* out, int how) {
    __shared__ int s[64];
    int t = threadIdx.x;
    if (how == 0) { s[t] = t; out[t] = s[63 - t]; }  // shared_race
    if (how == 1) { s[t] = t; int v = __shfl_xor_sync(~0u, t, 1); out[t] = s[t ^ 1] + v; }  // shuffle_for_barrier
    if (how == 2) { __pipeline_memcpy_async(s + t, in + t, 4); __pipeline_commit(); __syncthreads(); __pipeline_wait_prior(0); out[t] = s[63 - t]; }  // barrier_before_wait
    if (how == 3) { if (t < 32) { asm volatile("bar.arrive 1, 64;"); s[t] = t; } else { asm volatile("bar.sync 1, 64;"); out[t] = s[t - 32]; } }  // split_barrier
    if (how == 4) out[t] = __shfl_sync(0xffff, t, 0);  // mask_too_narrow
    if (how == 5) out[0] += t;  // global_race
}

void make(float* p, size_t bytes) { cudaMalloc(&p, bytes); }
void CUDART_CB clear(void* data) { *(float*)data = 0; }

#define WHEN(name) if (strcmp(argv[1], name) == 0)
const cudaMemcpyKind IN = cudaMemcpyHostToDevice, OUT = cudaMemcpyDeviceToHost;

int main(int argc, char** argv) {
    const int n = 1000, bytes = n * sizeof(float);
    float *host = (float*)calloc(n, sizeof(float)), *pinned, *a, *b, *other = NULL, few[10];
    int* numbers;
    cudaStream_t one, two, apart;
    cudaEvent_t event;
    cudaMalloc(&a, bytes);
    cudaMalloc(&b, bytes);
    cudaMalloc(&numbers, 256);
    cudaMallocHost(&pinned, bytes);
    memset(pinned, 0, bytes);
    cudaStreamCreate(&one), cudaStreamCreate(&two), cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
    cudaEventCreate(&event);

    WHEN("no_memset") tally<<<1, 64>>>(numbers), cudaMemcpy(host, numbers, 32, OUT);
    WHEN("memset_in_elements") cudaMalloc(&other, 4), cudaMemset(other, 0, 1), tally<<<1, 1>>>((int*)other);
    WHEN("never_copied") twice<<<4, 256>>>(a, b, n);
    WHEN("copy_in_elements") cudaMemcpy(a, host, n, IN), twice<<<4, 256>>>(a, b, n);
    WHEN("unwritten_and_copied_on") cudaMemset(b, 0, bytes), cudaMemcpy(b, a, bytes, cudaMemcpyDeviceToDevice), twice<<<4, 256>>>(b, b, n);
    WHEN("wrong_pointer_back") fill<<<4, 256>>>(a, n), cudaMemcpy(host, b, bytes, OUT);  // wrong_pointer_back
    WHEN("grid_rounded_down") fill<<<n / 256, 256>>>(a, n), cudaMemcpy(host, a, bytes, OUT);  // grid_rounded_down
    WHEN("partly_written") fill<<<4, 256>>>(a, 900), cudaMemcpy(host, a, bytes, OUT);  // partly_written
    WHEN("local_array") count<<<1, 32>>>(numbers, 20);
    WHEN("lane_has_left") largest<<<1, 32>>>(numbers, 20);
    WHEN("division_by_zero") divide<<<1, 32>>>(numbers, 0);
    WHEN("printf_format") show<<<1, 1>>>(1.5f);
    WHEN("block_atomic") cudaMemset(numbers, 0, 4), block_count<<<8, 64>>>(numbers);
    const char* exchanges[] = {"shared_race", "shuffle_for_barrier", "barrier_before_wait", "split_barrier", "mask_too_narrow", "global_race"};
    for (int how = 0; how < 6; how++) WHEN(exchanges[how]) cudaMemset(a, 0, bytes), exchange<<<1, 64>>>((int*)a, (int*)a + 64, how);

    WHEN("two_streams") cudaMemcpyAsync(a, pinned, bytes, IN, one), twice<<<4, 256, 0, two>>>(a, b, n);  // two_streams
    WHEN("event_too_early") cudaEventRecord(event, one), fill<<<4, 256, 0, one>>>(a, n), cudaStreamWaitEvent(two, event), cudaMemcpyAsync(pinned, a, bytes, OUT, two);  // event_too_early
    WHEN("non_blocking") cudaMemset(numbers, 0, 16), tally<<<1, 64, 0, apart>>>(numbers);  // non_blocking
    WHEN("constant_in_use") weigh<<<1, 32, 0, one>>>(a, 0), cudaMemcpyToSymbolAsync(weights, pinned, 8, 0, IN, two);  // constant_in_use
    WHEN("same_work_twice") fill<<<4, 256, 0, one>>>(a, n), fill<<<4, 256, 0, two>>>(a, n);  // same_work_twice
    WHEN("freed_in_use") cudaMallocAsync(&other, bytes, one), cudaStreamSynchronize(one), fill<<<4, 256, 0, one>>>(other, n), cudaFreeAsync(other, two), other = NULL;  // freed_in_use
    WHEN("source_changed") cudaMemcpyAsync(a, pinned, bytes, IN, one), pinned[7] = 1;  // source_changed
    WHEN("wrong_stream_waited") cudaMemset(a, 0, bytes), cudaMemcpyAsync(pinned, a, bytes, OUT, one), cudaStreamSynchronize(two), few[0] = ((volatile float*)pinned)[0];  // wrong_stream_waited

    WHEN("malloc_in_elements") cudaMalloc(&other, n), fill<<<4, 256>>>(other, n);
    WHEN("malloc_of_the_wrong_type") cudaMalloc(&other, n * sizeof(short)), fill<<<4, 256>>>(other, n);
    WHEN("by_reference") { Scale by = {2}; scale<<<1, 32>>>(a, by); }
    WHEN("pointer_by_value") make(other, bytes), fill<<<4, 256>>>(other, n);
#ifdef DEVICE_VARIABLES
    WHEN("variable_as_argument") fill<<<1, 4>>>((float*)table, 4);
    WHEN("variable_on_the_host") printf("%d\n", total);  // variable_read
    WHEN("variable_on_the_host") table[argc] = 1;  // variable_written
#endif
    WHEN("past_an_array") cudaMemcpy(a, few, 44, IN);  // past_an_array
    WHEN("past_a_malloc") cudaMemcpyAsync(a, host + 1, bytes, IN, one);  // past_a_malloc
    WHEN("free_of_pinned") free(pinned);  // free_of_pinned
    WHEN("host_double_free") { float* volatile same = host; free(same), free(same); }  // host_double_free
    WHEN("host_assertion") assert(n < 10);  // host_assertion
    WHEN("leak") for (int k = 0; k < 3; k++) cudaMalloc(&other, bytes);  // leak

    WHEN("chunks") for (int k = 0; k < 4; k++) {
        cudaStream_t stream = k % 2 ? one : two;
        cudaMemcpyAsync(a + 250 * k, pinned + 250 * k, bytes / 4, IN, stream);
        twice<<<1, 256, 0, stream>>>(a + 250 * k, b + 250 * k, 250);
        cudaMemcpyAsync(pinned + 250 * k, b + 250 * k, bytes / 4, OUT, stream);
    }
    WHEN("interleaved") every_other<<<1, 500, 0, one>>>(a, 0), every_other<<<1, 500, 0, two>>>(a, 1), cudaMemcpy(host, a, bytes, OUT);
    WHEN("atomics_in_two_streams") cudaMemset(numbers, 0, 16), tally<<<1, 64, 0, one>>>(numbers), tally<<<1, 32, 0, two>>>(numbers);
    WHEN("events") {
        fill<<<4, 256, 0, one>>>(a, n), cudaEventRecord(event, one), cudaStreamWaitEvent(two, event);
        twice<<<4, 256, 0, two>>>(a, b, n), cudaEventRecord(event, two), cudaStreamWaitEvent(apart, event);
        cudaMemcpyAsync(pinned, a, bytes, OUT, apart), cudaEventRecord(event, apart);
        while (cudaEventQuery(event) == cudaErrorNotReady) {}
        pinned[0]++, fill<<<4, 256, 0, one>>>(a, n);
    }
    WHEN("a_constant_for_each_stream") for (int k = 0; k < 2; k++) {
        cudaMemcpyToSymbolAsync(weights, pinned + k, 4, 4 * k, IN, k ? one : two);
        weigh<<<1, 32, 0, k ? one : two>>>(k ? a : b, k);
    }
    WHEN("source_reused") for (int k = 0; k < 3; k++) {
        pinned[0] = k + 1, cudaMemcpyAsync(a, pinned, bytes, IN, one);
        if (k == 2) cudaLaunchHostFunc(one, clear, pinned);
        cudaStreamSynchronize(one);
    }
    WHEN("padding") record<<<1, 32>>>((Record*)a), reverse<<<1, 32>>>((Record*)a, (Record*)b), cudaMemcpy(host, b, 512, OUT);
    WHEN("read_but_not_used") cudaMemset(a, 0, 500), first_of_four<<<1, 32>>>((float4*)a, b), cudaMemcpy(host, b, 128, OUT);
    WHEN("pitched") {
        size_t pitch;
        cudaMallocPitch(&other, &pitch, 40, 2), cudaMemset2D(other, pitch, 0, 40, 2), cudaMemcpy(host, other, 2 * pitch, OUT);
    }

    cudaDeviceSynchronize();
    cudaFree(a), cudaFree(b), cudaFree(numbers), cudaFree(other), cudaFreeHost(pinned);
}
