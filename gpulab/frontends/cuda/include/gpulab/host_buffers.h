// Included first in a program that is being checked. It tells gpulab of a copy that is larger than its host buffer.
//
// The compiler knows the size of an array that the call names, and passes it to the overloads below. The sizes of
// malloc's blocks are kept in a table. The names are reserved ones, since the user's -D macros reach this file.
#pragma once

#define __GPULAB_SHARED_BY_FILES __attribute__((weak, nodebug))

// A block may push another out of its slot, and is then the only one of the two that is known.
struct __gpulab_block { size_t __start, __bytes; };
__attribute__((weak)) volatile __gpulab_block __gpulab_blocks[4093];

#ifdef __GLIBC__
extern "C" void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void*, size_t), __libc_free(void*);

__GPULAB_INLINE volatile __gpulab_block& __gpulab_slot(void* __memory) { return __gpulab_blocks[size_t(__memory) / 16 % 4093]; }

__GPULAB_INLINE void* __gpulab_remember(void* __memory, size_t __bytes) {
    volatile __gpulab_block& __slot = __gpulab_slot(__memory);
    if (__memory && (!__slot.__start || __slot.__bytes < __bytes))
        __slot.__start = 0, __slot.__bytes = __bytes, __slot.__start = size_t(__memory);
    return __memory;
}

__GPULAB_INLINE void* __gpulab_forget(void* __memory) {
    if (__gpulab_slot(__memory).__start == size_t(__memory)) __gpulab_slot(__memory).__start = 0;
    return __memory;
}

extern "C" {
__GPULAB_SHARED_BY_FILES void* malloc(size_t __bytes) noexcept { return __gpulab_remember(__libc_malloc(__bytes), __bytes); }
__GPULAB_SHARED_BY_FILES void free(void* __memory) noexcept { __libc_free(__gpulab_forget(__memory)); }
__GPULAB_SHARED_BY_FILES void* calloc(size_t __count, size_t __each) noexcept {
    return __gpulab_remember(__libc_calloc(__count, __each), __count * __each);
}
__GPULAB_SHARED_BY_FILES void* realloc(void* __memory, size_t __bytes) noexcept {
    return __gpulab_remember(__libc_realloc(__gpulab_forget(__memory), __bytes), __bytes);
}
}
#endif

// `__room` is what the compiler knows: SIZE_MAX if nothing.
__GPULAB_SHARED_BY_FILES void __gpulab_require_room(const void* __pointer, size_t __room, size_t __bytes) {
    for (volatile __gpulab_block& __block : __gpulab_blocks) {
        size_t __start = __block.__start, __offset = size_t(__pointer) - __start, __size = __block.__bytes;
        if (__start && __offset < __size && __start == __block.__start) __room = __size - __offset;
    }
    if (__pointer && __room < __bytes) __gpulabShortBuffer(__pointer, __room);
}

#define __GPULAB_SIZED const __attribute__((pass_dynamic_object_size(0)))
#define __GPULAB_REQUIRE(pointer, bytes) __gpulab_require_room(pointer, __builtin_dynamic_object_size(pointer, 0), bytes)

// Such an overload is preferred in a call, and has no address. So (&cudaMemcpy)(...) calls the real one.
#define __GPULAB_COPIES(Async, stream_parameter, stream)                                                               \
    __GPULAB_INLINE cudaError_t cudaMemcpy##Async(void* __GPULAB_SIZED __to, const void* __GPULAB_SIZED __from,        \
                                                  size_t __bytes, cudaMemcpyKind __kind stream_parameter) {            \
        __GPULAB_REQUIRE(__to, __bytes), __GPULAB_REQUIRE(__from, __bytes);                                            \
        return (&cudaMemcpy##Async)(__to, __from, __bytes, __kind stream);                                             \
    }                                                                                                                  \
    __GPULAB_INLINE cudaError_t cudaMemcpy2D##Async(void* __GPULAB_SIZED __to, size_t __to_pitch,                      \
                                                    const void* __GPULAB_SIZED __from, size_t __from_pitch,            \
                                                    size_t __width, size_t __rows, cudaMemcpyKind __kind stream_parameter) { \
        __GPULAB_REQUIRE(__to, __rows ? (__rows - 1) * __to_pitch + __width : 0);                                      \
        __GPULAB_REQUIRE(__from, __rows ? (__rows - 1) * __from_pitch + __width : 0);                                  \
        return (&cudaMemcpy2D##Async)(__to, __to_pitch, __from, __from_pitch, __width, __rows, __kind stream);         \
    }                                                                                                                  \
    template <class __T> __GPULAB_INLINE cudaError_t cudaMemcpyToSymbol##Async(                                        \
        const __T& __symbol, const void* __GPULAB_SIZED __from, size_t __bytes, size_t __offset = 0,                   \
        cudaMemcpyKind __kind = cudaMemcpyHostToDevice stream_parameter) {                                             \
        __GPULAB_REQUIRE(__from, __bytes);                                                                             \
        return (&cudaMemcpyToSymbol##Async)((const void*)&__symbol, __from, __bytes, __offset, __kind stream);         \
    }                                                                                                                  \
    template <class __T> __GPULAB_INLINE cudaError_t cudaMemcpyFromSymbol##Async(                                      \
        void* __GPULAB_SIZED __to, const __T& __symbol, size_t __bytes, size_t __offset = 0,                           \
        cudaMemcpyKind __kind = cudaMemcpyDeviceToHost stream_parameter) {                                             \
        __GPULAB_REQUIRE(__to, __bytes);                                                                               \
        return (&cudaMemcpyFromSymbol##Async)(__to, (const void*)&__symbol, __bytes, __offset, __kind stream);         \
    }

#define __GPULAB_STREAM_PARAMETER , cudaStream_t __stream = 0
#define __GPULAB_STREAM , __stream
__GPULAB_COPIES(, , )
__GPULAB_COPIES(Async, __GPULAB_STREAM_PARAMETER, __GPULAB_STREAM)
