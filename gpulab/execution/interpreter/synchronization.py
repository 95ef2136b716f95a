"""Lanes that wait for each other: at a block's barrier, or at an instruction that names lanes of their warp.

Threads that have ended are never waited for. Lanes may wait at different instructions, as they may on a GPU since
Volta, so whether a meeting is complete is decided over all the groups that wait.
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
from gpulab.execution.interpreter.operations import Meeting
from gpulab.launch.lanes import Mask, Value
from gpulab.ptx.program import Instruction

BARRIER_FIX = (
    "Every thread of a block must reach the same __syncthreads(). Move the barrier out of the branch or loop that"
    " differs between threads, and put only the work under the condition."
)
WARP_FIX = (
    "Every lane in the mask must reach the call. Take the mask from __ballot_sync before the branch, or move the call"
    " out of it."
)


def meeting_at(node: Node) -> Meeting:
    assert node.operation is not None and node.operation.meeting is not None
    return node.operation.meeting


def instruction_at(group: Group) -> Instruction:
    assert group.node.instruction is not None
    return group.node.instruction


def _members(group: Group) -> Value:
    place = meeting_at(group.node).members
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


def divergent_barrier(batch: Batch, arrivals: list[Group], lanes: int) -> Fault | None:
    """The fault, if within some run of so many `lanes` threads wait at different barriers."""
    for place, first in enumerate(arrivals):
        for second in arrivals[:place]:
            here, there = (group.wide_mask.reshape(-1, lanes) for group in (first, second))
            torn = np.flatnonzero(here.any(axis=1) & there.any(axis=1))
            if torn.size and instruction_at(first) is not instruction_at(second) and _is_aligned(instruction_at(first)):
                ends = sorted(
                    (instruction_at(group).line, int(torn[0] * lanes + rows[torn[0]].argmax()))
                    for group, rows in ((first, here), (second, there))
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


class Meetings:
    """The groups of one batch that wait."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.waiting: dict[tuple[int, ...], list[Group]] = {}
        self.announced: dict[int, np.ndarray] = {}  # by barrier: for each block, warps that arrived and went on

    def arrive(self, group: Group) -> Group | None:
        """The lanes that can go on at once."""
        group.widen()
        meeting = meeting_at(group.node)
        staying: list[Group] = []
        everyone = group.count == self.batch.alive_count
        if meeting.scope == "none" or (everyone and (meeting.scope == "warp" or meeting.members is None)):
            going = [group]
        elif meeting.scope == "warp":
            going = _part_of(group, self._has_company(group.wide_mask, _members(group)), staying)
        elif "arrive" in instruction_at(group).modifiers:
            return self._announce(group)
        else:
            going, staying = [], [group]
        for waiter in staying:
            self._park(waiter)
        return self._complete(going)[0] if going else None

    def _park(self, group: Group) -> None:
        gather(self.waiting.setdefault((*group.frame.path, group.node.index), []), group)

    def _has_company(self, present: Mask, members: Value) -> Value:
        words = warp_words(present)
        absent = np.where(words != 0, warp_words(self.batch.alive) & ~words, 0)
        return (absent.repeat(WARP_SIZE) & members) == 0 if absent.any() else self.batch.every_lane

    def _warps_per_block(self, mask: Mask) -> np.ndarray:
        """Warps whose threads are all in the mask, or have ended."""
        words = warp_words(mask)
        whole = (words != 0) & (words == warp_words(self.batch.alive))
        return whole.reshape(len(self.batch.blocks), -1).sum(axis=1)

    def _announce(self, group: Group) -> Group:
        for number, mask in self._by_barrier(group):
            self.announced[number] = self.announced.get(number, 0) + self._warps_per_block(mask)
        group.node = group.node.successors[0]
        return group

    @staticmethod
    def _by_barrier(group: Group) -> list[tuple[int, Mask]]:
        numbers = group.registers[group.node.inputs[0]]
        return [(each, group.wide_mask & (numbers == each)) for each in np.unique(group.among_active(numbers)).tolist()]

    def release(self) -> list[Group]:
        """The groups whose meetings have become complete."""
        kinds = defaultdict(list)
        for group in map(join, self.waiting.values()):
            for kind, part in self._sorted(group):
                kinds[kind].append(part)
        self.waiting, released = {}, []
        for (scope, key), groups in kinds.items():
            ready = self._warps_ready(groups) if scope == "warp" else self._blocks_ready(groups, key)
            staying: list[Group] = []
            going = [part for group in groups for part in _part_of(group, ready, staying)]
            for group in staying:
                self._park(group)
            if scope == "block" and (fault := divergent_barrier(self.batch, going, WARP_SIZE)):
                self.batch.execution.on_fault(fault)
            released += self._complete(going) if going else []
        return released

    def _sorted(self, group: Group) -> list[tuple[tuple[str, object], Group]]:
        """Lanes meet at the same barrier number, or at the same kind of warp instruction."""
        if meeting_at(group.node).scope == "warp":
            return [(("warp", (instruction_at(group).opcode, instruction_at(group).modifiers)), group)]
        return [
            (("block", number), part) for number, mask in self._by_barrier(group) for part in _part_of(group, mask, [])
        ]

    def _warps_ready(self, groups: list[Group]) -> Mask:
        return self._has_company(_union(groups), _blend(groups, list(map(_members, groups))))

    def _blocks_ready(self, groups: list[Group], number: object) -> Mask:
        assert isinstance(number, int)
        present, announced = _union(groups), self.announced.get(number, 0)
        needed = self._warps_per_block(self.batch.alive) + announced
        if meeting_at(groups[0].node).members is not None:
            needed = np.minimum(needed, int(np.max(groups[0].among_active(_members(groups[0])))) // WARP_SIZE)
        ready = self._warps_per_block(present) + announced >= needed
        if number in self.announced:
            self.announced[number] = np.where(ready, 0, announced)
        return ready.repeat(self.batch.block_lanes)

    def _complete(self, groups: list[Group]) -> list[Group]:
        """Carry out the instruction for all who meet, and move them past it."""
        node, together, monitor = groups[0].node, groups[0], self.batch.monitor
        assert node.operation is not None
        if len(groups) > 1:
            together = Group(self.batch, together.frame, node, []).cover(
                None, _union(groups), sum(g.count for g in groups)
            )
        if monitor is not None and meeting_at(node).scope == "block":
            monitor.barrier(groups)
        elif monitor is not None and meeting_at(node).scope == "warp":
            monitor.warp_barrier(together, _blend(groups, list(map(_members, groups))))
        alike = [group for group in groups if instruction_at(group).modifiers == instruction_at(groups[0]).modifiers]
        inputs = [
            _blend(alike, [group.registers[group.node.inputs[k]] for group in alike]) for k in range(len(node.inputs))
        ]
        result = node.operation.function(together, *inputs)
        if monitor is not None and instruction_at(groups[0]).opcode == "wmma":  # its accesses lie between two meetings
            monitor.warp_barrier(together, EVERYONE)
        for group in groups:
            deliver(group.registers, group.node.outputs if group in alike else (), result)
            group.node = group.node.successors[0]
        return groups

    def deadlock(self) -> Fault:
        """Why the waiting groups can never go on."""
        groups = sorted(map(join, self.waiting.values()), key=lambda group: meeting_at(group.node).scope != "warp")
        lane, line = int(groups[0].wide_mask.argmax()), instruction_at(groups[0]).line
        in_warp = meeting_at(groups[0].node).scope == "warp"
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
