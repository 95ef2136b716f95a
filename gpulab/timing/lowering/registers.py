"""How many registers a kernel needs, and what happens when it gets fewer.

A value needs a register from where it is made to its last use. The most that are live at once is the kernel's need.
Short of registers, the assembler *spills* the values that it will miss least: it stores them to local memory when
they are made, and loads them again before each use.
"""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gpulab.compiler.program import Function
from gpulab.timing.lowering.ops import Op
from gpulab.timing.records import Access

if TYPE_CHECKING:
    from gpulab.timing.lowering.regions import Region

LOOP_WEIGHT = 8  # a use inside a loop counts as this many outside it
RELOAD_REACH = 6  # a value that was in a register this few instructions ago still is
MOST_STAGING = 15  # registers set aside so that reloads can be issued ahead of their uses


def find_live_out(regions: list["Region"], function: Function) -> None:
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
    count = sum(widths[name] for name in live)
    counts = []
    for op in reversed(ops):
        counts.append(count)
        count -= sum(widths[name] for name in live.intersection(op.outputs))
        live.difference_update(op.outputs)
        count += sum(widths[name] for name in set(op.reads) - live)
        live.update(op.reads)
    return counts[::-1]


def spill(regions: list["Region"], function: Function, widths: dict[str, int], excess: int) -> int:
    """Rewrite the regions to use `excess` fewer registers. Returns how many words of local memory that takes."""
    staging = 1 if excess <= 8 else min(MOST_STAGING, excess * 2 // 3)
    words: dict[str, int] = {}
    used = 0
    for name in _victims(regions, function, widths, excess + staging):
        words[name], used = used, used + widths[name]
    for region in regions:
        region.ops = _with_spills(region.ops, words, widths, lead=3 * staging)
    return used


def _victims(regions: list["Region"], function: Function, widths: dict[str, int], relief: int) -> list[str]:
    """Wherever too much is live, give up the value that relieves most of the crowded code for each access it costs."""
    spans: dict[str, list[slice]] = {}
    cost: Counter[str] = Counter()
    start = 0
    for region in regions:
        weight = LOOP_WEIGHT ** sum(loop.first <= region.first <= loop.last for loop in function.loops) / region.trips
        ends = dict.fromkeys(region.live_out, start + len(region.ops))
        for at in reversed(range(len(region.ops))):
            op = region.ops[at]
            for name in op.outputs:
                spans.setdefault(name, []).append(slice(start + at, ends.pop(name, start + at)))
            for name in op.reads:
                ends.setdefault(name, start + at)
            cost.update(dict.fromkeys(op.outputs + op.reads, weight))
        for name, end in ends.items():
            spans.setdefault(name, []).append(slice(start, end))
        start += len(region.ops)
    over = np.array([live for region in regions for live in pressures(region.ops, region.live_out, widths)])
    over -= over.max() - relief
    lengths = {name: sum(span.stop - span.start for span in its) for name, its in spans.items() if widths[name]}
    candidates = sorted((name for name in lengths if lengths[name] > RELOAD_REACH), key=lambda name: name)
    victims = []
    for name in sorted(candidates, key=lambda name: cost[name] / lengths[name]):
        if any((over[span] > 0).any() for span in spans[name]):
            victims.append(name)
            for span in spans[name]:
                over[span] -= widths[name]
    return victims


def _with_spills(ops: list[Op], words: dict[str, int], widths: dict[str, int], lead: int) -> list[Op]:
    """Reloads go `lead` instructions ahead of their uses, and stores as far behind a result that takes time."""
    placed: list[tuple[float, Op]] = [(at, op) for at, op in enumerate(ops)]
    in_register: dict[str, tuple[int, str]] = {}  # when a spilled value was last at hand, and under what name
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
