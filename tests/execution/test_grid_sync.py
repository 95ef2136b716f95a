"""grid.sync() in a Kernel. tests/host/libraries has it in a program, against a GPU."""

import numpy as np
import pytest

from gpulab import Kernel, KernelError, LaunchError

SOURCE = """#include <cooperative_groups.h>
__global__ void rotate(int* x, int rounds, int skipped, int last_block) {
    auto grid = cooperative_groups::this_grid();
    if (blockIdx.x > last_block) return;
    for (int round = 0; round < rounds; round++) {
        int next = x[(grid.thread_rank() + blockDim.x) % grid.size()];
        if (skipped != 1) grid.sync();
        x[grid.thread_rank()] = next;
        if (skipped != 2) grid.sync();
    }
}
__global__ void until_all_count(int* count) {
    auto grid = cooperative_groups::this_grid();
    do {
        grid.sync();
        if (threadIdx.x == 0) count[1 + blockIdx.x] = 1;
        grid.sync();
        if (grid.thread_rank() == 0) count[0] = count[gridDim.x] & count[gridDim.x / 3] & count[2];
        grid.sync();
    } while (!count[0]);
}
"""
ALL = 10**6


@pytest.fixture(scope="module")
def rotate():
    return Kernel(SOURCE, "rotate")


def test_every_block_of_a_full_gpu_waits_for_the_others(rotate):
    x = np.arange(1056 * 256, dtype=np.int32)
    rotate.run(1056, 256, [x, 3, 0, ALL])
    assert np.array_equal(x, np.roll(np.arange(x.size), -3 * 256))


def test_a_grid_that_does_not_fit_is_refused(rotate):
    x = np.zeros(1057 * 256, np.int32)
    with pytest.raises(LaunchError, match="has 1,057, and the H100 holds 1,056: 8 on each"):
        rotate.run(1057, 256, [x, 1, 0, ALL])
    with pytest.raises(LaunchError, match="the T4 holds 160"):
        rotate.profile(161, 256, [x, 1, 0, ALL], device="T4")


@pytest.mark.parametrize(("skipped", "kinds"), [(0, set()), (1, {"race"}), (2, {"race"})])
def test_it_orders_accesses_and_each_one_is_needed(rotate, skipped, kinds):
    findings = rotate.check(300, 256, [np.arange(300 * 256, dtype=np.int32), 2, skipped, ALL])
    assert {finding.kind for finding in findings} == kinds


def test_a_block_that_has_ended_would_hang_a_gpu(rotate):
    arguments = [np.zeros(4 * 64, np.int32), 1, 0, 2]
    with pytest.raises(KernelError, match=r"line 7, .* waits for ever at grid.sync\(\): block 3 has ended"):
        rotate.run(4, 64, arguments)
    assert [finding.kind for finding in rotate.check(4, 64, arguments)] == ["divergent_barrier"]


def test_it_takes_time(rotate):
    x = np.zeros(132 * 256, np.int32)
    both, one = (rotate.profile(132, 256, [x, 20, skipped, ALL]).seconds for skipped in (0, 1))
    assert 0.5e-6 < (both - one) / 20 < 2e-6


def test_a_sample_leaves_a_loop_that_waits_for_blocks_outside_it():
    kernel, count = Kernel(SOURCE, "until_all_count"), np.zeros(1001, np.int32)
    assert kernel.profile(1000, 256, [count]).seconds > 0
    kernel.run(1000, 256, [count])
    assert count.all()


def test_the_stepper_does_not_make_up_what_other_blocks_wrote(rotate):
    arguments = [np.zeros(64, np.int32), 1, 0, ALL]
    assert "end at grid.sync() on line 7" in rotate.steps(2, 32, arguments).error
    assert rotate.steps(1, 32, arguments).error is None
