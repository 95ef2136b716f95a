"""Which copies and kernels are sure to have ended before another starts, however a GPU schedules them.

streams.py says when each piece of work runs on the simulated GPU. That is one order of many that CUDA allows. Here each
stream, each event and the host has a vector clock: for every stream, how many of its pieces are known to have ended.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gpulab.execution.checking.byte_sets import ByteRange
from gpulab.host.streams import DEFAULT_STREAM

Clock = Counter[int]

PIECES_KEPT = 256  # of each stream's that the host has not waited for


class Use(NamedTuple):
    verb: str  # "reads", "writes", "updates" (atomically) or "frees"
    bytes: ByteRange


@dataclass(eq=False)
class Work:
    """A copy or a kernel."""

    name: str
    caller: int  # the address of the call
    stream: int
    uses: dict[Hashable, list[Use]]  # by the memory
    task: Hashable  # equal for work that does the same
    number: int = 0  # in its stream, from 1


class Clash(NamedTuple):
    earlier: Work
    earlier_verb: str
    verb: str
    memory: Hashable


class StreamOrder:
    def __init__(self, non_blocking: set[int]) -> None:
        self.non_blocking = non_blocking
        self._host: Clock = Counter()
        self._streams: dict[int, Clock] = defaultdict(Counter)
        self._events: dict[int, Clock] = defaultdict(Counter)
        self._pending: dict[int, dict[Hashable, Work]] = defaultdict(dict)  # by stream and task, oldest first

    def _before_next(self, stream: int) -> Clock:
        """What the stream's next piece comes after. The default stream and the blocking ones wait for each other."""
        clock = self._host | self._streams[stream]
        if stream not in self.non_blocking:
            for other in list(self._streams) if stream == DEFAULT_STREAM else [DEFAULT_STREAM]:
                clock |= self._streams[other] if other not in self.non_blocking else Counter()
        return clock

    def queue(self, work: Work) -> list[Clash]:
        """The earlier work that touches the same bytes, and that nothing makes it wait for."""
        clock = self._streams[work.stream] = self._before_next(work.stream)
        clock[work.stream] = work.number = clock[work.stream] + 1
        others = (
            each for stream, pending in self._pending.items() if stream != work.stream for each in pending.values()
        )
        clashes = [clash for each in others if each.number > clock[each.stream] for clash in _clashes(each, work)]
        pending = self._pending[work.stream]
        pending.pop(work.task, None)
        pending[work.task] = work
        if len(pending) > PIECES_KEPT:
            del pending[next(iter(pending))]
        return clashes

    def record(self, event: int, stream: int) -> None:
        self._streams[stream] = self._before_next(stream)
        self._events[event] = self._streams[stream].copy()

    def hold(self, stream: int, event: int) -> None:
        """cudaStreamWaitEvent. It waits for the event as it was last recorded, so for nothing if it never was."""
        self._streams[stream] |= self._events[event]

    def wait(self, stream: int | None) -> None:
        """The host has waited for a stream, or for the device."""
        for each in list(self._streams) if stream is None else [stream]:
            self._learn(self._before_next(each))

    def wait_for_event(self, event: int) -> None:
        self._learn(self._events[event])

    def _learn(self, clock: Clock) -> None:
        self._host |= clock
        for stream in [each for each in self._streams if self._streams[each] <= self._host]:
            del self._streams[stream]
        unfinished = [work for work in self.unfinished() if not self.has_ended(work)]
        self._pending.clear()
        for work in unfinished:
            self._pending[work.stream][work.task] = work

    def has_ended(self, work: Work) -> bool:
        """As far as the host can know."""
        return work.number <= self._host[work.stream]

    def unfinished(self) -> list[Work]:
        return [work for pending in self._pending.values() for work in pending.values()]


def _clashes(earlier: Work, later: Work) -> Iterator[Clash]:
    for memory in earlier.uses.keys() & later.uses.keys():
        for first in earlier.uses[memory]:
            for second in later.uses[memory]:
                is_harmless = first.verb == second.verb and first.verb in ("reads", "updates")
                if not is_harmless and first.bytes.overlaps(second.bytes):
                    yield Clash(earlier, first.verb, second.verb, memory)
