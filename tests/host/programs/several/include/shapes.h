#pragma once

#ifdef __CUDACC__
extern __device__ int calls;
__host__ __device__ int area(int width, int height);
#endif
int total(const int* values, int n);
extern "C" int halve(int x);
