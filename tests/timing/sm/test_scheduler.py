"""What must hold in every cycle, on random kernels, launches and devices."""

import functools
import random

import numpy as np
import pytest

import gpulab
from gpulab.timing import profiler
from gpulab.timing.sm import harness
from gpulab.timing.states import EMPTY_SLOT, State
from gpulab.timing.tables import NONE, Action, Queue

STATEMENTS = (
    "x = x * y + 1.0f;",
    "y += in[(i * {stride} + {k} * 4099) % n];",
    "x += in[(i + (int)y) & 1023];",
    "tile[t] = x; __syncthreads(); y += tile[(t * {stride}) % blockDim.x]; __syncthreads();",
    "x = __sinf(x) + y;",
    "y += __shfl_xor_sync(0xffffffff, x, 1);",
    "if (t % {stride} == 0) for (int k = 0; k < t % 5; ++k) x = sqrtf(x + y);",
    "out[(i * {stride}) % n] = x;",
    "atomicAdd(&out[i], y);",
    "x = (double)x * 1.1 + y;",
)
N = 1 << 22


@functools.cache
def case(seed):
    dice = random.Random(seed)
    body = [each.format(stride=dice.choice((1, 2, 7, 32)), k=k) for k, each in enumerate(dice.choices(STATEMENTS, k=7))]
    kernel = gpulab.Kernel(
        "__global__ void k(const float* in, float* out, int n) {\n__shared__ float tile[512];\n"
        "int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\nfloat x = t, y = in[i];\n"
        + "\n".join(body)
        + "\nout[i] = x + y;\n}"
    )
    device = gpulab.device(dice.choice(("H100", "A100", "T4", "RTX 4090"))).replace(
        schedulers_per_sm=dice.choice((1, 2, 4)), dram_latency_cycles=dice.randrange(300, 900)
    )
    args = [gpulab.LazyArray(N, np.float32), gpulab.LazyArray(N, np.float32), N]
    return kernel, (dice.randrange(1, 8 * device.sm_count), dice.choice((32, 96, 256)), args), device


@pytest.fixture(scope="module", params=range(12))
def whole_run(request):
    """The lowered kernel, the device, and the stats of a run whose timeline is recorded from end to end."""
    kernel, launch, device = case(request.param)
    traced, runs, run = profiler.trace_launch(kernel._launch(*launch, 0, device), device, None, None), [], harness.run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness, "run", lambda *args: runs.append(run(*args)) or runs[-1])
        profiler.time_launch(traced, device)
        patch.setattr(harness, "TIMELINE_CYCLES", int(runs[0].progress["cycles"]) + 1)
        profiler.time_launch(traced, device)
    return traced, device, runs[1].stats


def test_the_states_add_up_to_the_resident_warp_cycles(whole_run):
    _, _, stats = whole_run
    drawn = np.bincount(stats.timeline_states.ravel(), minlength=EMPTY_SLOT + 1)[: len(State)]
    assert stats.cycles.sum(axis=(0, 1)).tolist() == drawn.tolist()
    assert drawn.sum() == stats.clocks["warp_cycles"].sum()


def test_every_instruction_issues_once(whole_run):
    traced, _, stats = whole_run
    issued = stats.timeline_ops[stats.timeline_states == State.SELECTED]
    assert sorted(issued) == sorted(traced.division.bulk.load.stream["op"])


def test_no_scheduler_issues_twice_in_a_cycle(whole_run):
    _, device, stats = whole_run
    states = stats.timeline_states.reshape(-1, device.schedulers_per_sm, stats.timeline_states.shape[1])
    assert (states == State.SELECTED).sum(axis=0).max() == 1


def test_no_scheduler_idles_while_a_warp_is_eligible(whole_run):
    _, device, stats = whole_run
    states = stats.timeline_states.reshape(-1, device.schedulers_per_sm, stats.timeline_states.shape[1])
    assert not ((states == State.NOT_SELECTED).any(axis=0) & ~(states == State.SELECTED).any(axis=0)).any()


def test_nothing_issues_before_its_operands_are_ready(whole_run):
    traced, device, stats = whole_run
    ops, waits = traced.machine.ops, traced.machine.waits
    least = {Action.SPECIAL: device.sfu_latency_cycles, Action.CONSTANT: device.constant_latency_cycles}
    least |= dict.fromkeys((Action.LOAD, Action.SHUFFLE, Action.ATOMIC), device.shared_latency_cycles)
    checked = 0
    for states, numbers in zip(stats.timeline_states[:8], stats.timeline_ops, strict=False):
        ready, next_issue = {}, 0
        for cycle in np.flatnonzero(states == State.SELECTED):
            op = ops[numbers[cycle]]
            awaited = [ready.get(entry, 0) for entry in waits[op["first_wait"] : op["last_wait"]]]
            assert cycle >= max([next_issue, *awaited])
            checked += len(awaited)
            next_issue = cycle + op["stall_cycles"]
            if op["scoreboard"] != NONE and op["queue"] != Queue.NONE:
                ready[op["scoreboard"]] = cycle + int(least.get(op["action"], 0))
    assert checked


@pytest.mark.parametrize("seed", range(12))
def test_dram_never_passes_its_peak_and_a_profile_repeats(seed):
    kernel, (_, block, args), device = case(seed)
    first, second = (kernel.profile(N // block, block, args, device=device) for _ in range(2))
    assert 0 < first.dram_gb_per_s <= device.dram_gb_per_s
    assert 0 < first.achieved_occupancy <= first.occupancy.ratio
    assert first == second
    assert np.array_equal(first.timeline.states, second.timeline.states)
