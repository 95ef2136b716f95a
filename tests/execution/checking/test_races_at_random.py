"""The checker keeps three records a cell. On random accesses, it must agree with comparing every pair of them."""

import itertools

import numpy as np
import pytest

import gpulab

SOURCE = """__global__ void play(const int* actions, const int* cells, int count, int* data) {
    __shared__ int s[8];
    int thread = blockIdx.x * 64 + threadIdx.x;
    if (threadIdx.x < 8) s[threadIdx.x] = 0;
    __syncthreads();
    for (int k = 0; k < count; k++) {
        int cell = cells[k * 128 + thread], seen;
        if (actions[k] == 3) __syncthreads();
        else if (actions[k] == 4) __syncwarp();
        else if (cell < 0) continue;
        else if (actions[k] == 0) seen = MEMORY[cell];
        else if (actions[k] == 1) MEMORY[cell] = thread;
        else atomicAdd(&MEMORY[cell], 1);
    }
}"""
READ, WRITE, ATOMIC, BLOCK_BARRIER, WARP_BARRIER = range(5)
THREADS = [0, 1, 31, 32, 63, 64, 100]


def has_race(actions, cells, memory):
    accesses = [(k, thread) for k, thread in np.argwhere(cells >= 0) if actions[k] < BLOCK_BARRIER]
    for (k, first), (j, second) in itertools.combinations(accesses, 2):
        same_block, between = first // 64 == second // 64, actions[k:j]
        meet = first != second and cells[k, first] == cells[j, second] and (same_block or memory == "data")
        clash = actions[k] != actions[j] or actions[k] == WRITE
        ordered = (same_block and BLOCK_BARRIER in between) or (first // 32 == second // 32 and WARP_BARRIER in between)
        if meet and clash and not ordered:
            return True
    return False


@pytest.mark.parametrize("memory", ["s", "data"])
def test_against_every_pair(memory, rng):
    kernel, verdicts = gpulab.Kernel(SOURCE, defines={"MEMORY": memory}), []
    for _ in range(100):
        actions, cells = (
            rng.choice(5, 8, p=[0.35, 0.2, 0.15, 0.1, 0.2]).astype(np.int32),
            np.full((8, 128), -1, np.int32),
        )
        threads = THREADS[: rng.integers(3, 8)]
        cells[:, threads] = np.where(rng.random((8, len(threads))) < 0.3, rng.integers(0, 3, (8, len(threads))), -1)
        verdicts.append(has_race(actions, cells, memory))
        findings = kernel.check(2, 64, [actions, cells, 8, np.zeros(8, np.int32)])
        assert {finding.kind for finding in findings} == ({"race"} if verdicts[-1] else set())
    assert 20 < sum(verdicts) < 80
