// half and bfloat16 in a plain C++ file, which any compiler may read: their bits, and conversions to and from float.
#pragma once

#include <math.h>
#include <string.h>

namespace __gpulab {

inline unsigned short half_bits(double x) {
    unsigned short sign = signbit(x) ? 0x8000 : 0;
    if (x != x) return 0x7fff;
    if (fabs(x) >= 65520) return sign | 0x7c00;
    int exponent = fabs(x) < 1.0 / 16384 ? -14 : ilogb(x);
    return sign | (((exponent + 14) << 10) + int(nearbyint(ldexp(fabs(x), 10 - exponent))));
}

inline float half_value(unsigned short bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float finite = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    return copysignf(exponent < 31 ? finite : fraction ? NAN : INFINITY, bits >> 15 ? -1 : 1);
}

inline unsigned short bfloat16_bits(float x) {
    unsigned bits;
    memcpy(&bits, &x, 4);
    return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline float bfloat16_value(unsigned short bits) {
    unsigned wide = unsigned(bits) << 16;
    float x;
    return memcpy(&x, &wide, 4), x;
}

}  // namespace __gpulab

#define GPULAB_PLAIN_FAMILY(One, spelled)                                                      \
    struct One {                                                                               \
        unsigned short __bits;                                                                 \
        One() = default;                                                                       \
        One(double x) : __bits(__gpulab::spelled##_bits(x)) {}                                 \
        operator float() const { return __gpulab::spelled##_value(__bits); }                   \
        One& operator+=(float x) { return *this = *this + x; }                                 \
        One& operator-=(float x) { return *this = *this - x; }                                 \
        One& operator*=(float x) { return *this = *this * x; }                                 \
        One& operator/=(float x) { return *this = *this / x; }                                 \
    };                                                                                         \
    struct __align__(4) One##2 { One x, y; };                                                  \
    inline One __float2##spelled(float x) { return x; }                                        \
    inline One __float2##spelled##_rn(float x) { return x; }                                   \
    inline One __double2##spelled(double x) { return x; }                                      \
    inline float __##spelled##2float(One x) { return x; }                                      \
    inline One##2 __floats2##spelled##2_rn(float x, float y) { return {x, y}; }                \
    inline float2 __##spelled##22float2(One##2 pair) { return {pair.x, pair.y}; }              \
    inline unsigned short __##spelled##_as_ushort(One x) { return x.__bits; }                  \
    inline One __ushort_as_##spelled(unsigned short bits) { One x; return x.__bits = bits, x; }

GPULAB_PLAIN_FAMILY(__half, half)
GPULAB_PLAIN_FAMILY(__nv_bfloat16, bfloat16)
