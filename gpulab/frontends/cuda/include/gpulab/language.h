// CUDA's keywords as clang's attributes, and the few tools that the other headers are written with.
#pragma once
#pragma GCC system_header

#ifdef __CUDA__
#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 8
#define __CUDACC_VER_BUILD__ 0
#define GPULAB_KEYWORD(...) __attribute__((__VA_ARGS__))
#else  // a plain C or C++ file of a CUDA program
#define GPULAB_KEYWORD(...)
#endif

#define __host__ GPULAB_KEYWORD(__host__)
#define __device__ GPULAB_KEYWORD(__device__)
#define __global__ GPULAB_KEYWORD(__global__)
#define __shared__ GPULAB_KEYWORD(__shared__)
#define __constant__ GPULAB_KEYWORD(__constant__)
#define __managed__ __device__
#define __launch_bounds__(...) GPULAB_KEYWORD(__launch_bounds__(__VA_ARGS__))
#define __grid_constant__
#define __forceinline__ __inline__ __attribute__((__always_inline__))
#define __inline_hint__ __inline__
#define __align__(bytes) __attribute__((__aligned__(bytes)))
#define __builtin_align__(bytes) __align__(bytes)

// Library code has no debug information, so it counts as part of the line that calls it.
#ifdef __clang__
#define GPULAB_HIDDEN __attribute__((always_inline, nodebug))
#else
#define GPULAB_HIDDEN __attribute__((always_inline))
#endif
#define GPULAB_DEVICE __device__ inline GPULAB_HIDDEN

// The headers that plain files may include are also read by gcc and g++, as C and as any C++.
#ifdef __cplusplus
#define GPULAB_BOTH __host__ __device__ inline GPULAB_HIDDEN
#define GPULAB_EXTERN_C extern "C"
#define GPULAB_DEFAULT(value) = value
#define GPULAB_STRUCT_NAME(name)
#else
#define GPULAB_BOTH static __inline__ GPULAB_HIDDEN
#define GPULAB_EXTERN_C extern
#define GPULAB_DEFAULT(value)
#define GPULAB_STRUCT_NAME(name) typedef struct name name;
#endif
#if defined(__cplusplus) && __cplusplus >= 201103L
#define GPULAB_CONSTEXPR constexpr
#define GPULAB_MAKE(type, ...) {__VA_ARGS__}
#else
#define GPULAB_CONSTEXPR
#define GPULAB_MAKE(type, ...) (type){__VA_ARGS__}
#endif

// After a function that gpulab has and nvcc has not: a call of it gets a warning.
#define GPULAB_NVCC_REFUSES(condition, reason) __attribute__((diagnose_if(condition, "nvcc refuses this: " reason, "warning")))

// Assembly that depends on nothing but its operands, which the optimiser may move, merge or drop.
#define GPULAB_PURE_ASM [[clang::noconvergent]] asm

// Stands for a feature that gpulab leaves out. A kernel that reaches it is refused, with the line.
#define GPULAB_UNSUPPORTED(feature) asm volatile("unsupported." #feature ";")

#include <stddef.h>

#if defined(__clang__) && __cplusplus >= 201703L
namespace __gpulab {

template <class To, class From> GPULAB_BOTH constexpr To bits_as(From value) { return __builtin_bit_cast(To, value); }

// Room for a T, on which no constructor runs.
template <class T> union Unconstructed {
    T value;
    __device__ Unconstructed() {}
    __device__ ~Unconstructed() {}
};

template <bool condition, class T> struct only_if {};
template <class T> struct only_if<true, T> { using type = T; };

// T, provided that all the other types are numbers. Otherwise the overload that uses it drops out.
template <class T, class... Types>
using if_numbers = typename only_if<((__is_arithmetic(Types) || __is_enum(Types)) && ...), T>::type;

}  // namespace __gpulab
#endif
