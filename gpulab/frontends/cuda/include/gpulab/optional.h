// Opens each optional header. The error makes the compiler start again, with all of cuda_runtime.h.
#pragma once

#include <cuda_runtime.h>

#ifdef GPULAB_CORE_ONLY
#include <the optional parts of CUDA>
#endif
