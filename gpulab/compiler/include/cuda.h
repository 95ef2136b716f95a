// The driver API is left out. Most programs include this header without using it.
#pragma once

#include <cuda_runtime.h>

#define CUDA_VERSION CUDART_VERSION
