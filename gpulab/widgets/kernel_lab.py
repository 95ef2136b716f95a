"""Sliders on any kernel. Each part of the launch is a value, a list of values to slide over, or a function."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from gpulab import Kernel
from gpulab.charts import Axis, Chart, Plot, Points, Rows, profiles
from gpulab.errors import Error, LaunchError
from gpulab.failed_cell import FailedCell
from gpulab.frontends.cuda import read_source
from gpulab.frontends.python import language_of
from gpulab.timing.profile import Profile
from gpulab.widgets.controls import Choice, Code, Control, ControlError, DeviceChoice, Slider, Steps
from gpulab.widgets.lab import Lab
from gpulab.widgets.recipe import TIMING_ONLY, Recipe
from gpulab.widgets.simulation import Simulation, curve, microseconds, simulate
from gpulab.widgets.vetting import Unsound, Vetting

LABELS = {
    "grid": "Blocks",
    "block": "Threads per block",
    "shared_bytes": "Shared bytes per block",
    "registers": "Registers per thread",
    "max_registers": "Register cap",
    "device": "GPU",
}
CHARTS: dict[str, Callable[[Simulation], Any]] = {
    "source": lambda run: profiles.source_lines(run.profile),
    "utilization": lambda run: profiles.utilization(run.profile),
    "stalls": lambda run: profiles.warp_states(*run, most=6),
    "states_explained": lambda run: profiles.state_guide(run.profile),
    "schedulers": lambda run: profiles.schedulers(run.profile),
    "timeline": lambda run: profiles.warp_timeline(run.profile),
    "occupancy": lambda run: profiles.sm_resources(run.profile.occupancy),
    "staircases": lambda run: profiles.staircases(run.profile.occupancy),
    "memory": lambda run: profiles.memory_chart(run.profile),
    "roofline": lambda run: profiles.roofline(*run),
}
DEFAULT_CHARTS = [
    ("utilization", "stalls"),
    {
        "Line by line": ["source"],
        "Occupancy": [("occupancy", "schedulers"), "staircases"],
        "Memory": ["memory", "roofline"],
        "Timeline": ["timeline"],
    },
]


class KernelLab(Lab):
    """A lab on your own kernel: source text, a Path, a Kernel or a jitted function.

    `grid`, `block`, `shared_bytes`, `registers`, `max_registers`, `device`, each of `defines`, and any further
    keyword may be a value, a list or range (which becomes a slider), a control, or a function. `args` is a list or a
    function. A function takes whichever of those settings it needs, by name. A tuple is a shape, not a slider.

    `charts` is rows of chart names, or of functions from a Profile to a chart. `curve` names a slider to plot the
    time against. `profile` is what the charts show.

    An edited source is timed only once `check` finds no new error in it. `judge` tests the results too. It takes the
    Kernel, and then any settings by name. For a wrong kernel it returns something false, whose text says why.
    """

    def __init__(
        self,
        kernel: str | Path | Kernel,
        grid: Any,
        block: Any,
        args: Sequence[Any] | Callable[..., Sequence[Any]],
        *,
        name: str | None = None,
        defines: Mapping[str, Any] | None = None,
        shared_bytes: Any = 0,
        registers: Any = None,
        max_registers: Any = None,
        device: Any = "H100",
        charts: Sequence[Any] = DEFAULT_CHARTS,
        curve: str | None = None,
        editable: bool = True,
        judge: Callable[..., object] | None = None,
        title: str | None = None,
        **settings: Any,
    ) -> None:
        if callable(kernel) and language_of(kernel):
            kernel = Kernel(kernel, name)
        defines = {**(kernel.defines if isinstance(kernel, Kernel) else {}), **(defines or {})}
        if isinstance(kernel, Kernel):
            name, max_registers = name or kernel.name, max_registers or kernel.max_registers
        self._layout, self._curve = charts, curve
        launch = {"grid": grid, "block": block, "shared_bytes": shared_bytes, "registers": registers}
        given = {**settings, **defines, **launch, "max_registers": max_registers, "device": device}

        controls = {key: control for key, value in given.items() if (control := _control(key, value))}
        if curve is not None and not _is_numeric(controls.get(curve)):
            raise ControlError(f"curve must name a slider over numbers, not {curve!r}. The controls: {list(controls)}.")
        _check_names(charts)
        self.title = title or name or "Kernel lab"
        source = _text_of(kernel).lstrip("\n")
        self._recipe = Recipe(kernel, source, name, args, list(defines), given)
        self._vetting = Vetting(self._recipe, controls, judge)
        self.add_traits(**({"source": Code("Source", source)} if editable else {}), **controls)
        super().__init__()

    def draw(self) -> Rows:
        positions = {name: getattr(self, name) for name in self._controls}
        version = self._recipe.at(positions)
        warnings = self._vetting.idle_controls(version.source)
        run = self._simulate(positions)
        self.profile = run.profile
        caveats = self._vetting.caveats(version) if "source" in positions else []
        rows = [
            *warnings,
            *caveats,
            profiles.diagnose(run.profile),
            profiles.headline(*run),
            *profiles.caveats(run.profile),
        ]
        rows += [_drawn(row, run) for row in self._layout]
        if self._curve is None:
            return rows
        tabs: Any = rows.pop() if isinstance(rows[-1], dict) else {}
        return [*rows, {**tabs, "Time": partial(self._time_against, self._curve, positions, run.profile)}]

    def _simulate(self, positions: dict[str, Any]) -> Simulation:
        version = self._recipe.at(positions)
        run = simulate(version.kernel, **version.launch, **{name: version.settings[name] for name in TIMING_ONLY})
        self._vetting.require_sound(version)
        return run

    def _time_against(self, name: str, positions: dict[str, Any], now: Profile) -> Rows:
        control, runs = self._controls[name], {}
        for value in control.positions():
            with suppress(LaunchError, Unsound):
                runs[value] = self._simulate({**positions, name: value})
        stops = control.positions()
        x = Axis(
            control.label,
            log=min(stops) > 0 and isinstance(control, Steps) and max(stops) > 8 * min(stops),
            ticks=stops,
        )
        marks = [*curve("simulated", runs, microseconds), Points.now(positions[name], microseconds(now))]
        return [Plot("Time", x, Axis("Time (µs)"), marks, note=profiles.estimate(now.device))]


def _text_of(kernel: str | Path | Kernel) -> str:
    if isinstance(kernel, Kernel):
        return kernel._portable_source
    if isinstance(kernel, FailedCell):
        kernel.refuse()
    if isinstance(kernel, Path):
        return read_source(kernel)
    if not isinstance(kernel, str):
        raise Error(f"KernelLab takes CUDA source, a Path or a Kernel, not a {type(kernel).__name__}.")
    return kernel


def _control(name: str, value: Any) -> Control | None:
    label = LABELS.get(name, name)
    if isinstance(value, Control):
        return copy.copy(value)
    if not isinstance(value, list | range):
        return None
    if name == "device" and isinstance(value, list):
        return DeviceChoice(label, value, value=value[0] if value else "H100")
    if isinstance(value, range) and len(value) > 1 and value.step > 0:
        return Slider(label, value[0], value[-1], step=value.step)
    kind = Choice if any(isinstance(option, str) for option in value) else Steps
    return kind(label, value, format=_option_text)


def _option_text(option: Any) -> str:
    if isinstance(option, tuple):
        return " × ".join(map(str, option))
    if option is None:
        return "as needed"
    return f"{option:,}" if type(option) is int else getattr(option, "__name__", str(option))


def _is_numeric(control: Control | None) -> bool:
    return control is not None and {isinstance(stop, numbers.Real) for stop in control.positions()} == {True}


def _check_names(item: Any) -> None:
    if isinstance(item, str):
        if item not in CHARTS:
            raise Error(f"There is no chart called {item!r}. Choose from: {', '.join(CHARTS)}.")
    elif not callable(item):
        for part in item.values() if isinstance(item, Mapping) else item:
            _check_names(part)


def _drawn(row: Any, run: Simulation) -> Any:
    """One row of the author's layout, with each name or function replaced by its charts."""
    if isinstance(row, Mapping):
        return {name: partial(_tab, rows, run) for name, rows in row.items()}
    items = [row] if isinstance(row, str) or callable(row) else row
    made = [CHARTS[item](run) if isinstance(item, str) else item(run.profile) for item in items]
    return [chart for each in made for chart in ([each] if isinstance(each, Chart) else each)]


def _tab(rows: Any, run: Simulation) -> Rows:
    return [_drawn(row, run) for row in ([rows] if isinstance(rows, str) else rows)]
