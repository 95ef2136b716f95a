"""The warp timeline: a row for each warp slot, a column for each cycle, coloured by the warp's state."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import NDArray

from gpulab.charts.formats import percent
from gpulab.charts.kinds.chart import FULL_WIDTH, Chart, Key, Table
from gpulab.charts.kinds.states import STATES, keys_of
from gpulab.charts.palette import Color
from gpulab.timing.profile import Timeline
from gpulab.timing.states import EMPTY_SLOT, State

STATE_NAMES = [state.name.lower() for state in State]  # by code
LEGEND_STATES = 3
ROWS_END, STRIP = 0.84, (0.87, 0.96)  # shares of a band's height


@dataclass(frozen=True, repr=False)
class WarpTimeline(Chart):
    """It shows one scheduler's warps, over a strip of the cycles in which it issued. Live, it can show them all."""

    timeline: Timeline
    schedulers: int
    _: KW_ONLY
    height: int = 200
    width: int = FULL_WIDTH

    def margins(self) -> dict[str, float]:
        return {"left": 82, "top": 2, "right": 4, "bottom": 34}

    def cycles_by_state(self) -> NDArray[np.intp]:
        return np.bincount(self.timeline.states.ravel(), minlength=EMPTY_SLOT + 1)

    def legend(self) -> list[Key]:
        """The commonest states, few enough for one line. Hovering names the rest."""
        cycles = self.cycles_by_state()[: len(STATE_NAMES)]
        commonest = [code for code in np.argsort(-cycles, kind="stable") if code != State.SELECTED][:LEGEND_STATES]
        seen = [STATE_NAMES[code] for code in sorted(commonest) if cycles[code] > 0.004 * cycles.sum()]
        return [*keys_of(["selected", *seen]), Key("Empty slot", Color.OVERHEAD, shade=0.16)]

    def image(self) -> NDArray[np.uint8]:
        """The first scheduler's band as RGBA pixels, a column a cycle."""
        colors = np.full((EMPTY_SLOT + 1, 4), (*bytes.fromhex(Color.OVERHEAD[1:]), 41), np.uint8)
        colors[: len(STATE_NAMES)] = [(*bytes.fromhex(STATES[name].color[1:]), 255) for name in STATE_NAMES]
        states = self.timeline.states[:: self.schedulers]
        issues = states == State.SELECTED
        visible = issues.copy()
        for shift in range(1, states.shape[1] // self.width + 1):  # so that an issue is a pixel wide
            visible[:, shift:] |= issues[:, :-shift]
        rows = np.repeat(colors[np.where(visible, State.SELECTED, states)], 4, axis=0)
        rows[3::4] = 0
        band = np.zeros((round(len(rows) / ROWS_END), *rows.shape[1:]), np.uint8)
        band[: len(rows)] = rows
        top, bottom = (round(share * len(band)) for share in STRIP)
        band[top:bottom] = colors[np.where(issues.any(axis=0), State.SELECTED, EMPTY_SLOT)]
        return band

    def table(self) -> Table:
        codes = np.flatnonzero(self.cycles_by_state()[:EMPTY_SLOT])
        rows = [
            (slot, slot % self.schedulers, *(int(np.count_nonzero(states == code)) for code in codes))
            for slot, states in enumerate(self.timeline.states)
            if (states != EMPTY_SLOT).any()
        ]
        columns = ["Slot", "Scheduler", *(f"{STATE_NAMES[code]} (cycles)" for code in codes)]
        return Table(self.title, columns, rows)

    def summary(self) -> str:
        slots, cycles = self.timeline.states.shape
        by_state = self.cycles_by_state()
        filled = 1 - by_state[EMPTY_SLOT] / max(1, slots * cycles)
        issued = by_state[State.SELECTED]
        return f"{slots} warp slots over {cycles:,} cycles, {percent(filled)} filled; {issued:,} instructions issued"
