"""What running a program gives: its output and exit code, its launches, its mistakes and its timeline. Plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from gpulab.host.streams import Span
from gpulab.timing.profile import Profile
from gpulab.views import view

ESTIMATE = " (estimate)"  # ends the label of a library call on the timeline, since its time is not simulated


@dataclass(frozen=True, repr=False)
class Mistake:
    """Something wrong that the program did, whether or not it noticed."""

    kind: str  # a finding's kind, a CUDA error's name, "crash", "unsynchronized", "copy_direction" or "no_input"
    severity: Literal["error", "warning"]
    where: str  # "lab.cu:42", or "" if unknown
    message: str

    def __repr__(self) -> str:
        return f"{self.where}{': ' if self.where else ''}{self.severity}: {self.message}"


@dataclass(frozen=True, repr=False)
class KernelLaunch:
    """One launch that the GPU accepted."""

    kernel: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int  # dynamic
    stream: int  # 0 is the default stream; the others count in order of creation
    where: str
    profile: Profile | None  # None if none was wanted, or the kernel faulted

    def __repr__(self) -> str:
        time = f", about {self.profile.seconds * 1e6:,.1f} µs" if self.profile else ""
        return f"{launch_text(self.kernel, self.grid, self.block)} in stream {self.stream}{time}"


def launch_text(kernel: str, *shapes: tuple[int, ...]) -> str:
    """vector_add<<<4, 256>>>"""
    texts = (str(x) if y == z == 1 else f"({x}, {y})" if z == 1 else f"({x}, {y}, {z})" for x, y, z in shapes)
    return f"{kernel}<<<{', '.join(texts)}>>>"


@dataclass(frozen=True, repr=False)
class ProgramRun:
    """One run of a whole program. Its times are simulated."""

    source: str  # of its first file
    exit_code: int  # as a shell gives it: 128 + the signal, after a crash
    output: str = field(compare=False)  # stdout and stderr together, if they were captured
    launches: tuple[KernelLaunch, ...]
    mistakes: tuple[Mistake, ...]
    timeline: tuple[Span, ...]  # copies and kernels; a kernel that nothing asked the time of has length 0
    sampled: bool  # then no kernel's results were computed
    leaks: int = 0  # how many allocations a checked program never freed

    @property
    def profiles(self) -> list[Profile]:
        """Those of the launches that have one, in order."""
        return [launch.profile for launch in self.launches if launch.profile]

    @property
    def errors(self) -> list[Mistake]:
        return [mistake for mistake in self.mistakes if mistake.severity == "error"]

    @property
    def is_timed(self) -> bool:
        """Whether there is a timeline, on which every kernel has its length."""
        return bool(self.timeline) and all(span.seconds for span in self.timeline)

    def tally(self) -> str:
        """2 launches, 1 error, 0 warnings"""
        counts = {
            ("launch", "launches"): len(self.launches),
            ("error", "errors"): len(self.errors),
            ("warning", "warnings"): len(self.mistakes) - len(self.errors),
        }
        note = f" (note: it leaks {self.leaks:,} allocation{'s' * (self.leaks > 1)}, for want of cudaFree)"
        return ", ".join(f"{count:,} {nouns[count != 1]}" for nouns, count in counts.items()) + note * bool(self.leaks)

    def __repr__(self) -> str:
        caution = "; only sampled, so outputs were not computed" if self.sampled else ""
        return f"Exit code {self.exit_code}: {self.tally()}{caution}"

    def _repr_html_(self) -> str:
        return view("program_report")(self)._repr_html_()
