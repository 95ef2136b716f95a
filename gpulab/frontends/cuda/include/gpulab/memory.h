// Loads and stores with cache hints, and questions about address spaces.
#pragma once

#include "language.h"

namespace __gpulab {

// The built-in type that moves `bytes` bytes in one access.
template <size_t bytes> struct word_of;
template <> struct word_of<1> { using type = char; };
template <> struct word_of<2> { using type = short; };
template <> struct word_of<4> { using type = int; };
template <> struct word_of<8> { using type = long long; };
template <> struct word_of<16> { using type = int __attribute__((ext_vector_type(4))); };
template <class T> using word = typename word_of<sizeof(T)>::type;

GPULAB_DEVICE auto read_only(const word_of<1>::type* address) { return __nvvm_ldg_c(address); }
GPULAB_DEVICE auto read_only(const word_of<2>::type* address) { return __nvvm_ldg_s(address); }
GPULAB_DEVICE auto read_only(const word_of<4>::type* address) { return __nvvm_ldg_i(address); }
GPULAB_DEVICE auto read_only(const word_of<8>::type* address) { return __nvvm_ldg_ll(address); }
GPULAB_DEVICE auto read_only(const word_of<16>::type* address) { return __nvvm_ldg_i4(address); }

}  // namespace __gpulab

template <class T> GPULAB_DEVICE T __ldg(const T* address) {
    return __gpulab::bits_as<T>(__gpulab::read_only((const __gpulab::word<T>*)address));
}

// The two loads that pass by L1 see what other blocks wrote, so they are volatile. The other hints change no result.
template <class T> GPULAB_DEVICE T __ldcv(const T* address) {
    return __gpulab::bits_as<T, __gpulab::word<T>>(*(const volatile __gpulab::word<T>*)address);
}
template <class T> GPULAB_DEVICE T __ldcg(const T* address) { return __ldcv(address); }

#define GPULAB_LOAD(name) template <class T> GPULAB_DEVICE T name(const T* address) { return *address; }
#define GPULAB_STORE(name) template <class T, class Value> GPULAB_DEVICE void name(T* address, Value value) { *address = value; }
GPULAB_LOAD(__ldca) GPULAB_LOAD(__ldcs) GPULAB_LOAD(__ldlu)
GPULAB_STORE(__stwb) GPULAB_STORE(__stcg) GPULAB_STORE(__stcs) GPULAB_STORE(__stwt)

#define GPULAB_SPACE(Name, name, short_name, number)                                                           \
    GPULAB_DEVICE unsigned __is##Name(const void* address) { return __nvvm_isspacep_##short_name(address); }   \
    GPULAB_DEVICE size_t __cvta_generic_to_##name(const void* address) {                                       \
        return (size_t)(const void __attribute__((address_space(number)))*)address;                            \
    }                                                                                                          \
    GPULAB_DEVICE void* __cvta_##name##_to_generic(size_t address) {                                           \
        return (void*)(void __attribute__((address_space(number)))*)address;                                   \
    }

GPULAB_SPACE(Global, global, global, 1)
GPULAB_SPACE(Shared, shared, shared, 3)
GPULAB_SPACE(Constant, constant, const, 4)
GPULAB_SPACE(Local, local, local, 5)
