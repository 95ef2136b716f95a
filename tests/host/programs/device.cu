// What a program can ask about the device and its kernels, and shared memory past 48 KiB.
#include <stdio.h>

__global__ void reverse(int* out, int n) {
    extern __shared__ int s[];
    for (int i = threadIdx.x; i < n; i += blockDim.x) s[i] = i;
    __syncthreads();
    out[threadIdx.x] = s[n - 1 - threadIdx.x];
}

__global__ void __launch_bounds__(128) bounded(int* out) {
    __shared__ int s[128];
    s[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = s[127 - threadIdx.x];
}

int attribute(cudaDeviceAttr which) {
    int value;
    cudaDeviceGetAttribute(&value, which, 0);
    return value;
}

int main() {
    cudaDeviceProp p;
    int count, blocks, grid, block, first, *out;
    cudaGetDeviceCount(&count);
    cudaGetDeviceProperties(&p, 0);
    printf("%d device: %.11s, %d.%d, %d SMs\n", count, p.name, p.major, p.minor, p.multiProcessorCount);
    printf("threads: %d %d %d, grid %d %d\n", p.warpSize, p.maxThreadsPerBlock, p.maxThreadsPerMultiProcessor,
           p.maxGridSize[0], p.maxGridSize[1]);
    printf("shared: %zu %zu %zu\n", p.sharedMemPerBlock, p.sharedMemPerBlockOptin, p.sharedMemPerMultiprocessor);
    printf("registers %d, constant %zu, L2 %d, bus %d\n", p.regsPerBlock, p.totalConstMem, p.l2CacheSize, p.memoryBusWidth);
    printf("attributes: %d %d %d %d %d\n", attribute(cudaDevAttrMaxBlockDimZ), attribute(cudaDevAttrClockRate),
           attribute(cudaDevAttrMemoryClockRate), attribute(cudaDevAttrMaxBlocksPerMultiprocessor),
           attribute(cudaDevAttrManagedMemory));

    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 128, 32768);
    cudaOccupancyMaxPotentialBlockSize(&grid, &block, bounded);
    printf("occupancy: %d blocks; suggested %d x %d\n", blocks, grid, block);
    cudaFuncAttributes f;
    cudaFuncGetAttributes(&f, bounded);
    printf("bounded: %zu shared bytes, %d threads\n", f.sharedSizeBytes, f.maxThreadsPerBlock);

    const int n = 16384;
    cudaMalloc(&out, 1024);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 128, 4 * n);
    reverse<<<1, 256, 4 * n>>>(out, n);
    printf("64 KiB unasked: %s, %d blocks\n", cudaGetErrorName(cudaGetLastError()), blocks);
    cudaError_t too_much = cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 240000);
    printf("asking for too much: %s\n", cudaGetErrorName(too_much));
    cudaGetLastError();
    cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 4 * n);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 128, 4 * n);
    reverse<<<1, 256, 4 * n>>>(out, n);
    cudaMemcpy(&first, out, 4, cudaMemcpyDeviceToHost);
    printf("64 KiB asked for: %s, %d blocks, %d\n", cudaGetErrorName(cudaGetLastError()), blocks, first);
}
