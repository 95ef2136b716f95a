"""A diagram as SVG that follows the page's theme and its width. Places are percentages, and type is in pixels."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from itertools import groupby

from gpulab.charts.kinds.chart import FULL_WIDTH, NARROW_WIDTH
from gpulab.charts.kinds.diagram import Box, Diagram, Path, Point, Text
from gpulab.charts.kinds.fitting import LEAST_TEXT_SIZE, MARKER_SIZE, is_dot, least_width, span_of
from gpulab.charts.palette import Color, css

MOST_GROWTH = 1.2


def picture(diagram: Diagram) -> str:
    """On a wide page it grows, in proportion. On one narrower than its labels allow, it scrolls."""
    most = max(MOST_GROWTH * diagram.width, FULL_WIDTH if diagram.width >= NARROW_WIDTH else 0)
    size = (
        f"aspect-ratio:{diagram.width}/{diagram.height};min-height:{diagram.height}px;"
        f"min-width:{least_width(diagram)}px;max-width:{most:.0f}px"
    )
    return _Drawing(diagram).framed(size)


def graph(diagram: Diagram, least: int) -> str:
    """A drawing with axes takes any width from the least up, and keeps its height."""
    return _Drawing(diagram).framed(f"height:{diagram.height}px;min-width:{least}px")


def _percent(share: float) -> str:
    return f"{100 * share:.5g}%"


def _pairs(points: Sequence[Point], origin: Point = (0, 0)) -> str:
    return " ".join(f"{x - origin[0]:.5g},{y - origin[1]:.5g}" for x, y in points)


class _Drawing:
    """The <svg> covers the diagram's span, and words hang out of it into the margins."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram, self.span, self.height = diagram, span_of(diagram), max(diagram.height, 1)

    def framed(self, size: str) -> str:
        parts = []
        for kind, run in groupby(enumerate(self.diagram.shapes), lambda item: type(item[1])):
            shapes = list(run)
            if issubclass(kind, Path):
                parts.append(self._paths([shape for _, shape in shapes if isinstance(shape, Path)]))
            parts += [self._box(shape, index) for index, shape in shapes if isinstance(shape, Box)]
            parts += [self._text(shape) for _, shape in shapes if isinstance(shape, Text)]
        place = f"left:{self.span.left:.5g}px;width:calc(100% - {self.diagram.width - self.span.width:.5g}px)"
        return (
            f'<div class="gl-picture"><div style="{size}"><svg class="gl-diagram" style="{place}" role="img" '
            f'aria-label="{escape(self.diagram.description)}">{"".join(parts)}</svg></div></div>'
        )

    def _at(self, x: float, y: float, prefix: str = "") -> str:
        return f'{prefix}x="{_percent(self.span.share(x))}" {prefix}y="{_percent(y / self.height)}"'

    def _box(self, box: Box, index: int) -> str:
        color, shade = box.fill
        if is_dot(box):
            radius = max(box.width, 0) / 2
            tag, place = "circle", f'{self._at(box.x + radius, box.y + radius, "c")} r="{radius:.5g}"'
        else:
            width, height = _percent(max(box.width, 0) / self.span.width), _percent(max(box.height, 0) / self.height)
            tag, place = "rect", f'{self._at(box.x, box.y)} width="{width}" height="{height}" rx="{box.radius:g}"'
        outline = f";stroke:{css(box.outline)}" if box.outline else ""
        selectable = f' data-shape="{index}"' if box.key is not None else ""
        tip = f"<title>{escape(box.tip)}</title>" if box.tip else ""
        shape = f'<{tag} {place} style="fill:{css(color)};fill-opacity:{shade:.2g}{outline}"{selectable}>{tip}</{tag}>'
        return shape + (self._text(box.caption()) if box.label else "")

    def _text(self, text: Text) -> str:
        color = css(text.color) if isinstance(text.color, Color) else escape(text.color)
        classes = " ".join(name for name, used in (("gl-bold", text.bold), ("gl-mono", text.mono)) if used)
        look = (
            f'text-anchor="{text.anchor}" class="{classes}" '
            f'style="font-size:{max(text.size, LEAST_TEXT_SIZE):g}px;fill:{color}"'
        )
        share, pixels = self.span.anchor(text.x)
        place = f'x="{_percent(share)}" y="{_percent(text.y / self.height)}"'
        lines = [(y - text.y, escape(line)) for y, line in text.lines() if line]
        if text.upright:
            turned = (f'<text y="{pixels + y:.4g}" transform="rotate(-90)" {look}>{line}</text>' for y, line in lines)
            return f"<svg {place}>{''.join(turned)}</svg>"
        return "".join(f'<text {place} dx="{pixels:.4g}" dy="{y:.4g}" {look}>{line}</text>' for y, line in lines)

    def _paths(self, paths: Sequence[Path]) -> str:
        """A path cannot be given in percentages, so lines are stretched. Markers and arrowheads are only moved."""
        lines, markers = [], []
        for path in paths:
            xs, ys = zip(*path.points, strict=True)
            if path.fill and max(max(xs) - min(xs), max(ys) - min(ys)) <= MARKER_SIZE:
                centre = (max(xs) + min(xs)) / 2, (max(ys) + min(ys)) / 2
                markers.append(f"<svg {self._at(*centre)}>{_line(path, centre)}</svg>")
            else:
                lines.append(_line(path))
            if path.arrow:
                head = path.head()
                look = f'opacity="{path.shade:.2g}" style="fill:{css(path.color)}"'
                markers.append(f'<svg {self._at(*head[0])}><polygon points="{_pairs(head, head[0])}" {look}/></svg>')
        view = f"{self.span.left:.5g} 0 {self.span.width:.5g} {self.height}"
        return f'<svg viewBox="{view}" preserveAspectRatio="none">{"".join(lines)}</svg>{"".join(markers)}'


def _line(path: Path, origin: Point = (0, 0)) -> str:
    start, *rest = path.course()
    if path.arrow:  # on into its head, or a gap would open between them as the diagram grows
        (x, y), (tip_x, tip_y) = rest[-1], path.points[-1]
        rest[-1] = (0.65 * x + 0.35 * tip_x, 0.65 * y + 0.35 * tip_y)
    course = f"M{_pairs([start], origin)}{'C' if path.curved else 'L'}{_pairs(rest, origin)}"
    fill = css(path.fill) if path.fill else "none"
    dashes = ";stroke-dasharray:4 3" if path.dashed else ""
    return (
        f'<path d="{course}" opacity="{path.shade:.2g}" '
        f'style="fill:{fill};stroke:{css(path.color)};stroke-width:{path.width:g}{dashes}"/>'
    )
