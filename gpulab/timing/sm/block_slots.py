"""The room that an SM has for blocks, and where their warps go.

A block holds its block slot and its shared memory until its last warp ends. Each warp holds a slot and registers in
one scheduler, and gives them back when it ends. The next block starts when there is room for all of it.
"""

from gpulab.timing.jit import step
from gpulab.timing.sm.state import SM


@step
def fits_at(sm: SM, warps: int) -> int:
    """When a block fits: its warps go equally to every scheduler, and those left over to the first with room."""
    schedulers = len(sm.schedulers)
    each, left_over = warps // schedulers, warps % schedulers
    fits = sm.blocks[first_free_block(sm)].free_at
    for index in range(schedulers):
        sooner = 0
        for other in range(schedulers):
            sooner += sm.room_at[other, each] < sm.room_at[index, each]
        needed = each + (sooner < left_over)
        if needed:
            fits = max(fits, sm.room_at[index, needed - 1])
    return fits


@step
def first_free_block(sm: SM) -> int:
    first = 0
    for block in range(len(sm.blocks)):
        if sm.blocks[block].free_at < sm.blocks[first].free_at:
            first = block
    return first


@step
def take_slot(sm: SM, left_over: bool) -> int:
    """A block's warps go round the schedulers in turn. Those left over go where there are fewest."""
    progress, schedulers = sm.progress[0], len(sm.schedulers)
    chosen = progress.next_scheduler % schedulers
    for turn in range(schedulers):
        index = (progress.next_scheduler + turn) % schedulers
        if left_over and sm.schedulers[index].warps < sm.schedulers[chosen].warps:
            chosen = index
    progress.next_scheduler = chosen + 1
    for later in range(sm.room_at.shape[1] - 1):
        sm.room_at[chosen, later] = sm.room_at[chosen, later + 1]
    slot = chosen
    while sm.warps[slot].resident:
        slot += schedulers
    return slot


@step
def release_slot(sm: SM, index: int, block: int, now: int) -> None:
    """Make room, once a warp has left that scheduler and that block."""
    figures, free_slots = sm.figures[0], sm.room_at.shape[1] - 1 - sm.schedulers[index].warps
    sm.room_at[index, free_slots - 1] = now + int(figures.warp_refill_cycles)
    if sm.blocks[block].warps == 0:
        sm.blocks[block].free_at = now + int(figures.block_refill_cycles)
