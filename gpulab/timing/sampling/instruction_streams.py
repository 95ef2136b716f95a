"""From a trace of PTX blocks to each warp's stream of machine instructions.

Where a long loop was cut short, the later of the trips that did run stand for the missing ones too. So each
instruction in a stream has a weight: how many it stands for. Where there is a census, the weights are set by that.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import WARP_SIZE
from gpulab.timing.jit import compiled, step
from gpulab.timing.lowering import Machine
from gpulab.timing.sampling.tracing import Trace
from gpulab.timing.tables import NONE, STEP, Action, Record, Records, Space, record

UNEVEN = 1.25  # trips that differ by less are alike
EXACT = 1e-6

# One warp's visit to a PTX block.
PASSAGE = record(visit="i4", block="i4", lanes="i4", weight="f8")
# The part of a path that stands for skipped trips, and their share of its weight.
STAND_IN = record(start="i4", end="i4", skipped_share="f8")
# How often each machine instruction ran: for warps, for their lanes, and for the lanes that its predicate let act.
COUNT = record(warps="f8", lanes="f8", acting_lanes="f8")
# One warp's visits to a PTX block: those that stand for no others, those that do, and the lanes of all.
SEEN = record(plain="f8", standing="f8", lanes="f8", plain_factor="f8", standing_factor="f8")


@dataclass
class Counts:
    """What the traced blocks did, with the trips that were left out."""

    by_op: Records
    work: NDArray[np.float64]  # [block]: its instructions
    lengths: NDArray[np.int64]  # [block, warp]: the instructions that really are in its stream
    lanes_by_block: NDArray[np.float64]  # [PTX block]: how often a thread ran it


class _Walk(NamedTuple):
    ops: np.ndarray
    blocks: np.ndarray
    visits: np.ndarray
    lanes: np.ndarray
    skips: np.ndarray
    skipped_trips: np.ndarray
    requests: np.ndarray
    first_requests: np.ndarray  # [warp]
    counted: np.ndarray
    lanes_by_block: np.ndarray
    path: np.ndarray  # the rest is room to work in
    stand_ins: np.ndarray  # [skip]
    request_of: np.ndarray  # [trip, access]
    lanes_in: np.ndarray  # [block]
    seen: np.ndarray  # [block]


def count(trace: Trace, machine: Machine) -> Counts:
    """This also gives each request its weight, and with a census its size."""
    warps = np.arange(len(trace.lanes))
    by_op, work, ends = np.zeros(len(machine.ops), COUNT), np.zeros(len(warps)), np.zeros(len(warps), np.int64)
    walk = _walk(trace, machine)
    follow(walk, warps, np.empty(0, STEP), ends, by_op, work)
    if len(trace.counted):  # lanes leave a loop one by one, so the trips that ran may have had more than the rest
        counted, factors = trace.counted[..., 1].sum(axis=0), np.ones(len(machine.blocks))
        traced = walk.lanes_by_block[: len(counted)]
        np.divide(counted, traced, out=factors[: len(counted)], where=traced > 0)
        by_op["acting_lanes"] *= factors[machine.ops["block"]]
        by_op["lanes"] *= factors[machine.blocks["first"][machine.ops["block"]]]
        _thin_requests(trace, factors)
    shape = len(trace.blocks), trace.block_warps
    lengths = np.diff(ends, prepend=0).reshape(shape)
    return Counts(by_op, work.reshape(shape).sum(axis=1), lengths, walk.lanes_by_block)


def _thin_requests(trace: Trace, lane_shares: NDArray[np.float64]) -> None:
    """A request that stands for trips with fewer lanes touches only their share of its lines."""
    requests = trace.requests
    shares = lane_shares[trace.visits["block"][requests["visit"]]]
    (thinned,) = np.nonzero((requests["space"] == Space.GLOBAL) & (shares < 1 / UNEVEN))
    lines = requests["touches"][thinned]
    kept = np.maximum(np.round(lines * shares[thinned]), 1) / lines
    for name in ("touches", "sectors", "bytes", "wavefronts", "ideal_wavefronts", "tag_cycles"):
        requests[name][thinned] = np.maximum(np.round(requests[name][thinned] * kept), 1)


def streams(trace: Trace, machine: Machine, counts: Counts, chosen: NDArray[np.intp]) -> tuple[Records, np.ndarray]:
    """The chosen blocks' streams, end to end, and for each [block, warp] where its own starts and ends."""
    warps = (chosen[:, None] * trace.block_warps + np.arange(trace.block_warps)).ravel()
    lengths = counts.lengths[chosen]
    stream, ends = np.empty(lengths.sum(), STEP), np.zeros(len(warps), np.int64)
    follow(_walk(trace, machine), warps, stream, ends, np.zeros_like(counts.by_op), np.zeros(len(warps)))
    return stream, np.stack([ends - lengths.ravel(), ends], axis=-1).reshape(*lengths.shape, 2)


def _walk(trace: Trace, machine: Machine) -> _Walk:
    return _Walk(
        *(machine.ops, machine.blocks, trace.visits, trace.lanes, trace.skips, trace.skipped_trips, trace.requests),
        np.searchsorted(trace.requests["warp"], np.arange(len(trace.lanes) + 1)),
        trace.counted,
        np.zeros(len(machine.blocks)),
        np.empty(len(trace.visits), PASSAGE),
        np.empty(len(trace.skips), STAND_IN),
        np.full((machine.blocks["trips"].max(), len(machine.accesses)), NONE, np.int32),
        np.zeros(len(machine.blocks)),
        np.zeros(len(machine.blocks), SEEN),
    )


@compiled
def follow(
    walk: _Walk, warps: np.ndarray, stream: np.ndarray, ends: np.ndarray, counts: np.ndarray, work: np.ndarray
) -> None:
    """Go with each warp from region to region, counting. If `stream` has room, write the instructions there."""
    written = 0
    for rank in range(len(warps)):
        warp = warps[rank]
        length, at, request = find_path(walk, warp), 0, walk.first_requests[warp]
        loop_end = alone = padding = 0
        while at < length:
            region, lanes = walk.blocks[walk.path[at].block], walk.path[at].lanes
            if region.first != walk.path[at].block:
                at += 1
                continue
            if at >= loop_end and region.peeled and region.versions > 1:
                loop_end, alone, padding = plan_trips(walk, at, length, region)
            version = 0 if alone else longest_version(walk, at, length, region, padding * (at < loop_end))
            alone -= alone > 0
            trips, weight, ran = region.trips[version], 0.0, 0
            walk.lanes_in[region.first : region.last + 1] = 0
            for trip in range(trips):
                if trip and at == loop_end:
                    break
                weight, ran = weight + walk.path[at].weight, ran + 1
                end = end_of_trip(walk, at, length, region)
                for passage in walk.path[at:end]:
                    walk.lanes_in[passage.block] += passage.lanes / trips
                    request = collect(walk, request, walk.first_requests[warp + 1], passage, trip)
                at = end
            weight /= ran
            for block in range(region.first, region.last + 1):
                walk.lanes_by_block[block] += weight * trips * walk.lanes_in[block]
            first, last = region.start[version], region.end[version]
            for number in range(first, last):
                op, asked = walk.ops[number], request_for(walk, number)
                counts[number].warps += weight
                counts[number].lanes += weight * lanes
                counts[number].acting_lanes += weight * walk.lanes_in[op.block]
                if written < len(stream):
                    stream[written].op, stream[written].request, stream[written].weight = number, asked, weight
                written += 1
            work[rank] += weight * (last - first)
        ends[rank] = written


@step
def find_path(walk: _Walk, warp: int) -> int:
    """Pick out the visits in which the warp took part, and weigh them. Returns how many there are."""
    length, skip = 0, 0
    for visit in range(len(walk.visits)):
        while skip < len(walk.skips) and walk.skips[skip].visit == visit:
            if walk.skipped_trips[skip, warp] > 0:
                stand_in(walk, length, skip, walk.skipped_trips[skip, warp])
            skip += 1
        lanes = walk.lanes[warp, walk.visits[visit].mask]
        if lanes:
            passage = walk.path[length]
            passage.visit, passage.block, passage.weight = visit, walk.visits[visit].block, 1.0
            passage.lanes = min(lanes, WARP_SIZE)
            length += 1
    for skip in range(len(walk.skips)):
        if walk.skips[skip].outer and walk.skipped_trips[skip, warp] > 0:
            interpolate_uneven_trips(walk, length, walk.skips[skip], walk.stand_ins[skip])
    if len(walk.counted):
        weigh_by_census(walk, length, warp)
    return length


@step
def weigh_by_census(walk: _Walk, length: int, warp: int) -> None:
    """Make the visits to each block add up to what was counted. Those that stand for others take the difference."""
    for seen in walk.seen:
        seen.plain = seen.standing = seen.lanes = 0
        seen.plain_factor = seen.standing_factor = 1
    for passage in walk.path[:length]:
        seen = walk.seen[passage.block]
        seen.plain += passage.weight * (passage.weight <= 1)
        seen.standing += passage.weight * (passage.weight > 1)
        seen.lanes += passage.weight * passage.lanes
    trips = 0.0
    for block in range(walk.counted.shape[1]):
        trips = max(trips, walk.counted[warp, block, 0])
    for block in range(walk.counted.shape[1]):
        seen, most, total = walk.seen[block], walk.counted[warp, block, 0], walk.counted[warp, block, 1]
        if seen.lanes > 0 and abs(seen.lanes - total) > EXACT * total:
            traced = seen.plain + seen.standing
            # Lanes that diverge take turns. But the trace may hold far fewer lanes than really went that way together.
            visits = max(most, min(traced * total / seen.lanes, max(traced, trips)), EXACT)
            if seen.standing > 0 and visits > seen.plain:
                seen.standing_factor = (visits - seen.plain) / seen.standing
            else:
                seen.plain_factor = seen.standing_factor = visits / traced
    for passage in walk.path[:length]:
        seen = walk.seen[passage.block]
        passage.weight *= seen.standing_factor if passage.weight > 1 else seen.plain_factor


@step
def stand_in(walk: _Walk, length: int, skip: int, skipped: float) -> None:
    """Let the later half of the loop's trips so far stand for the skipped ones. The earlier half warms the caches."""
    loop, chosen = walk.skips[skip], walk.stand_ins[skip]
    function, start, trips = walk.blocks[loop.first].function, length, 0
    while start > 0:
        block = walk.path[start - 1].block
        if walk.blocks[block].function == function and not loop.first <= block <= loop.last:
            break
        start -= 1
        trips += block == loop.first
    start, taken, standing_for = length, 0, 0.0
    while taken < (trips + 1) // 2:
        start -= 1
        if walk.path[start].block == loop.first:
            taken += 1
            standing_for += walk.path[start].weight
    for passage in walk.path[start:length]:
        passage.weight *= 1 + skipped / standing_for
    chosen.start, chosen.end, chosen.skipped_share = start, length, skipped / (skipped + standing_for)


@step
def interpolate_uneven_trips(walk: _Walk, length: int, loop: Record, before: Record) -> None:
    """Where trips grow or shrink, as over a triangle, the one after the gap stands for half of those in it."""
    first = before.end
    while first < length and walk.path[first].block != loop.first:
        first += 1
    last = first + 1
    while last < length and walk.path[last].block != loop.first:
        last += 1
    if last >= length:
        return
    trips = early = late = 0.0
    for passage in walk.path[before.start : before.end]:
        trips, early = trips + passage.weight * (passage.block == loop.first), early + passage.weight
    for passage in walk.path[first:last]:
        late += passage.weight / walk.path[first].weight
    if 1 / UNEVEN < late * trips / early < UNEVEN:
        return
    moved = before.skipped_share / 2
    gain = 1 + moved * trips / walk.path[first].weight
    for passage in walk.path[before.start : before.end]:
        passage.weight *= 1 - moved
    for passage in walk.path[first:last]:
        passage.weight *= gain


@step
def end_of_trip(walk: _Walk, at: int, length: int, region: Record) -> int:
    at += 1
    while at < length and walk.path[at - 1].block < walk.path[at].block <= region.last:
        at += 1
    return at


@step
def plan_trips(walk: _Walk, at: int, length: int, region: Record) -> tuple[int, int, int]:
    """Each lane does its left-over trips first, so lanes that differ in their number make the warp do the most of both.

    Returns where the loop ends in the path, the trips that run one at a time, and how many that adds to the warp's.
    """
    unrolled, trips, alone = region.trips[1], 0, 0
    while at < length and walk.path[at].block == region.first:
        lanes = walk.path[at].lanes
        at, trips = end_of_trip(walk, at, length, region), trips + 1
        if at < length and walk.path[at].block == region.first and walk.path[at].lanes < lanes:
            alone = max(alone, trips % unrolled)
    padding = alone - trips % unrolled
    return (at, alone, padding) if padding > 0 else (at, 0, 0)


@step
def longest_version(walk: _Walk, at: int, length: int, region: Record, padding: int) -> int:
    """The version of the region that runs the most of the trips that follow one another from here."""
    trips, version = padding, region.versions - 1
    while trips < region.trips[version] and at < length and walk.path[at].block == region.first:
        at = end_of_trip(walk, at, length, region)
        trips += 1
    while region.trips[version] > trips:
        version -= 1
    return version


@step
def collect(walk: _Walk, at: int, end: int, passage: Record, trip: int) -> int:
    """Note the requests made up to this passage, so that their instructions can find them."""
    while at < end and walk.requests[at].visit <= passage.visit:
        request = walk.requests[at]
        request.weight = passage.weight
        if walk.request_of[trip, request.access] == NONE:
            walk.request_of[trip, request.access] = at
        else:
            walk.requests[at - 1].continued = walk.requests[at - 1].access == request.access
        at += 1
    return at


@step
def request_for(walk: _Walk, number: int) -> int:
    """The requests of spills are the same for every warp. They follow the traced ones: a load and a store a word."""
    op = walk.ops[number]
    if op.spill != NONE:
        return len(walk.requests) + 2 * op.spill + (op.action == Action.STORE)
    if op.access == NONE:
        return NONE
    request = walk.request_of[op.trip, op.access]
    walk.request_of[op.trip, op.access] = NONE
    return request
