// int2, float4 and their kin. Their alignment is what lets one instruction move a whole vector.
#pragma once
#pragma GCC system_header

#include "gpulab/language.h"

#define __VECTOR_TYPES_H__

#define GPULAB_MAKER(type, parameters, ...) \
    GPULAB_STRUCT_NAME(type) GPULAB_BOTH GPULAB_CONSTEXPR type make_##type parameters { return GPULAB_MAKE(type, __VA_ARGS__); }

#define GPULAB_VECTORS(name, T)                                                                        \
    struct name##1 { T x; };                                                                           \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                               \
    struct name##3 { T x, y, z; };                                                                     \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                    \
    GPULAB_MAKER(name##1, (T x), x)                                                                    \
    GPULAB_MAKER(name##2, (T x, T y), x, y)                                                            \
    GPULAB_MAKER(name##3, (T x, T y, T z), x, y, z)                                                    \
    GPULAB_MAKER(name##4, (T x, T y, T z, T w), x, y, z, w)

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
#undef GPULAB_MAKER

struct dim3 {
    unsigned x, y, z;
#ifdef __cplusplus
    GPULAB_BOTH GPULAB_CONSTEXPR dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    GPULAB_BOTH GPULAB_CONSTEXPR dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    GPULAB_BOTH GPULAB_CONSTEXPR operator uint3() const { return GPULAB_MAKE(uint3, x, y, z); }
#endif
};
GPULAB_STRUCT_NAME(dim3)
