// half and half2, which gpulab/small_floats.h defines.
#pragma once

#include <gpulab/optional.h>

#ifdef __CUDA__
typedef __half half, nv_half;
typedef __half2 half2, nv_half2;
#endif
