"""The charts that have axes, in matplotlib."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from gpulab.charts.chart import Chart
from gpulab.charts.palette import Color
from gpulab.charts.plots import Bars, Line, Plot, Points, Scale
from gpulab.charts.states import STATES
from gpulab.charts.timeline import STATE_NAMES, WarpTimeline
from gpulab.timing.states import State

POINTS = 0.72  # in a pixel
FONT_POINTS = 0.9 * POINTS  # matplotlib's typeface runs wider than a browser's
LABEL_SIZE = 11 * FONT_POINTS
MARKERS = {"dot": ("o", 5.0), "ring": ("o", 9.0), "diamond": ("D", 4.6)}


def draw_axes(chart: Chart, add_axes: Callable[..., Axes], box: tuple[float, float, float, float]) -> None:
    """Draw a Plot, Bars or a WarpTimeline into a box given in pixels."""
    assert isinstance(chart, Plot | Bars | WarpTimeline)
    left, top, width, height = box
    margin = chart.margins()
    inner = (width - margin["left"] - margin["right"], height - margin["top"] - margin["bottom"])
    axes = add_axes(left + margin["left"], top + margin["top"], *inner)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set(color=Color.MUTED, linewidth=0.6)
    axes.tick_params(which="both", length=0, labelsize=LABEL_SIZE, colors=Color.MUTED)
    axes.set_axisbelow(True)
    DRAWERS[type(chart)](chart, axes)


def _set_scale(axes: Axes, name: str, scale: Scale) -> None:
    axes.set(**{f"{name}scale": "log" if scale.log else "linear"})
    axis = getattr(axes, f"{name}axis")
    axis.set_ticks(list(scale.ticks), list(scale.ticks.values()))
    axis.set_ticks([], minor=True)
    axis.set_label_text(scale.label, fontsize=LABEL_SIZE, color=Color.MUTED)
    axis.grid(color=Color.OVERHEAD, alpha=0.22, linewidth=0.6)
    axes.set(**{f"{name}lim": (scale.low, scale.high)})


def _write(axes: Axes, text: str, at: tuple[float, float], offset: tuple[float, float], **style: Any) -> None:
    style.setdefault("color", Color.INK)
    axes.annotate(text, at, offset, textcoords="offset points", fontsize=LABEL_SIZE, va="center", **style)


def _draw_points(points: Points, axes: Axes) -> None:
    marker, size = MARKERS[points.symbol]
    ring = points.symbol == "ring"
    axes.plot(
        points.x,
        points.y,
        marker,
        markersize=size,
        markerfacecolor="none" if ring else points.color,
        markeredgecolor=Color.INK if points.symbol == "diamond" else points.color,
        markeredgewidth=1.4 if ring else 0.7,
        clip_on=False,
        zorder=3,
    )


def _draw_plot(plot: Plot, axes: Axes) -> None:
    x, y = plot.scales()
    for mark in plot.drawn():
        if isinstance(mark, Line):
            style, width = ("--", 1.0) if mark.dashed else ("-", 1.6)
            steps = "steps-post" if mark.steps else "default"
            axes.plot(mark.x, mark.y, style, color=mark.color, linewidth=width, drawstyle=steps)
        else:
            _draw_points(mark, axes)
    for at, text, leftwards in plot.captions():
        side = "right" if leftwards else "left"
        _write(axes, text, at, (-5 if leftwards else 5, 7), horizontalalignment=side, color=Color.MUTED)
    _set_scale(axes, "x", x)
    _set_scale(axes, "y", y)


def _draw_bars(bars: Bars, axes: Axes) -> None:
    rows = np.arange(len(bars.categories))
    for start, end, top, bottom, color in bars.rectangles():
        axes.barh(top, end - start, bottom - top, left=start, color=color, align="edge")
    for middle, start, text in bars.labels():
        _write(axes, text, (start, middle), (6, 0))
    measured = bars.measured or {}
    places = [bars.categories.index(name) for name in measured]
    _draw_points(Points.measured(bars.measured_on, list(measured.values()), places), axes)
    axes.set_yticks(rows, bars.categories, color=Color.INK)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    _set_scale(axes, "x", bars.scale())


def _draw_timeline(chart: WarpTimeline, axes: Axes) -> None:
    colors = np.full((256, 4), to_rgba(Color.OVERHEAD, 0.16))
    colors[: len(STATE_NAMES)] = [to_rgba(STATES[name].color) for name in STATE_NAMES]
    cycles = max(1, chart.timeline.states.shape[1])
    for scheduler in range(chart.schedulers):
        states = chart.timeline.states[scheduler :: chart.schedulers]
        issued = np.where((states == State.SELECTED).any(axis=0, keepdims=True), State.SELECTED, 255)
        for image, top, bottom in ((states, 0, 0.74), (issued, 0.78, 0.9)):
            extent = (0, cycles, scheduler + bottom, scheduler + top)
            pixels = colors[image].repeat(8, axis=0)  # keeps the rows sharp while the cycles are smoothed
            axes.imshow(pixels, extent=extent, aspect="auto", interpolation="hanning", interpolation_stage="rgba")
    axes.set(xlim=(0, cycles), ylim=(chart.schedulers, 0))
    axes.set_yticks(np.arange(chart.schedulers) + 0.4, [f"Scheduler {index}" for index in range(chart.schedulers)])
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlabel("Time (cycles)", fontsize=LABEL_SIZE, color=Color.MUTED)
    axes.spines["bottom"].set_visible(False)


DRAWERS: dict[type, Callable[[Any, Axes], None]] = {Plot: _draw_plot, Bars: _draw_bars, WarpTimeline: _draw_timeline}
