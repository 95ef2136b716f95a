"""A diagram is boxes, text and paths at pixel positions, with (0, 0) at the top left, drawn in order."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from gpulab.charts.kinds.chart import FULL_WIDTH, Chart, Key, Table
from gpulab.charts.palette import Color, text_on

Point = tuple[float, float]
LINE_SPACING = 1.3


def text_width(text: str, size: float = 12, *, mono: bool = False) -> float:
    """About how many pixels the text takes."""
    return size * max(sum(0.61 if mono else _ems(letter) for letter in line) for line in text.split("\n"))


def _ems(letter: str) -> float:
    if letter in " .,:;'|!()ijlftrI":
        return 0.31
    return 0.86 if letter in "mwMW%" else 0.66 if letter.isupper() else 0.57


@dataclass(frozen=True)
class Text:
    """Text whose middle is at height y. It may have several lines."""

    x: float
    y: float
    text: str
    color: Color | str = Color.INK
    _: KW_ONLY
    size: float = 12
    anchor: Literal["start", "middle", "end"] = "start"
    bold: bool = False
    mono: bool = False
    upright: bool = False  # turned to read from the bottom up; one line only

    def lines(self) -> Iterator[tuple[float, str]]:
        """Each line, after the height of its baseline."""
        lines = self.text.split("\n")
        for index, line in enumerate(lines):
            yield self.y + self.size * (0.35 + LINE_SPACING * (index - (len(lines) - 1) / 2)), line


@dataclass(frozen=True)
class Box:
    """A rounded rectangle. The default is an empty, faint one; a `shade` of 0.15 to 0.3 tints a panel."""

    x: float
    y: float
    width: float
    height: float
    color: Color | None = None
    _: KW_ONLY
    shade: float = 1.0
    outline: Color | None = None
    radius: float = 3
    label: str = ""  # centred in the box
    size: float = 11
    tip: str = ""  # shown on hover and on focus
    key: str | int | None = None  # makes it selectable: see Diagram.selects

    @property
    def fill(self) -> tuple[Color, float]:
        return (Color.OVERHEAD, 0.16 * self.shade) if self.color is None else (self.color, self.shade)

    def caption(self) -> Text:
        x, y = self.x + self.width / 2, self.y + self.height / 2
        return Text(x, y, self.label, text_on(*self.fill), size=self.size, anchor="middle")


@dataclass(frozen=True)
class Path:
    """Straight segments through the points, or with `curved` an S from the first down to the last."""

    points: Sequence[Point]
    color: Color = Color.MUTED
    _: KW_ONLY
    width: float = 1.25
    shade: float = 1.0
    dashed: bool = False
    arrow: bool = False
    curved: bool = False
    fill: Color | None = None

    def course(self) -> list[Point]:
        """The points to draw through: a Bézier curve's four if it is curved. They stop short of the arrow's tip."""
        points = list(self.points)
        if self.curved:
            (x0, y0), (x1, y1) = points[0], points[-1]
            points = [(x0, y0), (x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]
        if self.arrow:
            _, left, right = self.head()
            points[-1] = ((left[0] + right[0]) / 2, (left[1] + right[1]) / 2)
        return points

    def head(self) -> list[Point]:
        """The arrow's triangle, tip first."""
        (x0, y0), (x, y) = self.points[-2:]
        angle = math.atan2(y - y0, 0 if self.curved else x - x0)
        length = 4.5 + 1.8 * self.width
        corners = [(x - length * math.cos(angle + turn), y - length * math.sin(angle + turn)) for turn in (-0.5, 0.5)]
        return [(x, y), *corners]


Shape = Box | Text | Path


@dataclass(frozen=True, repr=False)
class Diagram(Chart):
    """A picture made for one idea. `description` says in words, with its figures, what it shows."""

    shapes: Sequence[Shape]
    _: KW_ONLY
    description: str
    height: int
    width: int = FULL_WIDTH
    keys: Sequence[Key] = ()
    data: Table | None = None  # left out, the table lists the boxes' tips
    selects: str = ""  # the lab's control that a click on a box, or an arrow key, sets to the box's key
    # Pixels at the left and the right that hold only words, and stay as wide on a narrow page.
    # Left out, that is the column of names before the first box or path.
    margins: tuple[float, float] | None = None

    def legend(self) -> Sequence[Key]:
        return self.keys

    def summary(self) -> str:
        return self.description

    def table(self) -> Table:
        tips = dict.fromkeys(shape.tip for shape in self.shapes if isinstance(shape, Box) and shape.tip)
        return self.data or Table(self.title, ["What it shows"], [[text] for text in (self.description, *tips)])
