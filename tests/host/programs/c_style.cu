// A first lab, in C: allocate, copy, launch, print from both sides, and return a code of its own.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                          \
    do {                                                                     \
        cudaError_t error = call;                                            \
        if (error != cudaSuccess) {                                          \
            printf("line %d: %s\n", __LINE__, cudaGetErrorString(error));    \
            exit(1);                                                         \
        }                                                                    \
    } while (0)

typedef struct { float scale; char tag; double offset; const float* x; } Line;

__host__ __device__ float twice(float x) { return 2 * x; }

__global__ void apply(Line line, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = line.scale * twice(line.x[i]) + line.offset;
    if (i == 0) printf("kernel %c sees n = %d\n", line.tag, n);
}

static __global__ void where(int* cell) { cell[threadIdx.y * 2 + threadIdx.x] = 10 * threadIdx.y + threadIdx.x; }

int main(int argc, char** argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1000;
    size_t bytes = n * sizeof(float);
    float *x = (float*)malloc(bytes), *y = (float*)malloc(bytes), *d_x, *d_y;
    for (int i = 0; i < n; i++) x[i] = sqrtf(i * i);
    CHECK(cudaMalloc((void**)&d_x, bytes));
    CHECK(cudaMalloc(&d_y, bytes));
    CHECK(cudaMemcpy(d_x, x, bytes, cudaMemcpyHostToDevice));
    Line line = {1.5f, 'a', 0.25, d_x};
    apply<<<(n + 255) / 256, 256>>>(line, d_y, n);
    CHECK(cudaGetLastError());
    printf("the launch has returned\n");
    CHECK(cudaMemcpy(y, d_y, bytes, cudaMemcpyDeviceToHost));
    printf("y[1] = %g, y[n - 1] = %g, twice(4) = %g\n", y[1], y[n - 1], twice(4));

    int cells[6];
    where<<<1, dim3(2, 3)>>>((int*)d_y);
    CHECK(cudaMemcpy(cells, d_y, sizeof cells, cudaMemcpyDeviceToHost));
    for (int i = 0; i < 6; i++) printf("%d%c", cells[i], i < 5 ? ' ' : '\n');
    CHECK(cudaFree(d_x));
    CHECK(cudaFree(d_y));
    return 7;
}
