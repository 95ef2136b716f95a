// Atomic functions. They order nothing but themselves, and the _block and _system forms do the same as the plain one.
#pragma once

#include "../vector_types.h"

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

// Exactly CUDA's overloads, since programs define the missing ones themselves.
#define GPULAB_BITWISE_AND_ORDER(T)  \
    GPULAB_FETCH(atomicMin, T, min)  \
    GPULAB_FETCH(atomicMax, T, max)  \
    GPULAB_FETCH(atomicAnd, T, and)  \
    GPULAB_FETCH(atomicOr, T, or)    \
    GPULAB_FETCH(atomicXor, T, xor)

#define GPULAB_INTEGER_ATOMICS(T)                                                        \
    GPULAB_BITWISE_AND_ORDER(T)                                                          \
    GPULAB_FETCH(atomicAdd, T, add)                                                      \
    GPULAB_ATOMIC(atomicExch, T, __atomic_exchange_n(address, value, __ATOMIC_RELAXED))  \
    GPULAB_COMPARE_AND_SWAP(atomicCAS, T)                                                \
    GPULAB_COMPARE_AND_SWAP(atomicCAS_block, T)                                          \
    GPULAB_COMPARE_AND_SWAP(atomicCAS_system, T)

GPULAB_INTEGER_ATOMICS(int)
GPULAB_INTEGER_ATOMICS(unsigned)
GPULAB_INTEGER_ATOMICS(unsigned long long)
GPULAB_BITWISE_AND_ORDER(long long)

GPULAB_ATOMIC(atomicSub, int, atomicAdd(address, int(0u - value)))
GPULAB_ATOMIC(atomicSub, unsigned, atomicAdd(address, 0u - value))
GPULAB_FETCH(atomicAdd, float, add)
GPULAB_FETCH(atomicAdd, double, add)
GPULAB_ATOMIC(atomicExch, float, __gpulab::bits_as<float>(atomicExch((int*)address, __gpulab::bits_as<int>(value))))
GPULAB_ATOMIC(atomicInc, unsigned, __nvvm_atom_inc_gen_ui(address, value))
GPULAB_ATOMIC(atomicDec, unsigned, __nvvm_atom_dec_gen_ui(address, value))

// A vector is updated one element at a time.
GPULAB_DEVICE float2 atomicAdd(float2* to, float2 v) { return {atomicAdd(&to->x, v.x), atomicAdd(&to->y, v.y)}; }
GPULAB_DEVICE float4 atomicAdd(float4* to, float4 v) {
    return {atomicAdd(&to->x, v.x), atomicAdd(&to->y, v.y), atomicAdd(&to->z, v.z), atomicAdd(&to->w, v.w)};
}

GPULAB_DEVICE unsigned short atomicCAS(unsigned short* address, unsigned short expected, unsigned short value) {
    unsigned short old;
    asm volatile("atom.cas.b16 %0, [%1], %2, %3;" : "=h"(old) : "l"(address), "h"(expected), "h"(value) : "memory");
    return old;
}

#undef GPULAB_INTEGER_ATOMICS
#undef GPULAB_BITWISE_AND_ORDER
#undef GPULAB_COMPARE_AND_SWAP
#undef GPULAB_FETCH
