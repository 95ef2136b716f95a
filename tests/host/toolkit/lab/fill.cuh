#pragma once

__device__ int scale(int value);

__global__ void fill(int* values) { values[threadIdx.x] = scale(threadIdx.x); }
