// Arithmetic that takes more than an expression. Each function has its twin in interpreter/instructions/.

#ifdef __x86_64__  // native.py has made sure of these
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c,bmi,bmi2,popcnt"))), apply_to = function)
#endif

typedef _Bool bool;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;
typedef __int128 s128;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef unsigned __int128 u128;
typedef float f32;
typedef double f64;

#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define BITS(type, value) __builtin_bit_cast(type, value)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ABS __builtin_elementwise_abs
#define SQRT __builtin_elementwise_sqrt
#define COPYSIGN __builtin_elementwise_copysign
#define NAN __builtin_nan("")
#define INFINITY __builtin_inf()

// A count past the width shifts everything out.
#define SHIFT_LEFT(a, count) ((u64)(count) < 8 * sizeof(a) ? (a) << (count) : 0)
#define SHIFT_RIGHT(a, count) ((u64)(count) < 8 * sizeof(a) ? (a) >> (count) : (a) < 0 ? -1 : 0)

INLINE s64 saturate(s64 x) { return MIN(MAX(x, -0x80000000ll), 0x7FFFFFFFll); }
INLINE s32 bit_length(u64 x) { return x ? 64 - __builtin_clzll(x) : 0; }
INLINE u64 low_bits(u32 count) { return ~SHIFT_LEFT(~0ull, count); }
INLINE u64 unsigned_field(u64 x, u32 start, u32 length) { return SHIFT_RIGHT(x, start) & low_bits(length); }

INLINE s64 signed_field(s64 x, u32 start, u32 length) {
  s64 field = SHIFT_RIGHT(x, start) & low_bits(length);
  return length && SHIFT_RIGHT(x, start + length - 1) & 1 ? field | ~low_bits(length) : field;
}

INLINE u64 insert_field(u64 field, u64 x, u32 start, u32 length) {
  u64 place = SHIFT_LEFT(low_bits(length), start);
  return x & ~place | SHIFT_LEFT(field, start) & place;
}

INLINE s32 nth_set_bit(s32 word, s32 base, s32 offset) {
  if (offset == 0) return SHIFT_RIGHT(word, base) & 1 ? base : -1;
  for (s32 distance = 0, left = ABS(offset); distance < 32; distance++) {
    u32 place = base + (offset > 0 ? distance : -distance);
    if (place < 32 && word >> place & 1 && --left == 0) return place;
  }
  return -1;
}

INLINE u32 permute_bytes(u64 both, u32 selector) {
  u32 result = 0;
  for (int k = 0; k < 4; k++, selector >>= 4) {
    s8 byte = both >> (selector & 7) * 8;
    result |= (u32)(u8)(selector & 8 ? byte >> 7 : byte) << 8 * k;
  }
  return result;
}

INLINE u32 truth_table(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (int row = 0; row < 8; row++)
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

// min and max pass over a NaN, and put -0 below +0.
#define EXTREME(name, type, bits, beats, zero_signs)                          \
  INLINE type name(type a, type b) {                                          \
    if (a == b) return BITS(type, BITS(bits, a) zero_signs BITS(bits, b));    \
    return a beats b || b != b ? a : b;                                       \
  }
EXTREME(min_f32, f32, u32, <, |)
EXTREME(min_f64, f64, u64, <, |)
EXTREME(max_f32, f32, u32, >, &)
EXTREME(max_f64, f64, u64, >, &)

enum { RN, RZ, RM, RP, RNA };  // to nearest even, to zero, down, up, to nearest and away from zero

INLINE f64 to_integer(f64 x, int mode) {
  if (mode == RN) return __builtin_elementwise_rint(x);
  if (mode == RM) return __builtin_elementwise_floor(x);
  if (mode == RP) return __builtin_elementwise_ceil(x);
  return __builtin_elementwise_trunc(mode == RNA ? x + COPYSIGN(0.5, x) : x);
}

INLINE s32 exponent_of(f64 x) { return (BITS(u64, x) >> 52 & 2047) - 1023; }
INLINE f64 two_to_the(s32 exponent) { return BITS(f64, (u64)(exponent + 1023) << 52); }

// A double, rounded to a number that a narrower format holds.
INLINE f64 round_to(f64 x, int digits, f64 smallest_normal, f64 largest, int mode) {
  if (!__builtin_isfinite(x)) return x;
  s32 last_digit = MAX(exponent_of(x), exponent_of(smallest_normal)) + 1 - digits;
  f64 rounded = to_integer(x * two_to_the(-last_digit), mode) * two_to_the(last_digit);
  if (ABS(rounded) <= largest) return rounded;
  return COPYSIGN(mode == RZ || mode == (x > 0 ? RM : RP) ? largest : INFINITY, x);
}

// An inexact sum gets its last bit set, so that it can be rounded again. When rounding down, x - x is -0.
INLINE f64 sum_to_odd(f64 a, f64 b, bool rounds_down) {
  f64 total = a + b, part_of_b = total - a, lost = (a - (total - part_of_b)) + (b - part_of_b);
  if (rounds_down && total == 0) return BITS(f64, (BITS(u64, a) | BITS(u64, b)) & 1ull << 63);
  if (!(ABS(lost) > 0)) return total;
  return BITS(f64, BITS(s64, total) - ((BITS(s64, total) ^ BITS(s64, lost)) < 0) | 1);
}

INLINE f64 flush(f64 x, f64 smallest_normal) { return ABS(x) < smallest_normal ? COPYSIGN(0.0, x) : x; }
INLINE f64 clip(f64 x, f64 largest) { return ABS(x) > largest ? COPYSIGN(largest, x) : x; }
INLINE f64 within_unit(f64 x) { return x > 0 ? MIN(x, 1) : 0; }
INLINE f64 rectify(f64 x) { return x <= 0 ? 0 : x; }

// Global memory's adder takes a subnormal number for zero.
INLINE f32 add_atomically(f32 a, f32 b, bool is_global) {
  f32 total = a + b;
  if (ABS(total) >= 0x1p-99f) return total;  // beside this, a subnormal term is lost anyway
  if (total != total) return BITS(f32, 0x7FFFFFFFu);
  return is_global ? flush((f32)flush(a, 0x1p-126) + (f32)flush(b, 0x1p-126), 0x1p-126) : total;
}

// Encoding a narrow format takes a double that it holds exactly.
INLINE f64 decode_f64(f64 x) { return x; }
INLINE f64 encode_f64(f64 x) { return x; }
INLINE f64 decode_f32(f32 x) { return x; }
INLINE f32 encode_f32(f64 x) { return x; }
INLINE f64 decode_tf32(u32 bits) { return BITS(f32, bits & ~8191u); }
INLINE s32 encode_tf32(f64 x) { return BITS(s32, (f32)x); }
INLINE f64 decode_bf16(u16 bits) { return BITS(f32, (u32)bits << 16); }
INLINE s16 encode_bf16(f64 x) { return x != x ? 0x7FFF : BITS(u32, (f32)x) >> 16; }

INLINE f64 decode_f16(u16 bits) {
  u64 size = bits & 0x7FFF, sign = (u64)(bits >> 15) << 63;
  if (size < 0x400) return BITS(f64, BITS(u64, (s32)size * 0x1p-24) | sign);
  return BITS(f64, (size << 42) + ((size < 0x7C00 ? 1008ull : 2016ull) << 52) | sign);
}

INLINE s16 encode_f16(f64 x) {
  u16 sign = BITS(u64, x) >> 63 << 15;
  if (!__builtin_isfinite(x)) return x != x ? 0x7FFF : 0x7C00 | sign;
  return (ABS(x) < 0x1p-14 ? (u16)(ABS(x) * 0x1p24) : (BITS(u64, ABS(x)) - (1008ull << 52)) >> 42) | sign;
}
