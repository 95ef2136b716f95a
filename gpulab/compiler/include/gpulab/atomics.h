// Atomic functions. They order nothing but themselves, and the _block and _system forms do the same as the plain one.
#pragma once

#include "language.h"

#define GPULAB_ATOMIC_IN_SCOPE(name, T, result) GPULAB_DEVICE T name(T* address, T value) { return result; }
#define GPULAB_ATOMIC(name, T, result)                \
    GPULAB_ATOMIC_IN_SCOPE(name, T, result)           \
    GPULAB_ATOMIC_IN_SCOPE(name##_block, T, result)   \
    GPULAB_ATOMIC_IN_SCOPE(name##_system, T, result)

#define GPULAB_FETCH(name, T, operation) GPULAB_ATOMIC(name, T, __atomic_fetch_##operation(address, value, __ATOMIC_RELAXED))

#define GPULAB_COMPARE_AND_SWAP(name, T)                                                                    \
    GPULAB_DEVICE T name(T* address, T expected, T value) {                                                 \
        __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);  \
        return expected;                                                                                    \
    }

#define GPULAB_INTEGER_ATOMICS(T)                                                        \
    GPULAB_FETCH(atomicAdd, T, add)                                                      \
    GPULAB_FETCH(atomicMin, T, min)                                                      \
    GPULAB_FETCH(atomicMax, T, max)                                                      \
    GPULAB_FETCH(atomicAnd, T, and)                                                      \
    GPULAB_FETCH(atomicOr, T, or)                                                        \
    GPULAB_FETCH(atomicXor, T, xor)                                                      \
    GPULAB_ATOMIC(atomicSub, T, atomicAdd(address, (T)(0ull - value)))                     \
    GPULAB_ATOMIC(atomicExch, T, __atomic_exchange_n(address, value, __ATOMIC_RELAXED))  \
    GPULAB_COMPARE_AND_SWAP(atomicCAS, T)                                                \
    GPULAB_COMPARE_AND_SWAP(atomicCAS_block, T)                                          \
    GPULAB_COMPARE_AND_SWAP(atomicCAS_system, T)

GPULAB_INTEGER_ATOMICS(int)
GPULAB_INTEGER_ATOMICS(unsigned)
GPULAB_INTEGER_ATOMICS(long long)
GPULAB_INTEGER_ATOMICS(unsigned long long)

GPULAB_FETCH(atomicAdd, float, add)
GPULAB_FETCH(atomicAdd, double, add)
GPULAB_ATOMIC(atomicExch, float, gpulab::bits_as<float>(atomicExch((int*)address, gpulab::bits_as<int>(value))))
GPULAB_ATOMIC(atomicInc, unsigned, __nvvm_atom_inc_gen_ui(address, value))
GPULAB_ATOMIC(atomicDec, unsigned, __nvvm_atom_dec_gen_ui(address, value))

GPULAB_DEVICE unsigned short atomicCAS(unsigned short* address, unsigned short expected, unsigned short value) {
    unsigned short old;
    asm volatile("atom.cas.b16 %0, [%1], %2, %3;" : "=h"(old) : "l"(address), "h"(expected), "h"(value) : "memory");
    return old;
}

#undef GPULAB_INTEGER_ATOMICS
#undef GPULAB_COMPARE_AND_SWAP
#undef GPULAB_FETCH
