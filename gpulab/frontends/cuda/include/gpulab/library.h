// The parts of the C and C++ libraries that device code may call, maths aside.
#pragma once

#include "language.h"

// The interpreter provides these. clang turns printf into a call of vprintf.
extern "C" {
__device__ int printf(const char* format, ...);
__device__ int vprintf(const char* format, const char* arguments);
__device__ void* malloc(size_t bytes);
__device__ void free(void* memory);
__device__ void __assertfail(const char* message, const char* file, unsigned line, const char* function, size_t char_bytes);
}

// What <assert.h> calls.
static GPULAB_DEVICE void __assert_fail(const char* message, const char* file, unsigned line, const char* function) {
    __assertfail(message, file, line, function, 1);
}
// And what the constexpr functions of GNU's C++ library call, from its release 14 on.
namespace std {
GPULAB_DEVICE void __glibcxx_assert_fail() {}
GPULAB_DEVICE void __glibcxx_assert_fail(const char* file, int line, const char* function, const char* message) noexcept {
    __assertfail(message, file, line, function, 1);
}
}
#ifdef __APPLE__
static GPULAB_DEVICE void __assert_rtn(const char* function, const char* file, int line, const char* message) {
    __assertfail(message, file, line, function, 1);
}
#endif

static GPULAB_DEVICE void* memcpy(void* to, const void* from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
static GPULAB_DEVICE void* memset(void* to, int byte, size_t bytes) { return __builtin_memset(to, byte, bytes); }
static GPULAB_DEVICE long clock() { return __nvvm_read_ptx_sreg_clock64(); }

GPULAB_DEVICE void* operator new(size_t bytes) { return malloc(bytes); }
GPULAB_DEVICE void* operator new[](size_t bytes) { return malloc(bytes); }
GPULAB_DEVICE void* operator new(size_t, void* place) noexcept { return place; }
GPULAB_DEVICE void* operator new[](size_t, void* place) noexcept { return place; }
GPULAB_DEVICE void operator delete(void* memory) noexcept { free(memory); }
GPULAB_DEVICE void operator delete[](void* memory) noexcept { free(memory); }
GPULAB_DEVICE void operator delete(void* memory, size_t) noexcept { free(memory); }
GPULAB_DEVICE void operator delete[](void* memory, size_t) noexcept { free(memory); }
GPULAB_DEVICE void operator delete(void*, void*) noexcept {}
GPULAB_DEVICE void operator delete[](void*, void*) noexcept {}
