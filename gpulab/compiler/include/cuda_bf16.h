// bfloat16 and its pair, which gpulab/small_floats.h defines.
#pragma once

#include <cuda_fp16.h>

#ifdef __CUDA__
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
#endif
