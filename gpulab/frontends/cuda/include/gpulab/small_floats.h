// half and bfloat16, alone and in pairs. The two families differ only in names, so one file is read twice.
#pragma once

#include "atomics.h"
#include "intrinsics.h"
#include "threads.h"

#define GPULAB_JOIN_NOW(a, b, c) a##b##c
#define GPULAB_JOIN(a, b, c) GPULAB_JOIN_NOW(a, b, c)

namespace __gpulab {

// Rounds to the nearest value of a 16-bit type. Not every host's run-time library can do that for bfloat16.
template <class Native, class From> GPULAB_BOTH Native narrow(From value) {
#ifndef __CUDA_ARCH__
    if constexpr (__is_same(Native, __bf16)) {
        unsigned bits = bits_as<unsigned>(float(value));
        unsigned short rounded = value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
        return bits_as<Native>(rounded);
    } else
#endif
        return Native(value);
}

}  // namespace __gpulab

#define ONE __half
#define NATIVE _Float16
#define PTX_TYPE "f16"
#define SPELLED half
#include "small_float_family.h"

#define ONE __nv_bfloat16
#define NATIVE __bf16
#define PTX_TYPE "bf16"
#define SPELLED bfloat16
#include "small_float_family.h"
