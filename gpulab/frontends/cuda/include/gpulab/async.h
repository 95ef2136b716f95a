// Asynchronous copies from global to shared memory, in their three spellings: the __pipeline functions, cooperative
// groups, and cuda::pipeline with cuda::barrier.
#pragma once

#include "groups.h"
#include "scoped_atomics.h"

namespace __gpulab {

// Starts a copy of `bytes` bytes, of which the last `zeros` are written as zero instead of read.
template <int bytes> GPULAB_DEVICE void start_copy(void* to, const void* from, unsigned zeros = 0) {
    unsigned shared = __cvta_generic_to_shared(to);
    size_t global = __cvta_generic_to_global(from);
    if (__builtin_constant_p(zeros) && zeros == 0)
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" : : "r"(shared), "l"(global), "n"(bytes) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" : : "r"(shared), "l"(global), "n"(bytes), "r"(bytes - zeros) : "memory");
}

// The instruction takes a constant, so a number known only at run time picks among them.
template <int most = 8> GPULAB_DEVICE void wait_until_pending(size_t batches) {
    if (batches >= most) asm volatile("cp.async.wait_group %0;" : : "n"(most) : "memory");
    else if constexpr (most > 0) wait_until_pending<most - 1>(batches);
}

GPULAB_DEVICE void wait_for_all_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }

// Shares a copy among a group's threads. What the instruction cannot do is copied the ordinary way.
template <size_t align, class Group> GPULAB_DEVICE void copy_together(const Group& group, void* to, const void* from, size_t bytes) {
    constexpr int step = align >= 16 ? 16 : align >= 8 ? 8 : 4;
    bool aligned = align >= 4 || (__cvta_generic_to_shared(to) | size_t(from) | bytes) % 4 == 0;
    if (__isShared(to) && __isGlobal(from) && aligned) {
        for (size_t at = group.thread_rank() * step; at < bytes; at += group.size() * step)
            start_copy<step>((char*)to + at, (const char*)from + at);
    } else {
        for (size_t at = group.thread_rank(); at < bytes; at += group.size()) ((char*)to)[at] = ((const char*)from)[at];
    }
}

template <size_t bytes> struct aligned_size_t {
    size_t value;
    GPULAB_BOTH explicit constexpr aligned_size_t(size_t value) : value(value) {}
    GPULAB_BOTH constexpr operator size_t() const { return value; }
};

// What a copy of T may assume about its addresses and its size.
template <class T, class Size> constexpr size_t alignment = alignof(T);
template <class Size> constexpr size_t alignment<void, Size> = 1;
template <class T, size_t bytes> constexpr size_t alignment<T, aligned_size_t<bytes>> = bytes;
template <size_t bytes> constexpr size_t alignment<void, aligned_size_t<bytes>> = bytes;

}  // namespace __gpulab

GPULAB_DEVICE void __pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
    assert((bytes == 4 || bytes == 8 || bytes == 16) && "__pipeline_memcpy_async copies 4, 8 or 16 bytes");
    if (bytes == 4) __gpulab::start_copy<4>(to, from, zeros);
    if (bytes == 8) __gpulab::start_copy<8>(to, from, zeros);
    if (bytes == 16) __gpulab::start_copy<16>(to, from, zeros);
}
GPULAB_DEVICE void __pipeline_commit() { asm volatile("cp.async.commit_group;" : : : "memory"); }
GPULAB_DEVICE void __pipeline_wait_prior(size_t batches) { __gpulab::wait_until_pending(batches); }

namespace __gpulab::groups {

template <class Group, class T, class Size> GPULAB_DEVICE void memcpy_async(const Group& group, T* to, const void* from, Size bytes) {
    copy_together<alignment<T, Size>>(group, to, from, bytes);
    __pipeline_commit();
}
template <class Group, class T> GPULAB_DEVICE void memcpy_async(const Group& group, T* to, size_t room, const T* from, size_t count) {
    memcpy_async(group, to, from, min(room, count) * sizeof(T));
}
template <unsigned batches, class Group> GPULAB_DEVICE void wait_prior(const Group& group) {
    __pipeline_wait_prior(batches);
    group.sync();
}
template <class Group> GPULAB_DEVICE void wait(const Group& group) { wait_prior<0>(group); }

}  // namespace __gpulab::groups

namespace __gpulab::standard {

using __gpulab::aligned_size_t;

enum class pipeline_role { producer, consumer };

// Every thread both produces and consumes, so a block's pipeline is each thread's own, with barriers between stages.
template <thread_scope scope, int stages> struct pipeline_shared_state {};

template <thread_scope scope> struct pipeline {
    unsigned __pending = 0;

    GPULAB_DEVICE void producer_acquire() {}
    GPULAB_DEVICE void producer_commit() { __pipeline_commit(), ++__pending; }
    GPULAB_DEVICE void consumer_wait() { __wait_until_pending(__pending ? __pending - 1 : 0); }
    GPULAB_DEVICE void consumer_release() { __meet(); }
    GPULAB_DEVICE bool quit() { return true; }

    GPULAB_DEVICE void __wait_until_pending(unsigned batches) {
        __pipeline_wait_prior(batches);
        __pending = min(__pending, batches);
        __meet();
    }
    static GPULAB_DEVICE void __meet() { if constexpr (scope != thread_scope_thread) __syncthreads(); }
};

GPULAB_DEVICE pipeline<thread_scope_thread> make_pipeline() { return {}; }
template <class Group, thread_scope scope, int stages, class... Roles>
GPULAB_DEVICE pipeline<scope> make_pipeline(const Group&, pipeline_shared_state<scope, stages>*, Roles...) {
    if constexpr (sizeof...(Roles) > 0 || !__is_same(Group, groups::thread_block)) GPULAB_UNSUPPORTED(split_pipelines);
    return {};
}
template <unsigned batches, thread_scope scope> GPULAB_DEVICE void pipeline_consumer_wait_prior(pipeline<scope>& line) {
    line.__wait_until_pending(batches);
}

// A barrier of the whole block. Threads meet when they wait, which is never earlier than when they arrive.
template <thread_scope scope> struct barrier {
    struct arrival_token {};

    friend GPULAB_DEVICE void init(barrier*, ptrdiff_t threads) {
        assert(threads == groups::__block_size() && "gpulab supports cuda::barrier only for all the threads of a block");
    }
    GPULAB_DEVICE arrival_token arrive() { return {}; }
    GPULAB_DEVICE void wait(arrival_token) { wait_for_all_copies(), __syncthreads(); }
    GPULAB_DEVICE void arrive_and_wait() { wait(arrive()); }
    GPULAB_DEVICE void arrive_and_drop() { GPULAB_UNSUPPORTED(split_pipelines); }
};

template <class Group, class T, class Size, class Signal>
GPULAB_DEVICE void memcpy_async(const Group& group, T* to, const void* from, Size bytes, Signal&) {
    copy_together<alignment<T, Size>>(group, to, from, bytes);
}
template <class T, class Size, class Signal> GPULAB_DEVICE void memcpy_async(T* to, const void* from, Size bytes, Signal& signal) {
    standard::memcpy_async(groups::this_thread(), to, from, bytes, signal);
}

}  // namespace __gpulab::standard
