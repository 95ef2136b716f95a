"""The one simulated clock of a program. programs/clocks.cu compares its many faces with a real GPU's."""

import time

import pytest

from gpulab.host import run_source
from gpulab.host.runtime import launches

HELPERS = """
#include <omp.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>
__global__ void halve(float* out, int trips) {
    float x = threadIdx.x;
    for (int i = 0; i < trips; i++) x = x * 0.5f + 1;
    out[threadIdx.x] = x;
}
float* out;
cudaEvent_t start, stop;
double now() { return omp_get_wtime(); }
double day() { timeval t; gettimeofday(&t, 0); return t.tv_sec + t.tv_usec / 1e6; }
double used() { rusage r; getrusage(RUSAGE_SELF, &r); return r.ru_utime.tv_sec + r.ru_utime.tv_usec / 1e6; }
double events() { float ms; cudaEventSynchronize(stop); cudaEventElapsedTime(&ms, start, stop); return ms / 1e3; }
void launch() { halve<<<1, 32>>>(out, 20000); }
void compute(int trips) { for (volatile int i = 0; i < trips; i = i + 1) {} }
void show(double value) { printf("%.9f\\n", value); }
"""


def run(body, **options):
    main = f"int main() {{ cudaMalloc(&out, 128); cudaEventCreate(&start); cudaEventCreate(&stop);\n{body} }}"
    return run_source(HELPERS + main, **{"echo": False, "profile": False} | options)


def printed(result):
    return [float(line) for line in result.output.split()]


def kernel_seconds(result):
    return result.timeline[0].seconds


@pytest.mark.parametrize("clock", ["now()", "day()", "used()", "(double)clock() / CLOCKS_PER_SEC"])
def test_a_launch_returns_at_once_and_a_wait_lasts_until_it_ends(clock):
    result = run(f"""double a = {clock}; launch(); double b = {clock}; cudaDeviceSynchronize(); double c = {clock};
                     show(b - a), show(c - a);""")
    queued, done = printed(result)
    assert queued == pytest.approx(2.5e-6, abs=1e-6)
    assert done == pytest.approx(kernel_seconds(result) + 9.5e-6, abs=1.5e-6)
    assert kernel_seconds(result) > 20000 * 4 / 1.98e9


@pytest.mark.parametrize("profile", [False, True])
def test_a_timing_loop_gives_the_profiles_time_though_its_repeats_are_skipped(profile):
    body = """launch(); cudaDeviceSynchronize(); double a = now(); cudaEventRecord(start);
              for (int i = 0; i < 300; i++) launch();
              cudaEventRecord(stop); double gpu = events(), host = now() - a; show(gpu / 300), show(host / 300);"""
    seconds = run("launch();", profile=True).profiles[0].seconds
    assert printed(run(body, profile=profile)) == pytest.approx([seconds, seconds], rel=0.01)


def test_a_launch_from_before_the_first_reading_is_waited_for():
    result = run("launch(); double a = now(); cudaDeviceSynchronize(); show(now() - a);")
    assert printed(result)[0] > kernel_seconds(result) > 0


def test_gpulabs_own_time_does_not_show(monkeypatch):
    """However slow the CPU, the few statements between these calls take it less than the half second that is added."""
    body = "double a = day(); cudaEventRecord(start), launch(), cudaEventRecord(stop), show(events()), show(day() - a);"
    without, execute = printed(run(body)), launches.run
    monkeypatch.setattr("gpulab.host.child.COUNTS_HOST_WORK", True)
    monkeypatch.setattr(launches, "run", lambda launch, **options: time.sleep(0.5) or execute(launch, **options))
    assert printed(run(body)) == pytest.approx(without, abs=0.25)


def test_a_short_loop_on_the_host_counts(monkeypatch):
    """No CPU makes more than ten trips a nanosecond."""
    monkeypatch.setattr("gpulab.host.child.COUNTS_HOST_WORK", True)
    body = """cudaEventRecord(start); compute(200000); cudaEventRecord(stop); show(events());
              double a = now(); compute(200000); show(now() - a);
              a = now(); for (int i = 0; i < 10; i++) cudaDeviceSynchronize(), compute(200000); show(now() - a);"""
    by_events, by_clock, between_calls = printed(run(body))
    assert min(by_events, by_clock, between_calls / 5) > 20e-6


def test_a_sleep_takes_its_length_and_no_cpu_time():
    body = """double a = now(), cpu = used(); cudaEventRecord(start); usleep(20000); cudaEventRecord(stop);
              double slept = events(), all = now() - a; cpu = used() - cpu; show(slept), show(all), show(cpu);"""
    assert printed(run(body)) == pytest.approx([0.02, 0.02, 0], abs=1e-3)


def test_a_loop_that_waits_for_the_clock_ends():
    assert printed(run("double a = now(); while (now() - a < 0.05) {} show(now() - a);"))[0] >= 0.05


@pytest.mark.parametrize("query", ["cudaEventQuery(stop)", "cudaStreamQuery(0)"])
def test_one_poll_is_quick_and_a_spin_ends_with_the_work(query):
    result = run(f"""for (int i = 0; i < 200; i++) launch();
        cudaEventRecord(stop);
        double a = now(); int polls = {query} == cudaErrorNotReady; double b = now();
        while ({query} == cudaErrorNotReady) polls++;
        show(now() - a), show(b - a), show(polls);""")
    spin, one, polls = printed(result)
    assert spin == pytest.approx(200 * (kernel_seconds(result) - 2.5e-6), rel=0.02)
    assert one < 5e-6 and 1 < polls < 500 and result.mistakes == ()


def test_the_missing_wait_is_named():
    result = run("""cudaEventRecord(start); halve<<<1, 32>>>(out, 1); cudaEventRecord(stop);
                    float ms = -1; int code = cudaEventElapsedTime(&ms, start, stop); show(code), show(ms);""")
    (error,) = result.errors
    line = HELPERS.count("\n") + 2
    assert (printed(result), error.where) == ([600, -1], f"program.cu:{line + 1}")
    assert f"recorded at program.cu:{line}" in error.message and "cudaEventSynchronize on the second" in error.message


def test_the_date_is_todays():
    before = time.time()
    assert before - 1 <= printed(run("show(time(0));"))[0] <= time.time()


def test_a_program_may_use_the_c_librarys_names_for_its_own():
    source = 'int times = 3; extern "C" int usleep(unsigned) { return 4; } int main() { return times + usleep(1); }'
    assert run_source(source, echo=False).exit_code == 7
