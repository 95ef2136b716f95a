// Warp matrix functions, which gpulab/wmma.h defines.
#pragma once

#include <cuda_bf16.h>

namespace nvcuda::wmma { using namespace __gpulab::wmma; }
