// The C library's ways to tell the time and to sleep, on the simulated clock. They take the place of the library's own,
// so std::chrono, std::this_thread and omp_get_wtime come here too, whichever C++ library the program uses.
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/time.h>
#ifdef __linux__
#include <sys/times.h>
#endif

#include "simulated_clock.h"

namespace {
namespace simulated_clock {

constexpr int64_t LONGEST_SECONDS = 4000000000;  // twice as many nanoseconds still fit 64 bits

int64_t asleep_ns;  // which the clocks of CPU time leave out. Waiting for the GPU counts, since CUDA spins.

timespec as_timespec(int64_t ns) { return {ns / SECOND, ns % SECOND}; }
timeval as_timeval(int64_t ns) { return {ns / SECOND, (suseconds_t)(ns % SECOND / MICROSECOND)}; }
int64_t as_ns(const timespec* time) { return min(time->tv_sec, LONGEST_SECONDS) * SECOND + time->tv_nsec; }
bool is_valid(const timespec* time) { return time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < SECOND; }

// What a clock shows at the simulated time 0. Its first reading is a whole second, or sums of seconds and their
// fractions would be rounded differently on each run.
int64_t origin_ns(clockid_t clock, int64_t now_ns) {
    static int64_t date_ns, uptime_ns;
    Lock lock;
    if (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID) return -asleep_ns;
    bool is_date = clock == CLOCK_REALTIME;
#ifdef __linux__
    is_date |= clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
#endif
    int64_t& origin = is_date ? date_ns : uptime_ns;
    if (!origin) origin = real_ns(is_date ? CLOCK_REALTIME : CLOCK_MONOTONIC) / SECOND * SECOND - now_ns;
    return origin;
}

int64_t shown_ns(clockid_t clock, const void* site) {
    int64_t now_ns = read(site);
    return origin_ns(clock, now_ns) + now_ns;
}

int64_t begin_wait(const void* site) {
    Lock lock;
    return end_gap((uint64_t)site, false);
}

void end_wait(int64_t time_ns) {
    Lock lock;
    thread.since = start_of_gap();  // falling asleep and waking are a part of the wait
    if (program.open_calls == 0 && program.since.wall_ns) {  // but other threads may have worked meanwhile
        int64_t others_ns = min(thread.since.wall_ns - program.since.wall_ns, thread.since.process_ns - program.since.process_ns);
        program.now_ns += others_ns < LONG_GAP_NS || program.ignores_work ? 0 : others_ns;
    }
    program.since = thread.since;
    if (!thread.in_callback) asleep_ns += max(time_ns - program.now_ns, 0);
    reach(time_ns);
}

// It really sleeps, for the sake of other threads and of whoever watches. Returns what a signal has cut off.
int64_t sleep_ns(int64_t length_ns, const void* site) {
    int64_t end_ns = begin_wait(site) + length_ns, wakes_ns = outside_calls_ns() + length_ns, left_ns = length_ns;
    for (bool interrupted = false; left_ns > 0 && !interrupted;) {
        timespec left = as_timespec(left_ns);
        interrupted = pselect(0, nullptr, nullptr, nullptr, &left, nullptr) < 0;
        left_ns = max(wakes_ns - outside_calls_ns(), 0);
    }
    end_wait(end_ns - left_ns);
    return left_ns;
}

// Returns an error number.
int sleep_for(const timespec* length, timespec* left, const void* site) {
    if (!is_valid(length)) return EINVAL;
    int64_t left_ns = sleep_ns(as_ns(length), site);
    if (left_ns && left) *left = as_timespec(left_ns);
    return left_ns ? EINTR : 0;
}

int64_t until_ns(clockid_t clock, const timespec* deadline, int64_t now_ns) {
    return max(as_ns(deadline) - origin_ns(clock, now_ns) - now_ns, 0);
}

int fail_with(int error) { return error ? (errno = error, -1) : 0; }

#ifdef __GLIBC__
// The kernel waits for a condition by the real clock, so the deadline is translated.
template <class Wait>
int wait_until(clockid_t clock, const timespec* deadline, const void* site, Wait wait) {
    if (!is_valid(deadline)) return wait(deadline);
    int64_t now_ns = begin_wait(site), length_ns = until_ns(clock, deadline, now_ns);
    timespec real_deadline = as_timespec(real_ns(clock) + length_ns);
    int error = wait(&real_deadline);
    end_wait(error == ETIMEDOUT ? now_ns + length_ns : now_ns);
    return error;
}

void* in_c_library(const char* name) {
    void* newer = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");  // on x86-64, dlsym may find a version for older conditions
    return newer ? newer : dlsym(RTLD_NEXT, name);
}
#endif

}  // namespace simulated_clock
}  // namespace

// The label gives a function the library's name, however the headers declare it. A program's own of that name wins.
#define LABEL_WITH(prefix, name) #prefix #name
#define LABEL(prefix, name) LABEL_WITH(prefix, name)
#define REPLACE(type, name, ...)                                                                            \
    extern "C" type gpulab_##name(__VA_ARGS__) __asm__(LABEL(__USER_LABEL_PREFIX__, name))                  \
        __attribute__((weak, visibility("default")));                                                       \
    type gpulab_##name(__VA_ARGS__)
#define SITE __builtin_return_address(0)

namespace replaced_functions {
using namespace simulated_clock;

REPLACE(int, clock_gettime, clockid_t clock, timespec* time) {
    if (clock_getres(clock, time) < 0) return -1;
    return *time = as_timespec(shown_ns(clock, SITE)), 0;
}

REPLACE(int, gettimeofday, timeval* time, struct timezone* zone) {
    if (time) *time = as_timeval(shown_ns(CLOCK_REALTIME, SITE));
    if (zone) *zone = {};
    return 0;
}

REPLACE(int, timespec_get, timespec* time, int base) {
    return base == TIME_UTC ? (*time = as_timespec(shown_ns(CLOCK_REALTIME, SITE)), base) : 0;
}

REPLACE(time_t, time, time_t* copy) {
    time_t seconds = shown_ns(CLOCK_REALTIME, SITE) / SECOND;
    return copy ? *copy = seconds : seconds;
}

REPLACE(clock_t, clock, void) { return shown_ns(CLOCK_PROCESS_CPUTIME_ID, SITE) / (SECOND / CLOCKS_PER_SEC); }

REPLACE(int, nanosleep, const timespec* length, timespec* left) { return fail_with(sleep_for(length, left, SITE)); }
REPLACE(int, usleep, useconds_t length) { return fail_with(sleep_ns(length * MICROSECOND, SITE) ? EINTR : 0); }
REPLACE(unsigned, sleep, unsigned seconds) { return (sleep_ns(seconds * SECOND, SITE) + SECOND - 1) / SECOND; }

#ifdef __linux__
REPLACE(int, clock_nanosleep, clockid_t clock, int flags, const timespec* time, timespec* left) {
    if (!(flags & TIMER_ABSTIME) || !is_valid(time)) return sleep_for(time, left, SITE);
    return sleep_ns(until_ns(clock, time, begin_wait(SITE)), SITE) ? EINTR : 0;
}

REPLACE(clock_t, times, tms* used) {
    int64_t tick_ns = SECOND / sysconf(_SC_CLK_TCK);
    if (used) *used = {(clock_t)(shown_ns(CLOCK_PROCESS_CPUTIME_ID, SITE) / tick_ns)};
    return shown_ns(CLOCK_MONOTONIC, SITE) / tick_ns;
}

REPLACE(int, getrusage, int who, rusage* usage) {
    if (syscall(SYS_getrusage, who, usage) < 0) return -1;
    if (who != RUSAGE_CHILDREN) usage->ru_utime = as_timeval(shown_ns(CLOCK_PROCESS_CPUTIME_ID, SITE)), usage->ru_stime = {};
    return 0;
}
#endif

#ifdef __GLIBC__
REPLACE(int, pthread_cond_timedwait, pthread_cond_t* condition, pthread_mutex_t* held, const timespec* deadline) {
    auto wait = (decltype(&gpulab_pthread_cond_timedwait))in_c_library("pthread_cond_timedwait");
    clockid_t clock = deadline->tv_sec > 1000000000 ? CLOCK_REALTIME : CLOCK_MONOTONIC;  // a date, or an uptime
    return wait_until(clock, deadline, SITE, [&](const timespec* real) { return wait(condition, held, real); });
}

REPLACE(int, pthread_cond_clockwait, pthread_cond_t* condition, pthread_mutex_t* held, clockid_t clock, const timespec* deadline) {
    auto wait = (decltype(&gpulab_pthread_cond_clockwait))in_c_library("pthread_cond_clockwait");
    return wait_until(clock, deadline, SITE, [&](const timespec* real) { return wait(condition, held, clock, real); });
}
#endif

}  // namespace replaced_functions
