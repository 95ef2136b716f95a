#include "expect.h"

__global__ void bits() {
    EXPECT(12, __popc(v(0xf0f0f000u)));
    EXPECT(64, __popcll(v(~0ull)));
    EXPECT(32, __clz(v(0)));
    EXPECT(23, __clzll(v(1ll << 40)));
    EXPECT(0, __ffs(v(0)));
    EXPECT(4, __ffs(v(24)));
    EXPECT(64, __ffsll(v(LLONG_MIN)));
    EXPECT(0xc0000000u, __brev(v(3u)));
    EXPECT(1ull << 62, __brevll(v(2ull)));
    EXPECT(5u, __fns(v(0xaau), 0, 3));
    EXPECT(0xffffffffu, __fns(v(0xaau), 0, 5));
    EXPECT(0x77005533u, __byte_perm(v(0x33221100u), 0x77665544u, v(0x7053u)));
    EXPECT(0x3456789au, __funnelshift_l(v(0x9abcdef0u), 0x12345678u, v(40u)));
    EXPECT(0x12345678u, __funnelshift_rc(v(0x9abcdef0u), 0x12345678u, v(40u)));
}

__global__ void products_and_sums() {
    EXPECT(-1, __mulhi(v(-2), 3));
    EXPECT(2u, __umulhi(v(~1u), 3));
    EXPECT(-1ll, __mul64hi(v(-2ll), 3));
    EXPECT(2ull, __umul64hi(v(~1ull), 3));
    EXPECT(-6, __mul24(v(0x01fffffe), 3));
    EXPECT(6u, __umul24(v(0x01000002u), 3));
    EXPECT(17u, __sad(v(-3), 4, 10));
    EXPECT(11u, __usad(v(3u), 4, 10));
    EXPECT(INT_MAX - 1, __hadd(v(INT_MAX), INT_MAX - 1));
    EXPECT(INT_MAX, __rhadd(v(INT_MAX), INT_MAX - 1));
    EXPECT(0x80000000u, __urhadd(v(~0u), 0));
    EXPECT(102, __dp4a(v(make_char4(1, -2, 3, 4)), make_char4(1, 1, 1, 0), 100));
    EXPECT(510u, __dp4a(v(0xffu), 2u, 0u));
    EXPECT(-5, __dp2a_hi(v(make_short2(1, -2)), make_char4(9, 9, 3, 4), 0));
}

__global__ void packed() {
    EXPECT(0x00020304u, __vadd4(v(0xff010203u), 0x01010101u));
    EXPECT(0xff020304u, __vaddus4(v(0xff010203u), 0x01010101u));
    EXPECT(0x80000001u, __vsubss2(v(0x80000002u), 0x00010001u));
    EXPECT(0x01007f80u, __vabs4(v(0xff007f80u)));
    EXPECT(0x01ff0304u, __vmaxu4(v(0x01ff0004u), 0x00010302u));
    EXPECT(0x00ff0002u, __vmins4(v(0x01ff0004u), 0x00010302u));
    EXPECT(0xffff0000u, __vcmplts2(v(0xffff0001u), 0u));
    EXPECT(0x01000100u, __vseteq4(v(0x01020304u), 0x01000300u));
    EXPECT(0x00020002u, __vavgu2(v(0x00010002u), 0x00020002u));
    EXPECT(9u, __vsadu4(v(0x01020304u), 0x04010400u));
    EXPECT(5, __vimax3_s32(v(-7), 5, 2));
    EXPECT(0, __viaddmin_s32_relu(v(-7), 5, 2));
    EXPECT(0x00050004u, __viaddmax_s16x2(v(0xffff0001u), 0x00020003u, 0x00050000u));
}

__global__ void rounding_as_told() {
    EXPECT(1.0f, __fadd_rn(v(1.0f), 0x1p-30f));
    EXPECT(0x1.000002p0f, __fadd_ru(v(1.0f), 0x1p-30f));
    EXPECT(0x1.fffffep-1f, __fsub_rz(v(1.0f), 0x1p-30f));
    EXPECT(0x1.555554p-2f, __fdiv_rd(v(1.0f), 3));
    EXPECT(0x1.555554p-2f, __frcp_rz(v(3.0f)));
    EXPECT(0x1.6a09e8p0f, __fsqrt_ru(v(2.0f)));
    EXPECT(0x1.000002p0f, __fmaf_ru(v(0x1p-20f), 0x1p-20f, 1));
    EXPECT(0x1.0000000000001p0, __dadd_ru(v(1.0), 0x1p-80));
    EXPECT(0x1.0000000000003p0, __dmul_ru(v(1 + 0x1p-52), 1 + 0x1p-52));
    EXPECT(0x1.5555555555556p-2, __ddiv_ru(v(1.0), 3));
    EXPECT(0x1.6a09e667f3bccp0, __dsqrt_rd(v(2.0)));
    EXPECT(0x1.fffffffffffffp-1, __fma_rz(v(0x1p-40), -0x1p-40, 1));
    EXPECT(0.5f, __frsqrt_rn(v(4.0f)));
}

__global__ void casts() {
    EXPECT(2, __float2int_rn(v(2.5f)));
    EXPECT(-3, __float2int_rd(v(-2.5f)));
    EXPECT(3u, __float2uint_ru(v(2.1f)));
    EXPECT(-2ll, __double2ll_rz(v(-2.9)));
    EXPECT(0ull, __float2ull_rn(v(-2.0f)));
    EXPECT(16777218.0f, __int2float_ru(v(16777217)));
    EXPECT(4294967040.0f, __uint2float_rz(v(~0u)));
    EXPECT(0x1.fffffffffffffp63, __ull2double_rd(v(~0ull)));
    EXPECT(0x1.999998p-4f, __double2float_rd(v(0.1)));
    EXPECT(0x3f800000, __float_as_int(v(1.0f)));
    EXPECT(-2.0f, __uint_as_float(v(0xc0000000u)));
    EXPECT(1.0, __longlong_as_double(__double_as_longlong(v(2.0)) - (1ll << 52)));
    EXPECT(0.1, __hiloint2double(__double2hiint(v(0.1)), __double2loint(v(0.1))));
}

__global__ void fast_maths() {
    NEAR(0.479425538604203, 1e-5, __sinf(v(0.5f)));
    NEAR(0.877582561890373, 1e-5, __cosf(v(0.5f)));
    NEAR(0.546302489843790, 1e-5, __tanf(v(0.5f)));
    NEAR(1.648721270700128, 1e-5, __expf(v(0.5f)));
    NEAR(100, 1e-5, __exp10f(v(2.0f)));
    NEAR(-0.693147180559945, 1e-5, __logf(v(0.5f)));
    NEAR(3, 1e-5, __log2f(v(8.0f)));
    NEAR(3, 1e-5, __log10f(v(1000.0f)));
    NEAR(27, 1e-5, __powf(v(3.0f), 3));
    NEAR(0.25, 1e-6, __fdividef(v(1.0f), 4));
    EXPECT(1.0f, __saturatef(v(7.0f)));
    EXPECT(0.0f, __saturatef(v(NAN)));
}

__global__ void inline_ptx(int* scratch) {
    unsigned lane, field, low, high;
    float x = v(3.0f), power;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    EXPECT(0u, lane);
    asm("bfe.u32 %0, %1, 4, 8;" : "=r"(field) : "r"(v(0xabcdu)));
    EXPECT(0xbcu, field);
    asm("lop3.b32 %0, %1, %2, %3, 0xE8;" : "=r"(field) : "r"(v(12u)), "r"(10u), "r"(6u));
    EXPECT(14u, field);
    asm("add.cc.u32 %0, %2, 1;\n\taddc.u32 %1, 5, 0;" : "=r"(low), "=r"(high) : "r"(v(~0u)));
    EXPECT(true, low == 0 && high == 6);
    asm("mov.b64 {%0, %1}, %2;" : "=r"(low), "=r"(high) : "l"(v(0x100000002ull)));
    EXPECT(true, low == 2 && high == 1);
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    NEAR(8, 1e-6, power);
    asm("{ .reg .pred p; setp.gt.f32 p, %0, 2.0; @p add.f32 %0, %0, 0f3F800000; }" : "+f"(x));
    EXPECT(4.0f, x);
    asm("{ .reg .pred more; .reg .u32 n; mov.u32 n, 3;\n again: shl.b32 %0, %0, 1; sub.u32 n, n, 1;"
        " setp.ne.u32 more, n, 0; @more bra again; }" : "+r"(high));
    EXPECT(8u, high);
    asm volatile("st.global.v2.u32 [%0+8], {%1, %2};" : : "l"(scratch), "r"(5), "r"(6) : "memory");
    asm volatile("ld.global.nc.L1::no_allocate.u32 %0, [%1];" : "=r"(field) : "l"(scratch + 3) : "memory");
    EXPECT(6u, field);
    asm volatile("red.global.add.s32 [%0], 2; membar.gl; bar.sync 0;" : : "l"(scratch + 2) : "memory");
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(field) : "l"(scratch + 2) : "memory");
    EXPECT(7u, field);
    __shared__ unsigned word;
    asm volatile("{ .reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide; }" : "=r"(low) : "l"(&word));
    asm volatile("st.shared.u32 [%0], 9;" : : "r"(low) : "memory");
    EXPECT(9u, word);
    EXPECT(low, __cvta_generic_to_shared(&word));
}
