// What every CUDA source sees without asking, as under nvcc.
#pragma once

#include "gpulab/language.h"
#include "vector_types.h"
#include "gpulab/threads.h"
#include "gpulab/atomics.h"
#include "cuda_runtime_api.h"
