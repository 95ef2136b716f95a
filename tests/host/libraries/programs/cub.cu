// CUB for a warp, a block and the device.
#include <stdio.h>
#include <cub/cub.cuh>

__global__ void together(int* out) {
    using Reduce = cub::BlockReduce<int, 128>;
    using Scan = cub::BlockScan<int, 128>;
    using Sort = cub::BlockRadixSort<int, 128, 2>;
    using WarpScan = cub::WarpScan<int>;
    __shared__ union { Reduce::TempStorage reduce; Scan::TempStorage scan; Sort::TempStorage sort; } storage;
    __shared__ WarpScan::TempStorage warp_storage[4];
    int t = threadIdx.x, keys[] = {t * 37 % 101, -t}, before, in_warp;
    int total = Reduce(storage.reduce).Sum(keys[0]);
    __syncthreads();
    Scan(storage.scan).ExclusiveSum(keys[0], before);
    __syncthreads();
    WarpScan(warp_storage[t / 32]).InclusiveSum(keys[0], in_warp);
    Sort(storage.sort).Sort(keys);
    out[t] = t == 0 ? total : before + 3 * in_warp + 5 * keys[0] + 7 * keys[1];
}

int main() {
    int *values, *sum;
    cudaMallocManaged(&values, 128 * sizeof(int)), cudaMallocManaged(&sum, sizeof(int));
    together<<<1, 128>>>(values);
    void* scratch = nullptr;
    size_t bytes = 0;
    cub::DeviceReduce::Sum(scratch, bytes, values, sum, 128);
    cudaMalloc(&scratch, bytes);
    cub::DeviceReduce::Sum(scratch, bytes, values, sum, 128);
    cudaDeviceSynchronize();
    printf("%d %d %d %d\n", values[0], values[1], values[127], *sum);
}
