// Complex numbers in float and double, as pairs.
#pragma once
#pragma GCC system_header

#include <cuda_runtime.h>
#include <math.h>

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

#define GPULAB_COMPLEX(Pair, Real, f)                                                                               \
    GPULAB_BOTH Pair make_##Pair(Real real, Real imaginary) { return GPULAB_MAKE(Pair, real, imaginary); }          \
    GPULAB_BOTH Real cuCreal##f(Pair a) { return a.x; }                                                             \
    GPULAB_BOTH Real cuCimag##f(Pair a) { return a.y; }                                                             \
    GPULAB_BOTH Real cuCabs##f(Pair a) { return hypot##f(a.x, a.y); }                                               \
    GPULAB_BOTH Pair cuConj##f(Pair a) { return make_##Pair(a.x, -a.y); }                                           \
    GPULAB_BOTH Pair cuCadd##f(Pair a, Pair b) { return make_##Pair(a.x + b.x, a.y + b.y); }                        \
    GPULAB_BOTH Pair cuCsub##f(Pair a, Pair b) { return make_##Pair(a.x - b.x, a.y - b.y); }                        \
    GPULAB_BOTH Pair cuCmul##f(Pair a, Pair b) { return make_##Pair(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); } \
    GPULAB_BOTH Pair cuCfma##f(Pair a, Pair b, Pair c) { return cuCadd##f(cuCmul##f(a, b), c); }                    \
    GPULAB_BOTH Pair cuCdiv##f(Pair a, Pair b) {                                                                    \
        Real length = cuCabs##f(b);                                                                                 \
        Pair turned = cuCmul##f(a, make_##Pair(b.x / length, -b.y / length));                                       \
        return make_##Pair(turned.x / length, turned.y / length);                                                   \
    }

GPULAB_COMPLEX(cuFloatComplex, float, f)
GPULAB_COMPLEX(cuDoubleComplex, double, )

GPULAB_BOTH cuComplex make_cuComplex(float real, float imaginary) { return make_cuFloatComplex(real, imaginary); }
GPULAB_BOTH cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex a) { return make_cuDoubleComplex(a.x, a.y); }
GPULAB_BOTH cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex a) { return make_cuFloatComplex(a.x, a.y); }
