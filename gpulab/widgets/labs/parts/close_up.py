"""A close-up of one scheduler: its warps over a few dozen cycles, and its choice in one of them."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulab.charts import FULL_WIDTH, Box, Color, Diagram, Shape, Table, Text
from gpulab.charts.kinds.states import STATES, keys_of
from gpulab.charts.kinds.timeline import STATE_NAMES
from gpulab.timing.profile import Profile
from gpulab.timing.states import EMPTY_SLOT, State

CYCLES = 48
LEFT, RIGHT = 52, 184  # pixels for the warps' names, and for their states in words
STEP = (FULL_WIDTH - LEFT - RIGHT) / CYCLES
TOP = 20
ROWS_HEIGHT = 200


class Stretch(NamedTuple):
    """Scheduler 0's part of the timeline, by warp and cycle, for the slots that the launch fills."""

    name: str
    states: NDArray[np.uint8]
    lines: NDArray[np.int32]

    def resident(self, cycle: int) -> dict[int, str]:
        """The state of each warp that is there."""
        return {warp: STATE_NAMES[code] for warp, code in enumerate(self.states[:, cycle]) if code != EMPTY_SLOT}

    def issuer(self, cycle: int) -> int | None:
        return next((warp for warp, name in self.resident(cycle).items() if name == "selected"), None)


def stretch(profile: Profile, *, busiest: bool) -> Stretch:
    """The busiest cycles that hold a choice of warps, if any do; or else typical ones, on the hottest line."""
    timeline, schedulers = profile.timeline, profile.device.schedulers_per_sm
    padding = ((0, 0), (0, max(0, CYCLES - timeline.states.shape[1])))
    states = np.pad(timeline.states[::schedulers], padding, constant_values=EMPTY_SLOT)
    lines = np.pad(timeline.lines[::schedulers], padding)
    issued = (states == State.SELECTED).any(axis=0)
    issues = _in_each_stretch(issued)
    if busiest:
        contested = _in_each_stretch((states == State.NOT_SELECTED).any(axis=0)) > 0
        merit = issues + CYCLES * contested
        starts = np.flatnonzero(merit == merit.max())
    else:
        starts = np.flatnonzero(issues == np.bincount(issues).argmax())
        hottest = np.bincount(lines[states != EMPTY_SLOT]).argmax()
        elsewhere = _in_each_stretch(((states != EMPTY_SLOT) & (lines != hottest)).sum(axis=0))[starts]
        starts = starts[elsewhere == elsewhere.min()]
    starts = starts[issued[starts]] if issued[starts].any() else starts  # begin with an issue
    start = starts[len(starts) // 2]
    shown = np.s_[(states != EMPTY_SLOT).any(axis=1), start : start + CYCLES]
    return Stretch(f"{CYCLES} {'busy' if busiest else 'typical'} cycles", states[shown], lines[shown])


def _in_each_stretch(by_cycle: NDArray[np.integer | np.bool_]) -> NDArray[np.int64]:
    return np.convolve(by_cycle, np.ones(CYCLES, np.int64), mode="valid")


def close_up(seen: Stretch, cycle: int | None = None) -> Diagram:
    """Given a cycle, it spells out each warp's state then, and a click picks the lab's `cycle`."""
    row = min(20, ROWS_HEIGHT / len(seen.states))
    bottom = TOP + row * len(seen.states) + 6
    issued = (seen.states == State.SELECTED).any(axis=0)
    shapes = _row("Issued", np.where(issued, State.SELECTED, EMPTY_SLOT), bottom, 12)
    for warp, history in enumerate(seen.states):
        shapes += _row(f"Warp {warp}", history, TOP + warp * row, row - 1.5)
    rows = [
        (warp, STATES[STATE_NAMES[code]].label, start, length)
        for warp, history in enumerate(seen.states)
        for code, start, length in _runs(history)
        if code != EMPTY_SLOT
    ]
    table = Table("One scheduler", ("Warp", "State", "From cycle", "Cycles"), rows)
    busy = f"issues in {issued.sum()} of {CYCLES} cycles"
    if cycle is None:
        outcome = f"It {busy}"
        shapes += [_remark(bottom + 6, outcome, bold=True), *_ruler()]
    else:
        warps, issuer = seen.resident(cycle), seen.issuer(cycle)
        counts = f"{len(warps)} resident, {sum('selected' in name for name in warps.values())} eligible"
        choice = "Nothing issues" if issuer is None else f"Warp {issuer} issues"
        outcome = f"Cycle {cycle}: {counts}. {choice}. The scheduler {busy}."
        shapes += [_remark(8, counts, bold=True), _remark(bottom + 6, choice, bold=True), *_cursor(cycle, bottom + 12)]
        for warp, name in warps.items():
            said = f"{STATES[name].label}, line {seen.lines[warp, cycle]}"
            shapes.append(_remark(TOP + (warp + 0.45) * row, said, min(11, row - 1), bold="selected" in name))
    return Diagram(
        table.title,
        shapes,
        note=seen.name,
        description=outcome,
        height=round(bottom + 16),
        margins=(LEFT, RIGHT),
        keys=keys_of(STATE_NAMES[code] for code in np.unique(seen.states) if code != EMPTY_SLOT),
        data=table,
        selects="" if cycle is None else "cycle",
    )


def _remark(y: float, text: str, size: float = 11.5, *, bold: bool) -> Text:
    return Text(FULL_WIDTH - RIGHT + 10, y, text, Color.INK if bold else Color.MUTED, size=size, bold=bold)


def _runs(history: NDArray[np.uint8]) -> list[tuple[int, int, int]]:
    """Each state, with the cycle in which it starts and how long it lasts."""
    runs = [(code, list(cycles)) for code, cycles in groupby(range(CYCLES), key=history.tolist().__getitem__)]
    return [(code, cycles[0], len(cycles)) for code, cycles in runs]


def _row(name: str, history: NDArray[np.uint8], top: float, height: float) -> list[Shape]:
    shapes: list[Shape] = [Text(0, top + height / 2, name, Color.MUTED, size=min(11, height + 0.5))]
    for code, start, length in _runs(history):
        color = None if code == EMPTY_SLOT else STATES[STATE_NAMES[code]].color
        span = 1 if code == State.SELECTED else length  # a square for each instruction
        for cycle in range(start, start + length, span):
            shapes.append(Box(LEFT + cycle * STEP + 0.5, top, span * STEP - 1, height, color, radius=2))
    return shapes


def _ruler() -> list[Shape]:
    numbers = [
        Text(LEFT + (cycle + 0.5) * STEP, 9, str(cycle), Color.MUTED, size=11, anchor="middle")
        for cycle in range(0, CYCLES, 4)
    ]
    return [Text(0, 9, "Cycle", Color.MUTED, size=11), *numbers]


def _cursor(cycle: int, bottom: float) -> list[Shape]:
    """An unseen box over each cycle, to click on; the chosen one has an outline."""
    outlines = {cycle: Color.INK}
    columns = [
        Box(LEFT + each * STEP, TOP - 3, STEP, bottom - TOP + 6, shade=0, outline=outlines.get(each), key=each)
        for each in range(CYCLES)
    ]
    middle = min(LEFT + (cycle + 0.5) * STEP, FULL_WIDTH - RIGHT - 34)
    return [*columns, Text(middle, 8, f"cycle {cycle}", size=11, anchor="middle", bold=True)]
