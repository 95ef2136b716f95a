"""Words as shapes. A saved picture has no browser to lay out its headings, tables and source, so this does."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from functools import singledispatch

from gpulab.charts.chart import Chart, Table
from gpulab.charts.diagram import LINE_SPACING, Box, Diagram, Path, Shape, Text, text_width
from gpulab.charts.formats import percent
from gpulab.charts.palette import Color
from gpulab.charts.panels import Heading, Listing, Readouts, Verdict
from gpulab.charts.plots import Axis, Bars, Plot, Scale
from gpulab.charts.sketch import frame_of, marker, sketch, x_axis
from gpulab.charts.source_lines import COLUMNS, SourceLines, figures, share_of
from gpulab.charts.timeline import STRIP, WarpTimeline

ROW_HEIGHT = 20


def drawing(shapes: list[Shape], width: float, height: float) -> Diagram:
    return Diagram("", shapes, description="", width=round(width), height=round(height))


def wrap(text: str, width: float, size: float = 12) -> list[str]:
    return textwrap.wrap(text, max(8, int(width / (0.475 * size))))


def heading(chart: Chart, width: float) -> Diagram:
    """The title, the note and the legend, flowing on to new lines as they must."""
    if isinstance(chart, Verdict | Heading):
        return drawing([], width, 0)
    shapes: list[Shape] = []
    x, y = 0.0, 0.0

    def place(needed: float) -> float:
        nonlocal x, y
        if y == 0 or x + needed > width:
            x, y = 0, y + 18
        x += needed + 12
        return x - needed - 12

    if chart.title:
        left = place(text_width(chart.title, 14.4))
        shapes.append(Text(left, y - 9, chart.title, size=13, bold=True))
    for line in wrap(chart.note, width, 11):
        left = place(text_width(line, 11))
        shapes.append(Text(left, y - 9, line, Color.MUTED, size=11))
    if x + sum(text_width(key.label, 11) + 30 for key in chart.legend()) > width:
        x = width
    for key in chart.legend():
        left = place(18 + text_width(key.label, 11))
        shapes += [
            *marker(key.symbol, left + 6, y - 9, key.color, key.shade),
            Text(left + 18, y - 9, key.label, Color.MUTED, size=11),
        ]
    return drawing(shapes, width, y + 4 if shapes else 0)


@singledispatch
def body(chart: Chart, width: float) -> Diagram:
    """The chart as a diagram."""
    return chart if isinstance(chart, Diagram) else body(chart.table(), width)


body.register(Plot | Bars, sketch)


@body.register
def _heading(chart: Heading, width: float) -> Diagram:
    top, lines = 19 if chart.title else 0, wrap(chart.note, width)
    notes = [Text(0, top + 7 + 15 * row, line, Color.MUTED, size=11.5) for row, line in enumerate(lines)]
    return drawing([Text(0, 9, chart.title, size=14.5, bold=True), *notes], width, max(1, top + 15 * len(notes) - 4))


@body.register
def _timeline(chart: WarpTimeline, width: float) -> Diagram:
    """Its labels. The bands are an image, which is laid over this."""
    cycles = chart.timeline.states.shape[1]
    bands = Scale("", False, 1, 0, {})
    frame = frame_of(chart.margins(), width, chart.height, Axis("Time (cycles)", high=cycles - 1).fit([]), bands)
    slots = len(chart.timeline.states[:: chart.schedulers])
    names = [
        Text(0, frame.place(0, share)[1], name, Color.MUTED, size=11)
        for share, name in ((0.4, f"Scheduler 0\n{slots} warp slots"), (sum(STRIP) / 2, "Issued"))
    ]
    labels = drawing([*x_axis(frame, grid=False), *names], width, chart.height)
    return replace(labels, margins=(frame.left, width - frame.right))


@body.register
def _verdict(chart: Verdict, width: float) -> Diagram:
    lines = wrap(chart.summary(), width - 30, 12.5)
    text_height = len(lines) * 12.5 * LINE_SPACING
    height = 34 + text_height
    shapes: list[Shape] = [
        Box(0, 0, width, height, chart.color, shade=0.11, radius=5),
        Box(0, 0, 4, height, chart.color, radius=2),
        Text(16, 16, chart.title, size=13, bold=True),
        Text(16, 26 + text_height / 2, "\n".join(lines), size=12.5),
    ]
    return drawing(shapes, width, height)


@body.register
def _readouts(chart: Readouts, width: float) -> Diagram:
    shapes: list[Shape] = []
    step = width / max(1, len(chart.items))
    height = 0.0
    for index, item in enumerate(chart.items):
        x = index * step
        details = wrap(item.detail, step - 6, 11) + ([f"pinned: {item.pinned}"] if item.pinned else [])
        shapes += [
            Text(x, 7, item.label, Color.MUTED, size=11),
            Text(x, 27, item.value, Color.WASTE if item.alarm else Color.INK, size=18, bold=True),
            *(Text(x, 47 + 14 * row, line, Color.MUTED, size=11) for row, line in enumerate(details)),
        ]
        height = max(height, 42 + 14 * len(details))
    return drawing(shapes, width, height)


@body.register
def _table(chart: Table, width: float) -> Diagram:
    cells = [[textwrap.shorten(text, 110, placeholder="…") for text in row] for row in chart.cells()]
    widths = [max(text_width(text) for text in column) + 18 for column in zip(*cells, strict=True)]
    width = max(width, sum(widths))
    widths = [part * width / sum(widths) for part in widths]
    shapes: list[Shape] = [
        Box(0, (row + 1) * ROW_HEIGHT, width, ROW_HEIGHT, Color.MODEL, shade=0.13) for row in chart.highlight
    ]
    numeric = chart.numeric()
    for row, texts in enumerate(cells):
        bottom, color = (row + 1) * ROW_HEIGHT, Color.INK if row else Color.MUTED
        shapes.append(Path([(0, bottom), (width, bottom)], width=0.6, shade=0.3 if row else 0.8))
        for column, text in enumerate(texts):
            x = sum(widths[: column + 1]) - 8 if numeric[column] else sum(widths[:column]) + 6
            shapes.append(Text(x, bottom - ROW_HEIGHT / 2, text, color, anchor="end" if numeric[column] else "start"))
    return drawing(shapes, width, len(cells) * ROW_HEIGHT + 1)


@body.register
def _listing(chart: Listing, width: float) -> Diagram:
    lines = chart.lines()
    width = max(width, 50 + max(text_width(line, 11.5, mono=True) for line in lines.values()))
    height = 17 * len(lines) + 12
    shapes: list[Shape] = [Box(0, 0, width, height, shade=0.5, radius=5)]
    for row, (number, line) in enumerate(lines.items()):
        y = 14.5 + 17 * row
        if remark := chart.remarks.get(number):
            shapes.append(Box(0, y - 8.5, width, 17, remark.color, shade=0.18, radius=0))
            shapes.append(Text(width - 8, y, remark.text, size=11, anchor="end"))
        color = Color.MUTED if line.lstrip().startswith("//") else Color.INK
        shapes.append(Text(28, y, str(number), Color.MUTED, size=10, anchor="end", mono=True))
        shapes.append(Text(40, y, line.expandtabs(4), color, size=11.5, mono=True))
    return drawing(shapes, width, height)


@body.register
def _source_lines(chart: SourceLines, width: float) -> Diagram:
    rows = chart.rows()
    bar_left = max(width - 340, 50 + max(text_width(text.expandtabs(4), 11, mono=True) for _, text, _ in rows))
    edges = [bar_left + 200 + 70 * column for column in range(len(COLUMNS))]
    shapes: list[Shape] = [Text(bar_left, 22, "Share of warp time", Color.MUTED, size=11)]
    for edge, name in zip(edges, COLUMNS, strict=True):
        shapes.append(Text(edge, 15, "\n".join(name.rsplit(" ", 1)), Color.MUTED, size=11, anchor="end"))
    shapes.append(Path([(0, 32), (edges[-1], 32)], width=0.6))
    for row, (number, text, line) in enumerate(rows):
        y = 43 + 17 * row
        shapes.append(Text(22, y, str(number), Color.MUTED, size=10, anchor="end", mono=True))
        shapes.append(Text(34, y, text.expandtabs(4), size=11, mono=True))
        if line is None:
            continue
        shapes.append(Text(bar_left + 28, y, percent(share_of(line)), size=11, anchor="end"))
        x = bar_left + 34
        for share, color, _ in chart.segments(line):
            shapes.append(Box(x, y - 5, 100 * share, 10, color, radius=0))
            x += 100 * share
        for edge, (figure, warn) in zip(edges, figures(line), strict=True):
            shapes.append(Text(edge, y, figure, Color.WASTE if warn else Color.INK, size=11, anchor="end", bold=warn))
    return drawing(shapes, edges[-1], 36 + 17 * len(rows))
