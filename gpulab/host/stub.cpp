// What a program is linked with in place of CUDA's runtime library. It knows nothing of GPUs.
//
// Each call goes to gpulab as a Message over a socket. gpulab answers with Orders (read this memory, call that
// function), of which the last returns the call's error code. child.py is the other end.

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
#if __has_include(<execinfo.h>)
#include <execinfo.h>
#else
static int backtrace(void**, int) { return 0; }
#endif
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "clock_functions.h"
#include "standalone.h"

namespace {

constexpr int MOST_WORDS = 24;

struct Message {
    char name[56];
    uint64_t thread;
    uint64_t caller;   // the address that the call returns to
    int64_t clock_ns;  // the simulated time
    uint64_t count;
    int64_t words[MOST_WORDS];
};

enum Action : uint64_t { RETURN, READ, WRITE, PRINT, CALL, MAP, PROTECT };

struct Order {
    Action action;
    uint64_t address, a, b, c;
    int64_t clock_ns;  // the simulated time of a RETURN, or of the start of a CALL
};

int channel = -1, shared_file;
char* staging;  // shared with gpulab, for the bytes that READ, WRITE and PRINT move
uint64_t shift;  // taken from addresses of code, to make them those of the executable's file
bool has_parent, has_ended;  // whether gpulab started the program, and whether the channel has been closed
pthread_mutex_t turn;
pthread_once_t once = PTHREAD_ONCE_INIT;

void send_message(const Message& message) {
    while (send(channel, &message, sizeof message, 0) < 0) {
        if (errno != EINTR) standalone::end_without_gpulab();
    }
}

Order next_order() {
    Order order;
    ssize_t received;
    do received = recv(channel, &order, sizeof order, MSG_WAITALL);
    while (received < 0 && errno == EINTR);
    if (received != sizeof order) standalone::end_without_gpulab();
    return order;
}

int64_t obey(const Order& order) {
    void* address = (void*)order.address;
    switch (order.action) {
        case READ: memcpy(staging, address, order.a); return 0;
        case WRITE: memcpy(address, staging, order.a); return 0;
        case PRINT: fwrite(staging, 1, order.a, stdout); return fflush(stdout);
        case CALL: return simulated_clock::call_back(order.clock_ns, address, order.a, order.b, order.c);
        case MAP: return (int64_t)mmap(nullptr, order.a, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, 0);
        case PROTECT: return mprotect(address, order.a, order.b ? PROT_READ | PROT_WRITE : PROT_NONE);
        default: abort();
    }
}

int converse(Message& message) {
    message.thread = (uint64_t)pthread_self();
    message.clock_ns = simulated_clock::pause(message.name, message.caller);
    fflush(stdout);  // so that gpulab's remarks appear after what was printed before them
    pthread_mutex_lock(&turn);
    standalone::start_gpulab_once(shared_file);
    send_message(message);
    Order order;
    while ((order = next_order()).action != RETURN) send_message({"done", 0, 0, 0, 1, {obey(order)}});
    pthread_mutex_unlock(&turn);
    simulated_clock::resume(order.clock_ns, order.b);
    return order.a;
}

// gpulab learns once that a read from stdin has failed, which would explain much of what follows.
void report_end_of_input() {
    static bool is_reported;
    if (is_reported || !has_parent || !feof_unlocked(stdin)) return;
    is_reported = true;
    Message message = {"__gpulabEndOfInput"};
    converse(message);
}

// Lets gpulab explain a crash. Returning tries the instruction again, which kills the program unless gpulab mended it.
void report_fault(int number, siginfo_t* fault, void*) {
    Message message = {"fault", 0, 0, 0, 2, {number, (int64_t)fault->si_addr}};
    message.count += backtrace((void**)&message.words[2], MOST_WORDS - 2);
    for (uint64_t i = 2; i < message.count; i++) message.words[i] -= shift;
    report_end_of_input();
    if (!has_ended && converse(message) == 0) return;
    signal(number, SIG_DFL);
    raise(number);
}

void catch_faults() {
    static char spare_stack[1 << 18];  // the fault may be that the stack is full
    stack_t stack = {};
    stack.ss_sp = spare_stack, stack.ss_size = sizeof spare_stack;
    sigaltstack(&stack, nullptr);
    void* frame;
    backtrace(&frame, 1);  // its first call loads a library, which a signal handler must not
    struct sigaction action = {};
    action.sa_sigaction = report_fault, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGILL, SIGTRAP};
    for (int number : signals) sigaction(number, &action, nullptr);
}

void connect_to_gpulab() {
    const char* settings = getenv("GPULAB_CHANNEL");
    size_t staging_bytes = GPULAB_STAGING_BYTES;
    has_parent = settings && sscanf(settings, "%d %d %zu", &channel, &shared_file, &staging_bytes) == 3;
    if (!has_parent) standalone::make_channel(channel, shared_file);
    unsetenv("GPULAB_CHANNEL");  // a program that this one starts gets a GPU of its own
    shift = standalone::binary_at(&channel).shift;
    fcntl(channel, F_SETFD, FD_CLOEXEC);
    // As on a terminal, so that a notebook shows each line when it is printed.
    setvbuf(stdout, simulated_clock::stdout_buffer, _IOLBF, sizeof simulated_clock::stdout_buffer);
    staging = (char*)obey({MAP, 0, staging_bytes});
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&turn, &recursive);
#ifdef __linux__
    if (has_parent) prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    catch_faults();
}

void connect_once() { pthread_once(&once, connect_to_gpulab); }

// After the program's own destructors, which may still call CUDA.
__attribute__((destructor(101))) void disconnect() {
    report_end_of_input();
    has_ended = standalone::stop_gpulab(channel);
}

template <class... Words>
int forward(const char* name, const void* caller, Words... words) {
    connect_once();
    if (has_ended) return 4;  // cudaErrorCudartUnloading
    report_end_of_input();
    Message message = {"", 0, caller ? (uint64_t)caller - shift : 0, 0, sizeof...(words), {(int64_t)words...}};
    strncpy(message.name, name, sizeof message.name - 1);
    return converse(message);
}

}  // namespace

// A program and its shared libraries may each hold this file. Through a weak name they all connect the same copy.
extern "C" __attribute__((weak)) void __gpulabConnect() { connect_once(); }
static __attribute__((constructor)) void connect_at_start() { __gpulabConnect(); }

// The body of a <<<...>>> launch is in a function that clang writes, so its line is that of its configuration.
static thread_local const void* launch_site;

static const void* site_of(const char* name, const void* caller) {
    if (!launch_site || strcmp(name, "cudaLaunchKernel") != 0) return caller;
    caller = launch_site, launch_site = nullptr;
    return caller;
}

// Each call has a twin for --default-stream per-thread, in which stream 0 means cudaStreamPerThread.
template <class Word> static Word per_thread(Word word) { return word; }
static struct CUstream_st* per_thread(CUstream_st* stream) { return stream ? stream : (CUstream_st*)2; }
template <class... Words> static int forward_per_thread(Words... words) { return forward(per_thread(words)...); }

#define __GPULAB_CALL(name, parameters, ...)                                                                        \
    extern "C" cudaError_t name parameters {                                                                        \
        return (cudaError_t)forward(#name, site_of(#name, __builtin_return_address(0)), ##__VA_ARGS__);             \
    }                                                                                                               \
    extern "C" cudaError_t name##_ptsz parameters {                                                                 \
        return (cudaError_t)forward_per_thread(#name, site_of(#name, __builtin_return_address(0)), ##__VA_ARGS__);  \
    }
#include <cuda_runtime_api.h>

#define __GPULAB_LIBRARY_CALL(Status, name, parameters, ...) \
    extern "C" Status name parameters { return (Status)forward(#name, __builtin_return_address(0), __VA_ARGS__); }
#include <cublas_api.h>
#include <curand.h>

namespace {

struct Configuration { dim3 grid, block; size_t shared; cudaStream_t stream; const void* site; };
thread_local Configuration configurations[16];  // a stack: a launch's arguments may call functions that launch
thread_local unsigned depth;

const char* error_text(const char* call, cudaError_t error) {
    static char texts[2][cudaErrorUnknown + 2][160];  // the last of each is for codes that CUDA does not have
    char* text = texts[strcmp(call, "cudaGetErrorName") == 0][(unsigned)error <= cudaErrorUnknown ? error : cudaErrorUnknown + 1];
    if (!*text) forward(call, nullptr, error, text);
    return text;
}

}  // namespace

// What the code that clang writes for a .cu file calls. Its "fat binary" starts with the file's key, in SourceFile.
extern "C" {

struct FatBinary { int magic, version; const char* key; };

constexpr int KEY_LENGTH = 32;
char link_under_gpulab_exec;  // objects ask for this, so that they cannot be linked with NVIDIA's library

const char* __cudaRegisterFatBinary(const FatBinary* binary) {
    const char* library = standalone::binary_at(binary).path;
    forward(__func__, nullptr, binary->key, KEY_LENGTH, library, strlen(library));
    return binary->key;
}

void __cudaRegisterFatBinaryEnd(const char*) {}
void __cudaUnregisterFatBinary(const char*) {}

void __cudaRegisterFunction(const char* key, const void* function, const char* symbol) {
    forward(__func__, nullptr, function, key, KEY_LENGTH, symbol, strlen(symbol));
}

void __cudaRegisterVar(const char* key, const void* variable, const char* symbol) {
    forward(__func__, nullptr, variable, key, KEY_LENGTH, symbol, strlen(symbol));
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    configurations[depth++ % 16] = {grid, block, shared, stream, __builtin_return_address(0)};
    return 0;
}

unsigned __cudaPushCallConfiguration_ptsz(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    configurations[depth++ % 16] = {grid, block, shared, per_thread(stream), __builtin_return_address(0)};
    return 0;
}

unsigned __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
    const Configuration& top = configurations[--depth % 16];
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream, launch_site = top.site;
    return 0;
}

const char* cudaGetErrorString(cudaError_t error) { return error_text(__func__, error); }
const char* cudaGetErrorName(cudaError_t error) { return error_text(__func__, error); }
}

// With these, a program in C style that uses new and delete need not wait for the C++ library to be built.
#ifdef WITHOUT_CPP_LIBRARY
#define WEAK __attribute__((weak))
WEAK void* operator new(size_t bytes) {
    if (void* memory = malloc(bytes ? bytes : 1)) return memory;
    fprintf(stderr, "new: out of memory for %zu bytes\n", bytes);
    abort();
}
WEAK void* operator new[](size_t bytes) { return operator new(bytes); }
WEAK void operator delete(void* memory) noexcept { free(memory); }
WEAK void operator delete[](void* memory) noexcept { free(memory); }
WEAK void operator delete(void* memory, size_t) noexcept { free(memory); }
WEAK void operator delete[](void* memory, size_t) noexcept { free(memory); }
#endif
