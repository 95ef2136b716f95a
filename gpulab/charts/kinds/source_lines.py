"""The source with the profile written beside each line: where warps stall, and how well memory and lanes are used."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from gpulab.charts.formats import count, number, percent
from gpulab.charts.kinds.chart import FULL_WIDTH, Chart, Key, Table
from gpulab.charts.kinds.panels import kernel_span
from gpulab.charts.kinds.states import STATES, keys_of
from gpulab.charts.palette import Color
from gpulab.timing.profile import LineProfile

COLUMNS = ("Sectors per request", "Bank conflicts", "Active lanes")
CONTEXT_LINES = 2  # shown around code that was inlined from outside the kernel


@dataclass(frozen=True, repr=False)
class SourceLines(Chart):
    """A warp's wait is counted on the line that it is waiting to run: the use of a load, not the load."""

    source: str
    kernel: str
    lines: Sequence[LineProfile]
    _: KW_ONLY
    width: int = FULL_WIDTH

    def rows(self) -> list[tuple[int, str, LineProfile | None]]:
        """The kernel's lines, and those of any function that it ran."""
        texts = self.source.rstrip().split("\n")
        by_number = {line.line: line for line in self.lines}
        shown = {index + 1 for index in kernel_span(texts, self.kernel)}
        shown |= {n + step for n in by_number.keys() - shown for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
        return [(n, texts[n - 1].rstrip(), by_number.get(n)) for n in sorted(shown) if 1 <= n <= len(texts)]

    def segments(self, line: LineProfile) -> list[tuple[float, Color, str]]:
        """The parts of a line's bar, as shares of the longest bar, with their colours and tips."""
        longest = max(map(share_of, self.lines)) or 1
        return [
            (share / longest, STATES[name].color, f"{STATES[name].label}: {percent(share)} of all warp time")
            for name, share in sorted(line.stalls.items(), key=lambda item: -item[1])
            if share > 0.004 * longest
        ]

    def legend(self) -> list[Key]:
        return keys_of([name for name in STATES if sum(line.stalls.get(name, 0) for line in self.lines) > 0.02])

    def table(self) -> Table:
        rows = [
            (number, *(_cells(line) if line else [""] * 5), text.expandtabs(4)) for number, text, line in self.rows()
        ]
        return Table(self.title, ("Line", "Warp time", "Mostly", *COLUMNS, "Source"), rows, note=self.note)


def share_of(line: LineProfile) -> float:
    return sum(line.stalls.values())


def figures(line: LineProfile) -> list[tuple[str, bool]]:
    """The line's entry in each of COLUMNS, and whether it deserves a look."""
    sectors = line.global_sectors / line.global_requests if line.global_requests else 0
    return [
        (number(sectors) if sectors else "", sectors > 16),
        (count(line.bank_conflicts) if line.shared_requests else "", line.bank_conflicts > 0.1 * line.shared_requests),
        (number(line.active_lanes) if line.instructions else "", line.active_lanes < 24),
    ]


def _cells(line: LineProfile) -> list[str]:
    commonest = max(line.stalls, key=lambda name: line.stalls[name]) if share_of(line) else ""
    return [percent(share_of(line)), commonest, *(text for text, _ in figures(line))]
