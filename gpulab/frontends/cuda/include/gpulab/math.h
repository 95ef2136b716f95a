// The maths library, in float and double.
//
// What the SM has an instruction for becomes that instruction. Any other function becomes one made-up instruction,
// such as `math.sin.f32`, which the interpreter computes with NumPy and the timing model prices.
#pragma once

#include "language.h"

#define GPULAB_MATH static GPULAB_DEVICE

// Under nvcc, a function of an integer or of mixed types is the C++ library's, and so is for the host alone.
#define GPULAB_NOT_OF_INTEGERS(name)                                                                  \
    GPULAB_NVCC_REFUSES(__builtin_strcmp(#name, "pow") && __builtin_strcmp(#name, "copysign"),        \
                        "in device code, " #name " takes only floats or only doubles. Convert, or pass --expt-relaxed-constexpr")

// Given sinf(float) and sin(double), adds sin(float), and sin of an integer.
#define GPULAB_OVERLOADS_1(name)                                                                      \
    GPULAB_MATH auto name(float x) { return name##f(x); }                                             \
    template <class T, class = __gpulab::if_numbers<void, T>> GPULAB_MATH auto name(T x)              \
    GPULAB_NOT_OF_INTEGERS(name) { return name(double(x)); }

#define GPULAB_OVERLOADS_2(name)                                                                      \
    GPULAB_MATH float name(float x, float y) { return name##f(x, y); }                                \
    template <class X, class Y> GPULAB_MATH __gpulab::if_numbers<double, X, Y> name(X x, Y y)         \
    GPULAB_NOT_OF_INTEGERS(name) { return name(double(x), double(y)); }

// Functions written once for both types, as an expression in x (and y) of type T.
#define GPULAB_FORMULA_1(Result, name, ...)                                                           \
    GPULAB_MATH auto name##f(float x) { using T [[maybe_unused]] = float; return (Result)(__VA_ARGS__); }  \
    GPULAB_MATH auto name(double x) { using T [[maybe_unused]] = double; return (Result)(__VA_ARGS__); }   \
    GPULAB_OVERLOADS_1(name)

#define GPULAB_FORMULA_2(name, ...)                                                                   \
    GPULAB_MATH float name##f(float x, float y) { return __VA_ARGS__; }                               \
    GPULAB_MATH double name(double x, double y) { return __VA_ARGS__; }                               \
    GPULAB_OVERLOADS_2(name)

// ---- Instructions ----

#define GPULAB_NATIVE_1(name)                                                                         \
    GPULAB_MATH float name##f(float x) { return __builtin_##name##f(x); }                             \
    GPULAB_MATH double name(double x) { return __builtin_##name(x); }                                 \
    GPULAB_OVERLOADS_1(name)

#define GPULAB_NATIVE_2(name)                                                                         \
    GPULAB_MATH float name##f(float x, float y) { return __builtin_##name##f(x, y); }                 \
    GPULAB_MATH double name(double x, double y) { return __builtin_##name(x, y); }                    \
    GPULAB_OVERLOADS_2(name)

GPULAB_NATIVE_1(sqrt) GPULAB_NATIVE_1(fabs) GPULAB_NATIVE_1(floor) GPULAB_NATIVE_1(ceil)
GPULAB_NATIVE_1(trunc) GPULAB_NATIVE_1(rint) GPULAB_NATIVE_1(nearbyint) GPULAB_NATIVE_1(round)
GPULAB_NATIVE_2(fmin) GPULAB_NATIVE_2(fmax) GPULAB_NATIVE_2(copysign)

GPULAB_MATH float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
GPULAB_MATH float fma(float x, float y, float z) { return fmaf(x, y, z); }
GPULAB_MATH double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
template <class X, class Y, class Z> GPULAB_MATH __gpulab::if_numbers<double, X, Y, Z> fma(X x, Y y, Z z) GPULAB_NOT_OF_INTEGERS(fma) {
    return __builtin_fma(x, y, z);
}

// ---- The library proper ----

// The body of a function that is one instruction. nvcc works out calls with constant arguments, so they cost nothing:
// `folded` is the same call as a builtin, and is used if the optimiser can turn it into a constant.
#define GPULAB_ONE_INSTRUCTION(T, folded, text, ...)   \
    {                                                  \
        T result = folded;                             \
        if (__builtin_constant_p(result)) return result; \
        GPULAB_PURE_ASM(text : __VA_ARGS__);           \
        return result;                                 \
    }

#define GPULAB_UNARY(name, float_instruction, double_instruction, folded_float, folded_double)        \
    GPULAB_MATH float name##f(float x)                                                                \
        GPULAB_ONE_INSTRUCTION(float, folded_float, float_instruction " %0, %1;", "=f"(result) : "f"(x))    \
    GPULAB_MATH double name(double x)                                                                 \
        GPULAB_ONE_INSTRUCTION(double, folded_double, double_instruction " %0, %1;", "=d"(result) : "d"(x)) \
    GPULAB_OVERLOADS_1(name)

#define GPULAB_BINARY(name, folded_float, folded_double)                                              \
    GPULAB_MATH float name##f(float x, float y)                                                       \
        GPULAB_ONE_INSTRUCTION(float, folded_float, "math." #name ".f32 %0, %1, %2;", "=f"(result) : "f"(x), "f"(y))   \
    GPULAB_MATH double name(double x, double y)                                                       \
        GPULAB_ONE_INSTRUCTION(double, folded_double, "math." #name ".f64 %0, %1, %2;", "=d"(result) : "d"(x), "d"(y)) \
    GPULAB_OVERLOADS_2(name)

namespace __gpulab {
// Never a constant, for the functions that clang cannot work out. It is never called either.
[[clang::noconvergent]] __device__ __attribute__((const, nothrow)) float unknown();
}

#define GPULAB_STANDARD_1(name) GPULAB_UNARY(name, "math." #name ".f32", "math." #name ".f64", __builtin_##name##f(x), __builtin_##name(x))
#define GPULAB_SPECIAL_1(name) GPULAB_UNARY(name, "math." #name ".f32", "math." #name ".f64", __gpulab::unknown(), __gpulab::unknown())
#define GPULAB_STANDARD_2(name) GPULAB_BINARY(name, __builtin_##name##f(x, y), __builtin_##name(x, y))
#define GPULAB_SPECIAL_2(name) GPULAB_BINARY(name, __gpulab::unknown(), __gpulab::unknown())

GPULAB_STANDARD_1(sin) GPULAB_STANDARD_1(cos) GPULAB_STANDARD_1(tan)
GPULAB_STANDARD_1(asin) GPULAB_STANDARD_1(acos) GPULAB_STANDARD_1(atan)
GPULAB_STANDARD_1(sinh) GPULAB_STANDARD_1(cosh) GPULAB_STANDARD_1(tanh)
GPULAB_STANDARD_1(exp) GPULAB_STANDARD_1(exp10) GPULAB_STANDARD_1(log) GPULAB_STANDARD_1(log2) GPULAB_STANDARD_1(log10)
GPULAB_STANDARD_2(pow) GPULAB_STANDARD_2(atan2) GPULAB_STANDARD_2(fmod)

GPULAB_SPECIAL_1(asinh) GPULAB_SPECIAL_1(acosh) GPULAB_SPECIAL_1(atanh) GPULAB_SPECIAL_1(sinpi) GPULAB_SPECIAL_1(cospi)
GPULAB_SPECIAL_1(expm1) GPULAB_SPECIAL_1(log1p) GPULAB_SPECIAL_1(logb) GPULAB_SPECIAL_1(cbrt) GPULAB_SPECIAL_1(rcbrt)
GPULAB_SPECIAL_1(erf) GPULAB_SPECIAL_1(erfc) GPULAB_SPECIAL_1(erfcx) GPULAB_SPECIAL_1(erfinv) GPULAB_SPECIAL_1(erfcinv)
GPULAB_SPECIAL_1(normcdf) GPULAB_SPECIAL_1(normcdfinv) GPULAB_SPECIAL_1(lgamma) GPULAB_SPECIAL_1(tgamma)
GPULAB_SPECIAL_1(j0) GPULAB_SPECIAL_1(j1) GPULAB_SPECIAL_1(y0) GPULAB_SPECIAL_1(y1)
GPULAB_SPECIAL_1(cyl_bessel_i0) GPULAB_SPECIAL_1(cyl_bessel_i1)
GPULAB_SPECIAL_2(hypot) GPULAB_SPECIAL_2(rhypot) GPULAB_SPECIAL_2(remainder) GPULAB_SPECIAL_2(nextafter)
namespace __gpulab { GPULAB_SPECIAL_2(jn) GPULAB_SPECIAL_2(yn) }  // with the order as a floating-point number

GPULAB_UNARY(exp2, "ex2.approx.f32", "math.exp2.f64", __builtin_exp2f(x), __builtin_exp2(x))
GPULAB_UNARY(rsqrt, "rsqrt.approx.f32", "rsqrt.approx.f64", float(1 / __builtin_sqrt(x)), 1 / __builtin_sqrt(x))

GPULAB_MATH float ldexpf(float x, int n)
    GPULAB_ONE_INSTRUCTION(float, __builtin_ldexpf(x, n), "math.ldexp.f32 %0, %1, %2;", "=f"(result) : "f"(x), "r"(n))
GPULAB_MATH double ldexp(double x, int n)
    GPULAB_ONE_INSTRUCTION(double, __builtin_ldexp(x, n), "math.ldexp.f64 %0, %1, %2;", "=d"(result) : "d"(x), "r"(n))
GPULAB_MATH float ldexp(float x, int n) { return ldexpf(x, n); }
template <class T> GPULAB_MATH __gpulab::if_numbers<double, T> ldexp(T x, int n) { return ldexp(double(x), n); }

// ---- Functions made of the ones above ----

#define GPULAB_CLASSIFY(name)                                              \
    GPULAB_MATH bool name(float x) { return __builtin_##name(x); }         \
    GPULAB_MATH bool name(double x) { return __builtin_##name(x); }        \
    template <class T> GPULAB_MATH __gpulab::if_numbers<bool, T> name(T x) { return name(double(x)); }

GPULAB_CLASSIFY(isnan) GPULAB_CLASSIFY(isinf) GPULAB_CLASSIFY(isfinite) GPULAB_CLASSIFY(isnormal) GPULAB_CLASSIFY(signbit)

// Their older names.
#define GPULAB_OLD_NAME(old, name)                                  \
    GPULAB_MATH int old##f(float x) { return name(x); }             \
    GPULAB_MATH int old(double x) { return name(x); }

GPULAB_OLD_NAME(__isnan, isnan) GPULAB_OLD_NAME(__isinf, isinf)
GPULAB_OLD_NAME(__finite, isfinite) GPULAB_OLD_NAME(__signbit, signbit)

GPULAB_FORMULA_1(long, lrint, rint(x)) GPULAB_FORMULA_1(long long, llrint, rint(x))
GPULAB_FORMULA_1(long, lround, round(x)) GPULAB_FORMULA_1(long long, llround, round(x))
GPULAB_FORMULA_1(int, ilogb, isinf(x) ? __INT_MAX__ : x == 0 || isnan(x) ? -__INT_MAX__ - 1 : int(logb(x)))
GPULAB_FORMULA_2(fdim, x <= y ? 0 : x - y)

#define GPULAB_COMPOSED(T, f)                                                                              \
    GPULAB_MATH void sincos##f(T x, T* sine, T* cosine) { *sine = sin(x), *cosine = cos(x); }              \
    GPULAB_MATH void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); }        \
    GPULAB_MATH T scalbn##f(T x, int n) { return ldexp(x, n); }                                            \
    GPULAB_MATH T scalbln##f(T x, long n) { return ldexp(x, n > 9999 ? 9999 : n < -9999 ? -9999 : n); }    \
    GPULAB_MATH T frexp##f(T x, int* exponent) {                                                           \
        int n = x == 0 || !isfinite(x) ? 0 : int(logb(x)) + 1;                                             \
        return *exponent = n, ldexp(x, -n);                                                                \
    }                                                                                                      \
    GPULAB_MATH T modf##f(T x, T* whole) { return *whole = trunc(x), copysign(isinf(x) ? 0 : x - trunc(x), x); } \
    GPULAB_MATH T remquo##f(T x, T y, int* quotient) {                                                     \
        T rest = remainder(x, y);                                                                          \
        return *quotient = int(rint((fmod(x, 8 * y) - rest) / y)) % 8, rest;                               \
    }                                                                                                      \
    GPULAB_MATH T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); }                               \
    GPULAB_MATH T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); }                \
    GPULAB_MATH T rnorm3d##f(T x, T y, T z) { return rhypot(hypot(x, y), z); }                             \
    GPULAB_MATH T rnorm4d##f(T x, T y, T z, T w) { return rhypot(hypot(x, y), hypot(z, w)); }              \
    GPULAB_MATH T norm##f(int count, const T* x) {                                                         \
        T length = 0;                                                                                      \
        for (int i = 0; i < count; ++i) length = hypot(length, x[i]);                                      \
        return length;                                                                                     \
    }                                                                                                      \
    GPULAB_MATH T rnorm##f(int count, const T* x) { return 1 / norm##f(count, x); }                        \
    GPULAB_MATH T jn##f(int n, T x) { return __gpulab::jn##f(T(n), x); }                                   \
    GPULAB_MATH T yn##f(int n, T x) { return __gpulab::yn##f(T(n), x); }

GPULAB_COMPOSED(float, f)
GPULAB_COMPOSED(float, )
GPULAB_COMPOSED(double, )

GPULAB_MATH float nanf(const char*) { return __builtin_nanf(""); }
GPULAB_MATH double nan(const char*) { return __builtin_nan(""); }
GPULAB_MATH float fdividef(float x, float y) { return x / y; }

// ---- abs, min and max ----

GPULAB_MATH int abs(int x) { return __builtin_elementwise_abs(x); }
GPULAB_MATH long abs(long x) { return __builtin_elementwise_abs(x); }
GPULAB_MATH long long abs(long long x) { return __builtin_elementwise_abs(x); }
GPULAB_MATH float abs(float x) { return fabsf(x); }
GPULAB_MATH double abs(double x) { return fabs(x); }
GPULAB_MATH long labs(long x) { return abs(x); }
GPULAB_MATH long long llabs(long long x) { return abs(x); }

namespace __gpulab {
// long and long long are two kinds, though they have one size.
template <class T> constexpr int kind_of_number = __is_floating_point(T) ? 0 : sizeof(T) + __is_same(decltype(T() + 0ul), unsigned long);
template <class X, class Y> constexpr bool are_of_one_kind = kind_of_number<X> == kind_of_number<Y>;
}

// CUDA gives these to host code too. As templates they yield to any min or max that the program defines itself.
#define GPULAB_EXTREME(name)                                                                               \
    template <class X, class Y, class = __gpulab::if_numbers<void, X, Y>> GPULAB_BOTH auto name(X x, Y y) \
    GPULAB_NVCC_REFUSES((!__gpulab::are_of_one_kind<decltype(+x), decltype(+y)>),                          \
                        "the arguments of " #name " must be both floating-point, or integers of one size") { \
        using Common = decltype(x + y);                                                                    \
        return __builtin_elementwise_##name(Common(x), Common(y));                                         \
    }                                                                                                      \
    GPULAB_BOTH unsigned u##name(unsigned x, unsigned y) { return name(x, y); }                            \
    GPULAB_BOTH long long ll##name(long long x, long long y) { return name(x, y); }                        \
    GPULAB_BOTH unsigned long long ull##name(unsigned long long x, unsigned long long y) { return name(x, y); }

GPULAB_EXTREME(min)
GPULAB_EXTREME(max)

// These four win over std::min and std::max, which treat NaN differently. They would also win in the host's copy of a
// __host__ __device__ function, which cannot call them.
#ifdef __CUDA_ARCH__
GPULAB_MATH float min(float x, float y) { return fminf(x, y); }
GPULAB_MATH float max(float x, float y) { return fmaxf(x, y); }
GPULAB_MATH double min(double x, double y) { return fmin(x, y); }
GPULAB_MATH double max(double x, double y) { return fmax(x, y); }
#endif

#include "host_math.h"
