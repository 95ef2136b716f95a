"""Charts made of words: the sentence that sums a lab up, its headline figures, and source code."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Self

from gpulab.charts.kinds.chart import FULL_WIDTH, Chart, Table
from gpulab.charts.palette import Color


@dataclass(frozen=True, repr=False)
class Verdict(Chart):
    """A few bold words, then a sentence. The colour is that of whatever it blames."""

    text: str
    color: Color = Color.MODEL
    _: KW_ONLY
    advice: str = ""
    width: int = FULL_WIDTH

    def summary(self) -> str:
        return f"{self.text} {self.advice}".strip()

    def table(self) -> Table:
        return Table("", [self.title], [[self.summary()]])

    def __repr__(self) -> str:
        return f"{self.title}. {self.summary()}"


@dataclass(frozen=True, repr=False)
class Heading(Chart):
    """A title for the charts below it, with its note underneath."""

    _: KW_ONLY
    width: int = FULL_WIDTH

    def table(self) -> Table:
        return Table("", [self.title], [[self.note]])

    def __repr__(self) -> str:
        return f"{self.title}\n{self.note}".strip()


@dataclass(frozen=True)
class Readout:
    """One headline figure: Readout("Time", "51.2 µs", "estimate")."""

    label: str
    value: str
    detail: str = ""
    _: KW_ONLY
    alarm: bool = False
    pinned: str = ""


@dataclass(frozen=True, repr=False)
class Readouts(Chart):
    """A strip of up to six headline figures. Its title is usually empty."""

    items: Sequence[Readout]
    _: KW_ONLY
    width: int = FULL_WIDTH

    def table(self) -> Table:
        rows = [
            (item.label, item.value, "; ".join(filter(None, [item.detail, item.pinned and f"pinned: {item.pinned}"])))
            for item in self.items
        ]
        return Table(self.title, ("Figure", "Value", "Detail"), rows, note=self.note)

    def summary(self) -> str:
        rows = self.table().rows
        return "\n".join(f"{label}: {value}" + (f" ({detail})" if detail else "") for label, value, detail in rows)

    def beside(self, pinned: Self) -> Self:
        earlier = {item.label: item.value for item in pinned.items}
        return replace(self, items=[replace(item, pinned=earlier.get(item.label, "")) for item in self.items])


@dataclass(frozen=True)
class Remark:
    """A line of source to tint, and what to say beside it."""

    text: str = ""
    color: Color = Color.MODEL


@dataclass(frozen=True, repr=False)
class Listing(Chart):
    """CUDA source, highlighted and numbered. With `kernel`, only that function and the comment above it."""

    source: str
    _: KW_ONLY
    kernel: str = ""
    remarks: Mapping[int, Remark] = field(default_factory=dict)  # by line number
    width: int = FULL_WIDTH

    def lines(self) -> dict[int, str]:
        """The lines shown, by number."""
        lines = self.source.rstrip().split("\n")
        return {index + 1: lines[index].rstrip() for index in kernel_span(lines, self.kernel)}

    def table(self) -> Table:
        rows = [(number, text, self.remarks.get(number, Remark()).text) for number, text in self.lines().items()]
        return Table(self.title, ("Line", "Source", "Remark"), rows, note=self.note)

    def summary(self) -> str:
        numbers = list(self.lines())
        remarks = [f"line {number}: {remark.text}" for number, remark in sorted(self.remarks.items()) if remark.text]
        return "\n".join([f"lines {numbers[0]} to {numbers[-1]}", *remarks])


def _python_span(source: str, name: str) -> range | None:
    """None unless the source is Python, with just one function of that name."""
    if len(re.findall(rf"\bdef {re.escape(name)}\(", source)) != 1:
        return None
    with suppress(SyntaxError):  # in a cell that has a magic
        for each in ast.walk(ast.parse(source)):
            if isinstance(each, ast.FunctionDef) and each.name == name:
                return range(
                    (each.decorator_list[0] if each.decorator_list else each).lineno - 1, each.end_lineno or each.lineno
                )
    return None


def kernel_span(lines: Sequence[str], kernel: str) -> range:
    """The indices of a kernel's lines, with the comment above it; of all lines if it cannot be found."""
    name = kernel.partition("<")[0]
    if span := _python_span("\n".join(lines), name):
        return span
    starts = (i for i, line in enumerate(lines) if "__global__" in line and f" {name}(" in line)
    first = last = next(starts, -1)
    if not name or first < 0:
        return range(len(lines))
    depth = 0
    for last in range(first, len(lines)):
        code = lines[last].partition("//")[0]
        depth += code.count("{") - code.count("}")
        if depth == 0 and "}" in code:
            break
    while first > 0 and lines[first - 1].startswith(("//", "template")):
        first -= 1
    return range(first, last + 1)
