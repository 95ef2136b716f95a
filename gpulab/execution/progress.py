"""A progress bar for long launches: in a notebook as one output that updates itself, elsewhere on stderr."""

import html
import sys
import time
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

from gpulab import jupyter
from gpulab.errors import LaunchError
from gpulab.execution.estimates import estimate
from gpulab.launch.configuration import Launch
from gpulab.limits import limits

QUIET_SECONDS = 2.0
REDRAW_SECONDS = 0.25
LOG_SECONDS = 10.0  # between lines, when stderr is a file
BAR_CHARACTERS = 24

Progress = Callable[[float], None]  # is given the share of a launch that is done


def spoken_duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def in_notebook() -> bool:
    return hasattr(jupyter.shell(), "kernel")


class ProgressBar:
    """A context manager, and the `progress` callback of `run` and `check`. It leaves no trace when it is done."""

    def __init__(self, label: str, launch: Launch) -> None:
        threads = launch.block_count * launch.block_threads
        self.label = f"{label}, {threads:,} thread{'s' * (threads > 1)}"
        self.launch = launch
        self.restart()
        self.display: Any = None
        self.drawn_characters = 0

    def restart(self, reason: str = "") -> None:
        """Shares count afresh from now. `reason` is why the launch is interpreted, though it is long."""
        self.started, self.cpu_started = time.monotonic(), time.process_time()
        self.next_draw = self.started + QUIET_SECONDS
        self.share, self.reason = 0.0, reason

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self.display is not None:
            self.display.update({"text/html": ""}, raw=True)
        if self.drawn_characters:
            print("\r" + " " * self.drawn_characters, end="\r", file=sys.stderr, flush=True)

    def __call__(self, share: float) -> None:
        now, is_stuck, self.share = time.monotonic(), share == self.share, share
        if now < self.next_draw or not 0 < share < 1:
            return
        self._refuse_if_too_long((time.process_time() - self.cpu_started) / share)
        text = f"{self.label}: {share:.0%}, about {spoken_duration((now - self.started) * (1 - share) / share)} left"
        if is_stuck:
            text = f"{self.label}: {spoken_duration(now - self.started)} so far, and its end cannot be foreseen"
        text += f" (interpreted, since {self.reason})" if self.reason else ""
        self.next_draw = now + REDRAW_SECONDS
        if in_notebook():
            self._draw_in_notebook(share, text)
        elif sys.stderr.isatty():
            line = f"[{'#' * int(share * BAR_CHARACTERS):{BAR_CHARACTERS}}] {text} (Ctrl-C stops it)"
            print("\r" + line.ljust(self.drawn_characters), end="", file=sys.stderr, flush=True)
            self.drawn_characters = len(line)
        else:
            print(text, file=sys.stderr, flush=True)
            self.next_draw = now + LOG_SECONDS

    def _refuse_if_too_long(self, seconds: float) -> None:
        if seconds <= limits.run_seconds:
            return
        limit = f"gpulab.limits.run_seconds is {limits.run_seconds:,g}"
        if not estimate(self.launch).has_ended:
            raise LaunchError(
                f"{self.label}: it has a loop that may be endless. On this CPU the launch would take"
                f" {spoken_duration(seconds)} or more, and {limit}. Launch one block to learn whether the loop ends,"
                " and its line if it does not."
            )
        raise LaunchError(
            f"{self.label}: on this CPU that would take about {spoken_duration(seconds)}, and {limit}. Use a smaller"
            " problem, or `profile`, which samples a launch of any size, or raise the limit."
            + (f" It runs in the slower interpreter, since {self.reason}." if self.reason else "")
        )

    def _draw_in_notebook(self, share: float, text: str) -> None:
        bar = f'<progress value="{share:.3f}" max="1"></progress> {html.escape(text)}. Interrupt the kernel to stop it.'
        bundle = {"text/html": bar}  # with no text form, which a lesson's test would take for an output
        if self.display is None:
            self.display = sys.modules["IPython"].display.display(bundle, raw=True, display_id=True)
        else:
            self.display.update(bundle, raw=True)
