"""How many registers a kernel needs, and what happens when it gets fewer.

A value needs a register from where it is made to its last use. The most that are live at once is the kernel's need.
Short of registers, the assembler *spills* the values that it will miss least: it stores them to local memory when
they are made, and loads them again before each use.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from gpulab.ptx.program import Function
from gpulab.timing.lowering.ops import Op
from gpulab.timing.lowering.regions import Region
from gpulab.timing.tables import Access

LOOP_WEIGHT = 8  # a use inside a loop counts as this many outside it
RELOAD_REACH = 6  # a value that was in a register this few instructions ago still is
MOST_STAGING = 15  # registers set aside so that reloads can be issued ahead of their uses

Places = int  # a bit for each instruction


def find_live_out(regions: list[Region], function: Function) -> None:
    """Fill in the values that each region must leave behind for those after it."""
    plain = {region.first: region for region in regions if region.trips == 1}
    live_in: dict[int, set[str]] = {first: set() for first in plain}
    written = {first: {name for op in region.ops for name in op.outputs} for first, region in plain.items()}
    for first, region in plain.items():
        for op in reversed(region.ops):
            live_in[first].difference_update(op.outputs)
            live_in[first].update(op.reads)
    changed = True
    while changed:
        changed = False
        for first, region in reversed(plain.items()):
            live_out = set().union(*(live_in.get(after, ()) for after in function.blocks[region.last].successors))
            changed |= live_out != region.live_out
            region.live_out = live_out
            live_in[first] |= live_out - written[first]
    for region in regions:
        region.live_out = plain[region.first].live_out


def pressures(ops: list[Op], live_out: set[str], widths: dict[str, int]) -> list[int]:
    """The registers in use just after each instruction."""
    live = set(live_out)
    total = sum(widths[name] for name in live)
    counts = []
    for op in reversed(ops):
        counts.append(total)
        total -= sum(widths[name] for name in live.intersection(op.outputs))
        live.difference_update(op.outputs)
        total += sum(widths[name] for name in set(op.reads) - live)
        live.update(op.reads)
    return counts[::-1]


def spill(regions: list[Region], function: Function, widths: dict[str, int], excess: int) -> int:
    """Rewrite the regions to use `excess` fewer registers. Returns how many words of local memory that takes."""
    over = np.array([live for region in regions for live in pressures(region.ops, region.live_out, widths)])
    ranges = [value for value in _live_ranges(regions, function) if widths[value.name]]
    over += excess - over.max()
    staging = _staging(ranges, widths, over)
    words: dict[str, int] = {}
    taken: list[Places] = []  # where each word holds a value: those that are never live together share one
    for value in _victims(ranges, widths, over + staging):
        width = widths[value.name]
        free = (word for word in count(0, width) if not any(each & value.places for each in taken[word : word + width]))
        words[value.name] = first = next(free)
        taken += [0] * (first + width - len(taken))
        taken[first : first + width] = [each | value.places for each in taken[first : first + width]]
    for region in regions:
        region.ops = _with_spills(region.ops, words, widths, lead=3 * staging)
    return len(taken)


@dataclass(eq=False)
class LiveRange:
    """One value, and what it would cost to spill it."""

    name: str
    places: Places = 0  # after which it is live
    accesses: float = 0


def _live_ranges(regions: list[Region], function: Function) -> list[LiveRange]:
    places: Counter[str] = Counter()
    accesses: Counter[str] = Counter()
    start = 0
    for region in regions:
        weight = LOOP_WEIGHT ** sum(loop.first <= region.first <= loop.last for loop in function.loops) / region.trips
        ends = dict.fromkeys(region.live_out, start + len(region.ops))
        for at, op in reversed(list(enumerate(region.ops, start))):
            for name in op.outputs:
                places[name] |= (1 << ends.pop(name, at)) - (1 << at)
            for name in op.reads:
                ends.setdefault(name, at)
            accesses.update(dict.fromkeys(op.outputs + op.reads, weight))
        for name, end in ends.items():
            places[name] |= (1 << end) - (1 << start)
        start += len(region.ops)
    return [LiveRange(name, places[name], accesses[name]) for name in sorted(places)]


def _staging(ranges: list[LiveRange], widths: dict[str, int], over: NDArray[np.int64]) -> int:
    """A value that only waits through the loops is loaded again after them, and needs no staging."""
    busiest, at = max((value.accesses for value in ranges), default=0), int(np.argmax(over))
    waiting = (value for value in ranges if value.places >> at & 1 and value.accesses < LOOP_WEIGHT <= busiest)
    excess = int(over[at]) - sum(widths[value.name] for value in waiting)
    return 1 if excess <= 8 else min(MOST_STAGING, excess * 2 // 3)


def _victims(ranges: list[LiveRange], widths: dict[str, int], over: NDArray[np.int64]) -> Iterator[LiveRange]:
    """Where too much is live, spill the value that is live at the most such places for each access that it has."""
    ranges = [value for value in ranges if value.places.bit_count() > RELOAD_REACH]
    while crowded := int.from_bytes(np.packbits(over > 0, bitorder="little").tobytes(), "little"):
        at = int(np.argmax(over > 0))
        here = (value for value in ranges if value.places >> at & 1)
        victim = min(here, key=lambda value: value.accesses / (value.places & crowded).bit_count(), default=None)
        if victim is None:
            over[at] = 0
            continue
        ranges.remove(victim)
        packed = np.frombuffer(victim.places.to_bytes(-(-len(over) // 8), "little"), np.uint8)
        over -= widths[victim.name] * np.unpackbits(packed, count=len(over), bitorder="little")
        yield victim


def _with_spills(ops: list[Op], words: dict[str, int], widths: dict[str, int], lead: int) -> list[Op]:
    """Reloads go `lead` instructions ahead of their uses, and stores as far behind a result that takes time."""
    placed: list[tuple[float, Op]] = [(at, op) for at, op in enumerate(ops)]
    in_register: dict[str, tuple[int, str]] = {}  # when a spilled value was last in a register, and under what name
    last = len(ops) - 1 - 0.25 * (bool(ops) and ops[-1].kind == "branch")
    for at, op in enumerate(ops):
        bare = replace(op, guard=None, instruction=None)
        for name in filter(words.__contains__, op.inputs):
            seen, held_as = in_register.get(name, (-len(ops) - RELOAD_REACH, name))
            if at - seen > RELOAD_REACH:
                held_as = f"{name}.{len(widths)}"
                widths[held_as] = widths[name]
                for word in range(words[name], words[name] + widths[name]):
                    reload = replace(bare, kind="load", outputs=(held_as,), inputs=(), spill=word, access=Access.LOAD)
                    placed.append((max(at - lead, seen + 1, 0) - 0.5, reload))
            in_register[name] = at, held_as
        op.inputs = tuple(in_register[name][1] if name in words else name for name in op.inputs)
        for name in filter(words.__contains__, op.outputs):
            in_register[name] = at, name
            for word in range(words[name], words[name] + widths[name]):
                store = replace(bare, kind="store", outputs=(), inputs=(name,), spill=word, access=Access.STORE)
                placed.append((min(at + (lead if op.kind == "load" else 2), last) + 0.1, store))
    return [op for _, op in sorted(placed, key=lambda pair: pair[0])]
