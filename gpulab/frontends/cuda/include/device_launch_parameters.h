// threadIdx and its kin. A plain C or C++ file gets only their names.
#pragma once

#include <cuda_runtime.h>

#ifndef __CUDA__
extern const uint3 threadIdx, blockIdx;
extern const dim3 blockDim, gridDim;
extern const int warpSize;
#endif
