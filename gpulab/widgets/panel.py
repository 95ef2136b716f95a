"""The panel of controls: live, and as a picture, so that a saved lesson shows where they stood."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets

from gpulab.charts import FULL_WIDTH, Box, Color, Diagram, Shape, Text
from gpulab.charts.live import styled
from gpulab.widgets.controls import Code, Control

PADDING = 14
COLUMN_GAP = 28
ROW_HEIGHT = 38


def columns_for(controls: int) -> int:
    return 4 if controls in (4, 7, 8) else 3


def live(header: Sequence[widgets.Widget], controls: Sequence[tuple[Control, widgets.Widget]]) -> widgets.Box:
    """The lab's name and buttons, over each control's widget."""
    columns = columns_for(sum(not isinstance(control, Code) for control, _ in controls))
    frames = [control.frame(widget) for control, widget in controls]
    grid = styled(widgets.Box(frames), "gl-controls", f"gl-columns-{columns}")
    return styled(widgets.VBox([styled(widgets.HBox(header), "gl-header"), grid]), "gl-panel")


def picture(title: str, note: str, settings: Sequence[tuple[Control, Any]]) -> Diagram:
    columns = columns_for(len(settings))
    width = (FULL_WIDTH - 2 * PADDING - (columns - 1) * COLUMN_GAP) / columns
    height = 40 + ROW_HEIGHT * math.ceil(len(settings) / columns)
    shapes: list[Shape] = [
        Box(0, 0, FULL_WIDTH, height, shade=0.55, radius=8),
        Text(PADDING, 19, title, size=14.5, bold=True),
        Text(FULL_WIDTH - PADDING, 19, note, Color.MUTED, size=11, anchor="end"),
    ]
    for index, (control, value) in enumerate(settings):
        left, top = PADDING + index % columns * (width + COLUMN_GAP), 44 + index // columns * ROW_HEIGHT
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
