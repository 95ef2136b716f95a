// cuda::atomic and cuda::atomic_ref. Each operation is a relaxed one, with the fences that its order asks for.
#pragma once

#include "memory.h"
#include "threads.h"

namespace __gpulab::standard {

enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };
enum memory_order {
    memory_order_relaxed, memory_order_consume, memory_order_acquire,
    memory_order_release, memory_order_acq_rel, memory_order_seq_cst,
};

GPULAB_BOTH void atomic_thread_fence(memory_order order, thread_scope scope = thread_scope_system) {
    if (order == memory_order_relaxed) return;
#ifdef __CUDA_ARCH__
    scope == thread_scope_block ? __threadfence_block() : __threadfence();
#else
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

#define GPULAB_ORDERED(result)                                                                   \
    if (order >= memory_order_release) atomic_thread_fence(order, scope);                        \
    T old = result;                                                                              \
    if (order != memory_order_release) atomic_thread_fence(order, scope);                        \
    return old;

#define GPULAB_UPDATE(name)                                                                      \
    GPULAB_BOTH T fetch_##name(T value, memory_order order = memory_order_seq_cst) const volatile {     \
        GPULAB_ORDERED(__atomic_fetch_##name(__address(), value, __ATOMIC_RELAXED))              \
    }
#define GPULAB_UPDATE_OPERATOR(name, op) \
    GPULAB_UPDATE(name) GPULAB_BOTH T operator op##=(T value) const volatile { return fetch_##name(value) op value; }

template <class Holder, class T, thread_scope scope> struct __atomic_operations {
    GPULAB_BOTH T* __address() const volatile { return static_cast<const volatile Holder*>(this)->__where(); }

    GPULAB_BOTH T load(memory_order order = memory_order_seq_cst) const volatile {
        GPULAB_ORDERED(bits_as<T>(__atomic_load_n((word<T>*)__address(), __ATOMIC_RELAXED)))
    }
    GPULAB_BOTH T exchange(T value, memory_order order = memory_order_seq_cst) const volatile {
        GPULAB_ORDERED(bits_as<T>(__atomic_exchange_n((word<T>*)__address(), bits_as<word<T>>(value), __ATOMIC_RELAXED)))
    }
    GPULAB_BOTH void store(T value, memory_order order = memory_order_seq_cst) const volatile { exchange(value, order); }
    GPULAB_BOTH bool compare_exchange_strong(T& expected, T value, memory_order order = memory_order_seq_cst, memory_order = {}) const volatile {
        atomic_thread_fence(order, scope);
        bool swapped = __atomic_compare_exchange(__address(), &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
        return atomic_thread_fence(order, scope), swapped;
    }
    template <class... Orders> GPULAB_BOTH bool compare_exchange_weak(T& expected, T value, Orders... orders) const volatile {
        return compare_exchange_strong(expected, value, orders...);
    }

    GPULAB_UPDATE(min) GPULAB_UPDATE(max)
    GPULAB_UPDATE_OPERATOR(add, +) GPULAB_UPDATE_OPERATOR(sub, -)
    GPULAB_UPDATE_OPERATOR(and, &) GPULAB_UPDATE_OPERATOR(or, |) GPULAB_UPDATE_OPERATOR(xor, ^)
    GPULAB_BOTH T operator++() const volatile { return *this += 1; }
    GPULAB_BOTH T operator--() const volatile { return *this -= 1; }
    GPULAB_BOTH T operator++(int) const volatile { return fetch_add(1); }
    GPULAB_BOTH T operator--(int) const volatile { return fetch_sub(1); }
    GPULAB_BOTH operator T() const volatile { return load(); }
};

template <class T, thread_scope scope = thread_scope_system> struct atomic_ref : __atomic_operations<atomic_ref<T, scope>, T, scope> {
    T* __target;

    GPULAB_BOTH explicit atomic_ref(T& target) : __target(&target) {}
    GPULAB_BOTH T operator=(T value) const volatile { return this->store(value), value; }
    GPULAB_BOTH T* __where() const volatile { return __target; }
};

template <class T, thread_scope scope = thread_scope_system> struct atomic : __atomic_operations<atomic<T, scope>, T, scope> {
    mutable T __value;

    atomic() = default;
    GPULAB_BOTH constexpr atomic(T value) : __value(value) {}
    GPULAB_BOTH T operator=(T value) { return this->store(value), value; }
    GPULAB_BOTH T* __where() const volatile { return (T*)&__value; }
};

}  // namespace __gpulab::standard
