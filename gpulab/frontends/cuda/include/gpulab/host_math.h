// CUDA's additions to <math.h> that host code may call. They come before that header, which may declare some of them too.
#pragma once

// In double, in float by its own name, and in float by overloading.
#define GPULAB_HOST_MATH(name, ...)                                                \
    static inline double name(double x) noexcept { return __VA_ARGS__; }           \
    static inline float name##f(float x) noexcept { return name(double(x)); }      \
    static inline float name(float x) noexcept { return name(double(x)); }         \
    template <class T> static inline __gpulab::if_numbers<double, T> name(T x) { return name(double(x)); }

namespace __gpulab {

constexpr double PI = 3.141592653589793, ROOT_2 = 1.4142135623730951;

// The argument is reduced exactly, so that whole numbers give 0.
static inline double sine_of_half_turns(double x) {
    double turned = __builtin_remainder(x, 2);
    return __builtin_sin(PI * (__builtin_fabs(turned) > 0.5 ? __builtin_copysign(1, turned) - turned : turned));
}

// Newton's method on the logarithm, which is concave, from above the root.
static inline double inverse_erfc(double y) {
    if (y > 1) return -inverse_erfc(2 - y);
    double x = __builtin_sqrt(-__builtin_log(y)), step = y > 0;
    for (int i = 0; i < 20 && step != 0; i++) {
        double value = __builtin_erfc(x);
        x += step = value > 0 ? __builtin_log(value / y) * value * __builtin_exp(x * x) * __builtin_sqrt(PI) / 2 : 0;
    }
    return x;
}

static inline double inverse_erf(double y) {
    if (!(__builtin_fabs(y) < 0.5)) return __builtin_copysign(inverse_erfc(1 - __builtin_fabs(y)), y);
    double x = 0;
    for (int i = 0; i < 8; i++) x -= (__builtin_erf(x) - y) * __builtin_exp(x * x) * __builtin_sqrt(PI) / 2;
    return x;
}

}  // namespace __gpulab

GPULAB_HOST_MATH(rsqrt, 1 / __builtin_sqrt(x))
GPULAB_HOST_MATH(rcbrt, 1 / __builtin_cbrt(x))
GPULAB_HOST_MATH(sinpi, __gpulab::sine_of_half_turns(x))
GPULAB_HOST_MATH(cospi, __gpulab::sine_of_half_turns(0.5 - __builtin_fabs(__builtin_remainder(x, 2))))
GPULAB_HOST_MATH(normcdf, __builtin_erfc(-x / __gpulab::ROOT_2) / 2)
GPULAB_HOST_MATH(erfinv, __gpulab::inverse_erf(x))
GPULAB_HOST_MATH(erfcinv, __gpulab::inverse_erfc(x))
GPULAB_HOST_MATH(normcdfinv, -__gpulab::ROOT_2 * __gpulab::inverse_erfc(2 * x))

static inline float exp10(float x) noexcept { return __builtin_pow(10.0, double(x)); }
static inline void sincos(float x, float* sine, float* cosine) noexcept { *sine = __builtin_sinf(x), *cosine = __builtin_cosf(x); }
static inline void sincospi(double x, double* sine, double* cosine) noexcept { *sine = sinpi(x), *cosine = cospi(x); }
static inline void sincospi(float x, float* sine, float* cosine) noexcept { *sine = sinpi(x), *cosine = cospi(x); }
static inline void sincospif(float x, float* sine, float* cosine) noexcept { sincospi(x, sine, cosine); }
template <class T> static inline __gpulab::if_numbers<double, T> exp10(T x) { return __builtin_pow(10.0, double(x)); }
