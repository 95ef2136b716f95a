"""A close-up of one scheduler: its warps over a few dozen cycles, and its choice in one of them."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from gpulab.charts import FULL_WIDTH, Box, Color, Diagram, Shape, Table, Text
from gpulab.charts.formats import plural
from gpulab.charts.states import STATES, keys_of
from gpulab.charts.timeline import STATE_NAMES
from gpulab.timing.profile import Profile
from gpulab.timing.states import EMPTY_SLOT, State

CYCLES = 48
LEFT, RIGHT = 56, 190  # pixels for the warps' names, and for their states in words
STEP = (FULL_WIDTH - LEFT - RIGHT) / CYCLES
TOP = 20


def close_up(profile: Profile, cycle: int, *, rows_height: int = 176) -> Diagram:
    """Scheduler 0 in the stretch of the timeline where it issues most. A click picks the lab's `cycle`."""
    states, lines = _busiest_stretch(profile)
    row = min(22, rows_height / len(states))
    bottom = TOP + row * len(states) + 6
    now = [
        (warp, STATE_NAMES[code], line)
        for warp, (code, line) in enumerate(zip(states[:, cycle], lines[:, cycle], strict=True))
        if code != EMPTY_SLOT
    ]
    shapes: list[Shape] = []
    for warp, history in enumerate(states):
        shapes += _row(f"Warp {warp}", history, TOP + warp * row, row - 1.5)
    for warp, name, line in now:
        said, issuing = f"{STATES[name].label}, line {line}", name == "selected"
        color = Color.INK if "selected" in name else Color.MUTED
        shapes.append(
            Text(FULL_WIDTH - RIGHT + 10, TOP + (warp + 0.45) * row, said, color, size=min(11.5, row - 1), bold=issuing)
        )
    issued = np.where((states == State.SELECTED).any(axis=0), State.SELECTED, EMPTY_SLOT)
    shapes += _row("Issued", issued, bottom, 12)
    shapes += _cursor(cycle, bottom + 12)

    eligible = sum("selected" in name for _, name, _ in now)
    choice = next((f"warp {warp} issues" for warp, name, _ in now if name == "selected"), "nothing issues")
    outcome = f"{len(now)} resident, {eligible} eligible, {choice}"
    shapes.append(Text(FULL_WIDTH - RIGHT + 10, bottom + 6, choice.capitalize(), size=11.5, bold=True))
    seen = [STATE_NAMES[code] for code in np.unique(states) if code != EMPTY_SLOT]
    table = Table(
        "One scheduler", ("Warp", "State", "Line"), [(warp, STATES[name].label, int(line)) for warp, name, line in now]
    )
    return Diagram(
        table.title,
        shapes,
        note=f"its busiest {CYCLES} cycles; {len(now)} resident, {eligible} eligible",
        description=f"Cycle {cycle}: {outcome}. It issues in {plural(int(np.sum(issued == State.SELECTED)), 'cycle')} of {CYCLES}.",
        height=round(bottom + 16),
        keys=keys_of(seen),
        data=table,
        selects="cycle",
    )


def _busiest_stretch(profile: Profile) -> tuple[np.ndarray, np.ndarray]:
    """States and lines by warp and cycle, for the slots that the launch fills."""
    timeline, schedulers = profile.timeline, profile.device.schedulers_per_sm
    padding = ((0, 0), (0, max(0, CYCLES - timeline.states.shape[1])))
    states = np.pad(timeline.states[::schedulers], padding, constant_values=EMPTY_SLOT)
    lines = np.pad(timeline.lines[::schedulers], padding)
    issues = np.convolve((states == State.SELECTED).any(axis=0), np.ones(CYCLES, int), mode="valid")
    best = np.flatnonzero(issues == issues.max())
    start = best[len(best) // 2]
    used = (states != EMPTY_SLOT).any(axis=1)
    return states[used, start : start + CYCLES], lines[used, start : start + CYCLES]


def _row(name: str, history: np.ndarray, top: float, height: float) -> list[Shape]:
    shapes: list[Shape] = [Text(0, top + height / 2, name, Color.MUTED, size=min(11, height + 0.5))]
    cycle = 0
    for code, run in groupby(history.tolist()):
        length = len(list(run))
        for span in [1] * length if code == State.SELECTED else [length]:
            color = None if code == EMPTY_SLOT else STATES[STATE_NAMES[code]].color
            shapes.append(Box(LEFT + cycle * STEP + 0.5, top, span * STEP - 1, height, color, radius=2))
            cycle += span
    return shapes


def _cursor(cycle: int, bottom: float) -> list[Shape]:
    """An unseen box over each cycle, to click on; the chosen one has an outline."""
    columns = [
        Box(
            LEFT + each * STEP,
            TOP - 3,
            STEP,
            bottom - TOP + 6,
            shade=0,
            outline=Color.INK if each == cycle else None,
            key=each,
        )
        for each in range(CYCLES)
    ]
    return [*columns, Text(LEFT + (cycle + 0.5) * STEP, 8, f"cycle {cycle}", size=11, anchor="middle", bold=True)]
