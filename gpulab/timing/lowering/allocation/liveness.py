"""A value is *live*, and needs a register, from where it is made to its last use.

The *pressure* at an instruction is the number of registers that live values take there.
"""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpulab.ptx.program import Function
from gpulab.timing.lowering.ops import Op
from gpulab.timing.lowering.regions import Region

LOOP_WEIGHT = 8  # a use inside a loop counts as this many outside it

Widths = dict[str, int]  # how many registers each value takes
Places = int  # a bit for each instruction of a function, region after region


@dataclass(eq=False)
class Code:
    """A function, as machine instructions."""

    function: Function
    regions: list[Region]
    widths: Widths

    def pressures(self, widths: Widths | None = None) -> NDArray[np.int64]:
        """At each of its places."""
        counts = (pressures(region.ops, region.live_out, widths or self.widths) for region in self.regions)
        return np.array([live for each in counts for live in each], np.int64)

    def loop_depth(self, region: Region) -> int:
        return sum(loop.first <= region.first <= loop.last for loop in self.function.loops)


@dataclass(eq=False)
class LiveRange:
    """One value, and how much it is used."""

    name: str
    places: Places  # after which it is live
    accesses: float

    def mask(self, length: int) -> NDArray[np.uint8]:
        """Its places, as ones among zeros."""
        packed = np.frombuffer(self.places.to_bytes(-(-length // 8), "little"), np.uint8)
        return np.unpackbits(packed, count=length, bitorder="little")


def find_live_out(code: Code) -> None:
    """Fill in the values that each region must leave behind for those after it."""
    plain = {region.first: region for region in code.regions if region.trips == 1}
    live_in: dict[int, set[str]] = {first: set() for first in plain}
    written = {first: {name for op in region.ops for name in op.outputs} for first, region in plain.items()}
    for first, region in plain.items():
        region.live_out = set()
        for op in reversed(region.ops):
            live_in[first].difference_update(op.outputs)
            live_in[first].update(op.reads)
    changed = True
    while changed:
        changed = False
        for first, region in reversed(plain.items()):
            successors = code.function.blocks[region.last].successors
            live_out = set().union(*(live_in.get(after, ()) for after in successors))
            changed |= live_out != region.live_out
            region.live_out = live_out
            live_in[first] |= live_out - written[first]
    for region in code.regions:
        region.live_out = plain[region.first].live_out


def pressures(ops: list[Op], live_out: set[str], widths: Widths) -> list[int]:
    """The registers in use just after each instruction."""
    live = set(live_out)
    total = sum(widths[name] for name in live)
    counts = []
    for op in reversed(ops):
        counts.append(total)
        for name in op.outputs:
            if name in live:
                live.remove(name)
                total -= widths[name]
        for name in op.reads:
            if name not in live:
                live.add(name)
                total += widths[name]
    return counts[::-1]


def live_ranges(code: Code, uncounted: Container[Region] = ()) -> list[LiveRange]:
    """Of the values that take registers. Accesses in the `uncounted` regions are left out."""
    places: Counter[str] = Counter()
    accesses: Counter[str] = Counter()
    start = 0
    for region in code.regions:
        weight = 0 if region in uncounted else LOOP_WEIGHT ** code.loop_depth(region) / region.trips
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
    return [LiveRange(name, places[name], accesses[name]) for name in sorted(places) if code.widths[name]]
