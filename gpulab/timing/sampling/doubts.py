"""What a sample cannot settle. Only a launch with such a doubt is counted, so no other waits for a compiler.

The answers follow from the code, the arguments and the sample's trace, and never from timing or from a cache.
"""

import numpy as np

from gpulab.launch import Launch
from gpulab.ptx import loop_control
from gpulab.ptx.loop_control import condition_of, depends_on_block, depends_on_data
from gpulab.ptx.program import Function, Loop
from gpulab.timing.lowering import Machine
from gpulab.timing.sampling.tracing import Trace, visited

RARE = 0.25  # of the sampled blocks
TELLING = 0.25  # of the instructions in a loop


def may_hide_long_blocks(launch: Launch, trace: Trace, machine: Machine) -> bool:
    """Whether a block outside the sample could do far more than those in it."""
    kernel, *callees = launch.program.reachable(launch.entry.function)
    if len(trace.blocks) == launch.block_count:
        return False
    if any(each.loops for each in callees) and loop_control.passes_data(kernel):
        return True
    for loop in kernel.loops:
        exits = loop_control.exit_conditions(kernel, loop)
        if depends_on_data(kernel, exits) or loop_control.singles_out_blocks(kernel, exits):
            return True
    return bool(kernel.loops) and _rarely_loops(kernel, trace, machine)


def _rarely_loops(kernel: Function, trace: Trace, machine: Machine) -> bool:
    """Whether a branch on data, or on the block, keeps most of the sample from a loop."""
    by_block = visited(trace, machine).reshape(len(trace.blocks), trace.block_warps, -1).any(axis=1)
    shares, leads_to_loop = by_block.mean(axis=0), {loop.first for loop in kernel.loops}
    leads_to_loop -= set(np.flatnonzero(shares >= RARE).tolist())
    for block in reversed(kernel.blocks):
        if leads_to_loop.isdisjoint(block.successors):
            continue
        if shares[block.index] < RARE:
            leads_to_loop.add(block.index)
        elif depends_on_data(kernel, condition := condition_of(block)) or depends_on_block(kernel, condition):
            return True
    return False


def has_guessed_trips(launch: Launch, trace: Trace) -> bool:
    """Whether a loop was cut short whose length is not known, or whose trips may not be alike."""
    if trace.skips["is_guess"].any():
        return True
    kernel = launch.entry.function
    firsts = {int(skip["first"]): int(skip["visit"]) for skip in trace.skips[::-1]}
    cut = (loop for loop in kernel.loops if loop.first in firsts)
    return any(_trips_may_differ(kernel, loop, trace, firsts[loop.first]) for loop in cut)


def _trips_may_differ(kernel: Function, loop: Loop, trace: Trace, gap: int) -> bool:
    """Whether much of the loop lies behind a branch that changes, and did not run on both sides of the gap."""
    blocks = trace.visits["block"]
    starts = np.flatnonzero(blocks == loop.first)
    after = starts[starts >= gap]
    last = after[1] if len(after) > 1 else len(blocks)  # the very last trip often differs, and is traced
    usual = set(np.unique(blocks[:gap]).tolist()) & set(np.unique(blocks[gap:last]).tolist())
    body = loop_control.body_of(kernel, loop)
    unusual: set[int] = set()
    for block in body:
        if block.index in unusual or loop_control.changes_in(kernel, loop, condition_of(block)):
            unusual |= {each for each in block.successors if block.index < each <= loop.last} - usual
    size = sum(len(block.instructions) for block in body if block.index in unusual)
    has_loop = any(inner.first in unusual for inner in kernel.loops)
    return has_loop or size > TELLING * sum(len(block.instructions) for block in body)
