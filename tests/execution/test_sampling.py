"""A sample, as the profiler takes it, sees what a full run would show, and touches nothing."""

import math
from collections import Counter

import numpy as np
import pytest

import gpulab
from gpulab import execution
from gpulab.execution.batches import run_batches
from gpulab.execution.interpreter.batch import Execution
from gpulab.launch.storage import Contents

SOURCE = """
__global__ void gather(int* order, const float* in, float* out) {
    __shared__ int s[64];
    s[threadIdx.x] = order[blockIdx.x * 64 + threadIdx.x]++;
    __syncthreads();
    int from = s[63 - threadIdx.x];
    if (from % 3) out[from] = sinf(in[from]);
}
__global__ void triangle(const float* in, float* out, int n) {
    float sum = 0;
    int k = 0;
#pragma unroll 1
    for (; k < n + threadIdx.x; k++) sum += in[k];
    out[k] = sum;
}
__global__ void allocates(int* out) {
    int* volatile mine = (int*)malloc(400);
    mine[99] = threadIdx.x;
    out[mine[99]] = 1;
    free(mine);
}
__global__ void waits_for_block_zero(volatile int* flag) {
    if (blockIdx.x == 0) *flag = 1;
    while (*flag == 0) {}
}
"""


class Trace(execution.Observer):
    spaces, follows_branches = execution.ALL_SPACES, True

    def __init__(self):
        self.accesses, self.batches, self.skipped = [], 0, 0

    def begin(self, batch):
        self.batches += 1

    def access(self, access):
        self.accesses.append((access.site.instruction.opcode, access.space, access.addresses[access.mask].tolist()))

    def skip_trips(self, function, loop, trips, *, is_guess):
        self.skipped += trips


def launch(name, grid, block, args):
    return gpulab.Kernel(SOURCE, name)._launch(grid, block, args, 0, gpulab.device("H100"))


def trace(launch, blocks, budget=math.inf):
    observer = Trace()
    execution.trace(launch, np.array(blocks), observer, budget)
    return observer


def test_skipping_values_changes_no_address(rng):
    def never(index):
        raise AssertionError("no address depends on it")

    order, out = rng.permutation(640).astype(np.int32), np.zeros(640, np.float32)
    before = order.copy()
    full = Trace()
    run_batches(Execution(launch("gather", 10, 64, [order, out + 1, out]), Contents("sampled")), full, np.array([2, 7]))
    lean = trace(launch("gather", 10, 64, [order, gpulab.LazyArray(640, "f4", never), out]), blocks=[2, 7])
    assert lean.accesses == full.accesses and lean.batches == 1
    assert (order == before).all() and not out.any()


def test_a_long_loop_is_fast_forwarded_to_its_true_end():
    n, array = 10**8, gpulab.LazyArray(10**8 + 32, np.float32)
    seen = trace(launch("triangle", 1, 32, [array, gpulab.LazyArray(n + 32, np.float32), n]), blocks=[0], budget=1000)
    loads = [addresses for opcode, _, addresses in seen.accesses if opcode == "ld"]
    assert len(loads) < 1000
    assert sum(map(len, loads)) + seen.skipped.sum() == 32 * n + sum(range(32))
    assert [address % 2**40 // 4 for address in seen.accesses[-1][2]] == list(range(n, n + 32))


def test_a_sample_does_not_wait_for_a_block_outside_it():
    seen = trace(launch("waits_for_block_zero", 9, 32, [np.zeros(1, np.int32)]), blocks=[5], budget=1000)
    assert Counter(opcode for opcode, _, _ in seen.accesses).keys() == {"ld"}


def test_a_sample_has_a_heap():
    seen = trace(launch("allocates", 9, 32, [np.zeros(32, np.int32)]), blocks=[5])
    assert [list(range(0, 128, 4))] == [
        [address % 2**40 for address in addresses] for *_, addresses in seen.accesses if addresses[0] >> 40 == 0x100
    ]


def test_the_estimate_grows_with_the_work():
    def seconds(grid, n):
        arrays = [gpulab.LazyArray(2**30, "f4") for _ in "ab"]
        return execution.estimate(launch("triangle", grid, 256, [*arrays, n])).seconds

    assert seconds(2**12, 10**7) / seconds(2**12, 10**5) == pytest.approx(100, rel=0.1)
    assert seconds(2**16, 10**5) / seconds(2**12, 10**5) == pytest.approx(16, rel=0.1)
