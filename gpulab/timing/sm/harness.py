"""An empty SM with empty caches, set up to run some blocks, and what it reports when it has."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import Device, Occupancy
from gpulab.launch.coalescing import LINE_BYTES, SECTOR_BYTES
from gpulab.timing.lowering import Machine
from gpulab.timing.sampling.footprint import Footprint
from gpulab.timing.sampling.tracing import Trace
from gpulab.timing.sm.memory_system import CLOCKS, LINE, TRAFFIC, Memory
from gpulab.timing.sm.scheduler import simulate
from gpulab.timing.sm.state import BLOCK, NEVER, PROGRESS, SCHEDULER, SM, WARP, Work
from gpulab.timing.sm.statistics import ELAPSED, Statistics
from gpulab.timing.states import EMPTY_SLOT, State
from gpulab.timing.tables import NONE, REQUEST, TOUCH, Access, Pipe, Queue, Records, Space

TIMELINE_CYCLES = 2500
SEED = 20240607
DELAYS = 4093  # a prime, so that no stride keeps meeting the same one


@dataclass
class Workload:
    """What to run, and on what."""

    machine: Machine
    stream: Records
    spans: NDArray[np.int64]
    requests: Records
    touches: Records
    footprint: Footprint
    stack_lines: int
    readings: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))  # the SM fills them in


@dataclass
class Simulation:
    stats: Statistics
    progress: np.void
    settling_cycles: float  # after the last warp has ended, until its stores have arrived


def make_workload(
    machine: Machine, trace: Trace, stream: Records, spans: NDArray[np.int64], footprint: Footprint
) -> Workload:
    """Spills go after the kernel's own stack. Each is a whole line: one word of every lane."""
    requests, touches = trace.requests, trace.touches
    local = requests[requests["space"] == Space.LOCAL]
    used_lines = int(touches["line"][local["first_touch"] + local["touches"] - 1].max(initial=0)) + 1
    own_lines = max(machine.stack_words, used_lines) + 4 if len(local) else 0
    if machine.spill_words:
        words = np.arange(machine.spill_words)
        lines, spills = np.zeros(len(words), TOUCH), np.zeros((len(words), 2), REQUEST)
        lines["line"], lines["bytes"], lines["sectors"] = own_lines + words, LINE_BYTES, 0b1111
        spills["first_touch"], spills["kind"] = len(touches) + words[:, None], (Access.LOAD, Access.STORE)
        spills["touches"], spills["sectors"], spills["wavefronts"], spills["space"] = 1, 4, 1, Space.LOCAL
        spills["tag_cycles"] = 1
        requests, touches = np.concatenate([requests, spills.ravel()]), np.concatenate([touches, lines])
    return Workload(machine, stream, spans, requests, touches, footprint, own_lines + machine.spill_words)


def run(
    load: Workload, device: Device, fit: Occupancy, figures: Records, buffers: Records, steady: tuple[int, int]
) -> Simulation:
    """`steady` numbers the two blocks whose starts bound the stretch that further waves would repeat."""
    schedulers = device.schedulers_per_sm
    slots = -(-device.max_warps_per_sm // schedulers) * schedulers
    sm = _empty_sm(device, fit, figures, slots, load.machine.scoreboard_entries)
    progress = sm.progress[0]
    progress["steady_from"], progress["steady_until"] = steady
    progress["timeline_after"] = len(load.stream) // 3
    memory, stats = _cold_memory(device, figures, load, buffers, slots), _empty_statistics(load, slots)
    work = Work(load.machine.ops, load.machine.waits, load.stream, load.requests, load.spans, load.readings)
    simulate(sm, memory, work, stats)
    clocks = memory.clocks[0]
    stored = sm.warps["stores_done"].max()
    return Simulation(stats, progress, max(stored, clocks["dram_free"], progress["cycles"]) - progress["cycles"])


def _empty_sm(device: Device, fit: Occupancy, figures: Records, slots: int, scoreboard_entries: int) -> SM:
    schedulers = np.zeros(device.schedulers_per_sm, SCHEDULER)
    schedulers["wake_at"], schedulers["last_warp"] = NEVER, NONE
    blocks = min(filter(None, (fit.limits["blocks"], fit.limits["shared_memory"])))
    room_at = np.zeros((len(schedulers), -(-fit.warps // len(schedulers)) + 1), np.int64)
    room_at[:, -1] = NEVER
    depths = np.array([1, device.sfu_queue_depth, device.mio_queue_depth, device.lg_queue_depth])
    return SM(
        figures,
        np.zeros(1, PROGRESS),
        np.zeros(slots, WARP),
        np.zeros(blocks, BLOCK),
        schedulers,
        by_age=np.zeros((len(schedulers), slots), np.int64),
        room_at=room_at,
        pipe_free=np.zeros((len(schedulers), len(Pipe)), np.int64),
        queue_ends=np.zeros((len(schedulers), len(Queue), depths.max()), np.int64),
        queue_next=np.zeros((len(schedulers), len(Queue)), np.int64),
        queue_depths=depths,
        scoreboard=np.zeros((slots, scoreboard_entries), np.int64),
    )


def _cold_memory(device: Device, figures: Records, load: Workload, buffers: Records, slots: int) -> Memory:
    clocks = np.zeros(1, CLOCKS)
    clocks["newest"], clocks["oldest"], clocks["first_wave"] = NONE, NONE, True
    # No request comes before the kernel's parameters have loaded, so those first cycles are no bandwidth to spare.
    clocks["l2_free"] = clocks["dram_free"] = device.cold_constant_cycles
    addresses, draws = load.footprint.lines, np.random.default_rng(SEED)
    lines = np.zeros(len(addresses) + slots * load.stack_lines, LINE)
    lines["buffer"] = len(buffers) - 1
    lines["buffer"][: len(addresses)] = load.footprint.buffers
    lines["random_draw"], lines["distance"] = draws.random((2, len(lines)), np.float32)
    # Neighbouring lines come from one bank of DRAM, so they are held up together.
    delays = draws.standard_exponential(len(lines) + DELAYS, np.float32)
    lines["delay"] = delays[DELAYS:]
    lines["delay"][: len(addresses)] = delays[addresses // device.dram_stretch_bytes % DELAYS]
    in_flight = min(device.l1_misses_in_flight, int(figures["l1_cache_bytes"][0]) // SECTOR_BYTES)
    return Memory(
        figures, clocks, load.touches, lines, buffers, np.zeros(in_flight), np.zeros(device.l1_writes_in_flight)
    )


def _empty_statistics(load: Workload, slots: int) -> Statistics:
    spent = np.zeros(1, TRAFFIC)
    fields = spent.view(np.float64)
    return Statistics(
        cycles=np.zeros((2, len(load.machine.ops), len(State))),
        traffic=np.zeros((2, len(fields))),
        spent=spent,
        spent_fields=fields,
        clocks=np.zeros(2, ELAPSED),
        timeline_states=np.full((slots, TIMELINE_CYCLES), EMPTY_SLOT, np.uint8),
        timeline_ops=np.zeros((slots, TIMELINE_CYCLES), np.int32),
        slot_cycles=np.zeros(slots),
        issued_at=np.zeros(len(load.stream) if len(load.spans) == 1 else 0),
    )
