#include <cuda_runtime.h>

#include "shapes.h"

int total(const int* values, int n) {
    int sum = cudaDeviceSynchronize();
    for (int i = 0; i < n; i++) sum += values[i];
    return sum;
}
