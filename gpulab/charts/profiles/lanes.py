"""One step of one warp, with a column for each lane: who is active, what they hold, and what memory they touch."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from itertools import groupby

from gpulab.charts.kinds.chart import FULL_WIDTH, NARROW_WIDTH, Key, Table
from gpulab.charts.kinds.diagram import Box, Diagram, Path, Shape, Text, text_width
from gpulab.charts.palette import Color
from gpulab.devices import WARP_SIZE
from gpulab.execution.stepping import Shown, Step
from gpulab.launch.banks import BANK_BYTES, BANKS
from gpulab.launch.coalescing import SECTOR_BYTES, Access

LEFT = 88  # pixels for the names of the rows
PITCH = (FULL_WIDTH - LEFT) / WARP_SIZE
SQUEEZE = (NARROW_WIDTH - LEFT) / (FULL_WIDTH - LEFT)  # of the columns on a narrow page, where text keeps its size
ROW = 19
SUMMARY_LETTERS = 80  # in a line
TEXT_SIZE = 10
MOST_STAGGER = 5  # values too wide for a column take turns in up to this many rows
MOST_VARIABLES = 10
MOST_ACCESSES = 4
SPACES = {"global": Color.MEMORY, "shared": Color.SHARED, "local": Color.MEMORY, "const": Color.CACHE}


def lane_values(step: Step, threads: Sequence[str | None]) -> Diagram:
    """The lane mask, and under it each variable that differs between lanes. The others share a line."""
    shapes: list[Shape] = [_name("lane", 0)]
    for lane, (active, thread) in enumerate(zip(step.mask, threads, strict=True)):
        tip = "No thread: the block ends before this lane" if thread is None else f"threadIdx {thread}"
        color, shade = (Color.WORK, 1) if active else (None, 0.3) if thread is None else (Color.WASTE, 0.25)
        label = "" if thread is None else str(lane)
        shapes.append(Box(_left(lane), 0, PITCH - 2, ROW, color, shade=shade, label=label, size=TEXT_SIZE, tip=tip))
    lanes = [lane for lane, thread in enumerate(threads) if thread is not None]
    texts = {name: [_text(values[lane]) for lane in lanes] for name, values in step.values.items()}
    varying = [name for name in texts if len(set(texts[name])) > 1]
    shown = sorted(varying, key=lambda name: name in step.changed)[-MOST_VARIABLES:]
    top = ROW + 6
    for name in filter(shown.__contains__, varying):
        colors = [Color.REGISTERS if name in step.changed and step.mask[lane] else None for lane in lanes]
        row, height = _cells(name, texts[name], colors, top)
        shapes, top = shapes + row, top + height + 3
    alike = {f"{name} = {texts[name][0]}": name in step.changed for name in texts if name not in varying}
    chips, height = _chips(alike, top)
    mask = "".join("#" if active else "." for active in step.mask)
    changes = [f"{name} = {', '.join(texts[name][:4])}, …" for name in step.changed]
    rows = [
        (lane, threads[lane], "yes" if step.mask[lane] else "no", *(each[lane] for each in texts.values()))
        for lane in lanes
    ]
    hidden = f"; {len(varying) - len(shown)} more under “As text”" if len(shown) < len(varying) else ""
    return Diagram(
        "Lanes",
        shapes + chips,
        note=f"values after the line{hidden}",
        description="; ".join([mask, *changes]),
        height=top + height,
        margins=(LEFT, 0),
        keys=[
            Key("runs the line", Color.WORK),
            Key("masked off", Color.WASTE, shade=0.25),
            Key("just set", Color.REGISTERS, shade=0.55),
        ],
        data=Table("Lanes", ("Lane", "threadIdx", "Active", *texts), rows, width=FULL_WIDTH),
    )


def _left(column: float) -> float:
    return LEFT + column * PITCH


def _name(name: str, top: float) -> Text:
    return Text(LEFT - 8, top + ROW / 2, _clipped(name, LEFT - 8, 11), anchor="end", size=11)


def _text(value: Shown) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _room(text: str) -> float:
    """How wide a box must be to hold a value, however narrow the page."""
    return (text_width(text, TEXT_SIZE) + 2) / SQUEEZE


def _clipped(text: str, width: float, size: float = TEXT_SIZE) -> str:
    if text_width(text, size) <= width:
        return text
    return text[: max(1, int(len(text) * width / text_width(text, size)) - 2)] + "…"


def _cells(name: str, texts: Sequence[str], colors: Sequence[Color | None], top: float) -> tuple[list[Shape], int]:
    """A row of values and its height. Neighbours that hold the same value share a box."""
    runs = [(key, list(lanes)) for key, lanes in groupby(range(len(texts)), lambda lane: (texts[lane], colors[lane]))]

    def place(lanes: Sequence[int], stagger: int) -> tuple[float, float]:
        """The left and the width of a box that covers its lanes, and as many of their neighbours as take turns."""
        pitch = (FULL_WIDTH - LEFT) / (WARP_SIZE + stagger - 1)
        return LEFT + lanes[0] * pitch, (len(lanes) + stagger - 1) * pitch - 2

    def holds_all(stagger: int) -> bool:
        return all(_room(text) <= place(lanes, stagger)[1] for (text, _), lanes in runs)

    stagger = next(filter(holds_all, range(1, MOST_STAGGER)), MOST_STAGGER)
    shapes: list[Shape] = [_name(name, top)]
    for index, ((text, color), lanes) in enumerate(runs):
        if text:
            left, width = place(lanes, stagger)
            y, shade = top + index % stagger * (ROW - 2), 0.55 if color else 0.7
            label, tip = _clipped(text, width * SQUEEZE - 1), f"Lane {lanes[0]}: {name} = {text}"
            shapes.append(Box(left, y, width, ROW - 3, color, shade=shade, label=label, size=TEXT_SIZE, tip=tip))
    return shapes, stagger * (ROW - 2)


def _chips(alike: dict[str, bool], top: int) -> tuple[list[Shape], int]:
    """The variables that are the same in every lane, and the height that they take."""
    shapes: list[Shape] = [_name("in all lanes", top)] if alike else []
    left, down = float(LEFT), 0
    for text, changed in alike.items():
        label = _clipped(text, 300)
        width = _room(label) + 8
        if left + width > FULL_WIDTH:
            left, down = LEFT, down + ROW
        color, shade = (Color.REGISTERS, 0.55) if changed else (None, 0.7)
        shapes.append(Box(left, top + down, width, ROW - 3, color, shade=shade, label=label, size=TEXT_SIZE))
        left += width + 4
    return shapes, down + ROW * bool(alike)


def lane_accesses(step: Step) -> Diagram:
    """For each access of the line, a line from each lane to the sector or bank that it touches."""
    shapes: list[Shape] = []
    top = 0
    for access in step.accesses[:MOST_ACCESSES]:
        for line in textwrap.wrap(access.summary, SUMMARY_LETTERS):
            shapes.append(Text(LEFT, top + 8, line, size=11.5))
            top += 15
        top -= 15
        shapes.append(_name("lane", top + 14))
        for lane, element in enumerate(access.elements):
            color, tip = (Color.WORK, f"Lane {lane} {access.verb} {element}") if element else (None, "")
            shapes.append(Box(_left(lane), top + 19, PITCH - 2, 9, color, radius=2, tip=tip))
        targets = _sectors(access, top + 28) if access.sectors else _banks(access, top + 28) * bool(access.wavefronts)
        shapes += targets
        top += 90 if targets else 38
    rows = [
        (access.verb, lane, element, access.offsets[lane], access.banks[lane])
        for access in step.accesses
        for lane, element in enumerate(access.elements)
        if element
    ]
    notes = [f"a sector is {SECTOR_BYTES} bytes"] * any(access.sectors for access in step.accesses)
    notes += [f"the first {MOST_ACCESSES} of {len(step.accesses)} accesses"] * (len(step.accesses) > MOST_ACCESSES)
    return Diagram(
        "Memory",
        shapes,
        note="; ".join(notes),
        description=" ".join(access.summary for access in step.accesses),
        height=top,
        margins=(LEFT, 0),
        data=Table("Memory", ("Access", "Lane", "Element", "Offset (bytes)", "Bank"), rows, width=FULL_WIDTH),
    )


def _wire(lane: int, x: float, top: float, color: Color) -> Path:
    return Path([(_left(lane + 0.5) - 1, top), (x, top + 30)], color, width=1, shade=0.8)


def _sectors(access: Access, top: float) -> list[Shape]:
    """The sectors side by side, however far apart they lie, with the bytes that are used filled in."""
    pitch, color = (FULL_WIDTH - LEFT) / max(len(access.sectors), 4), SPACES[access.space]
    lefts = {sector: LEFT + index * pitch for index, sector in enumerate(access.sectors)}
    byte = (pitch - 4) / SECTOR_BYTES
    shapes: list[Shape] = [_name("sectors", top + 30)]
    for sector, left in lefts.items():
        tip = f"Bytes {sector * SECTOR_BYTES:,} to {(sector + 1) * SECTOR_BYTES - 1:,} of {access.variable}"
        shapes.append(Box(left, top + 30, pitch - 4, ROW, color, shade=0.2, radius=2, tip=tip))
    for lane, offset in enumerate(access.offsets):
        if offset is not None:
            left, width = lefts[offset // SECTOR_BYTES] + offset % SECTOR_BYTES * byte, access.size_bytes * byte
            tip = str(access.elements[lane])
            shapes.append(Box(left, top + 30, max(width - 1, 1), ROW, color, radius=1, tip=tip))
            shapes.append(_wire(lane, left + width / 2, top, color))
    shapes += [Path(_bracket(left, left + pitch - 5, top + 31 + ROW), Color.MUTED, width=1) for left in lefts.values()]
    return shapes


def _bracket(left: float, right: float, top: float) -> list[tuple[float, float]]:
    return [(left, top), (left, top + 4), (right, top + 4), (right, top)]


def _banks(access: Access, top: float) -> list[Shape]:
    """The 32 banks. A wide access holds several of them, and needs more than one turn even with no conflict."""
    wanted: list[set[int]] = [set() for _ in range(BANKS)]
    shapes: list[Shape] = [_name("banks", top + 30)]
    for lane, (offset, bank) in enumerate(zip(access.offsets, access.banks, strict=True)):
        if offset is not None and bank is not None:
            shapes.append(_wire(lane, _left(bank + 0.5) - 1, top, Color.SHARED))
            for word in range(offset // BANK_BYTES, (offset + access.size_bytes - 1) // BANK_BYTES + 1):
                wanted[word % BANKS].add(word)
    fair_share = math.ceil(access.size_bytes / BANK_BYTES)
    for bank, words in enumerate(wanted):
        color = None if not words else Color.WASTE if len(words) > fair_share else Color.SHARED
        tip = f"Bank {bank} is asked for {len(words)} of its words"
        shapes.append(Box(_left(bank), top + 30, PITCH - 2, ROW, color, label=str(bank), size=TEXT_SIZE, tip=tip))
    return shapes
