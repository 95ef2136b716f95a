// What every CUDA source sees without asking, as under nvcc.
//
// The optional parts of CUDA are here too, under reserved names, so that they are precompiled with the rest and no
// macro of the user's can reach into them. Their own headers, such as <cuda_fp16.h>, only bring the usual names.
// A source that needs none of them is compiled with GPULAB_CORE_ONLY, which is quicker.
#pragma once

#define __CUDA_RUNTIME_H__  // other people's headers look for NVIDIA's guards

#include "gpulab/language.h"
#include "vector_types.h"

#ifdef __CUDA__
// Device functions must be declared before the C++ library's headers, which copy them into namespace std.
#include "gpulab/math.h"
#include "gpulab/library.h"

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <time.h>

#include <cmath>
#include <cstdlib>
#include <new>

#ifndef MAXFLOAT
#define MAXFLOAT FLT_MAX
#endif

#else  // a plain file gets as little as from NVIDIA's header, and so may have a y0 or a gamma of its own
#include <limits.h>
#include <stdlib.h>
#ifdef __cplusplus
#include <utility>
#endif
#endif

#include "cuda_runtime_api.h"

#ifdef __CUDA__
#include "gpulab/intrinsics.h"
#include "gpulab/memory.h"
#include "gpulab/threads.h"
#include "gpulab/atomics.h"
#include "gpulab/textures.h"
#endif

#if defined(__CUDA__) && !defined(GPULAB_CORE_ONLY)
// What GNU's <cmath> brings with it, on which many programs rely without knowing.
#ifdef _LIBCPP_VERSION
#include <__algorithm/max.h>
#include <__algorithm/min.h>
#endif
#include <ctype.h>

#include <limits>
#include <utility>

#include "gpulab/packed.h"
#include "gpulab/small_floats.h"
#include "gpulab/groups.h"
#include "gpulab/async.h"
#include "gpulab/wmma.h"
#endif
