// One family of 16-bit floats. small_floats.h says which: ONE is the type, NATIVE is clang's type for it, PTX_TYPE
// is the instructions' suffix, and SPELLED is how it appears in function names.

#define TWO GPULAB_JOIN(ONE, 2, )
#define RAW GPULAB_JOIN(ONE, _raw, )
#define RAW_TWO GPULAB_JOIN(ONE, 2_raw, )
#define NAMED(before, after) GPULAB_JOIN(before, SPELLED, after)  // NAMED(__float2, _rn) is __float2half_rn
#define LANES(pair) __gpulab::bits_as<NATIVE __attribute__((ext_vector_type(2)))>(pair)

struct RAW { unsigned short x; };
struct __align__(4) RAW_TWO { unsigned short x, y; };

struct ONE {
#ifdef __CUDA_ARCH__
    NATIVE __value;
#else  // passed as an integer, as in the plain files that it may be linked with
    union { NATIVE __value; unsigned short __bits; };
#endif

    ONE() = default;
    template <class T, class = __gpulab::if_numbers<void, T>> GPULAB_BOTH ONE(T x) : __value(__gpulab::narrow<NATIVE>(x)) {}
    GPULAB_BOTH ONE(NATIVE x) : __value(x) {}
    GPULAB_BOTH ONE(RAW raw) : __value(__gpulab::bits_as<NATIVE>(raw)) {}
    GPULAB_BOTH operator float() const { return __value; }
    GPULAB_BOTH operator RAW() const { return __gpulab::bits_as<RAW>(__value); }

    // As templates, these leave the type trivial to copy.
    template <int = 0> GPULAB_BOTH ONE(const volatile ONE& other) : __value(other.__value) {}
    template <int = 0> GPULAB_BOTH void operator=(ONE other) volatile { __value = other.__value; }
    GPULAB_BOTH operator float() const volatile { return __value; }
};

struct __align__(4) TWO {
    ONE x, y;

    TWO() = default;
    GPULAB_BOTH constexpr TWO(ONE x, ONE y) : x(x), y(y) {}
    GPULAB_BOTH TWO(RAW_TWO raw) : x(RAW{raw.x}), y(RAW{raw.y}) {}
    GPULAB_BOTH operator RAW_TWO() const { return __gpulab::bits_as<RAW_TWO>(*this); }
};

// ---- Conversions ----

GPULAB_BOTH ONE NAMED(__float2, )(float x) { return x; }
GPULAB_BOTH ONE NAMED(__double2, )(double x) { return x; }
GPULAB_BOTH float NAMED(__, 2float)(ONE a) { return a; }
GPULAB_BOTH short NAMED(__, _as_short)(ONE a) { return __gpulab::bits_as<short>(a); }
GPULAB_BOTH unsigned short NAMED(__, _as_ushort)(ONE a) { return __gpulab::bits_as<unsigned short>(a); }
GPULAB_BOTH ONE NAMED(__short_as_, )(short bits) { return __gpulab::bits_as<ONE>(bits); }
GPULAB_BOTH ONE NAMED(__ushort_as_, )(unsigned short bits) { return __gpulab::bits_as<ONE>(bits); }

#define ROUND_FROM(name, T, r, type, suffix, mode)                                   \
    GPULAB_DEVICE ONE NAMED(__##name##2, _##suffix)(T x) {                           \
        short bits;                                                                  \
        GPULAB_PURE_ASM("cvt." mode "." PTX_TYPE type " %0, %1;" : "=h"(bits) : #r(x)); \
        return __gpulab::bits_as<ONE>(bits);                                         \
    }
#define ROUND_INTEGER(name, T, r, type, suffix, mode)                                \
    ROUND_FROM(name, T, r, type, suffix, mode)                                       \
    GPULAB_DEVICE T NAMED(__, 2##name##_##suffix)(ONE a) {                           \
        T out;                                                                       \
        GPULAB_PURE_ASM("cvt." mode "i" type ".f32 %0, %1;" : "=" #r(out) : "f"(float(a))); \
        return out;                                                                  \
    }
#define ROUND_INTEGERS(suffix, mode)                                                                                  \
    ROUND_INTEGER(short, short, h, ".s16", suffix, mode) ROUND_INTEGER(ushort, unsigned short, h, ".u16", suffix, mode) \
    ROUND_INTEGER(int, int, r, ".s32", suffix, mode) ROUND_INTEGER(uint, unsigned, r, ".u32", suffix, mode)           \
    ROUND_INTEGER(ll, long long, l, ".s64", suffix, mode) ROUND_INTEGER(ull, unsigned long long, l, ".u64", suffix, mode)

ROUND_INTEGERS(rn, "rn") ROUND_INTEGERS(rz, "rz") ROUND_INTEGERS(ru, "rp") ROUND_INTEGERS(rd, "rm")
ROUND_FROM(float, float, f, ".f32", rz, "rz") ROUND_FROM(float, float, f, ".f32", ru, "rp") ROUND_FROM(float, float, f, ".f32", rd, "rm")
GPULAB_BOTH ONE NAMED(__float2, _rn)(float x) { return x; }

GPULAB_BOTH TWO NAMED(make_, 2)(ONE x, ONE y) { return {x, y}; }
GPULAB_BOTH TWO NAMED(__halves2, 2)(ONE x, ONE y) { return {x, y}; }
GPULAB_BOTH TWO GPULAB_JOIN(NAMED(__, 2), SPELLED, 2)(ONE x) { return {x, x}; }
GPULAB_BOTH TWO NAMED(__float2, 2_rn)(float x) { return {x, x}; }
GPULAB_BOTH TWO NAMED(__floats2, 2_rn)(float x, float y) { return {x, y}; }
GPULAB_BOTH TWO NAMED(__float22, 2_rn)(float2 v) { return {v.x, v.y}; }
GPULAB_BOTH float2 NAMED(__, 22float2)(TWO a) { return {a.x, a.y}; }
GPULAB_BOTH float __low2float(TWO a) { return a.x; }
GPULAB_BOTH float __high2float(TWO a) { return a.y; }
GPULAB_BOTH ONE NAMED(__low2, )(TWO a) { return a.x; }
GPULAB_BOTH ONE NAMED(__high2, )(TWO a) { return a.y; }
GPULAB_BOTH TWO NAMED(__low2, 2)(TWO a) { return {a.x, a.x}; }
GPULAB_BOTH TWO NAMED(__high2, 2)(TWO a) { return {a.y, a.y}; }
GPULAB_BOTH TWO NAMED(__lows2, 2)(TWO a, TWO b) { return {a.x, b.x}; }
GPULAB_BOTH TWO NAMED(__highs2, 2)(TWO a, TWO b) { return {a.y, b.y}; }
GPULAB_BOTH TWO __lowhigh2highlow(TWO a) { return {a.y, a.x}; }

// ---- Arithmetic. On the device a pair takes one instruction; the host goes through float ----

#ifdef __CUDA_ARCH__
#define ON_ONE(a, op, b) ONE(NATIVE(a.__value op b.__value))
#define ON_TWO(a, op, b) __gpulab::bits_as<TWO>(LANES(a) op LANES(b))
#else
#define ON_ONE(a, op, b) ONE(float(a) op float(b))
#define ON_TWO(a, op, b) TWO(a.x op b.x, a.y op b.y)
#endif

#define OPERATOR(op)                                                        \
    GPULAB_BOTH ONE operator op(ONE a, ONE b) { return ON_ONE(a, op, b); }  \
    GPULAB_BOTH TWO operator op(TWO a, TWO b) { return ON_TWO(a, op, b); }  \
    GPULAB_BOTH ONE& operator op##=(ONE& a, ONE b) { return a = a op b; }   \
    GPULAB_BOTH TWO& operator op##=(TWO& a, TWO b) { return a = a op b; }

OPERATOR(+) OPERATOR(-) OPERATOR(*) OPERATOR(/)

GPULAB_BOTH ONE operator+(ONE a) { return a; }
GPULAB_BOTH TWO operator+(TWO a) { return a; }
GPULAB_BOTH ONE operator-(ONE a) { return -float(a); }
GPULAB_BOTH TWO operator-(TWO a) { return {-a.x, -a.y}; }
GPULAB_BOTH ONE& operator++(ONE& a) { return a += 1; }
GPULAB_BOTH ONE& operator--(ONE& a) { return a -= 1; }
GPULAB_BOTH ONE operator++(ONE& a, int) { ONE old = a; return a += 1, old; }
GPULAB_BOTH ONE operator--(ONE& a, int) { ONE old = a; return a -= 1, old; }

// A function of one value, and the same for each of a pair.
#define EACH_1(one, two, result)                       \
    GPULAB_DEVICE ONE one(ONE a) { return result; }    \
    GPULAB_DEVICE TWO two(TWO a) { return {one(a.x), one(a.y)}; }
#define EACH_2(one, two, result)                            \
    GPULAB_DEVICE ONE one(ONE a, ONE b) { return result; }  \
    GPULAB_DEVICE TWO two(TWO a, TWO b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define SATURATED(a) ONE(__saturatef(a))

// The _rn forms are never fused with a neighbour.
#define ARITHMETIC(name, op)                                                                        \
    GPULAB_BOTH ONE __h##name(ONE a, ONE b) { return a op b; }                                      \
    GPULAB_BOTH TWO __h##name##2(TWO a, TWO b) { return a op b; }                                   \
    EACH_2(__h##name##_rn, __h##name##2_rn, __f##name##_rn(a, b))                                   \
    EACH_2(__h##name##_sat, __h##name##2_sat, SATURATED(a op b))

ARITHMETIC(add, +) ARITHMETIC(sub, -) ARITHMETIC(mul, *)
EACH_2(__hdiv, __h2div, a / b)
EACH_2(__hmin, __hmin2, __builtin_elementwise_min(a.__value, b.__value))
EACH_2(__hmax, __hmax2, __builtin_elementwise_max(a.__value, b.__value))
EACH_2(__hmin_nan, __hmin2_nan, isnan(float(a)) ? a : isnan(float(b)) ? b : __hmin(a, b))
EACH_2(__hmax_nan, __hmax2_nan, isnan(float(a)) ? a : isnan(float(b)) ? b : __hmax(a, b))
EACH_1(__hneg, __hneg2, -a)
EACH_1(__habs, __habs2, __builtin_elementwise_abs(a.__value))

GPULAB_DEVICE ONE __hfma(ONE a, ONE b, ONE c) { return __builtin_elementwise_fma(a.__value, b.__value, c.__value); }
GPULAB_DEVICE TWO __hfma2(TWO a, TWO b, TWO c) {
    return __gpulab::bits_as<TWO>(__builtin_elementwise_fma(LANES(a), LANES(b), LANES(c)));
}
GPULAB_DEVICE ONE __hfma_sat(ONE a, ONE b, ONE c) { return SATURATED(__hfma(a, b, c)); }
GPULAB_DEVICE ONE __hfma_relu(ONE a, ONE b, ONE c) { return __hmax_nan(__hfma(a, b, c), 0); }
GPULAB_DEVICE TWO __hfma2_sat(TWO a, TWO b, TWO c) { return {__hfma_sat(a.x, b.x, c.x), __hfma_sat(a.y, b.y, c.y)}; }
GPULAB_DEVICE TWO __hfma2_relu(TWO a, TWO b, TWO c) { return __hmax2_nan(__hfma2(a, b, c), {0, 0}); }
GPULAB_DEVICE TWO __hcmadd(TWO a, TWO b, TWO c) {
    return {__hfma(-a.y, b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

#define MATH(name, in_float) EACH_1(h##name, h2##name, in_float(a))
MATH(sqrt, sqrtf) MATH(rsqrt, rsqrtf) MATH(rcp, __frcp_rn) MATH(sin, sinf) MATH(cos, cosf) MATH(tanh, tanhf)
MATH(exp, __expf) MATH(exp2, exp2f) MATH(exp10, __exp10f) MATH(log, __logf) MATH(log2, __log2f) MATH(log10, __log10f)
MATH(ceil, ceilf) MATH(floor, floorf) MATH(rint, rintf) MATH(trunc, truncf) MATH(tanh_approx, __tanhf)

// ---- Comparisons. Those that end in u are also true when either side is NaN ----

#define COMPARISON(name, test)                                                                                      \
    GPULAB_BOTH bool __h##name(ONE left, ONE right) { float a = left, b = right; return test; }                     \
    GPULAB_BOTH TWO __h##name##2(TWO a, TWO b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }               \
    GPULAB_BOTH bool __hb##name##2(TWO a, TWO b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }             \
    GPULAB_BOTH unsigned __h##name##2_mask(TWO a, TWO b) { return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u; }
#define COMPARISON_OPERATOR(op, name)                                       \
    GPULAB_BOTH bool operator op(ONE a, ONE b) { return __h##name(a, b); }  \
    GPULAB_BOTH bool operator op(TWO a, TWO b) { return __hb##name##2(a, b); }

COMPARISON(eq, a == b) COMPARISON(ne, a < b || a > b) COMPARISON(equ, !(a < b || a > b)) COMPARISON(neu, a != b)
COMPARISON(lt, a < b) COMPARISON(le, a <= b) COMPARISON(gt, a > b) COMPARISON(ge, a >= b)
COMPARISON(ltu, !(a >= b)) COMPARISON(leu, !(a > b)) COMPARISON(gtu, !(a <= b)) COMPARISON(geu, !(a < b))
COMPARISON_OPERATOR(==, eq) COMPARISON_OPERATOR(!=, neu) COMPARISON_OPERATOR(<, lt)
COMPARISON_OPERATOR(<=, le) COMPARISON_OPERATOR(>, gt) COMPARISON_OPERATOR(>=, ge)

GPULAB_BOTH bool __hisnan(ONE a) { return a != a; }
GPULAB_BOTH TWO __hisnan2(TWO a) { return __hneu2(a, a); }
GPULAB_BOTH int __hisinf(ONE a) { return __builtin_isinf_sign(float(a)); }

// ---- Between threads ----

GPULAB_SHUFFLES(ONE)
GPULAB_SHUFFLES(TWO)

#define ATOMIC_ADD(T, Bits, r, type)                                                                           \
    GPULAB_DEVICE T atomicAdd(T* address, T value) {                                                           \
        Bits old, bits = __gpulab::bits_as<Bits>(value);                                                       \
        asm volatile("atom.add.noftz." type " %0, [%1], %2;" : "=" #r(old) : "l"(address), #r(bits) : "memory"); \
        return __gpulab::bits_as<T>(old);                                                                      \
    }

ATOMIC_ADD(ONE, short, h, PTX_TYPE)
ATOMIC_ADD(TWO, int, r, PTX_TYPE "x2")

#undef ONE
#undef NATIVE
#undef PTX_TYPE
#undef SPELLED
#undef TWO
#undef RAW
#undef RAW_TWO
#undef NAMED
#undef LANES
#undef ROUND_FROM
#undef ROUND_INTEGER
#undef ROUND_INTEGERS
#undef ON_ONE
#undef ON_TWO
#undef OPERATOR
#undef EACH_1
#undef EACH_2
#undef SATURATED
#undef ARITHMETIC
#undef MATH
#undef COMPARISON
#undef COMPARISON_OPERATOR
#undef ATOMIC_ADD
