"""Controls. Each is a trait that also knows its label, its range and the widget that moves it."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import ipywidgets as widgets
import traitlets

from gpulab.charts.formats import cell
from gpulab.charts.kinds.diagram import text_width
from gpulab.charts.render.live import styled
from gpulab.devices import DEVICE_NAMES, device
from gpulab.errors import Error

MOST_POSITIONS = 8  # that a sweep tries: both ends and six between
SWITCH_TRACK, MENU_ARROW = 52, 30  # pixels


class ControlError(Error, traitlets.TraitError):
    """A control was given a value that it does not have."""


def _spread(values: Sequence[Any]) -> list[Any]:
    if len(values) <= MOST_POSITIONS:
        return list(values)
    return [values[round(index * (len(values) - 1) / (MOST_POSITIONS - 1))] for index in range(MOST_POSITIONS)]


class Control(traitlets.TraitType):
    """The base of all controls."""

    def __init__(self, label: str, value: Any) -> None:
        super().__init__(default_value=value, allow_none=True)
        self.label = label

    def validate(self, obj: object, value: Any) -> Any:
        return value

    def refuse(self, value: object, allowed: str) -> ControlError:
        return ControlError(f"{self.name} cannot be {value!r}: give {allowed}.")

    def positions(self) -> list[Any]:
        """The values that a sweep tries."""
        return []

    def text(self, value: Any) -> str:
        """A value as the control shows it."""
        return cell(value)

    def fraction(self, value: Any) -> float | None:
        """How far along its track a slider's handle stands; None for other controls."""
        return None

    def least_width(self) -> float:
        """The pixels that it needs in the panel: for a slider, those of its label and its longest value."""
        return text_width(self.label) + 6 + max(24, self._longest_value())

    def _longest_value(self) -> float:
        return max((text_width(self.text(value), 13) for value in self.positions()), default=0)

    def frame(self, widget: Any) -> Any:
        """The widget with whatever stands around it."""
        return widget

    def widget(self) -> Any:
        """A new widget, whose `value` changes when it is moved."""
        raise NotImplementedError

    def read(self, widget: Any) -> Any:
        return widget.value

    def move(self, widget: Any, value: Any) -> None:
        widget.value = value


class Slider(Control):
    """Whole numbers from `low` to `high`: `block_size = Slider("Threads per block", 32, 1024, step=32, value=256)`."""

    def __init__(self, label: str, low: int, high: int, *, step: int = 1, value: int | None = None) -> None:
        super().__init__(label, low if value is None else value)
        self.low, self.high, self.step = low, high, step

    def validate(self, obj: object, value: Any) -> int:
        if not isinstance(value, numbers.Integral) or not self.low <= int(value) <= self.high:
            raise self.refuse(value, f"a whole number from {self.low:,} to {self.high:,}")
        return int(value)

    def positions(self) -> list[int]:
        return _spread([*range(self.low, self.high, self.step), self.high])

    def text(self, value: int) -> str:
        return f"{value:,}"

    def fraction(self, value: int) -> float:
        return (value - self.low) / max(1, self.high - self.low)

    def widget(self) -> Any:
        slider = widgets.IntSlider(min=self.low, max=self.high, step=self.step, description=self.label)
        return styled(slider, "gl-control")


class Choice(Control):
    """A drop-down list. `options` is a list of values, or a dict from label to value. The first is the default."""

    widget_kind = widgets.Dropdown

    def __init__(
        self,
        label: str,
        options: Iterable[Any] | Mapping[str, Any],
        *,
        value: Any = ...,
        format: Callable[[Any], str] = cell,
    ) -> None:
        labelled = options if isinstance(options, Mapping) else {format(each): each for each in options}
        self.options: dict[str, Any] = dict(labelled)
        if not self.options:
            raise ControlError(f"The control {label!r} needs at least one option.")
        self.format = format
        super().__init__(label, next(iter(self.options.values())) if value is ... else value)

    def validate(self, obj: object, value: Any) -> Any:
        for option in self.options.values():
            if option == value:
                return option
        raise self.refuse(value, "one of " + ", ".join(map(repr, self.options.values())))

    def positions(self) -> list[Any]:
        return _spread(list(self.options.values()))

    def text(self, value: Any) -> str:
        return next((label for label, option in self.options.items() if option == value), None) or self.format(value)

    def widget(self) -> Any:
        return styled(
            self.widget_kind(options=self._boxed(self.options.values()), description=self.label), "gl-control"
        )

    def least_width(self) -> float:
        return max(text_width(self.label), self._longest_value() + MENU_ARROW)

    def _longest_value(self) -> float:
        return max(text_width(label, 13) for label in self.options)

    def _boxed(self, values: Iterable[Any]) -> list[tuple[str, tuple[Any]]]:
        """Each value goes in a tuple, since ipywidgets takes a bare None to mean that nothing is chosen."""
        return [(self.text(value), (value,)) for value in values]

    def read(self, widget: Any) -> Any:
        return widget.value[0]

    def move(self, widget: Any, value: Any) -> None:
        values = [option for _, (option,) in widget.options]
        if value not in values:
            values = self.with_extra(value)
            widget.options = self._boxed(values)
        widget.index = values.index(value)

    def with_extra(self, value: Any) -> list[Any]:
        """The options, with one more that was set from Python."""
        return [*self.options.values(), value]


class Steps(Choice):
    """A slider over listed stops. With `between`, Python may also set any whole number between its ends."""

    widget_kind = widgets.SelectionSlider

    def __init__(
        self, label: str, options: Iterable[Any] | Mapping[str, Any], *, between: bool = False, **settings: Any
    ) -> None:
        super().__init__(label, options, **settings)
        self.between = between

    def validate(self, obj: object, value: Any) -> Any:
        if not self.between:
            return super().validate(obj, value)
        ends = Slider(self.label, min(self.options.values()), max(self.options.values()))
        ends.name = self.name
        return ends.validate(obj, value)

    def least_width(self) -> float:
        return Control.least_width(self)

    def with_extra(self, value: Any) -> list[Any]:
        return sorted(super().with_extra(value))

    def fraction(self, value: Any) -> float:
        stops = list(self.options.values()) if value in self.options.values() else self.with_extra(value)
        return stops.index(value) / max(1, len(stops) - 1)


class Switch(Steps):
    """A slider with two labelled stops, for False and True."""

    def __init__(self, label: str, off: str = "no", on: str = "yes", *, value: bool = False) -> None:
        super().__init__(label, {off: False, on: True}, value=value)

    def frame(self, widget: Any) -> Any:
        off, on = (self._word(label, widget) for label in self.options)
        return styled(widgets.Box([widget, off, on]), "gl-switch")

    def _word(self, label: str, widget: widgets.Widget) -> widgets.Button:
        """The name of a stop, which a click moves the switch to."""
        button = widgets.Button(description=label)
        button.on_click(lambda _: self.move(widget, self.options[label]))
        return button

    def least_width(self) -> float:
        return max(super().least_width(), text_width("".join(self.options)) + SWITCH_TRACK)


class DeviceChoice(Choice):
    """A list of GPUs. Python may also set any name that `gpulab.device` knows, or a Device."""

    def __init__(self, label: str = "GPU", names: Iterable[str] = DEVICE_NAMES, *, value: str = "H100") -> None:
        super().__init__(label, names, value=value, format=lambda gpu: device(gpu).name)

    def validate(self, obj: object, value: Any) -> Any:
        gpu = device(value)
        return gpu.name if gpu.name in DEVICE_NAMES and gpu == device(gpu.name) else gpu


class Code(Control):
    """A box of source code. The lab takes the text when the box is left, as by a click on its button."""

    def __init__(self, label: str, source: str) -> None:
        super().__init__(label, source)

    def validate(self, obj: object, value: Any) -> str:
        if not isinstance(value, str):
            raise self.refuse(value, "the source code as a string")
        return value

    def text(self, value: str) -> str:
        return "as given" if value == self.default_value else "edited"

    def widget(self) -> Any:
        rows = min(22, self.default_value.count("\n") + 2)
        return styled(widgets.Textarea(description=self.label, rows=rows, continuous_update=False), "gl-control")

    def frame(self, widget: Any) -> Any:
        """The button needs no handler: pressing it leaves the box, which sends the text."""
        return styled(widgets.VBox([widget, widgets.Button(description="Compile and profile")]), "gl-editor")
