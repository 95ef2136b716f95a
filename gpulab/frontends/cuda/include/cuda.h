// The driver API is left out. Most programs include this header without using it, and its commonest names are
// declared so that the kernels of those which do still load.
#pragma once
#pragma GCC system_header

#include <cuda_runtime.h>

#define CUDA_VERSION CUDART_VERSION

typedef enum { CUDA_SUCCESS } CUresult;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st* CUcontext;
typedef struct CUmod_st* CUmodule;
typedef struct CUfunc_st* CUfunction;
typedef cudaStream_t CUstream;

#define GPULAB_DRIVER(name) __GPULAB_ANY_CALL(CUresult, name) __GPULAB_UNAVAILABLE;

GPULAB_DRIVER(cuInit) GPULAB_DRIVER(cuGetErrorName) GPULAB_DRIVER(cuGetErrorString)
GPULAB_DRIVER(cuDeviceGet) GPULAB_DRIVER(cuDeviceGetCount) GPULAB_DRIVER(cuDeviceGetName)
GPULAB_DRIVER(cuCtxCreate) GPULAB_DRIVER(cuCtxDestroy) GPULAB_DRIVER(cuCtxSynchronize)
GPULAB_DRIVER(cuMemAlloc) GPULAB_DRIVER(cuMemFree) GPULAB_DRIVER(cuMemGetInfo) GPULAB_DRIVER(cuMemGetAddressRange)
GPULAB_DRIVER(cuMemcpyHtoD) GPULAB_DRIVER(cuMemcpyDtoH)
GPULAB_DRIVER(cuModuleLoad) GPULAB_DRIVER(cuModuleGetFunction) GPULAB_DRIVER(cuLaunchKernel)
