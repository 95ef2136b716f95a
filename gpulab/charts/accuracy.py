"""The model against real GPUs: the table of accuracy, and predicted time plotted against measured."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gpulab.charts.chart import FULL_WIDTH, HALF_WIDTH, Table
from gpulab.charts.palette import Color
from gpulab.charts.plots import Axis, Line, Plot, Points
from gpulab.silicon.accuracy import Comparison, summarize
from gpulab.silicon.library import UNSEEN_SET

BAND = 0.25  # launches further off than this are marked


class Figure(NamedTuple):
    label: str
    format: Callable[[float], str]
    target: float | None  # for the set "course" on the H100
    unseen_target: float | None


_percent, _seconds = "{:.1%}".format, "{:.2f} s".format

FIGURES = {
    "launches": Figure("Launches", str, None, None),
    "failed": Figure("Launches that fail", str, 0, 0),
    "time_error_median": Figure("Time error, median", _percent, 0.04, 0.06),
    "time_error_mean": Figure("Time error, mean", _percent, 0.08, 0.10),
    "time_error_p90": Figure("Time error, 90th percentile", _percent, 0.18, 0.25),
    "ranking": Figure("Faster of two launches named right", _percent, 0.97, 0.95),
    "stall_overlap": Figure("Overlap of stall shares", _percent, 0.87, 0.83),
    "top_stall": Figure("Top stall right", _percent, 0.90, 0.85),
    "sectors_within_2_percent": Figure("Global sectors within 2%", _percent, 0.95, 0.90),
    "instruction_error_median": Figure("Instruction count, median error", _percent, 0.05, 0.10),
    "achieved_occupancy_error": Figure("Achieved occupancy, mean error", lambda x: f"{100 * x:.1f} points", 0.05, 0.07),
    "blocks_per_sm_right": Figure("Blocks per SM as with nvcc's registers", _percent, 0.95, 0.90),
    "cpu_seconds_median": Figure("CPU time of a profile, median", _seconds, 0.25, 0.25),
    "cpu_seconds_max": Figure("CPU time of a profile, worst", _seconds, 10, 10),
}

# The comparisons of each set on each device.
Results = Mapping[tuple[str, str], Sequence[Comparison]]


def heading(name: str, device: str) -> str:
    return f"{name}{' (unseen)' if name == UNSEEN_SET else ''}, {device}"


def accuracy_table(results: Results) -> Table:
    """A column for each set and device; after a set's columns come its targets, if it has any."""
    targets = {
        "course": ("H100 target", {key: figure.target for key, figure in FIGURES.items()}),
        UNSEEN_SET: ("Unseen target", {key: figure.unseen_target for key, figure in FIGURES.items()}),
    }
    columns: dict[str, Mapping[str, float | None]] = {}
    for name in dict.fromkeys(name for name, _ in results):
        columns |= {" ".join(key): summarize(rows) for key, rows in results.items() if key[0] == name}
        columns.update([targets[name]] if name in targets else [])
    rows = [
        [
            figure.label,
            *("–" if (value := column[key]) is None else figure.format(value) for column in columns.values()),
        ]
        for key, figure in FIGURES.items()
    ]
    return Table("Accuracy", ["", *columns], rows, width=FULL_WIDTH)


def predicted_against_measured(title: str, rows: Sequence[Comparison]) -> Plot:
    timed = [row for row in rows if row.predicted]
    times = [row.real for row in rows] + [row.predicted or 0 for row in timed]
    ends = [min(times) / 1.5, max(times) * 1.5]
    near, far = [row for row in timed if abs(row.error) <= BAND], [row for row in timed if abs(row.error) > BAND]

    def points(label: str, these: Sequence[Comparison], color: Color) -> Points:
        x, y = [row.real for row in these], [row.predicted or 0 for row in these]
        return Points(f"{label} ({len(these)})", x, y, color)

    return Plot(
        title,
        Axis("Measured (µs)", log=True, low=ends[0], high=ends[1]),
        Axis("Predicted (µs)", log=True, low=ends[0], high=ends[1]),
        [
            Line("exact", ends, ends, Color.MUTED, dashed=True),
            points(f"within {BAND:.0%}", near, Color.MODEL),
            points("further off", far, Color.WASTE),
        ],
        note=f"{len(rows) - len(timed)} failed and are not drawn" if len(timed) < len(rows) else "",
        width=HALF_WIDTH,
        height=340,
    )
