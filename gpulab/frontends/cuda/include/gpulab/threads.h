// Who a thread is, and how it works with others: indices, barriers, fences and the warp functions.
#pragma once

#include "../vector_types.h"

// threadIdx.x looks like a member, and reads a special register.
#define GPULAB_COORDINATE(axis, special)                        \
    __declspec(property(get = __read_##axis)) unsigned axis;    \
    static GPULAB_DEVICE unsigned __read_##axis() { return __nvvm_read_ptx_sreg_##special##_##axis(); }

#define GPULAB_INDEX(name, special)                                                                \
    struct __##name##_type {                                                                       \
        GPULAB_COORDINATE(x, special) GPULAB_COORDINATE(y, special) GPULAB_COORDINATE(z, special)  \
        GPULAB_DEVICE operator uint3() const { return {x, y, z}; }                                 \
        GPULAB_DEVICE operator dim3() const { return {x, y, z}; }                                  \
    };                                                                                             \
    static constexpr __device__ __##name##_type name{};

GPULAB_INDEX(threadIdx, tid)
GPULAB_INDEX(blockIdx, ctaid)
GPULAB_INDEX(blockDim, ntid)
GPULAB_INDEX(gridDim, nctaid)
#undef GPULAB_INDEX
#undef GPULAB_COORDINATE

static constexpr __device__ int warpSize = 32;

// Barriers and fences. clang has __syncthreads() built in.
GPULAB_DEVICE int __syncthreads_count(int predicate) { return __nvvm_bar0_popc(predicate); }
GPULAB_DEVICE int __syncthreads_and(int predicate) { return __nvvm_bar0_and(predicate); }
GPULAB_DEVICE int __syncthreads_or(int predicate) { return __nvvm_bar0_or(predicate); }
GPULAB_DEVICE void __syncwarp(unsigned mask = 0xffffffff) { __nvvm_bar_warp_sync(mask); }
GPULAB_DEVICE void __threadfence_block() { __nvvm_membar_cta(); }
GPULAB_DEVICE void __threadfence() { __nvvm_membar_gl(); }
GPULAB_DEVICE void __threadfence_system() { __nvvm_membar_sys(); }

// Votes and matches.
GPULAB_DEVICE unsigned __activemask() { return __nvvm_activemask(); }
GPULAB_DEVICE unsigned __ballot_sync(unsigned mask, int predicate) { return __nvvm_vote_ballot_sync(mask, predicate); }
GPULAB_DEVICE int __all_sync(unsigned mask, int predicate) { return __nvvm_vote_all_sync(mask, predicate); }
GPULAB_DEVICE int __any_sync(unsigned mask, int predicate) { return __nvvm_vote_any_sync(mask, predicate); }
GPULAB_DEVICE int __uni_sync(unsigned mask, int predicate) { return __nvvm_vote_uni_sync(mask, predicate); }

#define GPULAB_MATCHES(T, Bits, suffix)                                                \
    GPULAB_DEVICE unsigned __match_any_sync(unsigned mask, T value) {                  \
        return __nvvm_match_any_sync_##suffix(mask, __gpulab::bits_as<Bits>(value));     \
    }                                                                                  \
    GPULAB_DEVICE unsigned __match_all_sync(unsigned mask, T value, int* same) {       \
        return __nvvm_match_all_sync_##suffix##p(mask, __gpulab::bits_as<Bits>(value), same); \
    }

GPULAB_MATCHES(int, unsigned, i32)
GPULAB_MATCHES(unsigned, unsigned, i32)
GPULAB_MATCHES(float, unsigned, i32)
GPULAB_MATCHES(long, long long, i64)
GPULAB_MATCHES(unsigned long, long long, i64)
GPULAB_MATCHES(long long, long long, i64)
GPULAB_MATCHES(unsigned long long, long long, i64)
GPULAB_MATCHES(double, long long, i64)
#undef GPULAB_MATCHES

// Shuffles. The instruction moves 32 bits, and its last operand packs the width with the lane at which to stop.
namespace __gpulab {

template <class T, class Move> GPULAB_DEVICE T move_words(T value, Move move) {
    constexpr int count = (sizeof(T) + 3) / 4;
    int words[count] = {};
    __builtin_memcpy(words, &value, sizeof(T));
    if constexpr (count <= 2) {  // without a loop, so that no build leaves the words in memory
        words[0] = move(words[0]);
        if constexpr (count == 2) words[1] = move(words[1]);
    } else {
        for (int& word : words) word = move(word);
    }
    __builtin_memcpy(&value, words, sizeof(T));
    return value;
}

}  // namespace __gpulab

#define GPULAB_SHUFFLE(T, name, mode, Lane, stop)                                                     \
    GPULAB_DEVICE T name(unsigned mask, T value, Lane lane, int width = 32) {                         \
        return __gpulab::move_words(value, [=](int word) GPULAB_HIDDEN {                                \
            return __nvvm_shfl_sync_##mode##_i32(mask, word, lane, (32 - width) << 8 | stop);         \
        });                                                                                           \
    }

#define GPULAB_SHUFFLES(T)                                   \
    GPULAB_SHUFFLE(T, __shfl_sync, idx, int, 31)             \
    GPULAB_SHUFFLE(T, __shfl_up_sync, up, unsigned, 0)       \
    GPULAB_SHUFFLE(T, __shfl_down_sync, down, unsigned, 31)  \
    GPULAB_SHUFFLE(T, __shfl_xor_sync, bfly, int, 31)

GPULAB_SHUFFLES(int)
GPULAB_SHUFFLES(unsigned)
GPULAB_SHUFFLES(long)
GPULAB_SHUFFLES(unsigned long)
GPULAB_SHUFFLES(long long)
GPULAB_SHUFFLES(unsigned long long)
GPULAB_SHUFFLES(float)
GPULAB_SHUFFLES(double)

// The forms from before Volta, which older textbooks use. They act on whichever lanes are active.
#define GPULAB_BEFORE_VOLTA(name) GPULAB_NVCC_REFUSES(true, #name " is gone since Volta. Use " #name "_sync, with a mask of lanes")
#define GPULAB_OLD_SHUFFLE(name, Lane)                                                                   \
    template <class T> GPULAB_DEVICE auto name(T v, Lane lane, int width = 32) GPULAB_BEFORE_VOLTA(name) { \
        return name##_sync(__activemask(), v, lane, width);                                              \
    }
#define GPULAB_OLD_VOTE(T, name) \
    GPULAB_DEVICE T name(int predicate) GPULAB_BEFORE_VOLTA(name) { return name##_sync(__activemask(), predicate); }

GPULAB_OLD_SHUFFLE(__shfl, int) GPULAB_OLD_SHUFFLE(__shfl_up, unsigned)
GPULAB_OLD_SHUFFLE(__shfl_down, unsigned) GPULAB_OLD_SHUFFLE(__shfl_xor, int)
GPULAB_OLD_VOTE(unsigned, __ballot) GPULAB_OLD_VOTE(int, __all) GPULAB_OLD_VOTE(int, __any)

// Reductions across a warp in one instruction.
#define GPULAB_REDUCTION(T, name, instruction) \
    GPULAB_DEVICE T __reduce_##name##_sync(unsigned mask, T value) { return __nvvm_redux_sync_##instruction(value, mask); }

GPULAB_REDUCTION(int, add, add)
GPULAB_REDUCTION(int, min, min)
GPULAB_REDUCTION(int, max, max)
GPULAB_REDUCTION(unsigned, add, add)
GPULAB_REDUCTION(unsigned, min, umin)
GPULAB_REDUCTION(unsigned, max, umax)
GPULAB_REDUCTION(unsigned, and, and)
GPULAB_REDUCTION(unsigned, or, or)
GPULAB_REDUCTION(unsigned, xor, xor)
#undef GPULAB_REDUCTION

GPULAB_DEVICE long long clock64() { return __nvvm_read_ptx_sreg_clock64(); }
GPULAB_DEVICE void __nanosleep(unsigned nanoseconds) { asm volatile("nanosleep.u32 %0;" : : "r"(nanoseconds)); }
GPULAB_DEVICE void __trap() { asm volatile("trap;"); }
GPULAB_DEVICE void __brkpt() { __trap(); }
