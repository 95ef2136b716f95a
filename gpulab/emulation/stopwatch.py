"""The time between two points of an emulation, for events and benchmarks. It says when that leaves work out."""

from collections import Counter
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from gpulab.emulation.session import Emulation, current

LEFT_OUT = (
    "note: torch's own operations run on the CPU and take no simulated time, so this timing counts only your kernels "
    "and copies."
)

_counts: WeakKeyDictionary[Emulation, Counter[str]] = WeakKeyDictionary()


def _counts_now() -> Counter[str]:
    return _counts.setdefault(current(), Counter())


def note_untimed_work() -> None:
    """Something has been computed for which a GPU would have launched a library's kernel."""
    _counts_now()["untimed"] += 1


def say_once(text: str) -> None:
    if not _counts_now()[text]:
        current().say(text)
    _counts_now()[text] += 1


@dataclass(frozen=True)
class Reading:
    seconds: float
    launches: int
    untimed: int

    @classmethod
    def now(cls) -> "Reading":
        return cls(current().record(), len(current().launches), _counts_now()["untimed"])

    def milliseconds_until(self, end: "Reading") -> float:
        """NaN if nothing but torch's own operations lies between the two."""
        if end.untimed > self.untimed:
            if end.launches == self.launches:
                say_once("note: gpulab cannot time torch's own operations, so a timing of those alone is NaN.")
                return float("nan")
            say_once(LEFT_OUT)
        return (end.seconds - self.seconds) * 1e3
