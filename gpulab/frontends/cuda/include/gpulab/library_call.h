// Declares a function of cuBLAS or cuRAND, for C and C++. gpulab/host/stub.cpp has its own form of the macro, which
// defines the function, and sends the values after the parameters to gpulab/host/runtime/libraries.
#pragma once

#include <cuda_runtime_api.h>
#include <library_types.h>

#ifndef __GPULAB_LIBRARY_CALL
#include <cuda_runtime.h>
#define __GPULAB_LIBRARY_CALL(Status, name, parameters, ...) GPULAB_EXTERN_C Status name parameters;
#endif
