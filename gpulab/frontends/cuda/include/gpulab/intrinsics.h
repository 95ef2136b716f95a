// Intrinsics: functions that name one of the SM's instructions, or a few of them.
#pragma once

#include "math.h"

// A function that is one instruction. r, l, f and d are the kinds of register: 32 and 64 bits, float and double.
#define GPULAB_PTX_1(R, r, name, X, x_kind, instruction) \
    GPULAB_DEVICE R name(X x) { R out; GPULAB_PURE_ASM(instruction " %0, %1;" : "=" #r(out) : #x_kind(x)); return out; }
#define GPULAB_PTX_2(T, r, name, instruction) \
    GPULAB_DEVICE T name(T x, T y) { T out; GPULAB_PURE_ASM(instruction " %0, %1, %2;" : "=" #r(out) : #r(x), #r(y)); return out; }
#define GPULAB_PTX_3(T, r, name, instruction)                                                    \
    GPULAB_DEVICE T name(T x, T y, T z) {                                                        \
        T out;                                                                                   \
        GPULAB_PURE_ASM(instruction " %0, %1, %2, %3;" : "=" #r(out) : #r(x), #r(y), #r(z));     \
        return out;                                                                              \
    }

// ---- Integers ----

GPULAB_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
GPULAB_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
GPULAB_DEVICE int __clz(int x) { return __builtin_clzg(unsigned(x), 32); }
GPULAB_DEVICE int __clzll(long long x) { return __builtin_clzg((unsigned long long)x, 64); }
GPULAB_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
GPULAB_DEVICE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
GPULAB_DEVICE int __ffs(int x) { return 32 - __clz(x & (0u - x)); }
GPULAB_DEVICE int __ffsll(long long x) { return 64 - __clzll(x & (0ull - x)); }

// The position of the offset-th set bit, counting up from `base`, or down if offset is negative.
GPULAB_DEVICE unsigned __fns(unsigned mask, unsigned base, int offset) {
    if (offset == 0) return mask >> base & 1 ? base : ~0u;
    for (int left = abs(offset); base < 32; base += offset > 0 ? 1 : -1)
        if (mask >> base & 1 && --left == 0) return base;
    return ~0u;
}

GPULAB_DEVICE unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) { return __nvvm_prmt(x, y, selector & 0x7777); }
GPULAB_PTX_3(unsigned, r, __funnelshift_l, "shf.l.wrap.b32") GPULAB_PTX_3(unsigned, r, __funnelshift_lc, "shf.l.clamp.b32")
GPULAB_PTX_3(unsigned, r, __funnelshift_r, "shf.r.wrap.b32") GPULAB_PTX_3(unsigned, r, __funnelshift_rc, "shf.r.clamp.b32")
GPULAB_PTX_2(int, r, __mulhi, "mul.hi.s32") GPULAB_PTX_2(unsigned, r, __umulhi, "mul.hi.u32")
GPULAB_PTX_2(long long, l, __mul64hi, "mul.hi.s64") GPULAB_PTX_2(unsigned long long, l, __umul64hi, "mul.hi.u64")
GPULAB_PTX_2(int, r, __mul24, "mul24.lo.s32") GPULAB_PTX_2(unsigned, r, __umul24, "mul24.lo.u32")

GPULAB_DEVICE unsigned __sad(int x, int y, unsigned z) { return __nvvm_sad_i(x, y, z); }
GPULAB_DEVICE unsigned __usad(unsigned x, unsigned y, unsigned z) { return __nvvm_sad_ui(x, y, z); }
GPULAB_DEVICE int __hadd(int x, int y) { return (x & y) + ((x ^ y) >> 1); }
GPULAB_DEVICE int __rhadd(int x, int y) { return (x | y) - ((x ^ y) >> 1); }
GPULAB_DEVICE unsigned __uhadd(unsigned x, unsigned y) { return (x & y) + ((x ^ y) >> 1); }
GPULAB_DEVICE unsigned __urhadd(unsigned x, unsigned y) { return (x | y) - ((x ^ y) >> 1); }

#define GPULAB_DOT(T, name, Left, Right, instruction)                                  \
    GPULAB_PTX_3(T, r, name, instruction)                                              \
    GPULAB_DEVICE T name(Left x, Right y, T z) { return name(__gpulab::bits_as<T>(x), __gpulab::bits_as<T>(y), z); }

GPULAB_DOT(int, __dp4a, char4, char4, "dp4a.s32.s32") GPULAB_DOT(unsigned, __dp4a, uchar4, uchar4, "dp4a.u32.u32")
GPULAB_DOT(int, __dp2a_lo, short2, char4, "dp2a.lo.s32.s32") GPULAB_DOT(unsigned, __dp2a_lo, ushort2, uchar4, "dp2a.lo.u32.u32")
GPULAB_DOT(int, __dp2a_hi, short2, char4, "dp2a.hi.s32.s32") GPULAB_DOT(unsigned, __dp2a_hi, ushort2, uchar4, "dp2a.hi.u32.u32")

// ---- Arithmetic and conversions that round as told: to nearest, towards zero, up or down ----

#define GPULAB_ROUNDED_ARITHMETIC(T, r, type, suffix, mode)                                                        \
    GPULAB_PTX_2(T, r, __##r##add_##suffix, "add." mode type) GPULAB_PTX_2(T, r, __##r##sub_##suffix, "sub." mode type) \
    GPULAB_PTX_2(T, r, __##r##mul_##suffix, "mul." mode type) GPULAB_PTX_2(T, r, __##r##div_##suffix, "div." mode type) \
    GPULAB_PTX_1(T, r, __##r##rcp_##suffix, T, r, "rcp." mode type)                                                \
    GPULAB_PTX_1(T, r, __##r##sqrt_##suffix, T, r, "sqrt." mode type)

#define GPULAB_ROUNDED_INTEGER(name, T, r, type, suffix, mode)                               \
    GPULAB_PTX_1(T, r, __float2##name##_##suffix, float, f, "cvt." mode "i" type ".f32")     \
    GPULAB_PTX_1(T, r, __double2##name##_##suffix, double, d, "cvt." mode "i" type ".f64")   \
    GPULAB_PTX_1(float, f, __##name##2float_##suffix, T, r, "cvt." mode ".f32" type)         \
    GPULAB_PTX_1(double, d, __##name##2double_##suffix, T, r, "cvt." mode ".f64" type)

#define GPULAB_ROUNDED(suffix, mode)                                                    \
    GPULAB_ROUNDED_ARITHMETIC(float, f, ".f32", suffix, mode)                           \
    GPULAB_ROUNDED_ARITHMETIC(double, d, ".f64", suffix, mode)                          \
    GPULAB_PTX_3(float, f, __fmaf_##suffix, "fma." mode ".f32")                         \
    GPULAB_PTX_3(float, f, __fmaf_ieee_##suffix, "fma." mode ".f32")                    \
    GPULAB_PTX_3(double, d, __fma_##suffix, "fma." mode ".f64")                         \
    GPULAB_PTX_1(float, f, __double2float_##suffix, double, d, "cvt." mode ".f32.f64")  \
    GPULAB_ROUNDED_INTEGER(int, int, r, ".s32", suffix, mode)                           \
    GPULAB_ROUNDED_INTEGER(uint, unsigned, r, ".u32", suffix, mode)                     \
    GPULAB_ROUNDED_INTEGER(ll, long long, l, ".s64", suffix, mode)                      \
    GPULAB_ROUNDED_INTEGER(ull, unsigned long long, l, ".u64", suffix, mode)

GPULAB_ROUNDED(rn, "rn") GPULAB_ROUNDED(rz, "rz") GPULAB_ROUNDED(ru, "rp") GPULAB_ROUNDED(rd, "rm")

GPULAB_DEVICE float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }

// ---- The same bits as another type ----

GPULAB_DEVICE int __float_as_int(float x) { return __gpulab::bits_as<int>(x); }
GPULAB_DEVICE unsigned __float_as_uint(float x) { return __gpulab::bits_as<unsigned>(x); }
GPULAB_DEVICE float __int_as_float(int x) { return __gpulab::bits_as<float>(x); }
GPULAB_DEVICE float __uint_as_float(unsigned x) { return __gpulab::bits_as<float>(x); }
GPULAB_DEVICE long long __double_as_longlong(double x) { return __gpulab::bits_as<long long>(x); }
GPULAB_DEVICE double __longlong_as_double(long long x) { return __gpulab::bits_as<double>(x); }
GPULAB_DEVICE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
GPULAB_DEVICE int __double2loint(double x) { return __double_as_longlong(x); }
GPULAB_DEVICE double __hiloint2double(int high, int low) {
    return __longlong_as_double((unsigned long long)high << 32 | unsigned(low));
}

// ---- Fast maths, on the special function unit ----

GPULAB_PTX_1(float, f, __sinf, float, f, "sin.approx.f32") GPULAB_PTX_1(float, f, __cosf, float, f, "cos.approx.f32")
GPULAB_PTX_1(float, f, __log2f, float, f, "lg2.approx.f32") GPULAB_PTX_1(float, f, __tanhf, float, f, "tanh.approx.f32")
GPULAB_PTX_1(float, f, __saturatef, float, f, "cvt.sat.f32.f32") GPULAB_PTX_2(float, f, __fdividef, "div.approx.f32")

GPULAB_DEVICE float __tanf(float x) { return __fdividef(__sinf(x), __cosf(x)); }
GPULAB_DEVICE void __sincosf(float x, float* sine, float* cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
GPULAB_DEVICE float __expf(float x) { return exp2f(x * 1.442695041f); }
GPULAB_DEVICE float __exp10f(float x) { return exp2f(x * 3.321928095f); }
GPULAB_DEVICE float __logf(float x) { return __log2f(x) * 0.6931471806f; }
GPULAB_DEVICE float __log10f(float x) { return __log2f(x) * 0.3010299957f; }
GPULAB_DEVICE float __powf(float x, float y) { return exp2f(y * __log2f(x)); }
