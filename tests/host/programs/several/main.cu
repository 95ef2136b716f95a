// A program in four files and three languages, whose kernel calls a function of another file.
#include <stdio.h>

#include "shapes.h"

__global__ void areas_of(int* areas) { areas[threadIdx.x] = area(threadIdx.x, HEIGHT); }

int main() {
    int *device, areas[4], count;
    cudaMalloc(&device, sizeof areas);
    areas_of<<<1, 4>>>(device);
    cudaMemcpy(areas, device, sizeof areas, cudaMemcpyDeviceToHost);
    cudaMemcpyFromSymbol(&count, calls, sizeof count);
    printf("total %d, half %d, %d calls, on the host %d\n", total(areas, 4), halve(total(areas, 4)), count, area(2, 2));
}
