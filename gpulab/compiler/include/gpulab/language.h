// CUDA's keywords as clang's attributes, and the few macros that the other headers are written with.
#pragma once

#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 8
#define __CUDACC_VER_BUILD__ 0

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __grid_constant__
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __inline_hint__ __inline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

// Library code has no debug information, so it counts as part of the line that calls it.
#define GPULAB_INLINE inline __attribute__((always_inline, nodebug))
#define GPULAB_DEVICE __device__ GPULAB_INLINE
#define GPULAB_BOTH __host__ __device__ GPULAB_INLINE

// Assembly that depends on nothing but its operands, which the optimiser may move, merge or drop.
#define GPULAB_PURE_ASM [[clang::noconvergent]] asm

// Stands for a feature that gpulab leaves out. A kernel that reaches it is refused, with the line.
#define GPULAB_UNSUPPORTED(feature) asm volatile("unsupported." #feature ";")

#include <stddef.h>

namespace gpulab {

template <class To, class From> GPULAB_BOTH constexpr To bits_as(From value) { return __builtin_bit_cast(To, value); }

template <bool condition, class T> struct only_if {};
template <class T> struct only_if<true, T> { using type = T; };

// Keeps a parameter out of template argument deduction, so that its argument is converted.
template <class T> using as = typename only_if<true, T>::type;

}  // namespace gpulab
