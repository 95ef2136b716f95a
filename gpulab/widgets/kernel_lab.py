"""Sliders on any kernel. Each part of the launch is a value, a list of values to slide over, or a function."""

from __future__ import annotations

import copy
import inspect
import numbers
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from gpulab import Kernel
from gpulab.charts import Axis, Chart, Plot, Points, Rows, profiles
from gpulab.errors import Error, LaunchError
from gpulab.frontends.cuda import read_source
from gpulab.timing.profile import Profile
from gpulab.widgets.controls import Choice, Code, Control, ControlError, DeviceChoice, Slider, Steps
from gpulab.widgets.lab import Lab
from gpulab.widgets.simulation import Simulation, curve, microseconds, simulate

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
    """A lab on your own kernel: source text, a Path or a Kernel.

    `grid`, `block`, `shared_bytes`, `registers`, `max_registers`, `device`, each of `defines`, and any further
    keyword may be a value, a list or range (which becomes a slider), a control, or a function. `args` is a list or a
    function. A function takes whichever of those settings it needs, by name. A tuple is a shape, not a slider.

    `charts` is rows of chart names, or of functions from a Profile to a chart. `curve` names a slider to plot the
    time against. `profile` is what the charts show.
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
        title: str | None = None,
        **settings: Any,
    ) -> None:
        defines = {**(kernel.defines if isinstance(kernel, Kernel) else {}), **(defines or {})}
        if isinstance(kernel, Kernel):
            name, max_registers = name or kernel.name, max_registers or kernel.max_registers
        self._original, self._kernel_name, self._args = kernel, name, args
        self._define_names, self._layout, self._curve = list(defines), charts, curve
        launch = {"grid": grid, "block": block, "shared_bytes": shared_bytes, "registers": registers}
        self._given = {**settings, **defines, **launch, "max_registers": max_registers, "device": device}

        controls = {key: control for key, value in self._given.items() if (control := _control(key, value))}
        if curve is not None and not _is_numeric(controls.get(curve)):
            raise ControlError(f"curve must name a slider over numbers, not {curve!r}. The controls: {list(controls)}.")
        _check_names(charts)
        self.title = title or name or "Kernel lab"
        self._source = source = _text_of(kernel).lstrip("\n")
        self.add_traits(**({"source": Code("Source", source)} if editable else {}), **controls)
        super().__init__()

    def draw(self) -> Rows:
        positions = {name: getattr(self, name) for name in self._controls}
        run = self._simulate(positions)
        self.profile = run.profile
        rows = [profiles.diagnose(run.profile), profiles.headline(*run), *(_drawn(row, run) for row in self._layout)]
        if self._curve is None:
            return rows
        tabs = rows.pop() if isinstance(rows[-1], dict) else {}
        assert isinstance(tabs, dict)
        return [*rows, {**tabs, "Time": partial(self._time_against, self._curve, positions, run.profile)}]

    def _simulate(self, positions: dict[str, Any]) -> Simulation:
        settings = _Settings({**self._given, **positions})
        defines = {name: settings[name] for name in self._define_names}
        kernel = self._compile(positions.get("source", self._source), defines, settings["max_registers"])
        args = settings.call(self._args) if callable(self._args) else self._args
        options = {name: settings[name] for name in ("shared_bytes", "device", "registers")}
        return simulate(kernel, settings["grid"], settings["block"], args, **options)

    def _compile(self, source: str, defines: dict[str, Any], max_registers: int | None) -> Kernel:
        """The text in the box, with the headers and the __constant__ variables of the kernel that was given."""
        original = self._original
        options: dict[str, Any] = {}
        if isinstance(original, Path):
            options = {"include_dirs": [original.parent], "filename": original.name}
        elif isinstance(original, Kernel):
            options = {"include_dirs": original._include_dirs, "filename": original._filename}
        kernel = Kernel(source, self._kernel_name, defines, max_registers, **options)
        if isinstance(original, Kernel):
            for name in kernel.variables.keys() & original.variables.keys():
                if kernel.variables[name].shape == original.variables[name].shape:
                    kernel.variables[name] = original.variables[name]
        return kernel

    def _time_against(self, name: str, positions: dict[str, Any], now: Profile) -> Rows:
        control, runs = self._controls[name], {}
        for value in control.positions():
            with suppress(LaunchError):
                runs[value] = self._simulate({**positions, name: value})
        stops = control.positions()
        x = Axis(
            control.label,
            log=min(stops) > 0 and isinstance(control, Steps) and max(stops) > 8 * min(stops),
            ticks=stops,
        )
        marks = [*curve("simulated", runs, microseconds), Points.now(positions[name], microseconds(now))]
        return [Plot("Time", x, Axis("Time (µs)"), marks, note=profiles.estimate(now.device))]


class _Settings:
    """The settings by name. One that is a function is worked out from the others when it is asked for."""

    def __init__(self, given: dict[str, Any]) -> None:
        self._given = given

    def __getitem__(self, name: str) -> Any:
        value = self._given[name]
        if not callable(value) or isinstance(value, type):
            return value
        others = _Settings({key: each for key, each in self._given.items() if key != name})
        return others.call(value)

    def call(self, function: Callable[..., Any]) -> Any:
        parameters = inspect.signature(function).parameters.values()
        for parameter in parameters:
            if parameter.name not in self._given and parameter.default is parameter.empty:
                raise Error(f"A function asks for {parameter.name!r}. It may ask for: {', '.join(self._given)}.")
        return function(**{each.name: self[each.name] for each in parameters if each.name in self._given})


def _text_of(kernel: str | Path | Kernel) -> str:
    if isinstance(kernel, Kernel):
        return kernel.source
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
