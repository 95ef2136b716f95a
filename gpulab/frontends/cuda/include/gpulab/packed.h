// Intrinsics on two halfwords or four bytes in one word. `result` is an expression in the parts x and y, widened to int.
#pragma once

#include "intrinsics.h"

namespace __gpulab {

template <class Part> GPULAB_DEVICE int saturated(int x) {
    constexpr int bits = 8 * sizeof(Part), lowest = Part(-1) < 0 ? -(1 << (bits - 1)) : 0;
    return min(max(x, lowest), lowest + (1 << bits) - 1);
}

template <class Part, class Operation> GPULAB_DEVICE unsigned by_parts(unsigned a, unsigned b, Operation operation) {
    constexpr unsigned bits = 8 * sizeof(Part), mask = (1 << bits) - 1;
    unsigned word = 0;
#pragma unroll
    for (unsigned at = 0; at < 32; at += bits) word |= (operation(Part(a >> at), Part(b >> at)) & mask) << at;
    return word;
}

}  // namespace __gpulab

#define GPULAB_PARTS(name, Type, result)                                                              \
    GPULAB_DEVICE unsigned name(unsigned a, unsigned b = 0) {                                         \
        using Part = Type;                                                                            \
        return __gpulab::by_parts<Part>(a, b, [](int x, int y) GPULAB_HIDDEN { return int(result); }); \
    }
#define GPULAB_SIGNED(name, result) GPULAB_PARTS(name##2, short, result) GPULAB_PARTS(name##4, signed char, result)
#define GPULAB_UNSIGNED(name, result) GPULAB_PARTS(name##2, unsigned short, result) GPULAB_PARTS(name##4, unsigned char, result)
#define GPULAB_EITHER(name, result) GPULAB_SIGNED(name##s, result) GPULAB_UNSIGNED(name##u, result)
#define GPULAB_ORDERING(name, test) GPULAB_EITHER(__vcmp##name, -(test)) GPULAB_EITHER(__vset##name, test)

GPULAB_UNSIGNED(__vadd, x + y) GPULAB_UNSIGNED(__vsub, x - y) GPULAB_SIGNED(__vneg, -x) GPULAB_SIGNED(__vabs, abs(x))
GPULAB_SIGNED(__vaddss, __gpulab::saturated<Part>(x + y)) GPULAB_UNSIGNED(__vaddus, __gpulab::saturated<Part>(x + y))
GPULAB_SIGNED(__vsubss, __gpulab::saturated<Part>(x - y)) GPULAB_UNSIGNED(__vsubus, __gpulab::saturated<Part>(x - y))
GPULAB_SIGNED(__vnegss, __gpulab::saturated<Part>(-x)) GPULAB_SIGNED(__vabsss, __gpulab::saturated<Part>(abs(x)))
GPULAB_EITHER(__vmin, min(x, y)) GPULAB_EITHER(__vmax, max(x, y)) GPULAB_EITHER(__vabsdiff, abs(x - y))
GPULAB_EITHER(__vavg, (x + y + (x + y >= 0)) >> 1) GPULAB_UNSIGNED(__vhaddu, (x + y) >> 1)
GPULAB_UNSIGNED(__vcmpeq, -(x == y)) GPULAB_UNSIGNED(__vcmpne, -(x != y))
GPULAB_UNSIGNED(__vseteq, x == y) GPULAB_UNSIGNED(__vsetne, x != y)
GPULAB_ORDERING(lt, x < y) GPULAB_ORDERING(le, x <= y) GPULAB_ORDERING(gt, x > y) GPULAB_ORDERING(ge, x >= y)

GPULAB_DEVICE unsigned __vsads2(unsigned a, unsigned b) { return __dp2a_lo(__vabsdiffs2(a, b), 0x0101u, 0u); }
GPULAB_DEVICE unsigned __vsadu2(unsigned a, unsigned b) { return __dp2a_lo(__vabsdiffu2(a, b), 0x0101u, 0u); }
GPULAB_DEVICE unsigned __vsads4(unsigned a, unsigned b) { return __dp4a(__vabsdiffs4(a, b), 0x01010101u, 0u); }
GPULAB_DEVICE unsigned __vsadu4(unsigned a, unsigned b) { return __dp4a(__vabsdiffu4(a, b), 0x01010101u, 0u); }

// ---- The steps of dynamic programming. The _relu forms give no less than zero ----

#define GPULAB_RELU(T, name, extreme, two, positive)                                                  \
    GPULAB_DEVICE T __vi##extreme##_##name##_relu(T a, T b) { return positive(two(a, b), 0); }        \
    GPULAB_DEVICE T __vi##extreme##3_##name##_relu(T a, T b, T c) { return positive(__vi##extreme##3_##name(a, b, c), 0); } \
    GPULAB_DEVICE T __viadd##extreme##_##name##_relu(T a, T b, T c) { return positive(__viadd##extreme##_##name(a, b, c), 0); }
#define GPULAB_STEPS(T, name, extreme, two, sum)                                               \
    GPULAB_DEVICE T __vi##extreme##3_##name(T a, T b, T c) { return two(two(a, b), c); }       \
    GPULAB_DEVICE T __viadd##extreme##_##name(T a, T b, T c) { return two(T(sum), c); }
#define GPULAB_WITH_WINNER(T, name, extreme, first_wins) \
    GPULAB_DEVICE T __vib##extreme##_##name(T a, T b, bool* first) { return (*first = a first_wins b) ? a : b; }
#define GPULAB_PROGRAMMING(extreme, first_wins)                                                                  \
    GPULAB_STEPS(int, s32, extreme, extreme, 0u + a + b) GPULAB_STEPS(unsigned, u32, extreme, extreme, a + b)    \
    GPULAB_STEPS(unsigned, s16x2, extreme, __v##extreme##s2, __vadd2(a, b))                                      \
    GPULAB_STEPS(unsigned, u16x2, extreme, __v##extreme##u2, __vadd2(a, b))                                      \
    GPULAB_RELU(int, s32, extreme, extreme, max) GPULAB_RELU(unsigned, s16x2, extreme, __v##extreme##s2, __vmaxs2) \
    GPULAB_WITH_WINNER(int, s32, extreme, first_wins) GPULAB_WITH_WINNER(unsigned, u32, extreme, first_wins)

GPULAB_PROGRAMMING(min, <=)
GPULAB_PROGRAMMING(max, >=)
