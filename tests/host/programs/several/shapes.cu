#include "shapes.h"

__device__ int calls;

__host__ __device__ int area(int width, int height) {
#ifdef __CUDA_ARCH__
    atomicAdd(&calls, 1);
#endif
    return width * height;
}
