"""Lane masks through time: a column for each thread, grouped into warps of 32 or wavefronts of 64."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpulab.charts import FULL_WIDTH, Box, Color, Diagram, Key, Path, Readout, Readouts, Shape, Table, Text, profiles
from gpulab.charts.formats import count, percent
from gpulab.devices import WARP_SIZE
from gpulab.widgets import Steps
from gpulab.widgets.simulation import Simulation

LEFT, TOP, GAP, HEIGHT = 62, 20, 22, 200


class Stretch(NamedTuple):
    """A loop that a warp goes through. It lasts as long as the lane with the most trips."""

    name: str
    trips: Sequence[int]  # by lane


def width_control() -> Steps:
    return Steps("Lanes", {"32, a warp": 32, "64, a wavefront": 64})


def noun(width: int) -> str:
    return "warp" if width == WARP_SIZE else "wavefront"


def issued(warp: Sequence[Stretch]) -> int:
    return sum(max(stretch.trips) for stretch in warp)


def lanes_at_work(warps: Sequence[Sequence[Stretch]]) -> float:
    """The green share of the picture."""
    useful = sum(sum(stretch.trips) for warp in warps for stretch in warp)
    return useful / sum(issued(warp) * len(warp[0].trips) for warp in warps)


def figures(run: Simulation, warps: Sequence[Sequence[Stretch]]) -> Readouts:
    """Only masks are shown for 64 lanes: no AMD GPU is simulated."""
    width, counters = len(warps[0][0].trips), run.profile.counters
    instructions = counters["smsp__inst_executed.sum"]
    active = counters["smsp__thread_inst_executed.sum"] / instructions
    timed = [
        profiles.time_readout(*run),
        Readout("Warp instructions", count(instructions), "in the whole grid"),
        Readout("Active lanes", f"{active:.1f} of 32", "in the average instruction"),
    ]
    if width != WARP_SIZE:
        timed = [Readout(each.label, "–", "simulated only for 32 lanes") for each in timed]
    return Readouts("", [Readout("Lanes at work", percent(lanes_at_work(warps)), "in the loops drawn below"), *timed])


def masks(warps: dict[str, Sequence[Stretch]], most_trips: int) -> Diagram:
    width = len(next(iter(warps.values()))[0].trips)
    across = (FULL_WIDTH - LEFT) / len(warps)
    pitch, scale = (across - GAP) / width, HEIGHT / most_trips
    shapes: list[Shape] = [
        Text(7, TOP + HEIGHT / 2, "Time (loop trips)", Color.MUTED, size=11, anchor="middle", upright=True)
    ]
    for trips in range(0, most_trips + 1, most_trips // 4):
        y = TOP + trips * scale
        shapes.append(Text(LEFT - 8, y, f"{trips:,}", Color.MUTED, size=11, anchor="end"))
        shapes.append(Path([(LEFT - 4, y), (FULL_WIDTH, y)], Color.OVERHEAD, width=1, shade=0.22))
    for index, (name, warp) in enumerate(warps.items()):
        left, top = LEFT + index * across + GAP, float(TOP)
        shapes.append(Text(left + pitch * width / 2, 8, name, anchor="middle"))
        for label, lanes in (stretch for stretch in warp if max(stretch.trips)):
            height = max(lanes) * scale
            tip = f"{sum(map(bool, lanes))} of {width} lanes enter; the longest makes {max(lanes)} trips"
            shapes.append(Box(left, top, pitch * width, height - 1, Color.WASTE, shade=0.25, radius=0, tip=tip))
            shapes.append(Text(left - 4, top + height / 2, label, anchor="end", bold=True))
            shapes += [
                Box(
                    left + (lane + 0.08) * pitch,
                    top,
                    0.84 * pitch,
                    max(trips * scale - 1, 0.5),
                    Color.WORK,
                    radius=0,
                    tip=tip,
                )
                for lane, trips in enumerate(lanes)
                if trips
            ]
            top += height
    rows = [
        (name, issued(warp), percent(lanes_at_work([warp])) if issued(warp) else "") for name, warp in warps.items()
    ]
    return Diagram(
        "Lane masks",
        shapes,
        note="a column is a thread, and time runs down",
        description="; ".join(f"{name}: {trips} trips, {share} at work" for name, trips, share in rows),
        height=TOP + HEIGHT + 8,
        keys=[Key("active", Color.WORK), Key("masked off", Color.WASTE, shade=0.25)],
        data=Table("Lane masks", (noun(width).capitalize(), "Trips issued", "Lanes at work"), rows),
    )
