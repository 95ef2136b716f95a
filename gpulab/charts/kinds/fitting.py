"""How a diagram fits a narrow page: its shapes draw closer together, and its words keep their size.

That works until a label meets its neighbour or the edge of its box, so each diagram has a least width.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpulab.charts.kinds.chart import NARROWING, Chart
from gpulab.charts.kinds.diagram import Box, Diagram, Path, Shape, Text, text_width
from gpulab.charts.kinds.plots import Bars, Plot

LEAST_TEXT_SIZE = 10  # pixels; smaller text is shown at this size
BOLD_WIDENING = 1.07
CLEARANCE = 0.5  # pixels between a label and whatever is next to it
WIDEST_NAMES = 0.25  # the share of a diagram's width that may be taken for a column of names
MARKER_SIZE = 15  # pixels: a round box or a filled path this small is a marker, which keeps its shape
ANCHORS = {"start": 0, "middle": 0.5, "end": 1}


class Span(NamedTuple):
    """The part of a diagram that narrows. The margins on either side of it hold only words, and keep their width."""

    left: float
    right: float

    @property
    def width(self) -> float:
        return self.right - self.left

    def share(self, x: float) -> float:
        """How far across the span a place lies."""
        return (x - self.left) / self.width

    def anchor(self, x: float) -> tuple[float, float]:
        """Where words stand: a share of the span, and then so many pixels into a margin."""
        inside = min(max(x, self.left), self.right)
        return self.share(inside), x - inside


class Extent(NamedTuple):
    """What a label or a box covers. Each side lies at a share of the span plus so many pixels."""

    left_share: float
    left_pixels: float
    right_share: float
    right_pixels: float
    top: float
    bottom: float


def fits(text: str, width: float, size: float = 11) -> bool:
    """Whether a label fits so many pixels of a diagram, even on a narrow page."""
    return text_width(text, size) + 2 <= NARROWING * width


def span_of(diagram: Diagram) -> Span:
    if diagram.margins is not None:
        left, right = diagram.margins
        return Span(left, max(diagram.width - right, left + 1))
    lefts = [shape.x for shape in diagram.shapes if isinstance(shape, Box)]
    lefts += [x for shape in diagram.shapes if isinstance(shape, Path) for x, _ in shape.points]
    names = min(lefts, default=0)
    return Span(names if 0 < names <= WIDEST_NAMES * diagram.width else 0, max(diagram.width, 1))


def least_width(diagram: Diagram) -> int:
    """The narrowest that the diagram can be shown with no label over another, or across the side of a box."""
    span = span_of(diagram)
    labels = list(_labels(diagram, span))
    boxes = [
        Extent(span.share(box.x), 0, span.share(box.x + box.width), 0, box.y, box.y + box.height)
        for box in diagram.shapes
        if isinstance(box, Box) and box.shade
    ]
    frame = Extent(0, -span.left - CLEARANCE, 1, diagram.width - span.right + CLEARANCE, -math.inf, math.inf)
    extents = np.array([*labels, *boxes, frame], dtype=float)
    # Each row is the left or the right side of something: share, pixels, top, bottom.
    sides = np.concatenate([extents[:, [0, 1, 4, 5]], extents[:, [2, 3, 4, 5]]])
    needed = max((_room_for(label, sides) for label in labels), default=0)
    margins = diagram.width - span.width
    return math.ceil(margins + min(max(needed, span.width / 4), span.width))


def least_share(chart: Chart) -> float:
    """The pixels that any chart needs of its row. When they do not add up, the row wraps."""
    least = least_width(chart) if isinstance(chart, Diagram) else 0
    return max(chart.least_width() if isinstance(chart, Plot | Bars) else least, NARROWING * chart.width)


def narrowed(diagram: Diagram, width: float) -> Diagram:
    """The diagram as a browser would show it at that width, or at its least width. This is for saved pictures."""
    if width >= diagram.width:
        return diagram
    span, width = span_of(diagram), max(round(width), least_width(diagram))
    squeeze = 1 - (diagram.width - width) / span.width

    def across(x: float) -> float:
        return span.left + (x - span.left) * squeeze

    def moved(shape: Shape) -> Shape:
        if isinstance(shape, Text):
            share, pixels = span.anchor(shape.x)
            return replace(shape, x=span.left + share * span.width * squeeze + pixels)
        if isinstance(shape, Path):
            return replace(shape, points=[(across(x), y) for x, y in shape.points])
        wide = shape.width if is_dot(shape) else shape.width * squeeze
        return replace(shape, x=across(shape.x + shape.width / 2) - wide / 2, width=wide)

    return replace(diagram, shapes=list(map(moved, diagram.shapes)), width=width)


def is_dot(box: Box) -> bool:
    return box.width == box.height <= min(2 * box.radius, MARKER_SIZE)


def _labels(diagram: Diagram, span: Span) -> Iterator[Extent]:
    for shape in diagram.shapes:
        text = shape.caption() if isinstance(shape, Box) and shape.label else shape
        if isinstance(text, Text) and text.text:
            size = max(text.size, LEAST_TEXT_SIZE)
            share, pixels = span.anchor(text.x)
            for baseline, line in text.lines():
                length = text_width(line, size, mono=text.mono) * (BOLD_WIDENING if text.bold else 1)
                before = length * ANCHORS[text.anchor]
                if text.upright:
                    left, right, top, bottom = -size / 2, size / 2, text.y + before - length, text.y + before
                else:
                    left, right, top, bottom = -before, length - before, baseline - 0.72 * size, baseline + 0.1 * size
                yield Extent(share, pixels + left, share, pixels + right, top, bottom)


def _room_for(label: Extent, sides: np.ndarray) -> float:
    """The width of the span at which the first side that is level with the label reaches it."""
    shares, pixels, tops, bottoms = sides.T
    apart = shares - label.left_share
    closing = (tops < label.bottom) & (bottoms > label.top) & (np.abs(apart) > 1e-9)
    taken = np.where(apart > 0, label.right_pixels - pixels, pixels - label.left_pixels) + CLEARANCE
    return float((taken[closing] / np.abs(apart[closing])).max(initial=0))
