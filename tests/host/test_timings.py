"""The times of a program's launches: what each finds in L2, and that none is taken from a launch with other work."""

import pytest

from gpulab.host import run_source, timings

PROGRAM = """
__global__ void twice(float* x) { x[blockIdx.x * 256 + threadIdx.x] *= 2; }
__global__ void work(const int* trips, int more, float* x) {
    float a = x[threadIdx.x];
    for (int k = 0; k < *trips + more; k++) a = a * .5f + 1;
    x[threadIdx.x] = a;
}
#define TIME(...) { cudaEventRecord(start); __VA_ARGS__; cudaEventRecord(stop); cudaEventSynchronize(stop); }
int main() {
    float *x, *y;
    char* large;
    int *trips, many = 20000;
    cudaEvent_t start, stop;
    cudaEventCreate(&start), cudaEventCreate(&stop);
    cudaMalloc(&x, 1 << 20), cudaMalloc(&y, 1 << 20), cudaMalloc(&large, 64 << 20), cudaMallocManaged(&trips, 4);

    twice<<<1024, 256>>>(x);
    twice<<<1024, 256>>>(x);
    twice<<<1024, 256>>>(y);
    twice<<<1024, 256>>>(x);
    cudaMemset(large, 0, 64 << 20);
    twice<<<1024, 256>>>(x);
    twice<<<256, 256>>>(y);
    twice<<<256, 256>>>(y + 65536);
    cudaDeviceSynchronize();

    for (int more = 0; more < 3; more++) TIME(work<<<1, 256>>>(trips, more, x));
    TIME(work<<<1, 256>>>(trips, many, x));
    *trips = many;
    TIME(work<<<1, 256>>>(trips, 0, x));
    float ms;
    cudaEventElapsedTime(&ms, start, stop);
}"""


def test_a_launch_finds_in_l2_what_earlier_ones_left_there():
    profiles = run_source(PROGRAM, echo=False, profile=True).profiles[:7]
    assert [each.warm for each in profiles] == [False, True, False, True, False, False, False]
    assert profiles[1].seconds < profiles[0].seconds == profiles[4].seconds


@pytest.mark.parametrize("many_profiles", [timings.MANY_PROFILES, 1])
def test_a_launch_that_does_more_work_takes_longer(many_profiles, monkeypatch):
    monkeypatch.setattr(timings, "MANY_PROFILES", many_profiles)
    spans = [each for each in run_source(PROGRAM, echo=False, profile=False).timeline if each.label == "work"]
    *short, by_argument, by_data = (each.seconds for each in spans)
    assert by_data == pytest.approx(by_argument, rel=0.02)
    assert by_data > 10 * max(short)
