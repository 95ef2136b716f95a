// gpulab's stand-in for PyTorch's C++ API: as much of it as the host code around a course's kernels uses.
#pragma once

#include <assert.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <iostream>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "scalars.h"
#include "accessors.h"
#include "tensor.h"
#include "bindings.h"

namespace at::cuda {

// There is one GPU with one stream, so these have nothing to choose.
struct CUDAStream {
    operator cudaStream_t() const { return nullptr; }
    cudaStream_t stream() const { return nullptr; }
};
struct CUDAGuard {
    CUDAGuard(Device) {}
};
using OptionalCUDAGuard = CUDAGuard;
inline CUDAStream getCurrentCUDAStream(int = 0) { return {}; }
inline void synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }

}  // namespace at::cuda

namespace torch { using namespace at; }
namespace c10 { using namespace at; }
