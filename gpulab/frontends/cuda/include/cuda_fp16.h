// half and half2, which gpulab/small_floats.h defines.
#pragma once

#include <gpulab/optional.h>

#if defined(__cplusplus) && !defined(__CUDA__)
#include <gpulab/plain_small_floats.h>
#endif

#ifdef __cplusplus
typedef __half half, nv_half;
typedef __half2 half2, nv_half2;
#endif

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
