"""From PTX to what the SM really runs. This imitates NVIDIA's assembler, so its register counts are estimates.

selection           fuses and expands PTX into machine instructions, by the tables in recipes
regions             predicates short branches and merges the trips of short loops (with counted_loops)
instruction_order   moves loads ahead of their uses, within a budget of registers
registers           counts live values, and spills those that do not fit
stalls              writes the fixed latencies into the instructions
machine             packs the result for the simulator
costly              marks the instructions that have a cheaper form, for the advice on a profile
"""

import functools
import math

from gpulab.devices import Device
from gpulab.devices.residency import register_room
from gpulab.ptx.program import Entry, Program
from gpulab.timing.lowering import instruction_order, stalls
from gpulab.timing.lowering.costly import find_costly
from gpulab.timing.lowering.machine import Machine, pack
from gpulab.timing.lowering.regions import find_regions
from gpulab.timing.lowering.registers import find_live_out, pressures, spill
from gpulab.timing.lowering.selection import Selection
from gpulab.timing.tables import NONE

__all__ = ["Machine", "lower"]

RESERVED_REGISTERS = 6  # the stack pointer, two that the hardware keeps, and those lost to pairing and to banks
CALL_REGISTERS = 12  # arguments, the return address and what the caller keeps
FEWEST_REGISTERS = 24  # ptxas raises a lower cap to this
PREFETCH_REGISTERS = 16  # once full occupancy is lost, ptxas takes these to start a long run of shared loads early
# Each of these counts is the most that leaves room for some number of warps, so ptxas uses them up.
OCCUPANCY_STEPS = (32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255)


@functools.lru_cache(maxsize=128)
def lower(program: Program, entry: Entry, device: Device, cap: int | None, given: int | None) -> Machine:
    """`cap` is what the assembler plans for. `given` is what each thread then gets, if not just what it needs."""
    functions = [entry.function, *(each for each in program.reachable(entry.function) if each is not entry.function)]
    reserved = RESERVED_REGISTERS + CALL_REGISTERS * (len(functions) > 1)
    selections = [Selection(function, function is entry.function) for function in functions]
    lowered = [(each.function, find_regions(each), each.widths) for each in selections]

    needs, least, limit = {}, 0, _register_limit(entry, device, cap)
    if known := entry.assembler and entry.assembler(device.compute_capability, cap):
        limit = known.registers
    for selection, (function, regions, widths) in zip(selections, lowered, strict=True):
        find_live_out(regions, function)
        for region in regions:
            needs[region] = instruction_order.dependences(region.ops, selection.facts)
            region.ops = instruction_order.least_pressure(
                region.ops, needs[region], region.live_out, widths, limit - reserved
            )
            least = max(least, reserved, *(reserved + live for live in pressures(region.ops, region.live_out, widths)))

    shared_loads = max(sum(op.kind == "load_shared" for op in region.ops) for region in needs)
    wanted = least + PREFETCH_REGISTERS * (least > OCCUPANCY_STEPS[0] and shared_loads >= PREFETCH_REGISTERS)
    budget = min(limit, next((step for step in OCCUPANCY_STEPS if step >= wanted), limit))
    room = budget - reserved
    strict = room <= OCCUPANCY_STEPS[0] - RESERVED_REGISTERS  # ptxas gives up full occupancy only if it must
    peaks = []
    for _, regions, widths in lowered:
        for region in regions:
            region.ops = instruction_order.hoist(region.ops, needs[region], region.live_out, widths, room, strict)
        live = (live for region in regions for live in pressures(region.ops, region.live_out, widths))
        peaks.append(min(reserved + max(live, default=0), max(budget, least)))

    if known:
        peaks = [min(peak, limit) for peak in peaks]
        peaks[0] = limit + known.spill_bytes // 4
    registers = min(max(peaks), limit) if given is None else given
    spill_words = 0
    for peak, (function, regions, widths) in zip(peaks, lowered, strict=True):
        if peak > registers:
            spill_words = max(spill_words, spill(regions, function, widths, peak - registers))
        for region in regions:
            stalls.balance_pipes(region.ops)
            stalls.protect_operands(
                region.ops, region.first >= min(function.blocks[region.last].successors, default=math.inf)
            )
            region.ops = stalls.set_stalls(region.ops, device)
    if known and given is None:
        spill_words = known.spill_bytes // 4
    stack_bytes = sum(each.size_bytes for function in functions for each in function.variables if each.space == "local")
    machine = pack(Machine(registers, max(peaks), spill_words, -(-stack_bytes // 4)), lowered, device)
    costly = find_costly(functions, entry, entry.source or program.source)
    for at, op in enumerate(op for _, regions, _ in lowered for region in regions for op in region.ops):
        if op.origin in costly and op.spill == NONE:
            machine.costly.setdefault(costly[op.origin], []).append(at)
    return machine


def _register_limit(entry: Entry, device: Device, cap: int | None) -> int:
    """__launch_bounds__ promises that blocks of some size fit, and overrides the cap."""
    if entry.max_threads:
        cap = register_room(device, entry.max_threads, entry.min_blocks_per_sm or 1)
    cap = entry.max_registers or cap
    most = device.max_registers_per_thread
    return most if cap is None else min(max(cap, FEWEST_REGISTERS), most)
