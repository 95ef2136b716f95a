// What nvcc takes with at most a warning, and clang does not.
#include <cstdio>
#include <cstdlib>

struct Point {
    float x, y;
    __host__ __device__ Point() : x(0), y(0) {}
    __host__ __device__ int roll();
};

__host__ __device__ int Point::roll() { return rand() >= 0; }

__global__ void mirror() {
    __shared__ Point points[2][2];
    points[threadIdx.y][threadIdx.x].x = threadIdx.x + 2 * threadIdx.y;
    __syncthreads();
    if (threadIdx.x + threadIdx.y == 0) printf("%g %d\n", points[1][1].x, (int)sizeof points);
}

main(int count, char**) {
    float sums[count + 1] = {0.0f};
    int table[count][count] = {{0}};
    printf("%g %d %d ", sums[1], table[0][0], Point().roll());
    mirror<<<{1, 1}, {2, 2}>>>();
    cudaDeviceSynchronize();
}
