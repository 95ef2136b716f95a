// A cooperative launch that fills the GPU, and one that is too large.
#include <cooperative_groups.h>
#include <stdio.h>

__global__ void reverse(int* values, int* is_valid) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    if (grid.thread_rank() == 0) *is_valid = grid.is_valid();
    values[grid.thread_rank()] = grid.thread_rank();
    grid.sync();
    int opposite = values[grid.size() - 1 - grid.thread_rank()];
    cooperative_groups::sync(grid);
    values[grid.thread_rank()] = opposite;
}

int main() {
    int supported, sms, blocks_per_sm, *values, *is_valid;
    cudaDeviceGetAttribute(&supported, cudaDevAttrCooperativeLaunch, 0);
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, reverse, 256, 40000);
    int blocks = sms * blocks_per_sm, count = blocks * 256, wrong = 0;
    printf("supported %d, %d blocks\n", supported, blocks);
    cudaMallocManaged(&values, count * sizeof(int)), cudaMallocManaged(&is_valid, sizeof(int));
    void* arguments[] = {&values, &is_valid};

    cudaError_t launched = cudaLaunchCooperativeKernel(reverse, blocks, 256, arguments, 40000);
    printf("%s %s\n", cudaGetErrorName(launched), cudaGetErrorName(cudaDeviceSynchronize()));
    for (int i = 0; i < count; i++) wrong += values[i] != count - 1 - i;
    printf("%d wrong, valid %d\n", wrong, *is_valid);

    launched = cudaLaunchCooperativeKernel((void*)reverse, blocks + 1, 256, arguments, 40000, 0);
    printf("%s: %s\n", cudaGetErrorName(launched), cudaGetErrorString(cudaGetLastError()));
}
