// GNU's additions to <math.h> that CUDA programs call from host code.
#pragma once
#include_next <math.h>

static inline void sincosf(float x, float* sine, float* cosine) { __sincosf(x, sine, cosine); }
static inline void sincos(double x, double* sine, double* cosine) { __sincos(x, sine, cosine); }
static inline float exp10f(float x) { return __exp10f(x); }
static inline double exp10(double x) { return __exp10(x); }
