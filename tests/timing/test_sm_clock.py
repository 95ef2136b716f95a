"""What clock64() shows. The measured cycles are those of the kernels in latencies.cu on an H200, under CUDA 13.0."""

from pathlib import Path

import numpy as np
import pytest

import gpulab
from gpulab import Kernel
from gpulab.host import run_source

LATENCIES = Path(__file__).with_name("latencies.cu")
H100 = gpulab.device("H100")


def cycles_of(name, *args, block=1, dtype=np.int32):
    cycles = np.zeros(1, np.int64)
    Kernel.from_file(LATENCIES, name).run(1, block, [cycles, np.zeros(block, dtype), *args])
    return cycles[0]


def readings(body, grid=1, block=1, size=1):
    out = np.zeros(size, np.int64)
    Kernel(f"__global__ void k(long long* out, float* x, float a) {{ {body} }}").run(
        grid, block, [out, np.zeros(1024, np.float32), 0.5]
    )
    return out


def test_a_multiply_add_takes_four_cycles():
    assert cycles_of("fixed_chain<1024>", 0.5, 1, dtype=np.float32) / 1024 == pytest.approx(4.12, rel=0.05)


@pytest.mark.parametrize(
    ("kind", "block", "measured"), [("float", 1, 4.5), ("float", 1024, 17.15), ("double", 1, 8.45)]
)
def test_a_loop_of_multiply_adds(kind, block, measured):
    cycles = cycles_of(f"chain<{kind}>", 0.5, 1, 4096, block=block, dtype=np.dtype(kind[0]))
    assert cycles / 4096 == pytest.approx(measured, rel=0.1)


def test_shared_memorys_latency():
    assert cycles_of("shared_chase", 1024) / 1024 == pytest.approx(28.97, rel=0.1)


@pytest.mark.parametrize(
    ("kib", "past_l1", "warming", "measured"),
    [(16, "false", 128, 39.8), (16, "true", 128, 283), (1024, "false", 8192, 281), (262144, "false", 0, 687)],
)
def test_a_pointer_chase_finds_each_levels_latency(kib, past_l1, warming, measured):
    ring = np.zeros(kib * 256, np.uint32)
    visited = np.arange(0, min(len(ring), 2**18), 32)
    ring[visited] = (visited + 32) % len(ring)
    assert cycles_of(f"chase<{past_l1}>", ring, warming, 1024) / 1024 == pytest.approx(measured, rel=0.1)


def test_work_stays_between_its_readings_though_only_a_branch_uses_it():
    body = """float y = threadIdx.x; long long start = clock64();
              for (int i = 0; i < 64; i++) y = y * a + 1;
              long long end = clock64(); if (threadIdx.x == 0) *out = end - start, *x = y;"""
    assert readings(body, block=32)[0] / 64 == pytest.approx(H100.alu_latency_cycles, rel=0.1)


def test_each_warp_has_its_own_readings_on_each_trip():
    body = """int warp = threadIdx.x / 32; float y = threadIdx.x;
              for (int trip = 0; trip < 3; trip++) {
                  if (warp == 1 && trip == 0) continue;
                  long long start = clock64();
                  for (int i = 0; i < 512 * (1 + warp) * (1 + trip); i++) y = y * a + 1;
                  out[3 * warp + trip] = clock64() - start;
              }
              x[threadIdx.x] = y;"""
    cycles = readings(body, block=64, size=6)
    assert cycles / cycles[0] == pytest.approx([1, 2, 3, 0, 4, 6], rel=0.1)


def test_a_kernel_may_branch_on_what_it_has_timed(capsys):
    body = """volatile __shared__ float seen;
              for (int i = 0; i < 8; i++) {
                  long long start = clock64(); seen = x[i / 4 * 32 + i % 4];
                  if (clock64() - start > 120) atomicAdd((unsigned long long*)out, 1 << i);
              }"""
    assert (readings(body)[0], capsys.readouterr().err) == (0b10001, "")  # the first load of each line misses L1


def test_the_global_timer_counts_nanoseconds():
    timer = 'asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(out[{}]));'
    body = f"{timer.format(0)} long long start = clock64(); while (clock64() - start < 1980000) {{}} {timer.format(1)}"
    start, end = readings(body, size=2)
    assert end - start == pytest.approx(1e6, rel=0.03)


@pytest.mark.parametrize(("blocks", "waves"), [(1, 1), (2 * 132 * 32, 2)])
def test_a_wait_for_the_clock_takes_its_time_in_a_profile(blocks, waves):
    kernel = Kernel("__global__ void spin() { long long start = clock64(); while (clock64() - start < 1e7) {} }")
    assert kernel.profile(blocks, 32, []).cycles == pytest.approx(waves * 1e7, rel=0.05)


def test_with_many_blocks_the_clock_goes_forward_and_is_said_to_be_no_time(capsys):
    source = (
        "__global__ void k(long long* t) { t += 2 * blockIdx.x; if (!threadIdx.x) t[0] = clock64(), t[1] = clock64(); }"
    )
    kernel, first, second = Kernel(source), np.zeros((200, 2), np.int64), np.zeros((200, 2), np.int64)
    kernel.run(200, 1024, [first])
    kernel.run(200, 1024, [second])
    assert (first[:, 1] > first[:, 0]).all() and (np.diff(first[:, 0]) >= 0).all() and second.min() > first.max()
    assert capsys.readouterr().err.count("not a time") == 1


def test_a_block_too_long_to_simulate_is_told_so(monkeypatch, capsys):
    monkeypatch.setattr("gpulab.timing.readings.MOST_STEPS", 100)
    assert cycles_of("shared_chase", 1024) > 0
    assert "not a time" in capsys.readouterr().err


def test_a_fault_is_reported_as_without_the_clock():
    with pytest.raises(gpulab.KernelError, match="out of bounds"):
        readings("out[1] = clock64();")


@pytest.mark.parametrize("check", [False, True])
def test_a_program_finds_its_devices_latencies_and_what_its_last_launch_left_in_l2(check):
    main = """int main() {
        int* out; cudaMalloc(&cycles, 8), cudaMalloc(&out, 4);
        unsigned* next = ring(8 << 20);
        show("", 512, [&](int n) { chase<false><<<1, 1>>>(cycles, out, next, 0, n); });
    }"""
    source, t4 = LATENCIES.read_text().partition("int main")[0] + main, gpulab.device("T4")
    run = run_source(source, device=t4, check=check, profile=False, echo=False)
    expected = [t4.dram_latency_cycles + t4.dram_jitter_cycles, t4.l2_latency_cycles]
    assert (list(map(float, run.output.split())), run.mistakes) == (pytest.approx(expected, rel=0.1), ())


def test_a_program_with_many_blocks_is_told_once(capsys):
    source = """__global__ void k(long long* t) { t[blockIdx.x] = clock64(); }
                int main() { long long* t; cudaMalloc(&t, 16); k<<<2, 1>>>(t); k<<<2, 1>>>(t); }"""
    assert run_source(source, profile=False).mistakes == ()
    assert (
        capsys.readouterr().out.count("program.cu:2: note: k reads the GPU's clock. What it reads is not a time") == 1
    )
