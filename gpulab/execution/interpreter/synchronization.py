"""Lanes that wait for each other: at a barrier, or at an instruction that names lanes of their warp.

Threads that have ended are never waited for. Lanes may wait at different instructions, as they may on a GPU since
Volta, so whether all have arrived is decided over all the groups that wait.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from gpulab.devices import WARP_SIZE
from gpulab.execution.faults import Fault
from gpulab.execution.interpreter.batch import Batch
from gpulab.execution.interpreter.graph import Node, deliver
from gpulab.execution.interpreter.groups import Group, gather, join
from gpulab.execution.interpreter.instructions.collectives import EVERYONE, warp_words
from gpulab.execution.interpreter.observer import Arrival
from gpulab.execution.interpreter.operations import Sync
from gpulab.launch.lanes import Mask, Value
from gpulab.ptx.program import Instruction

SCOPES = ("warp", "block", "grid")  # a deadlock is blamed on the narrowest
BARRIER_FIX = (
    "Every thread of a block must reach the same __syncthreads(). Move the barrier out of the branch or loop that"
    " differs between threads, and put only the work under the condition."
)
WARP_FIX = (
    "Every lane in the mask must reach the call. Take the mask from __ballot_sync before the branch, or move the call"
    " out of it."
)


def sync_at(node: Node) -> Sync:
    assert node.operation is not None and node.operation.sync is not None
    return node.operation.sync


def instruction_at(group: Group) -> Instruction:
    assert group.node.instruction is not None
    return group.node.instruction


def _arrivals(groups: list[Group]) -> list[Arrival]:
    return [Arrival(instruction_at(group), group.wide_mask) for group in groups]


def _members(group: Group) -> Value:
    place = sync_at(group.node).members
    return EVERYONE if place is None else group.registers[group.node.inputs[place]]


def _union(groups: Iterable[Group]) -> Mask:
    return np.logical_or.reduce([group.wide_mask for group in groups])


def _blend(groups: list[Group], values: list[Value]) -> Value:
    """Each group's lanes from its own value."""
    blended = values[0]
    for group, value in zip(groups[1:], values[1:], strict=True):
        blended = np.where(group.wide_mask, value, blended)
    return blended


def _part_of(group: Group, ready: Mask, staying: list[Group]) -> list[Group]:
    """The group's ready lanes. The rest join `staying`."""
    mask, count = group.within(ready)
    if count == group.count:
        return [group]
    staying.append(group)
    return [group.split_off(mask, count)] if count else []


def divergent_barrier(batch: Batch, arrivals: list[Arrival], lanes: int) -> Fault | None:
    """The fault, if within some run of so many `lanes` threads wait at different barriers."""
    for place, first in enumerate(arrivals):
        for second in arrivals[:place]:
            here, there = first.mask.reshape(-1, lanes), second.mask.reshape(-1, lanes)
            split = np.flatnonzero(here.any(axis=1) & there.any(axis=1))
            if split.size and first.instruction is not second.instruction and _is_aligned(first.instruction):
                ends = sorted(
                    (arrival.instruction.line, int(split[0] * lanes + rows[split[0]].argmax()))
                    for arrival, rows in ((first, here), (second, there))
                )
                (line, lane), (other_line, other_lane) = ends
                what = (
                    f"At the barrier on line {line}, {batch.name_thread(lane)} waits for"
                    f" {batch.name_thread(other_lane)}, which waits at another barrier on line {other_line}."
                )
                return Fault("divergent_barrier", tuple(sorted({line, other_line})), what, BARRIER_FIX)
    return None


def _is_aligned(instruction: Instruction) -> bool:
    return instruction.opcode == "bar" or "aligned" in instruction.modifiers


class Synchronizer:
    """Holds the groups of one batch that wait, until those they wait for have arrived."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.waiting: dict[tuple[int, ...], list[Group]] = {}
        self.passed_through: dict[int, np.ndarray] = {}  # by barrier: for each block, warps that arrived and went on

    def arrive(self, group: Group) -> Group | None:
        """The lanes that can go on at once."""
        group.widen()
        sync = sync_at(group.node)
        staying: list[Group] = []
        everyone = group.count == self.batch.alive_count
        if sync.scope == "none" or (everyone and (sync.scope == "warp" or sync.members is None)):
            going = [group]
        elif sync.scope == "warp":
            going = _part_of(group, self._members_present(group.wide_mask, _members(group)), staying)
        elif "arrive" in instruction_at(group).modifiers:
            return self._arrive_without_waiting(group)
        else:
            going, staying = [], [group]
        for waiter in staying:
            self._park(waiter)
        return self._complete(going)[0] if going else None

    def _park(self, group: Group) -> None:
        gather(self.waiting.setdefault((*group.frame.path, group.node.index), []), group)

    def _members_present(self, present: Mask, members: Value) -> Value:
        words = warp_words(present)
        absent = np.where(words != 0, warp_words(self.batch.alive) & ~words, 0)
        return (absent.repeat(WARP_SIZE) & members) == 0 if absent.any() else self.batch.every_lane

    def _warps_per_block(self, mask: Mask) -> np.ndarray:
        """Warps whose threads are all in the mask, or have ended."""
        words = warp_words(mask)
        whole = (words != 0) & (words == warp_words(self.batch.alive))
        return whole.reshape(len(self.batch.blocks), -1).sum(axis=1)

    def _arrive_without_waiting(self, group: Group) -> Group:
        for number, mask in self._by_barrier(group):
            self.passed_through[number] = self.passed_through.get(number, 0) + self._warps_per_block(mask)
            group.observer.counted_barrier(number, mask, waits=False)
        group.node = group.node.successors[0]
        return group

    @staticmethod
    def _by_barrier(group: Group) -> list[tuple[int, Mask]]:
        numbers = group.registers[group.node.inputs[0]]
        return [(each, group.wide_mask & (numbers == each)) for each in np.unique(group.among_active(numbers)).tolist()]

    def release(self) -> list[Group]:
        """The groups that no longer have anyone to wait for."""
        kinds = defaultdict(list)
        for group in map(join, self.waiting.values()):
            for kind, part in self._by_what_they_wait_for(group):
                kinds[kind].append(part)
        self.waiting, released = {}, []
        for (scope, key), groups in kinds.items():
            if scope == "grid":
                ready = np.full(self.batch.width, sum(group.count for group in groups) == self.batch.alive_count)
            else:
                ready = self._warps_ready(groups) if scope == "warp" else self._blocks_ready(groups, key)
            staying: list[Group] = []
            going = [part for group in groups for part in _part_of(group, ready, staying)]
            for group in staying:
                self._park(group)
            if scope == "block" and (fault := divergent_barrier(self.batch, _arrivals(going), WARP_SIZE)):
                self.batch.execution.on_fault(fault)
            if going and isinstance(key, int) and sync_at(going[0].node).members is not None:
                going[0].observer.counted_barrier(key, _union(going), waits=True)
            released += self._complete(going) if going else []
        return released

    def _by_what_they_wait_for(self, group: Group) -> list[tuple[tuple[str, object], Group]]:
        """Lanes wait for each other at the same barrier number, or at the same kind of warp instruction."""
        if (scope := sync_at(group.node).scope) != "block":
            return [((scope, (instruction_at(group).opcode, instruction_at(group).modifiers)), group)]
        return [
            (("block", number), part) for number, mask in self._by_barrier(group) for part in _part_of(group, mask, [])
        ]

    def _warps_ready(self, groups: list[Group]) -> Mask:
        return self._members_present(_union(groups), _blend(groups, list(map(_members, groups))))

    def _blocks_ready(self, groups: list[Group], number: object) -> Mask:
        assert isinstance(number, int)
        present, passed_through = _union(groups), self.passed_through.get(number, 0)
        needed = self._warps_per_block(self.batch.alive) + passed_through
        if sync_at(groups[0].node).members is not None:
            needed = np.minimum(needed, int(np.max(groups[0].among_active(_members(groups[0])))) // WARP_SIZE)
        ready = self._warps_per_block(present) + passed_through >= needed
        if number in self.passed_through:
            self.passed_through[number] = np.where(ready, 0, passed_through)
        return ready.repeat(self.batch.block_lanes)

    def _complete(self, groups: list[Group]) -> list[Group]:
        """Carry out the instruction for all who have arrived, and move them past it."""
        node, together, observer = groups[0].node, groups[0], groups[0].observer
        assert node.operation is not None
        if len(groups) > 1:
            together = together.alongside([]).cover(None, _union(groups), sum(group.count for group in groups))
        sync, everyone = sync_at(node), Arrival(instruction_at(together), together.wide_mask)
        if sync.scope in ("block", "grid"):
            observer.barrier(_arrivals(groups), whole_block=sync.members is None)
        elif sync.scope == "warp":
            observer.warp_barrier(everyone, _blend(groups, list(map(_members, groups))))
        alike = [group for group in groups if instruction_at(group).modifiers == instruction_at(groups[0]).modifiers]
        inputs = [
            _blend(alike, [group.registers[group.node.inputs[k]] for group in alike]) for k in range(len(node.inputs))
        ]
        result = node.operation.function(together, *inputs)
        if everyone.instruction.opcode == "wmma":  # the warp synchronises both before its accesses and after
            observer.warp_barrier(everyone, EVERYONE)
        for group in groups:
            deliver(group.registers, group.node.outputs if group in alike else (), result)
            group.node = group.node.successors[0]
        return groups

    def deadlock(self) -> Fault:
        """Why the waiting groups can never go on."""
        groups = sorted(map(join, self.waiting.values()), key=lambda group: SCOPES.index(sync_at(group.node).scope))
        lane, line = int(groups[0].wide_mask.argmax()), instruction_at(groups[0]).line
        in_warp = sync_at(groups[0].node).scope == "warp"
        span = WARP_SIZE if in_warp else self.batch.block_lanes
        around = slice(lane // span * span, (lane // span + 1) * span)
        other = next((group for group in groups[1:] if group.wide_mask[around].any()), groups[0])
        who = self.batch.name_thread(around.start + int(other.wide_mask[around].argmax()))
        what = (
            f"On line {line}, {self.batch.name_thread(lane)} waits for ever for the rest of its"
            f" {'warp' if in_warp else 'block'}: {who} is waiting on line {instruction_at(other).line}."
        )
        lines = tuple(sorted({line, instruction_at(other).line}))
        return Fault("divergent_barrier", lines, what, WARP_FIX if in_warp else BARRIER_FIX)
