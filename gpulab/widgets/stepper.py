"""The warp stepper: one warp, forward and back through the source. It only shows what `Kernel.steps` recorded."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import ipywidgets as widgets

from gpulab.charts import Color, Listing, Remark, Rows, Verdict
from gpulab.charts.profiles import lanes
from gpulab.errors import Error
from gpulab.execution import Steps
from gpulab.widgets.controls import Slider
from gpulab.widgets.lab import Lab

LINES_SHOWN = 14


@dataclass(frozen=True, repr=False)
class _Excerpt(Listing):
    """A long source is shown by the page, so that the lanes stay in view."""

    _: KW_ONLY
    around: int = 1

    def lines(self) -> dict[int, str]:
        lines = super().lines()
        if self.around not in lines:  # in a function that the kernel calls
            lines = Listing("", self.source).lines()
        numbers = list(lines)
        page = numbers.index(self.around) // (LINES_SHOWN - 2) * (LINES_SHOWN - 2) if self.around in lines else 0
        first = max(0, min(page - 1, len(numbers) - LINES_SHOWN))
        return {number: lines[number] for number in numbers[first : first + LINES_SHOWN]}


class WarpStepper(Lab):
    """Walks the result of `kernel.steps(...)`, which is also how a notebook shows it. `step` counts from 1."""

    pinnable = False
    step: int

    def __init__(self, steps: Steps, *, step: int = 1) -> None:
        if not isinstance(steps, Steps):
            raise Error(f"WarpStepper takes the result of kernel.steps(...), not a {type(steps).__name__}.")
        self.steps = steps
        self.title = f"Warp {steps.warp} of block {steps.block_index} of {steps.kernel}"
        self.add_traits(step=Slider("Step", 1, max(len(steps), 1)))
        super().__init__(step=step)

    def draw(self) -> Rows:
        steps = self.steps
        if not steps:
            raise Error(steps.error or "This warp runs no line of the source.")
        now = steps[self.step - 1]
        remarks = {now.line: Remark("", Color.WORK)}
        return [
            self._verdict(),
            _Excerpt("", steps.source, kernel=steps.kernel, remarks=remarks, around=now.line),
            lanes.lane_values(now, steps.threads),
            *([lanes.lane_accesses(now)] if now.accesses else []),
        ]

    def _verdict(self) -> Verdict:
        steps, now = self.steps, self.steps[self.step - 1]
        title, is_last = f"Step {self.step:,} of {len(steps):,}, line {now.line}", self.step == len(steps)
        if is_last and steps.error:
            return Verdict(title, steps.error, Color.WASTE)
        active, threads = sum(now.mask), sum(thread is not None for thread in steps.threads)
        text = (
            f"It is run by {active} of the warp's {threads} threads." if active < threads else "Every thread runs it."
        )
        if steps.error:
            return Verdict(title, text, Color.WORK, advice="The last step ends in a fault.")
        if is_last and steps.truncated:
            return Verdict(
                title, text, Color.WORK, advice="The walk stops here; give `steps` a larger `limit` to go on."
            )
        return Verdict(title, text, Color.WORK, advice="The warp has ended." if is_last else "")

    def _build_panel(self) -> None:
        super()._build_panel()
        header, controls = self._panel.children[0].children
        name, status, *others = header.children
        header.children = [name, status, self._button("◂ Back", -1), self._button("Forward ▸", 1), *others]
        controls.remove_class("gl-columns-3")
        controls.layout.grid_template_columns = "1fr"

    def _button(self, label: str, move: int) -> widgets.Button:
        button = widgets.Button(description=label)
        button.on_click(lambda _: self.set(step=max(1, min(self.step + move, len(self.steps)))))
        return button
