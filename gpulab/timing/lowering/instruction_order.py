"""The order of a region's instructions.

A warp issues in order and stops at the first instruction whose operands are missing. So the assembler moves loads up
and their uses down, and interleaves independent chains, as far as its budget of registers lets it. This is why
independent loads overlap, and why they cost registers.
"""

import bisect
from collections.abc import Iterator

from gpulab.ptx.value_flow import space_of
from gpulab.timing.lowering.accesses import address_of
from gpulab.timing.lowering.allocation.liveness import pressures
from gpulab.timing.lowering.facts import Facts
from gpulab.timing.lowering.ops import KINDS, MEMORY_ACTIONS, Op
from gpulab.timing.tables import Action

LOOK_AHEAD = 16  # ready instructions considered at each step
ALIAS_REACH = 32  # stores that a load may be shown to be independent of
# What the assembler assumes when it plans; the real latencies come from the simulation.
PLANNED_CYCLES = {"copy": 0, "load": 300, "atomic": 300, "dfma": 8, "dadd": 8, "mma": 24, "test": 13}
PLANNED_VARIABLE_CYCLES, PLANNED_FIXED_CYCLES = 32, 4
UNMOVABLE = ("branch", "skip", "converge", "barrier", "clock")
GLOBAL_LOAD_REGISTERS = 4  # that may go to issuing global loads early, even if other values must then be spilled

Needs = dict[Op, list[Op]]


def dependences(ops: list[Op], facts: Facts) -> Needs:
    """For each instruction, those that must come before it."""
    needs: Needs = {}
    writer: dict[str, Op] = {}
    readers: dict[str, list[Op]] = {}
    stretch: list[Op] = []  # since the last instruction that nothing may cross
    loads: list[Op] = []
    stores: list[Op] = []
    for op in ops:
        before = [writer[name] for name in op.reads if name in writer]
        before += [reader for name in op.outputs for reader in readers.get(name, ())]
        action = KINDS[op.kind].action
        if op.kind in UNMOVABLE:
            before += stretch
            stretch = []
        elif stretch and stretch[0].kind in UNMOVABLE:
            before.append(stretch[0])
        if action == Action.LOAD and not _is_volatile(op):
            clashes = (store for store in reversed(stores[-ALIAS_REACH:]) if _may_clash(op, store, facts))
            before += [clash] if (clash := next(clashes, None)) else stores[-ALIAS_REACH - 1 : -ALIAS_REACH]
            loads.append(op)
        elif action in (*MEMORY_ACTIONS, Action.BARRIER, Action.FENCE):
            before += loads + stores[-1:]
            loads = []
            stores.append(op)
        stretch.append(op)
        needs[op] = list(dict.fromkeys(before))
        for name in op.reads:
            readers.setdefault(name, []).append(op)
        writer |= dict.fromkeys(op.outputs, op)
    return needs


def _is_volatile(op: Op) -> bool:
    return op.instruction is not None and "volatile" in op.instruction.modifiers


def _may_clash(load: Op, store: Op, facts: Facts) -> bool:
    if store.kind in ("barrier", "fence"):
        return True
    here, there = address_of(load), address_of(store)
    if not (load.instruction and store.instruction and here and there):
        return load.kind.endswith("shared") == store.kind.endswith("shared")
    spaces = {space_of(load.instruction), space_of(store.instruction)}
    if "nc" in load.instruction.modifiers or "const" in spaces or (len(spaces) == 2 and None not in spaces):
        return False
    if here.base == there.base and load.inputs[:1] == store.inputs[:1]:
        return here.offset == there.offset
    arrays = facts.array_of(here), facts.array_of(there)
    return arrays[0] == arrays[1] or not all(arrays)


def least_pressure(ops: list[Op], needs: Needs, live_out: set[str], widths: dict[str, int]) -> list[Op]:
    """The source's order, unless computing each value just before it is wanted takes fewer registers."""
    orders = ops, _on_demand(ops, needs, live_out)
    return min(orders, key=lambda order: max(pressures(order, live_out, widths), default=0))


def _on_demand(ops: list[Op], needs: Needs, live_out: set[str]) -> list[Op]:
    place = {op: at for at, op in enumerate(ops)}
    wanted = {name for op in ops for name in op.reads} - live_out
    order: dict[Op, None] = {}
    for root in (op for op in ops if not wanted.intersection(op.outputs)):
        stack: list[tuple[Op, Iterator[Op]]] = [(root, iter(sorted(needs[root], key=place.__getitem__)))]
        while stack:
            first = next((op for op in stack[-1][1] if op not in order), None)
            if first is None:
                order[stack.pop()[0]] = None
            else:
                stack.append((first, iter(sorted(needs[first], key=place.__getitem__))))
    return list(order) if len(order) == len(ops) else ops


class _Waiting:
    """The instructions of a region that have no place in its new order yet."""

    def __init__(self, ops: list[Op], needs: Needs, live_out: set[str], widths: dict[str, int]) -> None:
        self.live_out, self.widths = live_out, widths
        self.unmet = {op: len(needs[op]) for op in ops}
        self.followers: Needs = {op: [] for op in ops}
        self.readers: dict[str, set[Op]] = {}
        for op in ops:
            for earlier in needs[op]:
                self.followers[earlier].append(op)
            for name in op.reads:
                self.readers.setdefault(name, set()).add(op)

    def growth(self, op: Op) -> int:
        """By how much it would raise the pressure."""
        ended = (name for name in set(op.reads) if len(self.readers[name]) == 1 and name not in self.live_out)
        return sum(self.widths[name] for name in op.outputs) - sum(self.widths[name] for name in ended)

    def issue(self, op: Op) -> list[Op]:
        """Gives the instructions that waited for nothing else."""
        for name in op.reads:
            self.readers[name].discard(op)
        for follower in self.followers[op]:
            self.unmet[follower] -= 1
        return [follower for follower in self.followers[op] if not self.unmet[follower]]


def hoist(
    ops: list[Op], needs: Needs, live_out: set[str], widths: dict[str, int], budget: int, strict: bool
) -> list[Op]:
    """Global loads take longest, so they are moved up first, and loads from shared memory get what registers remain.

    They may also overrun a budget that is not `strict`.
    """
    if {"load", "load_shared"} <= {op.kind for op in ops}:
        room = max(budget - GLOBAL_LOAD_REGISTERS, max(pressures(ops, live_out, widths)) + GLOBAL_LOAD_REGISTERS)
        urgent = _feeding([op for op in ops if op.kind == "load"], ops, needs)
        ops = _schedule(ops, needs, live_out, widths, room, urgent, reach=1)
    if not strict and any(op.kind == "load" for op in ops):
        budget = max(budget, max(pressures(ops, live_out, widths)) + GLOBAL_LOAD_REGISTERS)
    urgent = _feeding([op for op in ops if KINDS[op.kind].variable_latency and op.outputs], ops, needs)
    return _schedule(ops, needs, live_out, widths, budget, urgent, LOOK_AHEAD)


def _schedule(
    ops: list[Op], needs: Needs, live_out: set[str], widths: dict[str, int], budget: int, urgent: set[Op], reach: int
) -> list[Op]:
    """List scheduling: of the urgent and `reach` others, issue what is ready soonest, within `budget` registers."""
    place = {op: at for at, op in enumerate(ops)}
    pressure = pressures(ops, live_out, widths)
    waiting = _Waiting(ops, needs, live_out, widths)
    ready_at = dict.fromkeys(ops, 0)
    ready: tuple[list[int], list[int]] = ([], [])  # places of the urgent instructions, and of the others
    for op in ops:
        if not needs[op]:
            ready[op not in urgent].append(place[op])

    order: list[Op] = []
    now = queue_free = 0

    def earliest(op: Op) -> int:
        return max(ready_at[op], now, queue_free if KINDS[op.kind].variable_latency else 0)

    while len(order) < len(ops):
        head = min(places[0] for places in ready if places)
        candidates = [ops[at] for at in ready[0][:LOOK_AHEAD] + ready[1][:reach]]
        for op in sorted(candidates, key=earliest):
            grown = waiting.growth(op)
            if place[op] == head or grown <= 0 or max(pressure[head : place[op]]) + grown <= budget:
                break
        pressure[head : place[op]] = [live + grown for live in pressure[head : place[op]]]
        pressure[place[op]] = -len(ops)  # issued, so it can no longer be the maximum
        ready[op not in urgent].remove(place[op])
        order.append(op)
        now = earliest(op) + (op.kind != "copy")
        if KINDS[op.kind].variable_latency:
            queue_free = now - 1 + PLANNED_FIXED_CYCLES
        for follower in waiting.followers[op]:
            if any(name in follower.reads for name in op.outputs):
                ready_at[follower] = max(ready_at[follower], now - 1 + _planned_cycles(op))
        for follower in waiting.issue(op):
            bisect.insort(ready[follower not in urgent], place[follower])
    return order


def _feeding(loads: list[Op], ops: list[Op], needs: Needs) -> set[Op]:
    """The loads, and all that computes their addresses."""
    urgent = set(loads)
    for op in reversed(ops):
        if op in urgent:
            urgent.update(earlier for earlier in needs[op] if any(name in op.reads for name in earlier.outputs))
    return urgent


def _planned_cycles(op: Op) -> int:
    usual = PLANNED_VARIABLE_CYCLES if KINDS[op.kind].variable_latency else PLANNED_FIXED_CYCLES
    return PLANNED_CYCLES.get(op.kind, usual)
