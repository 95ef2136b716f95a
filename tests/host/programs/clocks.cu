// The host's clocks, against events and each other. Times are printed as comparisons that hold with a wide margin.
#include <stdio.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <thread>

using namespace std::chrono;

const size_t BYTES = 64 << 20;  // a copy of about 1.5 ms
char *pinned, *device;
cudaEvent_t start, stop;

void queue_copies() { for (int i = 0; i < 8; i++) cudaMemcpyAsync(device, pinned, BYTES, cudaMemcpyHostToDevice); }
bool near(double ms, double other) { return ms > 0.8 * other && ms < 1.25 * other; }

template <class Clock> double chrono_ms() { return duration<double, std::milli>(Clock::now().time_since_epoch()).count(); }
template <clockid_t id> double posix_ms() { timespec t; clock_gettime(id, &t); return t.tv_sec * 1e3 + t.tv_nsec / 1e6; }
double day_ms() { timeval t; gettimeofday(&t, nullptr); return t.tv_sec * 1e3 + t.tv_usec / 1e3; }
double now_ms() { return chrono_ms<steady_clock>(); }

float between_events() {
    float ms;
    cudaEventSynchronize(stop);
    cudaEventElapsedTime(&ms, start, stop);
    return ms;
}

void CUDART_CB note_time(void* ms) { *(double*)ms = now_ms(); usleep(20000); }

int main() {
    cudaMallocHost(&pinned, BYTES), cudaMalloc(&device, BYTES);
    cudaEventCreate(&start), cudaEventCreate(&stop);
    queue_copies(), cudaDeviceSynchronize();

    struct { const char* name; double (*ms)(); } clocks[] = {
        {"steady_clock", now_ms}, {"system_clock", chrono_ms<system_clock>}, {"high_resolution_clock", chrono_ms<high_resolution_clock>},
        {"CLOCK_MONOTONIC", posix_ms<CLOCK_MONOTONIC>}, {"CLOCK_REALTIME", posix_ms<CLOCK_REALTIME>}, {"gettimeofday", day_ms},
    };
    float copies_ms;
    for (auto clock : clocks) {
        double before = clock.ms();
        cudaEventRecord(start), queue_copies(), cudaEventRecord(stop);
        double queued = clock.ms();
        copies_ms = between_events();
        double done = clock.ms();
        printf("%s: queueing is quick %d, the wait is as the events say %d\n", clock.name, queued - before < copies_ms / 10, near(done - before, copies_ms));
    }

    float ms;
    cudaEventRecord(start), queue_copies(), cudaEventRecord(stop);
    printf("with no wait: %s\n", cudaGetErrorName(cudaEventElapsedTime(&ms, start, stop)));
    std::this_thread::sleep_for(milliseconds(100));
    printf("after a sleep: %s\n", cudaGetErrorName(cudaEventElapsedTime(&ms, start, stop)));

    double before = now_ms();
    queue_copies();
    while (cudaStreamQuery(0) == cudaErrorNotReady) {}
    printf("polling lasts as long: %d\n", near(now_ms() - before, copies_ms));

    before = now_ms();
    queue_copies(), usleep(800 * copies_ms), cudaDeviceSynchronize();
    printf("the host's time overlaps the GPU's: %d\n", near(now_ms() - before, copies_ms));

    double called;
    before = now_ms();
    cudaEventRecord(start), queue_copies(), cudaLaunchHostFunc(0, note_time, &called), cudaEventRecord(stop);
    double queued = now_ms();
    ms = between_events();
    printf("a callback waits for its stream %d, holds it up %d, and not the host %d\n", near(called - before, copies_ms), near(ms, copies_ms + 20), queued - before < 5);

    before = now_ms();
    std::thread([] { usleep(30000); }).join();
    printf("another thread's time passes: %d\n", now_ms() - before >= 30);

    std::mutex mutex;
    std::unique_lock<std::mutex> held(mutex);
    before = now_ms();
    bool happened = std::condition_variable().wait_for(held, milliseconds(30), [] { return false; });
    printf("a timeout passes: %d\n", !happened && now_ms() - before >= 30);
}
