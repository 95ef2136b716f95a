"""How blocks wait for one another. A trace lets every wait end at once, so the waiting is worked out here.

What a block watches, and what it and its neighbours write to the same array, show who waits for whom:

- It waits, and then writes what another watches: a chain, or a lock if all watch one place.
- It writes first, and then watches one place: a barrier.
- It writes first, and then watches one block after another: a scan that looks back.
"""

import itertools
import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulab.execution import Batch, MemoryAccess, Observer, trace
from gpulab.launch import Launch
from gpulab.ptx import loop_control
from gpulab.ptx.program import Function, Instruction
from gpulab.ptx.slicing import stores
from gpulab.ptx.value_flow import feeding, instructions_in, space_of, spelling, writers
from gpulab.timing.sampling.block_choice import pilot_blocks
from gpulab.timing.sampling.census import Census

LOOKING_WORK = 10_000


@dataclass
class Waiting:
    polls: frozenset[Instruction]
    releases: frozenset[Instruction] = frozenset()  # the writes that end another block's wait
    hops: float = 0  # hand-overs that must come one after another
    contenders: float = 0  # threads that watch the same place


class _Event(NamedTuple):
    instruction: Instruction
    addresses: NDArray[np.int64]


@dataclass
class _Watcher(Observer):
    polls: frozenset[Instruction]
    events: dict[int, list[_Event]] = field(default_factory=dict)  # by block
    spaces = ("global",)

    def begin(self, batch: Batch) -> None:
        self.batch = batch

    def access(self, access: MemoryAccess) -> None:
        instruction = access.site.instruction
        if instruction in self.polls or stores(instruction):
            rows = (each.reshape(len(self.batch.blocks), -1) for each in (access.addresses, access.mask))
            for block, addresses, mask in zip(self.batch.blocks.tolist(), *rows, strict=True):
                self.events.setdefault(block, []).extend([_Event(instruction, addresses[mask])] * bool(mask.any()))


@lru_cache(maxsize=256)
def polls_of(function: Function) -> frozenset[Instruction]:
    """The compiler may put a copy of a loop's first poll before the loop."""
    lines = {(each.line, spelling(each)) for loop in function.loops for each in loop_control.awaited(function, loop)}
    code = instructions_in(function.blocks)
    return frozenset(each for each in code if (each.line, spelling(each)) in lines)


def locks_inside_loops(function: Function) -> bool:
    """Whether a loop tries for a lock, and also holds the work that is done under it."""
    for loop in function.loops:
        blocks = loop_control.body_of(function, loop)
        body, conditions = (
            instructions_in(blocks),
            [name for each in blocks for name in loop_control.condition_of(each)],
        )
        tries = {each for each in feeding(conditions, writers(body)) if _swaps(each) and space_of(each) != "shared"}
        if tries - polls_of(function) and any(each.opcode == "membar" or _swaps(each) for each in set(body) - tries):
            return True
    return False


def find(launch: Launch, slots: float, census: Census | None) -> Waiting | None:
    """`slots` is how many blocks the GPU holds at once."""
    polls = polls_of(launch.entry.function)
    if not polls or launch.block_count == 1:
        return None
    blocks, axes = pilot_blocks(launch)
    axes = list(dict.fromkeys(axes))  # first come the neighbours along each axis
    watcher, blocks = _Watcher(polls), blocks[: 1 + len(axes)]
    for block in blocks:  # one at a time, so that none ends another's wait
        trace(launch, np.array([block]), watcher, LOOKING_WORK, lambda _: None, LOOKING_WORK)
    own, *others = _on_watched_arrays(launch, polls, [watcher.events.get(int(each), []) for each in blocks])
    waits = [each for each in own if each.instruction in polls]
    if not waits:
        return None
    slots, watched, release = min(slots, launch.block_count), waits[0].addresses, _release(own, polls)
    if release is None:
        places = len(np.unique(np.concatenate([each.addresses for each in waits])))
        if (
            len(waits) < len(own)
            and places > 2 * len(watched)
            and len({each.instruction for each in waits}) < len(waits)
        ):
            # Each block walks back until it meets the front of finished ones, which moves by as much meanwhile.
            return Waiting(polls, hops=launch.block_count / math.sqrt(slots * len(np.unique(watched))))
        is_common = all(_address_of(waits[0].instruction, each) in (watched[0], None) for each in others)
        return Waiting(polls, contenders=slots * is_common)
    releases, written = frozenset([release.instruction]), int(release.addresses[0])
    theirs = (_address_of(release.instruction, each) for each in others)
    slopes = {axis: written - address for axis, address in zip(axes, theirs, strict=True) if address is not None}
    if written in watched:
        blocks_alike = math.prod(launch.grid[axis] for axis, slope in slopes.items() if slope == 0)
        threads = int((watched == written).sum()) if _swaps(waits[0].instruction) else 1
        contenders = threads * min(blocks_alike / 2, slots * blocks_alike / launch.block_count)
        return Waiting(polls, releases, blocks_alike * threads - 1, contenders)
    earlier = itertools.takewhile(lambda each: each is not release, own)
    gaps = {written - int(each.addresses[0]) for each in earlier if each.instruction in polls}
    return Waiting(polls, releases, _chain_hops(launch, gaps, slopes, slots, _longest_run(launch, polls, census)))


def _on_watched_arrays(launch: Launch, polls: frozenset[Instruction], blocks: list[list[_Event]]) -> list[list[_Event]]:
    def array_of(event: _Event) -> object:
        return launch.memory.nearest(int(event.addresses[0]))

    watched = {array_of(each) for events in blocks for each in events if each.instruction in polls}
    return [[each for each in events if array_of(each) in watched] for events in blocks]


def _release(events: list[_Event], polls: frozenset[Instruction]) -> _Event | None:
    """The write that follows a block's first wait and lets another go on: to the place that it watched, or the last.

    There is none if the block has written to that place before it waits, since no other then has to wait for that.
    """
    runs = [list(run) for _, run in itertools.groupby(events, lambda each: each.instruction in polls)]
    before = [] if runs[0][0].instruction in polls else runs.pop(0)
    if len(runs) < 2:
        return None
    waits, writes = runs[:2]
    release = next((each for each in writes if each.addresses[0] in waits[0].addresses), writes[-1])
    is_repeated = any(
        each.instruction is release.instruction or release.addresses[0] in each.addresses for each in before
    )
    return None if is_repeated else release


def _address_of(instruction: Instruction, events: list[_Event]) -> int | None:
    return next((int(each.addresses[0]) for each in events if each.instruction is instruction), None)


def _swaps(instruction: Instruction) -> bool:
    return instruction.opcode == "atom" and not {"cas", "exch"}.isdisjoint(instruction.modifiers)


def _longest_run(launch: Launch, polls: frozenset[Instruction], census: Census | None) -> int:
    """The most blocks in a row that wait."""
    if census is None or census.shortfall:
        return launch.block_count
    polling = [block.index for block in launch.entry.function.blocks if not polls.isdisjoint(block.instructions)]
    (free,) = np.nonzero(~census.visits.most[:, :, polling].any(axis=(1, 2)))
    return int(np.diff(free, prepend=-1, append=launch.block_count).max()) - 1


def _chain_hops(launch: Launch, gaps: set[int], slopes: dict[int, int], slots: float, longest_run: int) -> float:
    """`gaps` lie between what a block watches and what it writes, and `slopes` between the writes of neighbours."""
    lengths: dict[int, float] = {}  # of the chains along each axis
    for gap in gaps:
        steps = {axis: gap // slope for axis, slope in slopes.items() if slope and gap % slope == 0}
        if fitting := [axis for axis in steps if 0 < steps[axis] < launch.grid[axis]]:
            axis = min(fitting, key=steps.__getitem__)
            lengths[axis] = max(lengths.get(axis, 0), launch.grid[axis] / steps[axis] - 1)
    if list(lengths) != [0]:
        return sum(lengths.values())
    # Chains that follow one another in the grid overlap only as far as the GPU holds them at once.
    blocks = max(longest_run, launch.block_count * min((longest_run + 1) / (2 * slots), 1) - 1)
    return blocks * (lengths[0] + 1) / launch.grid[0]
