// OpenMP for host code. clang turns its pragmas into calls of LLVM's library, and these pass them on to GNU's.

#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

extern "C" {
void GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags);
void GOMP_barrier(), GOMP_critical_name_start(void** lock), GOMP_critical_name_end(void** lock);
bool GOMP_single_start();
int omp_get_thread_num(), omp_get_num_threads();
}

namespace {

constexpr int MOST_VARIABLES = 64;  // that one parallel region shares
constexpr int STATIC_CHUNKED = 33, SCHEDULE_MODIFIERS = 3 << 29;

struct Region {
    void (*body)(...);
    void* variables[MOST_VARIABLES];
};

#define EIGHT(v, i) v[i], v[i + 1], v[i + 2], v[i + 3], v[i + 4], v[i + 5], v[i + 6], v[i + 7]

void run_region(void* data) {
    int thread = omp_get_thread_num();
    auto body = (void (*)(int*, int*, ...))((Region*)data)->body;
    void** v = ((Region*)data)->variables;
    body(&thread, &thread, EIGHT(v, 0), EIGHT(v, 8), EIGHT(v, 16), EIGHT(v, 24), EIGHT(v, 32), EIGHT(v, 40), EIGHT(v, 48), EIGHT(v, 56));
}

// clang numbers a loop's trips from 0 up, and asks for this thread's first chunk and the distance to its next.
template <class Trip, class Step> void share_loop(int schedule, int* has_last, Trip* first, Trip* last, Step* stride, Step chunk) {
    int64_t thread = omp_get_thread_num(), threads = omp_get_num_threads(), trips = int64_t(*last) - *first + 1;
    if ((schedule & ~SCHEDULE_MODIFIERS) == STATIC_CHUNKED) {
        *first += thread * chunk, *last = *first + chunk - 1, *stride = threads * chunk;
        *has_last = thread == (trips - 1) / chunk % threads;
    } else {
        int64_t least = trips / threads, extra = trips % threads, count = least + (thread < extra);
        *first += thread * least + (thread < extra ? thread : extra), *last = *first + count - 1, *stride = trips;
        *has_last = thread == (trips < threads ? trips : threads) - 1;
    }
}

// A dynamic schedule may give any chunk to any thread. Here they take turns.
thread_local struct { int64_t next, last, chunk; } turns;

template <class Trip, class Step> int next_chunk(int* has_last, Trip* first, Trip* last, Step* stride) {
    if (turns.next > turns.last) return 0;
    *has_last = turns.next + turns.chunk > turns.last;
    *first = turns.next, *last = *has_last ? turns.last : turns.next + turns.chunk - 1, *stride = 1;
    turns.next += omp_get_num_threads() * turns.chunk;
    return 1;
}

thread_local unsigned wanted_threads;  // by the next region; 0 for the default

// The lock that clang sets aside is aligned only for 32-bit words.
void** lock_in(void* space) { return (void**)(((uintptr_t)space + 7) & ~uintptr_t(7)); }

}  // namespace

#define LOOPS(suffix, Trip, Step)                                                                                      \
    void __kmpc_for_static_init_##suffix(void*, int, int schedule, int* has_last, Trip* first, Trip* last,            \
                                         Step* stride, Step, Step chunk) {                                             \
        share_loop(schedule, has_last, first, last, stride, chunk);                                                    \
    }                                                                                                                  \
    void __kmpc_dispatch_init_##suffix(void*, int, int, Trip first, Trip last, Step, Step chunk) {                     \
        turns = {int64_t(first) + omp_get_thread_num() * chunk, int64_t(last), chunk};                                 \
    }                                                                                                                  \
    int __kmpc_dispatch_next_##suffix(void*, int, int* has_last, Trip* first, Trip* last, Step* stride) {              \
        return next_chunk(has_last, first, last, stride);                                                              \
    }

extern "C" {

void __kmpc_fork_call(void*, int count, void (*body)(...), ...) {
    if (count > MOST_VARIABLES) abort();
    Region region = {body};
    va_list variables;
    va_start(variables, body);
    for (int i = 0; i < count; i++) region.variables[i] = va_arg(variables, void*);
    va_end(variables);
    unsigned threads = wanted_threads;
    wanted_threads = 0;
    GOMP_parallel(run_region, &region, threads, 0);
}

LOOPS(4, int32_t, int32_t) LOOPS(4u, uint32_t, int32_t) LOOPS(8, int64_t, int64_t) LOOPS(8u, uint64_t, int64_t)
void __kmpc_for_static_fini() {}
void __kmpc_dispatch_deinit() {}

int __kmpc_global_thread_num() { return omp_get_thread_num(); }
void __kmpc_push_num_threads(void*, int, int threads) { wanted_threads = threads; }
void __kmpc_serialized_parallel() { wanted_threads = 0; }
void __kmpc_end_serialized_parallel() {}
void __kmpc_barrier() { GOMP_barrier(); }
void __kmpc_flush() { __sync_synchronize(); }
int __kmpc_master() { return omp_get_thread_num() == 0; }
void __kmpc_end_master() {}
int __kmpc_single() { return GOMP_single_start(); }
void __kmpc_end_single() {}
void __kmpc_critical(void*, int, void* lock) { GOMP_critical_name_start(lock_in(lock)); }
void __kmpc_end_critical(void*, int, void* lock) { GOMP_critical_name_end(lock_in(lock)); }

// Each thread adds its part to the total in turn.
int __kmpc_reduce_nowait(void*, int, int, size_t, void*, void*, void* lock) { return GOMP_critical_name_start(lock_in(lock)), 1; }
int __kmpc_reduce(void*, int, int, size_t, void*, void*, void* lock) { return GOMP_critical_name_start(lock_in(lock)), 1; }
void __kmpc_end_reduce_nowait(void*, int, void* lock) { GOMP_critical_name_end(lock_in(lock)); }
void __kmpc_end_reduce(void*, int, void* lock) { GOMP_critical_name_end(lock_in(lock)), GOMP_barrier(); }
}
