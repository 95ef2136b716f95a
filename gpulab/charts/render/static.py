"""Charts as SVG, PNG and PDF, drawn by matplotlib with no browser. Positions are in pixels, as on the page."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from pathlib import Path as FilePath
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch, Patch, PathPatch, Polygon
from matplotlib.path import Path as Outline
from numpy.typing import NDArray
from PIL import Image

from gpulab.charts.kinds.chart import FULL_WIDTH, NARROW_WIDTH, Chart, Rows, lines_of, write
from gpulab.charts.kinds.diagram import Box, Diagram, Path, Text
from gpulab.charts.kinds.fitting import least_share
from gpulab.charts.kinds.timeline import WarpTimeline
from gpulab.charts.palette import Color
from gpulab.charts.render import typeset
from gpulab.errors import Error

POINTS = 0.72  # in a pixel
FONT_POINTS = 0.89 * POINTS  # matplotlib's typeface runs wider than a browser's
MARGIN = 6
GAP, ROW_GAP = 18, 12
# Left out of each file, so that the same chart always gives the same bytes.
NO_STAMPS: dict[str, dict[str, Any]] = {
    "png": {"Software": None},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}
SETTINGS: dict[Any, Any] = {"text.parse_math": False, "svg.hashsalt": "gpulab", "pdf.fonttype": 42}

Placed = tuple[Diagram | WarpTimeline, tuple[float, float, float, float]]  # with its left, top, width and height


def save(rows: Rows, path: str | FilePath) -> None:
    """Write rows of charts in the format that the path's suffix names."""
    kind = FilePath(path).suffix.lower().lstrip(".")
    if kind not in NO_STAMPS:
        raise Error(f"Cannot save a picture as {FilePath(path).name!r}: end the name with .svg, .png or .pdf.")
    picture = io.BytesIO()
    _write(*_lay_out(rows, FULL_WIDTH), picture, kind, dpi=200)
    write(path, picture.getvalue())


def snapshot(rows: Rows) -> tuple[bytes, int]:
    """A small PNG for a saved notebook, and the width at which to show it, which a narrow page need not shrink."""
    placed, width, height = _lay_out(rows, NARROW_WIDTH)
    full, small = io.BytesIO(), io.BytesIO()
    _write(placed, width, height, full, "png", dpi=180)
    _with_palette(Image.open(full).convert("RGB")).save(small, "png")
    return small.getvalue(), round(width)


def _with_palette(picture: Image.Image) -> Image.Image:
    """In 256 colours, which is a third of the size. The commonest are kept exactly, or flat tints would shift."""
    packed = np.asarray(picture.convert("RGBA")).view(np.uint32)[..., 0]
    seen, counts = np.unique(packed, return_counts=True)
    colors = seen.view(np.uint8).reshape(-1, 4)[:, :3].astype(np.int32)
    palette: list[NDArray[np.int32]] = []
    error, nearest = np.full(len(seen), 3 * 256**2), np.zeros(len(seen), np.uint8)
    while len(palette) < 256 and error.any():  # each new entry is the colour that is now served worst
        palette.append(colors[np.argmax(error * counts)])
        distance = ((colors - palette[-1]) ** 2).sum(axis=1)
        nearest[distance < error] = len(palette) - 1
        error = np.minimum(error, distance)
    result = Image.fromarray(nearest[np.searchsorted(seen, packed)])
    result.putpalette(np.array(palette, np.uint8).tobytes())
    return result


def _lay_out(rows: Rows, page_width: int) -> tuple[list[Placed], float, float]:
    lines = [part for line in lines_of(rows) for part in _wrapped(line, page_width)]
    alone = len(lines) == 1 and len(lines[0]) == 1
    width = min(max(lines[0][0].width, 560), page_width) if alone else page_width
    placed: list[Placed] = []
    top = float(MARGIN)
    for line in lines:
        placed += _lay_out_line(line, top, width)
        top = max(box[1] + box[3] for _, box in placed) + ROW_GAP
    return placed, width + 2 * MARGIN, top - ROW_GAP + MARGIN


def _spare(line: Sequence[Chart], width: float) -> float:
    return width - GAP * (len(line) - 1) - sum(map(least_share, line))


def _wrapped(line: Sequence[Chart], width: float) -> Iterator[list[Chart]]:
    """A row of charts, in as many rows as their labels need."""
    part: list[Chart] = []
    for chart in line:
        if part and _spare([*part, chart], width) < 0:
            yield part
            part = []
        part.append(chart)
    yield part


def _lay_out_line(line: Sequence[Chart], top: float, total_width: float) -> list[Placed]:
    stretch = _spare(line, total_width) / sum(chart.width for chart in line)
    widths = [least_share(chart) + chart.width * stretch for chart in line]
    headings = [typeset.heading(chart, width) for chart, width in zip(line, widths, strict=True)]
    body_top = top + max(heading.height for heading in headings)
    placed: list[Placed] = []
    left = float(MARGIN)
    for chart, heading, width in zip(line, headings, widths, strict=True):
        if heading.height:
            placed.append((heading, (left, top, heading.width, heading.height)))
        drawing = typeset.body(chart, width)
        zoom = min(width / drawing.width, 1.2)
        placed.append(
            (
                drawing,
                (left + (width - drawing.width * zoom) / 2, body_top, drawing.width * zoom, drawing.height * zoom),
            )
        )
        if isinstance(chart, WarpTimeline):
            edge = chart.margins()
            inner = (width - edge["left"] - edge["right"], chart.height - edge["top"] - edge["bottom"])
            placed.append((chart, (left + edge["left"], body_top + edge["top"], *inner)))
        left += width + GAP
    return placed


def _write(placed: list[Placed], width: float, height: float, file: IO[bytes], kind: str, **options: Any) -> None:
    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(width / 100, height / 100), dpi=100, facecolor=Color.PAPER)
        for chart, (left, top, across, down) in placed:
            axes = figure.add_axes((left / width, 1 - (top + down) / height, across / width, down / height))
            axes.set_axis_off()
            if isinstance(chart, Diagram):
                _draw_diagram(chart, axes, zoom=across / chart.width)
            else:
                axes.imshow(chart.image(), aspect="auto", interpolation="antialiased")
        figure.savefig(file, format=kind, metadata=NO_STAMPS[kind], **options)


def _draw_diagram(diagram: Diagram, axes: Axes, zoom: float) -> None:
    axes.set(xlim=(0, diagram.width), ylim=(diagram.height, 0))
    patches: list[Any] = []
    for shape in diagram.shapes:
        if isinstance(shape, Box):
            patches.append(_box(shape, zoom))
            _draw_text(shape.caption(), axes, zoom)
        elif isinstance(shape, Path):
            patches += _path(shape, zoom)
        else:
            _draw_text(shape, axes, zoom)
    if patches:
        axes.add_collection(PatchCollection(patches, match_original=True, clip_on=False), autolim=False)


def _box(box: Box, zoom: float) -> Patch:
    style: dict[str, Any] = {
        "facecolor": to_rgba(*box.fill),
        "edgecolor": box.outline or "none",
        "linewidth": 1.5 * POINTS * zoom,
    }
    if box.width == box.height <= 2 * box.radius:
        return Circle((box.x + box.width / 2, box.y + box.height / 2), box.width / 2, **style)
    radius = max(0, min(box.radius, box.width / 2, box.height / 2))
    return FancyBboxPatch((box.x, box.y), box.width, box.height, f"round,pad=0,rounding_size={radius:f}", **style)


def _path(path: Path, zoom: float) -> list[Any]:
    color = to_rgba(path.color, path.shade)
    codes = [Outline.MOVETO, *[Outline.CURVE4] * 3] if path.curved else None
    line = PathPatch(
        Outline(path.course(), codes),
        facecolor=path.fill or "none",
        edgecolor=color,
        linewidth=path.width * POINTS * zoom,
        linestyle="--" if path.dashed else "-",
    )
    return [line, Polygon(path.head(), facecolor=color, edgecolor="none")] if path.arrow else [line]


def _draw_text(text: Text, axes: Axes, zoom: float) -> None:
    for y, line in text.lines():
        if line:
            axes.text(
                text.x + (y - text.y) * text.upright,
                text.y if text.upright else y,
                line,
                rotation=90 * text.upright,
                rotation_mode="anchor",
                color=text.color,
                fontsize=text.size * zoom * (POINTS if text.mono else FONT_POINTS),
                horizontalalignment={"start": "left", "middle": "center", "end": "right"}[text.anchor],
                fontweight="bold" if text.bold else "normal",
                fontfamily="monospace" if text.mono else "sans-serif",
            )
