"""Spilling: short of registers, the assembler keeps the values that it will miss least in local memory.

It stores such a value when it is made, and loads it again before a use, unless a register was free to hold it until
then. A reload takes time, so it goes well ahead of its use, into a *staging* register. To have those, more values are
spilled.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gpulab.timing.lowering.allocation.liveness import Code, LiveRange, Places, Widths, live_ranges
from gpulab.timing.lowering.ops import Op
from gpulab.timing.lowering.regions import Region
from gpulab.timing.tables import Access

RELOAD_REACH = 6  # a value that was in a register this few instructions ago still is
# Staging registers for each value too many: if a loop changes it in every trip, and if not.
BUSY_STAGING, QUIET_STAGING = 2 / 3, 1 / 4
SPARE_STAGING = 2  # of the reserved registers can serve
MOST_STAGING = 15
RELOAD_LEAD = 3  # instructions by which a reload goes ahead, for each staging register
# ptxas's frames are larger than they need be. These two are fitted to them, with benchmarks/registers.
FRAME_WASTE, UNSHARED_WEIGHT = 1.15, 0.3

Counts = NDArray[np.int64]  # of registers, at each place
Frame = dict[str, list[int]]  # each spilled value's words of local memory


def spill(code: Code, excess: int, real_words: int | None = None) -> int:
    """Rewrite the regions to use `excess` fewer registers. Returns the words of local memory that this takes.

    Those are `real_words`, if NVIDIA's assembler has told them.
    """
    over = code.pressures()
    over -= over.max()
    quiet = min(excess, _quiet_registers(code, over + excess))
    staging = min(int(QUIET_STAGING * quiet + BUSY_STAGING * (excess - quiet)), MOST_STAGING + SPARE_STAGING)
    at_ease = _regions_at_ease(code, over + excess)
    over += min(max(excess + staging - SPARE_STAGING, 1), real_words or sys.maxsize)
    victims = list(_victims(live_ranges(code, at_ease), code.widths, over))
    size = real_words or _frame_words(victims, code.widths, len(over))
    words = _places_in_frame(victims, code.widths, size)
    lead = RELOAD_LEAD * min(max(staging, SPARE_STAGING), MOST_STAGING)
    for region, free in _by_region(code, -over):
        if region not in at_ease:
            kept = _kept_between_uses(region.ops, words, code.widths, free, max(staging, RELOAD_REACH))
            region.ops = _with_spills(region, words, kept, code.widths, lead)
    return size


def _quiet_registers(code: Code, over: Counts) -> int:
    """Of the values that the most crowded loop leaves unchanged. If every loop has room, all count."""
    peaks = {region: part.max() for region, part in _by_region(code, over) if len(part) and code.loop_depth(region)}
    loop = max(peaks, key=peaks.__getitem__, default=None)
    if loop is None or peaks[loop] <= 0:
        return sys.maxsize
    return sum(code.widths[name] for name in loop.live_out.difference(*(op.outputs for op in loop.ops)))


def _by_region(code: Code, counts: Counts) -> list[tuple[Region, Counts]]:
    parts = np.split(counts, np.cumsum([len(region.ops) for region in code.regions])[:-1])
    return list(zip(code.regions, parts, strict=True))


def _regions_at_ease(code: Code, over: Counts) -> set[Region]:
    """Those of loops that have registers enough. Their values are reloaded before the loop, and stored after it."""
    crowded = [region for region, part in _by_region(code, over) if part.max(initial=0) > 0]
    loops = [loop for loop in code.function.loops if not any(loop.first <= each.first <= loop.last for each in crowded)]
    return {region for region in code.regions for loop in loops if loop.first <= region.first <= loop.last}


def _victims(ranges: list[LiveRange], widths: Widths, over: Counts) -> Iterator[LiveRange]:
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
        over -= widths[victim.name] * victim.mask(len(over))
        yield victim


def _frame_words(victims: list[LiveRange], widths: Widths, length: int) -> int:
    """Values that are never live together could share a word. ptxas lets only some of them."""
    together = sum((widths[value.name] * value.mask(length).astype(np.int64) for value in victims), np.zeros(length))
    unshared = sum(widths[value.name] for value in victims)
    return round(FRAME_WASTE * together.max() ** (1 - UNSHARED_WEIGHT) * unshared**UNSHARED_WEIGHT)


def _places_in_frame(victims: list[LiveRange], widths: Widths, size: int) -> Frame:
    """The search for a free word goes round the frame, so all of it is used."""
    taken: list[Places] = [0] * size
    words: Frame = defaultdict(list)
    word = -1
    for value in victims:
        for _ in range(widths[value.name]):
            around = (each % size for each in range(word + 1, word + 1 + size))
            word = next((each for each in around if not taken[each] & value.places), (word + 1) % size)
            taken[word] |= value.places
            words[value.name].append(word)
    return dict(words)


def _kept_between_uses(ops: list[Op], words: Frame, widths: Widths, free: Counts, reach: int) -> set[tuple[str, int]]:
    """The uses of spilled values that need no reload, by name and place. The shortest waits get the free registers."""
    touches = defaultdict(list)
    for at, op in enumerate(ops):
        for name in words.keys() & {*op.inputs, *op.outputs}:
            touches[name].append(at)
    waits = ((end - start, start, name) for name, places in touches.items() for start, end in pairwise(places))
    kept = set()
    for length, start, name in sorted(wait for wait in waits if wait[2] in ops[wait[0] + wait[1]].inputs):
        if length <= reach:
            kept.add((name, start + length))
        elif free[start : start + length].min() >= widths[name]:
            free[start : start + length] -= widths[name]
            kept.add((name, start + length))
    return kept


def _with_spills(region: Region, words: Frame, kept: set[tuple[str, int]], widths: Widths, lead: int) -> list[Op]:
    """Reloads go `lead` instructions ahead of their uses, and stores as far behind a result that takes time."""
    ops = region.ops
    reloaded = {name for at, op in enumerate(ops) for name in op.inputs if (name, at) not in kept} | region.live_out
    placed: list[tuple[float, Op]] = [(at, op) for at, op in enumerate(ops)]
    in_register: dict[str, tuple[int, str]] = {}  # when a spilled value was last in a register, and under what name
    last = len(ops) - 1 - 0.25 * (bool(ops) and ops[-1].kind == "branch")
    for at, op in enumerate(ops):
        if words.keys().isdisjoint(op.inputs + op.outputs):
            continue
        bare = replace(op, guard=None, instruction=None)
        for name in filter(words.__contains__, dict.fromkeys(op.inputs)):
            seen, held_as = in_register.get(name, (-1, name))
            if (name, at) not in kept:
                held_as = f"{name}.{len(widths)}"
                widths[held_as] = widths[name]
                for word in words[name]:
                    reload = replace(bare, kind="load", outputs=(held_as,), inputs=(), spill=word, access=Access.LOAD)
                    placed.append((max(at - lead, seen + 1) - 0.5, reload))
            in_register[name] = at, held_as
        op.inputs = tuple(in_register[name][1] if name in words else name for name in op.inputs)
        for name in filter(words.__contains__, op.outputs):
            in_register[name] = at, name
            for word in words[name] if name in reloaded else ():
                store = replace(bare, kind="store", outputs=(), inputs=(name,), spill=word, access=Access.STORE)
                placed.append((min(at + (lead if op.kind == "load" else 2), last) + 0.1, store))
    return [op for _, op in sorted(placed, key=lambda pair: pair[0])]
