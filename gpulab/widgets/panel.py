"""The panel of controls as a picture, so that a saved lesson shows where they stood."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gpulab.charts import FULL_WIDTH, Box, Color, Diagram, Shape, Text
from gpulab.widgets.controls import Control

PADDING = 14
COLUMN_GAP = 28
ROW_HEIGHT = 38


def columns_for(controls: int) -> int:
    return 4 if controls in (4, 7, 8) else 3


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
