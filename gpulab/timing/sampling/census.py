"""A census: what each warp of each block does, counted in native code, where a sample would not show it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import Device
from gpulab.execution import Counter, NotCompiled, Visits
from gpulab.launch import Launch, LazyArray
from gpulab.limits import limits
from gpulab.timing.lowering import Machine
from gpulab.timing.sampling.block_choice import GOLDEN_RATIO
from gpulab.timing.sampling.instruction_streams import Counts
from gpulab.timing.sampling.tracing import Trace
from gpulab.timing.tables import NONE, Action, Queue

PARTIAL_SHARE = 0.25  # of the limit, for a count that cannot take in the whole grid anyway
BYTES_A_COUNTER = 8  # for each warp

Values = NDArray[np.float64]


class NotCounted(Exception):
    """The argument finishes a sentence that ends "..., since"."""


@dataclass
class Census:
    blocks: NDArray[np.int64]  # in the grid's order
    visits: Visits
    work: Values  # [block]: about how many instructions its warps issue
    path_cycles: Values  # [block]: about how long its slowest warp would take alone
    shortfall: str  # why some blocks are missing, if they are

    def visits_of(self, blocks: NDArray[np.int64]) -> Visits:
        """A block that was not counted takes the visits of one that was."""
        places = np.minimum(np.searchsorted(self.blocks, blocks), len(self.blocks) - 1)
        places = np.where(self.blocks[places] == blocks, places, np.arange(len(blocks)) % len(self.blocks))
        return Visits(self.visits.most[places], self.visits.total[places])


def steers_by_constants(launch: Launch) -> bool:
    """Whether the branches read arrays, but only such as hold one value throughout."""
    arrays = Counter(launch).arrays
    constant = (isinstance(each.data, LazyArray) and not callable(each.data.fill) for each in arrays)
    return bool(arrays) and all(constant) and not any(arrays.values())


def take(
    launch: Launch, machine: Machine, device: Device, trace: Trace, counts: Counts, *, some_will_do: bool
) -> Census:
    """Of all blocks if the limit allows. If not, of as many as it does, provided that `some_will_do`."""
    if any(each.loops for each in launch.program.reachable(launch.entry.function)[1:]):
        raise NotCounted("loops in functions that are not inlined cannot be counted.")
    try:
        blocks, visits, shortfall = _count(launch, trace, counts, some_will_do=some_will_do)
    except NotCompiled as refusal:
        raise NotCounted(f"the work could not be counted: {refusal}.") from None
    order = np.argsort(blocks)
    visits = Visits(visits.most[order], visits.total[order])
    instructions, cycles = (each[: visits.most.shape[2]].astype(np.float32) for each in _costs(machine, device))
    work, path_cycles = (visits.most @ instructions).sum(axis=1), (visits.most @ cycles).max(axis=1)
    return Census(blocks[order], visits, work.astype(np.float64), path_cycles.astype(np.float64), shortfall)


def _count(
    launch: Launch, trace: Trace, counts: Counts, *, some_will_do: bool
) -> tuple[NDArray[np.int64], Visits, str]:
    counter = Counter(launch)
    lengths = np.array([len(block.instructions) for block in counter.code])
    block_steps = counter.block_steps + counts.lanes_by_block[: len(lengths)] @ lengths / len(trace.blocks)
    steps = limits.counted_steps - counter.preparing_steps
    needed = counter.preparing_steps + block_steps * launch.block_count
    room = limits.memory_bytes // (4 * BYTES_A_COUNTER * launch.block_warps * len(lengths))
    if needed > limits.counted_steps:
        steps *= PARTIAL_SHARE
        if not some_will_do or steps < block_steps:
            raise NotCounted(_too_long(needed))
    if room < launch.block_count and not some_will_do:
        raise NotCounted("the counts would take too much memory. To insist, raise gpulab.limits.memory_bytes.")
    count = int(max(min(launch.block_count, steps / counter.block_steps, room), 1))
    is_ordered = any(counter.arrays.values()) and count == launch.block_count  # blocks may read what others wrote
    blocks = np.arange(count) if is_ordered else _scattered(count, launch.block_count)
    visits = counter.count(blocks, steps)
    done = len(visits.most)
    shortfall = "" if done == launch.block_count else _too_long(max(needed, steps * launch.block_count / max(done, 1)))
    if shortfall and (not done or not some_will_do):
        raise NotCounted(shortfall)
    return blocks[:done], visits, shortfall


def _too_long(steps: float) -> str:
    enough = 10 ** math.ceil(math.log10(2 * np.clip(max(steps, limits.counted_steps), 1, 1e30)))
    return f"counting all the work would take too long. To insist, raise gpulab.limits.counted_steps to {enough:.0e}."


def _scattered(count: int, grid_blocks: int) -> NDArray[np.int64]:
    """Different blocks, of which any first few are spread over the whole grid."""
    stride = round(grid_blocks * GOLDEN_RATIO)
    while math.gcd(stride, grid_blocks) != 1:
        stride += 1
    steps = np.arange(count, dtype=np.int64 if count * stride < 2**62 else object)
    return ((grid_blocks // 2 + steps * stride) % grid_blocks).astype(np.int64)


def _costs(machine: Machine, device: Device) -> tuple[Values, Values]:
    """For one visit to each basic block, its instructions and its cycles. Its loads overlap, and find L2."""
    instructions, cycles = np.zeros((2, len(machine.blocks)))
    for number, region in enumerate(machine.blocks):
        version = region["versions"] - 1
        ops = machine.ops[region["start"][version] : region["end"][version]]
        ops, trips = ops[ops["block"] == number], max(region["trips"][version], 1)
        awaited = ops["queue"][(ops["scoreboard"] != NONE) & (ops["action"] != Action.STORE)]
        latency = device.l2_latency_cycles if Queue.LOCAL_GLOBAL in awaited else device.shared_latency_cycles
        instructions[number] = len(ops) / trips
        cycles[number] = (ops["stall_cycles"].sum() + latency * bool(len(awaited))) / trips
    return instructions, cycles
