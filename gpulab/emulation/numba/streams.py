"""Numba's streams and events. Work is done at once; these only say when it would have been, on the simulated clock."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gpulab.emulation.session import current
from gpulab.errors import Error, LaunchError

__all__ = [
    "default_stream",
    "event",
    "event_elapsed_time",
    "legacy_default_stream",
    "per_thread_default_stream",
    "stream",
    "synchronize",
]


@dataclass(frozen=True)
class Stream:
    number: int

    def synchronize(self) -> None:
        current().schedule.synchronize(self.number)

    @contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[[Stream, int, object], object], arg: object = None) -> None:
        callback(self, 0, arg)


def number_of(stream: Stream | int | None) -> int:
    if stream and not isinstance(stream, Stream):
        raise LaunchError(
            f"{stream!r} is no stream from cuda.stream(). A launch is [grid, block, stream, shared bytes]."
        )
    return stream.number if isinstance(stream, Stream) else 0


class Event:
    def __init__(self, timing: bool = True) -> None:
        self._is_timed = timing
        self._seconds: float | None = None

    def record(self, stream: Stream | int = 0) -> None:
        self._seconds = current().record(number_of(stream))

    def wait(self, stream: Stream | int = 0) -> None:
        current().schedule.hold(number_of(stream), self._seconds or 0.0)

    def synchronize(self) -> None:
        current().schedule.wait_until(self._seconds or 0.0)

    def query(self) -> bool:
        """Python's own time is not simulated, so asking is taken to last until the answer is yes."""
        self.synchronize()
        return True

    def elapsed_time(self, evtend: Event) -> float:
        """In milliseconds."""
        if self._seconds is None or evtend._seconds is None or not (self._is_timed and evtend._is_timed):
            raise Error("elapsed_time needs two events that were made with timing=True, and have been recorded.")
        return (evtend._seconds - self._seconds) * 1e3


def stream() -> Stream:
    return Stream(current().new_stream())


def default_stream() -> Stream:
    return Stream(0)


def synchronize() -> None:
    current().schedule.synchronize()


event, event_elapsed_time = Event, Event.elapsed_time
legacy_default_stream = per_thread_default_stream = default_stream
