"""One streaming multiprocessor, cycle by cycle.

Blocks arrive and their warps take slots. In every cycle each scheduler looks at its warps. A warp is *eligible* if the
results that its next instruction needs have come and the unit it needs is free. The scheduler issues one eligible warp;
every other warp spends the cycle in a state that says why it did not issue. As warps end, further blocks take
their place. That is all there is to hiding latency: while one warp waits, another issues.

The loop jumps over cycles in which nothing can change, and books a warp's waiting when the wait is over.
"""

import math
from typing import Any, NamedTuple

from gpulab.timing.jit import compiled, step
from gpulab.timing.memory import Memory, pass_through_l1, ride_along, same_sectors, serve
from gpulab.timing.records import NONE, Access, Action, Queue, Space, record
from gpulab.timing.room import first_free_block, fits_at, give_back, take_slot
from gpulab.timing.states import EMPTY_SLOT, State

NEVER = 1 << 62

WARP = record(
    resident="?",
    settled="?",  # its waits have been booked: only a busy unit or another warp can hold it now
    state="i1",  # since `booked`, once it has settled
    held_by="i1",  # the state while a barrier, a fence, a branch or its own end holds it
    block="i4",
    age="i4",  # how many blocks started before its own
    last_issue="i8",
    op="i4",
    weight="f8",
    at="i8",  # its place in the stream of instructions, and where its part of the stream ends
    end="i8",
    booked="i8",  # every cycle before this one has been given a state
    fixed_until="i8",  # the waits for its next instruction, in the order in which they get the blame
    held_until="i8",
    fetch_until="i8",
    short_until="i8",
    long_until="i8",
    ready_at="i8",  # the latest of them
    loaded="f8",
    open_store="i4",  # its last request, if that is a store which another can join
    stores_sent="i8",
    stores_done="i8",
)
BLOCK = record(warps="i8", waiting="i8", arrived_at="i8", free_at="i8")
SCHEDULER = record(warps="i8", wake_at="i8", last_warp="i8", dispatch_free="i8", special_free="i8")
PROGRESS = record(
    started="i8",  # blocks
    finished="i8",
    start_at="i8",
    start_allowed="f8",
    next_scheduler="i8",
    resident="i8",  # warps
    clocked="i8",  # the books' clocks have been wound on to here
    issued="i8",
    barrier_free="f8",
    constant_free="f8",
    phase="i8",  # 1 between the starts of the two blocks that bound the steady stretch, else 0
    timeline_from="i8",
    timeline_after="i8",  # how many instructions to let pass before recording
    steady_from="i8",
    steady_until="i8",
    cycles="i8",
)


ELAPSED = record(cycles="f8", active_cycles="f8", warp_cycles="f8")


class Work(NamedTuple):
    """What the SM is to run."""

    ops: Any
    waits: Any
    stream: Any  # every warp's instructions, in order
    requests: Any
    spans: Any  # [block, warp] -> where its stream starts and ends


class SM(NamedTuple):
    figures: Any
    progress: Any
    warps: Any
    blocks: Any
    schedulers: Any
    by_age: Any  # [scheduler, n] -> slot, oldest warp first
    room_at: Any  # [scheduler, n]: when it has room for n + 1 more warps; the last is NEVER
    pipe_free: Any  # [scheduler, pipe]
    queue_ends: Any  # [scheduler, queue, place]: when the instruction in that place leaves
    queue_next: Any  # [scheduler, queue]: the place that has been taken longest
    queue_depths: Any
    scoreboard: Any  # [slot, entry]: when a result arrives; negative if it comes from shared memory or the like


class Books(NamedTuple):
    """What the SM reports. Each instruction counts by its weight, and so does the time that led up to it."""

    cycles: Any  # [phase, op, state]
    traffic: Any  # [phase, field of TRAFFIC]
    spent: Any  # one TRAFFIC, for the instruction at hand, and the same memory seen as numbers
    spent_fields: Any
    clocks: Any  # [phase]: an ELAPSED
    timeline_states: Any  # [slot, cycle]
    timeline_ops: Any


@compiled
def simulate(sm: SM, memory: Memory, work: Work, books: Books) -> None:
    progress, now = sm.progress[0], 0
    while progress.finished < len(work.spans):
        if progress.start_at <= now:
            start_block(sm, work, books, now)
        for index in range(len(sm.schedulers)):
            if sm.schedulers[index].wake_at <= now:
                schedule(sm, memory, work, books, index, now)
        progress.cycles = now
        memory.clocks[0].first_wave = progress.finished == 0
        wake_at = progress.start_at
        for index in range(len(sm.schedulers)):
            wake_at = min(wake_at, sm.schedulers[index].wake_at)
        now = max(now + 1, wake_at)


@step
def schedule(sm: SM, memory: Memory, work: Work, books: Books, index: int, now: int) -> None:
    """One cycle of one scheduler: find each warp's state, and issue the one that goes first."""
    scheduler = sm.schedulers[index]
    scheduler.wake_at = NEVER
    chosen, place = NONE, 0
    while place < scheduler.warps:
        slot = sm.by_age[index, place]
        warp = sm.warps[slot]
        place += 1
        if warp.ready_at > now:
            scheduler.wake_at = min(scheduler.wake_at, warp.ready_at)
            continue
        if not warp.settled:
            book_waits(sm, books, slot)
            if warp.at == warp.end:
                place -= 1
                retire(sm, work, books, index, place, now)
                continue
        state, until = obstacle(sm, work.ops[warp.op], index, now)
        if state != warp.state:
            book(sm, books, slot, warp.state, now)
            warp.state = state
        scheduler.wake_at = min(scheduler.wake_at, until)
        if state == State.NOT_SELECTED and (chosen == NONE or goes_first(sm, slot, chosen, scheduler.last_warp)):
            chosen = slot
    if chosen != NONE:
        issue(sm, memory, work, books, index, chosen, now)


@step
def goes_first(sm: SM, slot: int, older: int, last: int) -> bool:
    """A warp carries on until it has to wait. Then the oldest block goes first, and its warps take turns."""
    if last in (slot, older) and sm.warps[last].ready_at == sm.warps[last].last_issue + 1:
        return slot == last
    warp, rival = sm.warps[slot], sm.warps[older]
    return warp.age == rival.age and warp.last_issue < rival.last_issue


@step
def obstacle(sm: SM, op: Any, index: int, now: int) -> tuple[int, int]:
    """What keeps an instruction whose operands are ready from issuing, and until when. NOT_SELECTED means nothing."""
    if op.queue != Queue.NONE:
        until = sm.queue_ends[index, op.queue, sm.queue_next[index, op.queue]]
        if until > now:
            return (State.LG_THROTTLE.value if op.queue == Queue.LOCAL_GLOBAL else State.MIO_THROTTLE.value), until
    if sm.pipe_free[index, op.pipe] > now:
        return State.MATH_PIPE_THROTTLE.value, sm.pipe_free[index, op.pipe]
    if sm.schedulers[index].dispatch_free > now:
        return State.DISPATCH_STALL.value, sm.schedulers[index].dispatch_free
    return State.NOT_SELECTED.value, now + 1


@step
def issue(sm: SM, memory: Memory, work: Work, books: Books, index: int, slot: int, now: int) -> None:
    figures, scheduler, warp = sm.figures[0], sm.schedulers[index], sm.warps[slot]
    op, issued = work.ops[warp.op], warp.op
    count_issue(sm, books, warp.weight, now)
    book(sm, books, slot, State.NOT_SELECTED.value, now)
    book(sm, books, slot, State.SELECTED.value, now + 1)
    back_to_back = scheduler.last_warp == slot
    scheduler.dispatch_free = now + (op.reused_dispatch_cycles if back_to_back else op.dispatch_cycles)
    scheduler.last_warp, warp.last_issue = slot, now
    warp.fixed_until = now + op.stall_cycles
    if op.queue == Queue.NONE:
        sm.pipe_free[index, op.pipe] = now + op.pipe_cycles
    else:
        leaves = dispatch(sm, memory, work, books, index, slot, now)
        place = sm.queue_next[index, op.queue]
        sm.queue_ends[index, op.queue, place] = leaves
        sm.queue_next[index, op.queue] = (place + 1) % sm.queue_depths[op.queue]

    warp.at += 1
    if warp.at == warp.end:
        hold(warp, State.DRAIN.value, max(warp.fixed_until, warp.stores_sent) + int(figures.drain_cycles))
    else:
        warp.op, warp.weight = work.stream[warp.at].op, work.stream[warp.at].weight
        consult_scoreboard(sm, work, slot)
        if op.action == Action.SKIP or (op.action == Action.BRANCH and warp.op != issued + 1):
            hold(warp, State.BRANCH_RESOLVING.value, warp.fixed_until + int(figures.branch_cycles))
            warp.fetch_until = warp.held_until + int(figures.fetch_cycles)
    warp.settled = False
    warp.ready_at = latest_wait(warp)
    if op.action == Action.BARRIER and warp.at < warp.end:
        hold(warp, State.BARRIER.value, NEVER)
        sm.blocks[warp.block].waiting += 1
        open_barrier(sm, warp.block, now)


@step
def dispatch(sm: SM, memory: Memory, work: Work, books: Books, index: int, slot: int, now: int) -> int:
    """Hand an instruction to a unit whose latency varies. Returns when it leaves its queue."""
    figures, progress, scheduler, warp = sm.figures[0], sm.progress[0], sm.schedulers[index], sm.warps[slot]
    op, clocks, traffic = work.ops[warp.op], memory.clocks[0], books.spent[0]
    leaves, done, long = float(now), float(now), False
    if op.action == Action.SPECIAL:
        leaves = max(now, scheduler.special_free)
        scheduler.special_free = int(leaves) + op.pipe_cycles
        done = leaves + figures.sfu_latency_cycles
    elif op.action == Action.CONSTANT:
        leaves = progress.constant_free = max(now, progress.constant_free) + figures.parameter_cycles
        behind_loads = max(clocks.l1_free - leaves, 0.0) * figures.parameter_wait_share
        done = leaves + behind_loads + figures.constant_latency_cycles
    elif op.action == Action.SHUFFLE:
        leaves = pass_through_l1(memory, True, figures.shuffle_cycles, float(now), traffic)
        done = leaves + figures.shared_latency_cycles
    elif op.action == Action.BARRIER:
        leaves = progress.barrier_free = max(now, progress.barrier_free) + figures.barrier_arrival_cycles
        block = sm.blocks[warp.block]  # a warp has arrived only when its stores have gone before it
        block.arrived_at = max(block.arrived_at, int(leaves), warp.stores_sent)
    elif op.action == Action.FENCE:
        hold(warp, State.MEMBAR.value, max(now, warp.stores_done) + int(figures.fence_cycles))

    at = work.stream[warp.at].request
    if at == NONE and op.access != NONE:  # its predicate is false in every lane, but it still takes its turn
        long = op.queue == Queue.LOCAL_GLOBAL
        leaves = pass_through_l1(memory, not long, figures.idle_request_cycles, float(now), traffic)
        done = leaves + figures.shared_latency_cycles
    while at != NONE:
        request = work.requests[at]
        if request.space == Space.CONST:
            leaves = max(now, progress.constant_free) + request.wavefronts * figures.constant_cycles
            progress.constant_free = leaves
            complete = (
                leaves + figures.constant_latency_cycles + (request.wavefronts - 1) * figures.constant_replay_cycles
            )
        elif joins_last_store(memory, work, warp, at, now):
            leaves = complete = ride_along(memory, request, float(now), traffic)
        else:
            stack = int(figures.first_stack_line + slot * figures.stack_lines)
            leaves, complete = serve(memory, request, stack, float(now), traffic)
            long |= request.space != Space.SHARED
            if long and request.kind == Access.LOAD:  # a warp's loads come back in order, each through the banks
                complete = warp.loaded = max(complete, warp.loaded + request.wavefronts * figures.l1_return_cycles)
        if request.kind != Access.LOAD:
            warp.stores_sent, warp.stores_done = int(leaves), max(warp.stores_done, int(complete))
        # A store has no result. What may have to wait for it is whatever reuses its registers.
        done = max(done, leaves + figures.operand_read_cycles if op.action == Action.STORE else complete)
        at = at + 1 if request.continued else NONE
    if op.scoreboard != NONE:
        sm.scoreboard[slot, op.scoreboard] = math.ceil(done) if long else -math.ceil(done)
    for field in range(len(books.spent_fields)):
        books.traffic[progress.phase, field] += books.spent_fields[field] * warp.weight
        books.spent_fields[field] = 0
    return int(leaves)


@step
def joins_last_store(memory: Memory, work: Work, warp: Any, at: int, now: int) -> bool:
    """Two stores in a row to the same sectors, such as a struct's x and y, go to L2 as one."""
    request, last = work.requests[at], warp.open_store
    stores = request.kind == Access.STORE and request.space == Space.GLOBAL
    joins = stores and last != NONE and now <= warp.stores_sent and same_sectors(memory, request, work.requests[last])
    warp.open_store = at if stores and not joins else NONE
    return joins


@step
def consult_scoreboard(sm: SM, work: Work, slot: int) -> None:
    """Find when the results that the warp's next instruction reads will be there."""
    warp = sm.warps[slot]
    op = work.ops[warp.op]
    for wait in range(op.first_wait, op.last_wait):
        arrives = sm.scoreboard[slot, work.waits[wait]]
        warp.long_until = max(warp.long_until, arrives)
        warp.short_until = max(warp.short_until, -arrives)


@step
def hold(warp: Any, state: int, until: int) -> None:
    warp.held_by, warp.held_until = state, until
    warp.ready_at = latest_wait(warp)


@step
def latest_wait(warp: Any) -> int:
    return max(warp.fixed_until, warp.held_until, warp.fetch_until, warp.short_until, warp.long_until)


@step
def open_barrier(sm: SM, block: int, now: int) -> None:
    """Let a block's warps go, if all that have not ended are waiting."""
    if sm.blocks[block].waiting == 0 or sm.blocks[block].waiting < sm.blocks[block].warps:
        return
    sm.blocks[block].waiting = 0
    opens = int(max(now, sm.blocks[block].arrived_at) + sm.figures[0].barrier_latency_cycles)
    for slot in range(len(sm.warps)):
        warp = sm.warps[slot]
        if warp.resident and warp.block == block:
            hold(warp, State.BARRIER.value, opens)
            scheduler = sm.schedulers[slot % len(sm.schedulers)]
            scheduler.wake_at = min(scheduler.wake_at, opens)


# Blocks come and go.


@step
def start_block(sm: SM, work: Work, books: Books, now: int) -> None:
    figures, progress = sm.figures[0], sm.progress[0]
    wind_clocks(sm, books, 1.0, now)
    if progress.started == progress.steady_from or progress.started == progress.steady_until:
        progress.phase = 1 - progress.phase
    block = first_free_block(sm)
    warps = work.spans.shape[1]
    sm.blocks[block].warps, sm.blocks[block].free_at = warps, NEVER
    for rank in range(warps):
        slot = take_slot(sm, rank >= warps - warps % len(sm.schedulers))
        warp, index = sm.warps[slot], slot % len(sm.schedulers)
        warp.resident, warp.settled, warp.block, warp.age = True, False, block, progress.started
        warp.at, warp.end = work.spans[progress.started, rank, 0], work.spans[progress.started, rank, 1]
        warp.op, warp.weight, warp.open_store = work.stream[warp.at].op, work.stream[warp.at].weight, NONE
        warp.booked = now + int(rank * figures.warp_start_cycles)
        books.clocks[progress.phase].warp_cycles -= warp.booked - now  # it is not there yet
        warp.fetch_until = max(warp.booked + int(figures.first_fetch_cycles), int(figures.cold_fetch_cycles))
        book(sm, books, slot, State.NO_INSTRUCTION.value, warp.fetch_until)
        hold(warp, State.IMC_MISS.value, int(figures.cold_constant_cycles))
        scheduler = sm.schedulers[index]
        sm.by_age[index, scheduler.warps] = slot
        scheduler.warps += 1
        scheduler.wake_at = min(scheduler.wake_at, warp.ready_at)
    progress.resident += warps
    progress.started += 1
    progress.next_scheduler += warps % len(sm.schedulers) == 0  # or one scheduler would get every first warp
    # The chip hands out blocks at a steady rate; an SM that was full may catch up a little.
    turn = max(progress.start_allowed, now - figures.start_credit_cycles) + figures.block_start_cycles
    progress.start_allowed = turn
    plan_start(sm, work, now + int(warps * figures.warp_start_cycles))


@step
def plan_start(sm: SM, work: Work, earliest: int) -> None:
    progress = sm.progress[0]
    progress.start_at = NEVER
    if progress.started < len(work.spans):
        progress.start_at = max(earliest, int(progress.start_allowed), fits_at(sm, work.spans.shape[1]))


@step
def retire(sm: SM, work: Work, books: Books, index: int, place: int, now: int) -> None:
    """A warp ends."""
    progress, scheduler = sm.progress[0], sm.schedulers[index]
    warp = sm.warps[sm.by_age[index, place]]
    scheduler.warps -= 1
    for later in range(place, scheduler.warps):
        sm.by_age[index, later] = sm.by_age[index, later + 1]
    wind_clocks(sm, books, 1.0, now)
    progress.resident -= 1
    warp.resident = False
    block = sm.blocks[warp.block]
    block.warps -= 1
    open_barrier(sm, warp.block, now)
    progress.finished += block.warps == 0
    give_back(sm, index, warp.block, now)
    plan_start(sm, work, now if progress.start_at == NEVER else progress.start_at)


# Keeping the books.


@step
def book_waits(sm: SM, books: Books, slot: int) -> None:
    warp = sm.warps[slot]
    book(sm, books, slot, State.WAIT.value, warp.fixed_until)
    book(sm, books, slot, warp.held_by, warp.held_until)
    book(sm, books, slot, State.NO_INSTRUCTION.value, warp.fetch_until)
    book(sm, books, slot, State.SHORT_SCOREBOARD.value, warp.short_until)
    book(sm, books, slot, State.LONG_SCOREBOARD.value, warp.long_until)
    warp.settled, warp.state = True, State.NOT_SELECTED.value


@step
def book(sm: SM, books: Books, slot: int, state: int, until: int) -> None:
    """Give a state to the warp's cycles up to `until` that have none yet. So each gets exactly one."""
    warp, progress = sm.warps[slot], sm.progress[0]
    if until <= warp.booked:
        return
    books.cycles[progress.phase, warp.op, state] += (until - warp.booked) * warp.weight
    first, last = warp.booked - progress.timeline_from, until - progress.timeline_from
    for cycle in range(max(first, 0), min(last, books.timeline_states.shape[1])):
        books.timeline_states[slot, cycle] = state
        books.timeline_ops[slot, cycle] = warp.op
    warp.booked = until


@step
def count_issue(sm: SM, books: Books, weight: float, now: int) -> None:
    """A long run shows a stretch from its middle in place of its start."""
    progress = sm.progress[0]
    wind_clocks(sm, books, weight, now)
    progress.issued += 1
    if progress.issued == progress.timeline_after and now > books.timeline_states.shape[1]:
        progress.timeline_from = now
        books.timeline_states[:] = EMPTY_SLOT


@step
def wind_clocks(sm: SM, books: Books, weight: float, now: int) -> None:
    progress = sm.progress[0]
    elapsed, cycles = books.clocks[progress.phase], (now - progress.clocked) * weight
    elapsed.cycles += cycles
    elapsed.active_cycles += cycles * (progress.resident > 0)
    elapsed.warp_cycles += cycles * progress.resident
    progress.clocked = now
