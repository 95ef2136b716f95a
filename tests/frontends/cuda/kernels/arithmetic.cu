#include <cfloat>
#include "expect.h"

__global__ void integers() {
    EXPECT(-3, v(-7) / 2);
    EXPECT(-3, v(-7) % 4);
    EXPECT(-3, v(-7) / v(2));
    EXPECT(1, v(7) % v(-3));
    EXPECT(0x7ffffffcu, v(-7) / 2u);
    EXPECT(4294967295u, v(0u) - 1);
    EXPECT(1410065408u, v(100000u) * 100000u);
    EXPECT(10000000000ll, v(100000ll) * 100000);
    EXPECT(-1234567890123ll / 1000, v(-1234567890123ll) / v(1000ll));
    EXPECT(615ull, v(~0ull) % v(1000ull));
    EXPECT(7963307307ull, (unsigned long long)v(3u) * 0x9e3779b9u);
    EXPECT(12079595524ull, (unsigned long long)v(3u) * 0xf0000001u + v(1ull));
    EXPECT(120000u, v<unsigned short>(3) * 40000u);
    EXPECT(-4, v(-7) >> 1);
    EXPECT(-56, (signed char)v(200));
    EXPECT(44, (unsigned char)(v<unsigned char>(200) + v<unsigned char>(100)));
    EXPECT(-32768, short(v<short>(32767) + 1));
    EXPECT(false, v(-1) < 1u);
    EXPECT(true, bool(v(256)));
    EXPECT(8, sizeof(long));
    EXPECT(0xfffffffffffffffeull, (unsigned long long)((unsigned __int128)v(~0ull) * v(~0ull) >> 64));
    EXPECT(12297829382473034410ull, (unsigned long long)(((unsigned __int128)v(2ull) << 64) / v(3ull)));
}

__global__ void conversions() {
    EXPECT(-2, int(v(-2.9f)));
    EXPECT(INT_MAX, int(v(1e20f)));
    EXPECT(INT_MIN, int(v(-1e20)));
    EXPECT(0, int(v(NAN)));
    EXPECT(0u, unsigned(v(-5.0f)));
    EXPECT(UINT_MAX, unsigned(v(INFINITY)));
    EXPECT(LLONG_MAX, (long long)v(1e30));
    EXPECT(16777216.0f, float(v(16777217)));
    EXPECT(4294967296.0f, float(v(UINT_MAX)));
    EXPECT(0.1f, float(v(0.1)));
    EXPECT(INFINITY, float(v(1e300)));
}

__global__ void floats() {
    EXPECT(0x1p-24f, fmaf(v(1 + 0x1p-12f), v(1 + 0x1p-12f), -(1 + 0x1p-11f)));
    EXPECT(0x1p-54, fma(v(1 + 0x1p-27), v(1 + 0x1p-27), -(1 + 0x1p-26)));
    EXPECT(0.0f, __fmul_rn(v(1 + 0x1p-12f), v(1 + 0x1p-12f)) - (1 + 0x1p-11f));
    EXPECT(0x1.555556p-2f, v(1.0f) / v(3.0f));
    EXPECT(0x1p-127f, v(FLT_MIN) / 2);
    EXPECT(-INFINITY, v(-1.0f) / v(0.0f));
    EXPECT(false, v(NAN) == v(NAN));
    EXPECT(2.0f, fmaxf(v(NAN), 2));
    EXPECT(2.0f, min(v(2.0f), v(NAN)));
    EXPECT(2.5, max(v(2), 2.5));
    EXPECT(4294967295u, max(v(-1), 1u));
    EXPECT(2.5f, abs(v(-2.5f)));
    EXPECT(-3.0f, roundf(v(-2.5f)));
    EXPECT(0.0f, roundf(v(0.49999997f)));
    EXPECT(2.0f, rintf(v(2.5f)));
    EXPECT(3, lround(v(2.5)));
    EXPECT(2, llrintf(v(2.5f)));
    EXPECT(true, isnan(sqrtf(v(-1.0f))) && isinf(logf(v(0.0f))) && isfinite(v(1.0)) && signbit(v(-0.0f)));
    EXPECT(4, sizeof(sqrt(1.0f)));
    EXPECT(8, sizeof(sqrt(1)));
    EXPECT(-8.0, pow(v(-2.0f), 3));
    EXPECT(3.0f, std::sqrt(v(9.0f)) * std::exp(v(0.0f)) * std::abs(v(-1)) * std::pow(v(1.0f), 2.0f));
}

__global__ void maths_with_several_results() {
    int exponent, quotient;
    float whole, sine, cosine, sides[] = {v(2.0f), 3, 6};
    EXPECT(0.75f, frexpf(v(12.0f), &exponent));
    EXPECT(4, exponent);
    EXPECT(12.0, ldexp(v(0.75), v(4)));
    EXPECT(12.0f, scalbnf(v(3.0f), 2));
    EXPECT(3, ilogbf(v(12.0f)));
    EXPECT(-0.25f, modff(v(-3.25f), &whole));
    EXPECT(-3.0f, whole);
    EXPECT(-1.0, remquo(v(11.0), 4.0, &quotient));
    EXPECT(3, quotient);
    sincosf(v(0.5f), &sine, &cosine);
    NEAR(0.479425538604203, 1e-6, sine);
    NEAR(0.877582561890373, 1e-6, cosine);
    sincospif(v(1.0f), &sine, &cosine);
    EXPECT(true, sine == 0 && cosine == -1);
    NEAR(7, 1e-6, norm3df(v(2.0f), 3, 6));
    NEAR(0.2, 1e-14, rnorm4d(v(1.0), 2, 2, 4));
    NEAR(7, 1e-6, normf(3, sides));
    NEAR(0.0465651162777522, 1e-12, jn(v(2), v(5.0)));
    NEAR(0.146267162693193, 1e-12, yn(v(3), v(5.0)));
    NEAR(2.63061512368745e-10, 1e-6, jnf(v(10), v(1.0f)));
}
