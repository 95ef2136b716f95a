"""Streams: when each copy and kernel runs, and what overlaps.

The CPU queues work and goes on. A piece of work starts once the earlier work of its stream has ended and its engine
has room. There is a copy engine for each direction, and the SMs are one more engine, which small kernels can share.
Stream 0, the default stream, also waits for every other stream, and they wait for it.
"""

import bisect
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from gpulab.host.link import Direction, Link

__all__ = ["DEFAULT_STREAM", "Engine", "Schedule", "Span", "pipeline"]

DEFAULT_STREAM = 0

Engine = Literal["to_device", "compute", "to_host"]


@dataclass(frozen=True)
class Span:
    """One copy or kernel on the timeline."""

    label: str
    engine: Engine
    stream: int
    start_seconds: float
    end_seconds: float
    size_bytes: int = 0  # of a copy
    share: float = 1.0  # of the engine

    @property
    def seconds(self) -> float:
        return self.end_seconds - self.start_seconds


class Schedule:
    """A timeline that grows as the CPU makes its calls."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.spans: list[Span] = []  # in the order of the calls
        self.host_seconds = 0.0  # the CPU's clock
        self.non_blocking: set[int] = set()  # streams that neither wait for the default stream nor hold it up
        self._stream_ends: dict[int, float] = defaultdict(float)
        self._last_spans: dict[int, Span] = {}
        self._booked: dict[Engine, list[Span]] = defaultdict(list)  # each in the order of ending

    @property
    def seconds(self) -> float:
        """When everything has ended."""
        return max([self.host_seconds, *self._stream_ends.values()])

    def busy_seconds(self, engine: Engine) -> float:
        """The lengths of an engine's spans, added up."""
        return sum(span.seconds for span in self.spans if span.engine == engine)

    def copy(self, size_bytes: int, direction: Direction, *, stream: int = 0, pinned: bool, label: str = "") -> Span:
        """cudaMemcpyAsync. With pageable memory the CPU does the staging, so it cannot go on until the copy ends."""
        seconds = self.link.transfer_seconds(size_bytes, direction, pinned=pinned)
        span = self._queue(label or direction.replace("_", " "), direction, stream, seconds, size_bytes=size_bytes)
        if not pinned:
            self.wait_until(span.end_seconds)
        return span

    def kernel(self, seconds: float, *, stream: int = 0, share: float = 1.0, label: str = "kernel") -> Span:
        """A launch that runs for `seconds`, on this share of the SMs."""
        return self._queue(label, "compute", stream, seconds, share=min(share, 1.0))

    def record(self, stream: int = 0) -> float:
        """cudaEventRecord: the time at which the stream reaches this point."""
        self._stream_ends[stream] = self._ready_seconds(stream)
        return self._stream_ends[stream]

    def hold(self, stream: int, until_seconds: float) -> None:
        """cudaStreamWaitEvent: the stream's later work starts no sooner."""
        self._stream_ends[stream] = max(self._stream_ends[stream], until_seconds)

    def synchronize(self, stream: int | None = None) -> None:
        """The CPU waits for one stream, or for the whole device."""
        self.wait_until(self.seconds if stream is None else self.finished_seconds(stream))

    def wait_until(self, seconds: float) -> None:
        self.host_seconds = max(self.host_seconds, seconds)

    def _ready_seconds(self, stream: int) -> float:
        """Spends a call's time on the CPU, and tells when its stream lets it start."""
        arrival_seconds = self.host_seconds + self.link.launch_seconds
        self.host_seconds += self.link.device.host_call_us * 1e-6
        return max(arrival_seconds, self.finished_seconds(stream))

    def finished_seconds(self, stream: int) -> float:
        """When all the work has ended that the stream's next piece would wait for."""
        if stream in self.non_blocking:
            return self._stream_ends[stream]
        if stream != DEFAULT_STREAM:
            return max(self._stream_ends[stream], self._stream_ends[DEFAULT_STREAM])
        return max((end for other, end in self._stream_ends.items() if other not in self.non_blocking), default=0.0)

    def _queue(
        self, label: str, engine: Engine, stream: int, seconds: float, size_bytes: int = 0, share: float = 1.0
    ) -> Span:
        shares_one_engine = engine == "to_host" and self.link.device.copy_engines == 1
        booked = self._booked["to_device" if shares_one_engine else engine]
        ready_seconds, before = self._ready_seconds(stream), self._last_spans.get(stream)
        if before and before.engine != engine:
            ready_seconds = max(ready_seconds, before.end_seconds + self.link.device.hand_over_us * 1e-6)
        start = _first_room(booked, ready_seconds, seconds, share)
        span = Span(label, engine, stream, start, start + seconds, size_bytes, share)
        bisect.insort(booked, span, key=_end)
        self.spans.append(span)
        self._stream_ends[stream], self._last_spans[stream] = span.end_seconds, span
        return span

    def __repr__(self) -> str:
        busy = (f"{self.busy_seconds(engine) * 1e3:.3g} ms" for engine in ("to_device", "compute", "to_host"))
        return f"{self.seconds * 1e3:.3g} ms in all: " + "{} copying in, {} computing, {} copying out".format(*busy)


def _end(span: Span) -> float:
    return span.end_seconds


def _first_room(booked: list[Span], ready_seconds: float, seconds: float, share: float) -> float:
    """The earliest start at which the engine has `share` to spare for `seconds`."""
    ahead = booked[bisect.bisect_right(booked, ready_seconds, key=_end) :]
    start = ready_seconds
    for index, next_to_end in enumerate(ahead):
        taken = share
        for other in ahead[index:]:
            taken += other.share if other.start_seconds < start + seconds else 0
            if taken > 1 + 1e-9:
                break
        else:
            return start
        start = next_to_end.end_seconds
    return start


def pipeline(
    link: Link,
    *,
    to_device_bytes: int,
    kernel_seconds: float,
    to_host_bytes: int,
    chunks: int = 1,
    streams: int = 1,
    pinned: bool = True,
) -> Schedule:
    """Copy in, compute and copy out, for each of `chunks` in turn. The sizes and the time are those of one chunk."""
    schedule = Schedule(link)
    for chunk in range(chunks):
        stream = 1 + chunk % streams
        schedule.copy(to_device_bytes, "to_device", stream=stream, pinned=pinned, label=f"chunk {chunk} in")
        schedule.kernel(kernel_seconds, stream=stream, label=f"chunk {chunk}")
        schedule.copy(to_host_bytes, "to_host", stream=stream, pinned=pinned, label=f"chunk {chunk} out")
    schedule.synchronize()
    return schedule
