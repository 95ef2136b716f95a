"""What all charts share. A chart is plain data: it can be shown live, saved as a picture, or read as a table."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from gpulab.charts.formats import cell
from gpulab.charts.palette import Color
from gpulab.errors import Error
from gpulab.views import view

FULL_WIDTH = 840  # pixels: a notebook's output area on a 1,280-pixel screen, beside the file browser
HALF_WIDTH = 408
THIRD_WIDTH = 264
NARROW_WIDTH = 584  # the same area on a 1,024-pixel screen
NARROWING = 0.62  # the least share of its width that a chart, or the part of it between its labels, keeps there

Symbol = Literal["box", "line", "dashed", "dot", "ring", "diamond"]


class Key(NamedTuple):
    """One entry of a legend."""

    label: str
    color: Color
    symbol: Symbol = "box"
    shade: float = 1.0


@dataclass(frozen=True, repr=False)
class Chart:
    """The base of every chart. `title` names it and stays the same; `note` may change with the data."""

    title: str
    _: KW_ONLY
    note: str = ""
    width: int = HALF_WIDTH  # charts in one row share it in proportion to their widths

    def table(self) -> Table:
        """The chart's data."""
        raise NotImplementedError

    def summary(self) -> str:
        """The chart in a line or a few. Lessons are tested by comparing this text."""
        return self.table().text()

    def legend(self) -> Sequence[Key]:
        return ()

    def beside(self, pinned: Self) -> Self:
        """This chart with an earlier one drawn in for comparison, if its kind allows that."""
        return self

    def save(self, path: str | Path) -> None:
        """Write the chart as .svg, .png or .pdf, or its data as .csv. It needs no browser."""
        if Path(path).suffix.lower() == ".csv":
            write(path, self.table().csv().encode())
        else:
            view("save_charts")([self], path)

    def __repr__(self) -> str:
        heading = self.title + (f" ({self.note})" if self.note else "")
        summary = self.summary()
        if not (heading and summary):
            return heading or summary
        if "\n" not in summary:
            return f"{heading}: {summary}"
        return f"{heading}:\n" + "\n".join(f"  {line}" for line in summary.splitlines())

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, Any], dict[str, Any]]:
        return view("sheet")([self])._repr_mimebundle_()


@dataclass(frozen=True, repr=False)
class Table(Chart):
    """Rows of text and numbers under column headings."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    _: KW_ONLY
    highlight: Sequence[int] = ()  # rows to stress

    def table(self) -> Table:
        return self

    def cells(self) -> list[list[str]]:
        """The headings, then each row, as text."""
        return [list(self.columns), *([cell(value) for value in row] for row in self.rows)]

    def numeric(self) -> list[bool]:
        """For each column, whether it holds figures, which line up on the right."""
        body = self.cells()[1:]
        return [
            all(not row[column] or (row[column][0] in "0123456789+-–<×" and len(row[column]) < 16) for row in body)
            for column in range(len(self.columns))
        ]

    def text(self) -> str:
        """The table in aligned columns."""
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        aligners = [str.rjust if numeric else str.ljust for numeric in self.numeric()]
        return "\n".join(
            "  ".join(align(text, width) for text, width, align in zip(row, widths, aligners, strict=True)).rstrip()
            for row in cells
        )

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows([_inert(value) for value in row] for row in [self.columns, *self.rows])
        return text.getvalue()


def write(path: str | Path, content: bytes) -> None:
    try:
        Path(path).expanduser().write_bytes(content)
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror}.") from error


def _inert(value: object) -> object:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


# A page of charts, top to bottom. A row is a chart, several side by side, or tabs that each hold rows.
# A tab that is slow to work out may be a function, which is called only when its charts are wanted.
Row = Chart | Sequence[Chart] | Mapping[str, "Tab"]
Rows = Sequence[Row]
Tab = Rows | Callable[[], Rows]


def opened(tab: Tab) -> Rows:
    return tab() if callable(tab) else tab


def lines_of(rows: Rows, *, slow: bool = True) -> Iterator[Sequence[Chart]]:
    """Each row of charts, with the tabs opened out; those that are functions only if `slow`."""
    for row in rows:
        if isinstance(row, Mapping):
            for tab in row.values():
                if slow or not callable(tab):
                    yield from lines_of(opened(tab), slow=slow)
        else:
            yield [row] if isinstance(row, Chart) else row


def charts_of(rows: Rows, *, slow: bool = True) -> list[Chart]:
    return [chart for line in lines_of(rows, slow=slow) for chart in line]


def beside(rows: Rows, pinned: Rows) -> Rows:
    """The rows, each chart with the pinned chart of its kind and title drawn in."""
    earlier = {(type(chart), chart.title): chart for chart in charts_of(pinned, slow=False)}
    earlier_tabs = {name: tab for row in pinned if isinstance(row, Mapping) for name, tab in row.items()}

    def compare_slow(name: str, tab: Tab) -> Rows:
        return beside(opened(tab), opened(earlier_tabs.get(name, ())))

    def compare(item: Any) -> Any:
        if isinstance(item, Chart):
            match = earlier.get((type(item), item.title))
            return item.beside(match) if match else item
        if isinstance(item, Mapping):
            return {
                name: partial(compare_slow, name, tab) if callable(tab) else compare(tab) for name, tab in item.items()
            }
        return [compare(part) for part in item]

    return compare(rows)


def describe(rows: Rows, between: str = "\n") -> str:
    """The text equivalent of a page of charts."""
    return between.join(map(repr, charts_of(rows, slow=False)))
