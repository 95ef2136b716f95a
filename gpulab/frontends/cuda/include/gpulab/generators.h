// The two generators behind curand_kernel.h. gpulab/host/runtime/libraries has the same two in NumPy, for curand.h.
//
// The states are as large as cuRAND's, so that a kernel moves as many bytes.
#pragma once

#include <cuda_runtime.h>

namespace __gpulab { namespace random {

using Count = unsigned long long;

// Normal numbers are made in pairs, and the second waits here for the next call of the same kind.
struct Spares {
    enum Kind : int { none, normal, log_normal };
    Kind float_kind, double_kind;
    float for_float, padding;
    double for_double;
};

}}  // namespace __gpulab::random

// Marsaglia's XORWOW ("Xorshift RNGs", 2003): a counter, plus the last word of a state that is shifted and xor-ed.
struct curandStateXORWOW {
    unsigned d, v[5];
    __gpulab::random::Spares spares;
};

// Philox 4x32-10 (Salmon and others, 2011): ten rounds turn a counter and a key into four words.
struct curandStatePhilox4_32_10 {
    uint4 ctr, output;
    uint2 key;
    __gpulab::random::Spares::Kind float_kind, double_kind;
    unsigned used;  // of the output's words
    float for_float;
    double for_double;
};

namespace __gpulab { namespace random {

using Xorwow = curandStateXORWOW;
using Philox = curandStatePhilox4_32_10;

GPULAB_BOTH Spares& spares_of(Xorwow& state) { return state.spares; }
GPULAB_BOTH Philox& spares_of(Philox& state) { return state; }

// ---- XORWOW ----

constexpr unsigned counter_step = 362437;

GPULAB_BOTH void shift(unsigned& a, unsigned& b, unsigned& c, unsigned& d, unsigned& e) {
    unsigned mixed = a ^ a >> 2;
    a = b, b = c, c = d, d = e, e = e ^ e << 4 ^ mixed ^ mixed << 1;
}

GPULAB_BOTH unsigned next(Xorwow& state) {
    shift(state.v[0], state.v[1], state.v[2], state.v[3], state.v[4]);
    return state.v[4] + (state.d += counter_step);
}

// A shift is linear, so the state after any number of them is the xor of some of the next 160 states. A polynomial
// says which. There is one for each hexadecimal digit of `count`, from this row of the table on.
GPULAB_BOTH void jump(Xorwow& state, Count count, unsigned first_row) {
    static const unsigned __xorwow_jumps[2 * 16 * 15][5] = {
#include "xorwow_jumps.h"
    };
    unsigned a = state.v[0], b = state.v[1], c = state.v[2], d = state.v[3], e = state.v[4];
#pragma nounroll
    for (unsigned row = first_row; count; count /= 16, row += 15) {
        if (count % 16 == 0) continue;
        unsigned sum_a = 0, sum_b = 0, sum_c = 0, sum_d = 0, sum_e = 0;
#pragma nounroll
        for (int word = 0; word < 5; word++) {
            unsigned terms = __xorwow_jumps[row + count % 16 - 1][word];
#pragma unroll
            for (int bit = 0; bit < 32; bit++) {
                unsigned mask = -(terms >> bit & 1);
                sum_a ^= a & mask, sum_b ^= b & mask, sum_c ^= c & mask, sum_d ^= d & mask, sum_e ^= e & mask;
                shift(a, b, c, d, e);
            }
        }
        a = sum_a, b = sum_b, c = sum_c, d = sum_d, e = sum_e;
    }
    state.v[0] = a, state.v[1] = b, state.v[2] = c, state.v[3] = d, state.v[4] = e;
}

GPULAB_BOTH void skip(Xorwow& state, Count numbers) { jump(state, numbers, 0), state.d += counter_step * unsigned(numbers); }

// A subsequence is 2^67 numbers, after which the counter is what it was.
GPULAB_BOTH void skip_subsequences(Xorwow& state, Count count) { jump(state, count, 16 * 15); }

// cuRAND stirs the seed into the paper's starting values.
GPULAB_BOTH void start(Xorwow& state, Count seed, Count subsequence, Count offset) {
    unsigned low = (unsigned(seed) ^ 0xaad26b49) * 1099087573u, high = (unsigned(seed >> 32) ^ 0xf7dcefdd) * 2591861531u;
    state = {6615241 + low + high, {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low}, {}};
    skip_subsequences(state, subsequence);
    skip(state, offset);
}

// ---- Philox ----

// Moves the counter on, and works out its words. Its upper half is the subsequence.
GPULAB_BOTH void advance(Philox& state, Count subsequences, Count places) {
    Count low = (Count(state.ctr.y) << 32 | state.ctr.x) + places;
    Count high = (Count(state.ctr.w) << 32 | state.ctr.z) + subsequences + (low < places);
    unsigned a = low, b = low >> 32, c = high, d = high >> 32, key_x = state.key.x, key_y = state.key.y;
    state.ctr = {a, b, c, d};
#pragma unroll
    for (int round = 0; round < 10; round++, key_x += 0x9e3779b9, key_y += 0xbb67ae85) {
        Count first = Count(a) * 0xd2511f53, second = Count(c) * 0xcd9e8d57;
        a = unsigned(second >> 32) ^ b ^ key_x, b = second, c = unsigned(first >> 32) ^ d ^ key_y, d = first;
    }
    state.output = {a, b, c, d};
}

// Word k of these four. Indexing would put them in local memory.
GPULAB_BOTH unsigned pick(unsigned k, unsigned a, unsigned b, unsigned c, unsigned d) { return k & 2 ? k & 1 ? d : c : k & 1 ? b : a; }

GPULAB_BOTH unsigned next(Philox& state) {
    unsigned word = pick(state.used, state.output.x, state.output.y, state.output.z, state.output.w);
    if (++state.used == 4) state.used = 0, advance(state, 0, 1);
    return word;
}

GPULAB_BOTH uint4 next_four(Philox& state) {
    uint4 old = state.output;
    advance(state, 0, 1);
    uint4 now = state.output;
    unsigned k = state.used;
    return {pick(k, old.x, old.y, old.z, old.w), pick(k, old.y, old.z, old.w, now.x),
            pick(k, old.z, old.w, now.x, now.y), pick(k, old.w, now.x, now.y, now.z)};
}

GPULAB_BOTH uint4 next_four(Xorwow& state) { return {next(state), next(state), next(state), next(state)}; }

GPULAB_BOTH void skip(Philox& state, Count numbers, Count subsequences = 0) {
    unsigned used = state.used + numbers % 4;
    state.used = used % 4;
    advance(state, subsequences, numbers / 4 + used / 4);
}

GPULAB_BOTH void skip_subsequences(Philox& state, Count count) { advance(state, count, 0); }

GPULAB_BOTH void start(Philox& state, Count seed, Count subsequence, Count offset) {
    state = {};
    state.key = {unsigned(seed), unsigned(seed >> 32)};
    skip(state, offset, subsequence);
}

}}  // namespace __gpulab::random
