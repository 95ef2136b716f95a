"""The panel of controls: live, and as a picture, so that a saved lesson shows where they stood."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets

from gpulab.charts import FULL_WIDTH, Box, Color, Diagram, Shape, Text
from gpulab.charts.kinds.chart import NARROW_WIDTH
from gpulab.charts.render.live import styled
from gpulab.widgets.controls import Code, Control

PADDING = 14
COLUMN_GAP = 16
ROW_HEIGHT = 38


def columns_for(controls: int) -> int:
    return 4 if controls in (4, 7, 8) else 3


def live(header: Sequence[widgets.Widget], controls: Sequence[tuple[Control, widgets.Widget]]) -> widgets.Box:
    """A panel of the lab's name, buttons and sliders, which stays in view. Any box of code follows, and scrolls."""
    knobs = [(control, widget) for control, widget in controls if not isinstance(control, Code)]
    editors = [control.frame(widget) for control, widget in controls if isinstance(control, Code)]
    columns = _narrow_columns([control for control, _ in knobs])
    layout = {"grid_template_columns": " ".join(f"minmax({width:.0f}px, 1fr)" for width in columns)}
    grid = widgets.Box([control.frame(widget) for control, widget in knobs], layout=layout)
    styled(grid, "gl-controls", f"gl-columns-{columns_for(len(knobs))}")
    panel = styled(widgets.VBox([styled(widgets.HBox(header), "gl-header"), grid]), "gl-panel")
    return styled(widgets.VBox([panel, *editors]), "gl-inputs")


def _narrow_columns(controls: Sequence[Control]) -> list[float]:
    """The least width of each column, of as many as a narrow page has room for."""
    needs = [control.least_width() for control in controls]
    for count in range(2 if len(needs) < 3 else columns_for(len(needs)), 1, -1):
        widths = [max(needs[column::count], default=0) for column in range(count)]
        leaves_one_alone = count == 3 and len(needs) == 4
        if sum(widths) + (count - 1) * COLUMN_GAP <= NARROW_WIDTH - 2 * PADDING and not leaves_one_alone:
            return widths
    return [0]


def picture(title: str, note: str, settings: Sequence[tuple[Control, Any]]) -> Diagram:
    needs = _narrow_columns([control for control, _ in settings])
    columns = len(needs)
    spare = (NARROW_WIDTH - 2 * PADDING - (columns - 1) * COLUMN_GAP - sum(needs)) / columns
    widths = [(need + spare) * FULL_WIDTH / NARROW_WIDTH for need in needs]
    gap = (FULL_WIDTH - 2 * PADDING - sum(widths)) / max(1, columns - 1)
    height = 40 + ROW_HEIGHT * math.ceil(len(settings) / columns)
    shapes: list[Shape] = [
        Box(0, 0, FULL_WIDTH, height, shade=0.55, radius=8),
        Text(PADDING, 19, title, size=14.5, bold=True),
        Text(FULL_WIDTH - PADDING, 19, note, Color.MUTED, size=11, anchor="end"),
    ]
    for index, (control, value) in enumerate(settings):
        row, column = divmod(index, columns)
        left, top, width = PADDING + sum(widths[:column]) + column * gap, 44 + row * ROW_HEIGHT, widths[column]
        shapes.append(Text(left, top, control.label, Color.MUTED))
        fraction = control.fraction(value)
        if fraction is None:
            shapes.append(Box(left, top + 8, width, 19, Color.PAPER, radius=5))
            shapes.append(Text(left + 8, top + 17.5, control.text(value)))
        else:
            shapes.append(Text(left + width, top, control.text(value), anchor="end", bold=True))
            shapes.append(Box(left, top + 15, width, 4, Color.OVERHEAD, shade=0.3, radius=2))
            shapes.append(
                Box(left + fraction * (width - 12), top + 11, 12, 12, Color.PAPER, outline=Color.MODEL, radius=6)
            )
    return Diagram("", shapes, description=title, height=height)
