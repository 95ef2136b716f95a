"""The recorded steps of a block's warps, played again in one of the orders that a GPU is free to choose.

The kernel passes one value round: a write to shared memory stores it, and a read replaces it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from gpulab.devices import WARP_SIZE
from gpulab.execution import Steps

# Given the warps that can go on, and how far each has come: which is next.
Order = Callable[[list[int], list[int]], int]
ORDERS: dict[str, Order] = {
    "take turns": lambda able, done: min(able, key=done.__getitem__),
    "warp 0 hurries": lambda able, _: min(able),
    "warp 1 hurries": lambda able, _: max(able),
}


@dataclass(eq=False)
class Event:
    warp: int
    kind: Literal["write", "read", "__syncthreads", "__syncwarp"]
    line: int
    round: int
    offsets: Sequence[int | None] = ()
    start: int = 0  # in turns
    end: int = 0
    saw: list[Event | None] = field(default_factory=list)  # of a read: the writes whose values it got

    @property
    def fault(self) -> str:
        """What is wrong with what a read got, if anything."""
        rounds = [write.round if write else 0 for write in self.saw]
        early, late = any(each < self.round for each in rounds), any(each > self.round for each in rounds)
        return "too early" if early else "too late" if late else ""


def _events(steps: Steps) -> list[Event]:
    lines, events, round = steps.source.split("\n"), [], 0
    for step in steps:
        for access in (each for each in step.accesses if each.space == "shared"):
            round += access.verb == "writes"
            kind: Literal["write", "read"] = "write" if access.verb == "writes" else "read"
            events.append(Event(steps.warp, kind, step.line, round, access.offsets))
        for barrier in ("__syncthreads", "__syncwarp"):
            if barrier in lines[step.line - 1]:
                events.append(Event(steps.warp, barrier, step.line, round))
    return events


def interleave(warps: Sequence[Steps], order: str) -> tuple[list[Event], list[int | None]]:
    """The events as they happen, and the value that each thread ends with: None if it was never written."""
    queues, done = [_events(steps) for steps in warps], [0] * len(warps)
    held: list[int | None] = list(range(WARP_SIZE * len(warps)))
    memory: dict[int | None, tuple[int | None, Event | None]] = {}
    history: list[Event] = []
    waiting: dict[int, Event] = {}
    while able := [warp for warp, queue in enumerate(queues) if done[warp] < len(queue) and warp not in waiting]:
        warp = ORDERS[order](able, done)
        event = queues[warp][done[warp]]
        done[warp] += 1
        event.start, event.end = len(history), len(history) + 1
        history.append(event)
        for thread, offset in enumerate(event.offsets, start=warp * WARP_SIZE):
            if event.kind == "write":
                memory[offset] = held[thread], event
            else:
                held[thread], write = memory.get(offset, (None, None))
                event.saw += [write] * (write not in event.saw)
        if event.kind == "__syncthreads":
            waiting[warp] = event
            if len(waiting) == len(warps):
                for arrival in waiting.values():
                    arrival.end = event.end
                waiting = {}
    return history, held
