// int2, float4 and their kin. Their alignment is what lets one instruction move a whole vector.
#pragma once

#include "gpulab/language.h"

#define GPULAB_VECTORS(name, T)                                                                        \
    struct name##1 { T x; };                                                                           \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                               \
    struct name##3 { T x, y, z; };                                                                     \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                    \
    GPULAB_BOTH constexpr name##1 make_##name##1(T x) { return {x}; }                                  \
    GPULAB_BOTH constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                          \
    GPULAB_BOTH constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                  \
    GPULAB_BOTH constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

GPULAB_VECTORS(char, signed char)
GPULAB_VECTORS(uchar, unsigned char)
GPULAB_VECTORS(short, short)
GPULAB_VECTORS(ushort, unsigned short)
GPULAB_VECTORS(int, int)
GPULAB_VECTORS(uint, unsigned)
GPULAB_VECTORS(long, long)
GPULAB_VECTORS(ulong, unsigned long)
GPULAB_VECTORS(longlong, long long)
GPULAB_VECTORS(ulonglong, unsigned long long)
GPULAB_VECTORS(float, float)
GPULAB_VECTORS(double, double)
#undef GPULAB_VECTORS

struct dim3 {
    unsigned x, y, z;
    GPULAB_BOTH constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    GPULAB_BOTH constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    GPULAB_BOTH constexpr operator uint3() const { return {x, y, z}; }
};
