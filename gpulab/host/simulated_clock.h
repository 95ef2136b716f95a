// The one clock that a program sees. stub.cpp includes it, and clock_functions.h serves the C library's clocks from it.
//
// It stands still during a CUDA call, after which gpulab says what time it is. Between calls it counts the program's own
// work as the CPU took it. But even no work measures a microsecond, and after an interrupt some tens of them. So a gap
// between two calls counts only from some length on, and a program that does no work prints the same times on every run.
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

namespace {
namespace simulated_clock {

constexpr int64_t MICROSECOND = 1000, SECOND = 1000000000;
constexpr int64_t SHORT_GAP_NS = 10 * MICROSECOND, MEDIUM_GAP_NS = 100 * MICROSECOND, LONG_GAP_NS = 1000 * MICROSECOND;
constexpr int64_t READING_NS = 25;      // what reading a clock costs, so no two readings are the same
constexpr int SPINNING_READINGS = 64;   // after so many with no CUDA call the program may be waiting for the clock
constexpr int BUSY_VISITS = 2, IDLE_VISITS = 8;  // in a row, that show whether a stretch of code holds work

int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }

// The computer's own clocks. clock_gettime no longer leads to them.
int64_t real_ns(clockid_t clock) {
#ifdef __APPLE__
    return clock_gettime_nsec_np(clock);
#else
    timespec time;
    syscall(SYS_clock_gettime, clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
#endif
}

struct Sample { int64_t process_ns, thread_ns, wall_ns; };

// The wall clock is read nearest to the gap, so that the others' cost lies outside it.
Sample start_of_gap() {
    return {real_ns(CLOCK_PROCESS_CPUTIME_ID), real_ns(CLOCK_THREAD_CPUTIME_ID), real_ns(CLOCK_MONOTONIC)};
}

Sample end_of_gap() {
    int64_t wall_ns = real_ns(CLOCK_MONOTONIC);
    return {real_ns(CLOCK_PROCESS_CPUTIME_ID), real_ns(CLOCK_THREAD_CPUTIME_ID), wall_ns};
}

struct {
    int64_t now_ns;
    Sample since;
    bool is_timing;        // it has read a clock or recorded an event
    bool ignores_work;     // as gpulab's tests ask
    int open_calls;        // CUDA calls in progress, in all threads
    int64_t in_calls_ns;   // the real time that the ended ones took
    int64_t calls_since_ns;
} program;

thread_local struct {
    int64_t now_ns;
    Sample since;
    bool in_callback;      // then it runs at its stream's time, ahead of the program's
    bool after_mark;       // the gap began with a reading or an event
    int readings;          // since its last CUDA call
    uint64_t sites[2];     // the addresses of its last two calls
    int8_t streaks[4096];  // by a hash of a gap's sites: how often in a row it held work or, if negative, none
} thread;

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
thread_local int lock_depth;  // a signal handler may read the clock

struct Lock {
    Lock() { if (lock_depth++ == 0) pthread_mutex_lock(&mutex); }
    ~Lock() { if (lock_depth == 1) pthread_mutex_unlock(&mutex); lock_depth--; }
};

char stdout_buffer[BUFSIZ];  // its first bytes show whether something has been printed

bool has_printed() {
    constexpr char BLANK[16] = {};
    if (memcmp(stdout_buffer, BLANK, sizeof BLANK) == 0) return false;
    if (ftrylockfile(stdout) == 0) {
        fflush(stdout);
        memcpy(stdout_buffer, BLANK, sizeof BLANK);
        funlockfile(stdout);
    }
    return true;
}

// The length from which a gap counts. Work comes again whenever the same code runs, and noise does not.
int64_t least_counted_ns(uint64_t site, bool is_mark, bool printed, int64_t gap_ns) {
    uint64_t hash = ((thread.sites[0] * 31 + thread.sites[1]) * 31 + site) * 0x9E3779B97F4A7C15;
    int8_t& streak = thread.streaks[hash >> 52];
    bool expects_work = (thread.after_mark && is_mark) || streak >= BUSY_VISITS, was_idle = streak <= -IDLE_VISITS;
    streak = gap_ns >= SHORT_GAP_NS && !printed ? min(max(streak, 0) + 1, BUSY_VISITS) : max(min(streak, 0) - 1, -IDLE_VISITS);
    thread.sites[0] = thread.sites[1], thread.sites[1] = site, thread.after_mark = is_mark;
    if (printed || !program.is_timing) return LONG_GAP_NS;
    if (expects_work) return was_idle ? MEDIUM_GAP_NS : SHORT_GAP_NS;
    return was_idle ? LONG_GAP_NS : MEDIUM_GAP_NS;
}

// Moves the thread's clock on to this time, or to the program's if that is later.
int64_t reach(int64_t time_ns) {
    thread.now_ns = max(thread.now_ns, time_ns);
    if (!thread.in_callback) thread.now_ns = program.now_ns = max(thread.now_ns, program.now_ns);
    return thread.now_ns;
}

// Ends a gap at a call from `site`, and counts it. A gap lasts as long as the shorter of two clocks says: waiting for a
// core or for input stretches the wall clock, and several threads add up their CPU time.
int64_t end_gap(uint64_t site, bool is_mark) {
    bool printed = has_printed(), is_spinning = thread.readings > SPINNING_READINGS;
    Sample end = end_of_gap();
    int64_t own_ns = 0, all_ns = 0;
    if (thread.since.wall_ns) own_ns = min(end.wall_ns - thread.since.wall_ns, end.thread_ns - thread.since.thread_ns);
    if (program.since.wall_ns && !program.open_calls)
        all_ns = min(end.wall_ns - program.since.wall_ns, end.process_ns - program.since.process_ns);
    int64_t least_ns = least_counted_ns(site, is_mark, printed, max(own_ns, all_ns));
    auto counted = [&](int64_t gap_ns) {  // in whole microseconds, which change the rounding of no later time
        return is_spinning ? max(gap_ns, 0) : gap_ns < least_ns || program.ignores_work ? 0 : gap_ns - gap_ns % MICROSECOND;
    };
    program.now_ns += counted(all_ns);
    program.is_timing |= is_mark;
    thread.since = program.since = is_spinning ? end : start_of_gap();
    return reach(thread.now_ns + counted(own_ns));
}

int64_t read(const void* site) {
    Lock lock;
    thread.readings += thread.readings <= SPINNING_READINGS;
    return reach(end_gap((uint64_t)site, true) + READING_NS);
}

// A CUDA call begins. Returns the time.
int64_t pause(const char* call, uint64_t site) {
    Lock lock;
    int64_t now_ns = end_gap(site, strstr(call, "EventRecord"));
    if (program.open_calls++ == 0) program.calls_since_ns = real_ns(CLOCK_MONOTONIC);
    return now_ns;
}

// It ends, at the time that gpulab gives.
void resume(int64_t time_ns, bool counts_work) {
    Lock lock;
    program.ignores_work = !counts_work;
    reach(time_ns);
    has_printed();  // what kernels printed is no work of the host's
    thread.readings = 0, thread.since = program.since = start_of_gap();
    if (--program.open_calls == 0) program.in_calls_ns += thread.since.wall_ns - program.calls_since_ns;
}

// A wall clock that stands still while gpulab answers any thread.
int64_t outside_calls_ns() {
    Lock lock;
    if (thread.in_callback) return real_ns(CLOCK_MONOTONIC);  // its own call lasts until it returns
    return (program.open_calls ? program.calls_since_ns : real_ns(CLOCK_MONOTONIC)) - program.in_calls_ns;
}

// Runs a stream's callback as if it began at `start_ns`. Returns when it ends.
int64_t call_back(int64_t start_ns, void* callback, uint64_t a, uint64_t b, uint64_t c) {
    int64_t own_ns = thread.now_ns;
    thread.in_callback = true, thread.now_ns = start_ns, thread.since = start_of_gap();
    ((void (*)(uint64_t, uint64_t, uint64_t))callback)(a, b, c);
    Lock lock;
    int64_t end_ns = end_gap((uint64_t)callback, false);
    thread.in_callback = false, thread.now_ns = own_ns;
    fflush(stdout);
    return end_ns;
}

}  // namespace simulated_clock
}  // namespace
