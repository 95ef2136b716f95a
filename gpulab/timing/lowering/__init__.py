"""From PTX to what the SM really runs. This imitates NVIDIA's assembler, so its register counts are estimates.

selection           fuses and expands PTX into machine instructions, by the tables in recipes
regions             predicates short branches and merges the trips of short loops (with counted_loops)
instruction_order   finds the order that takes the fewest registers, then moves loads ahead within a budget
allocation/         counts live values, sets that budget, and recomputes or spills what does not fit
stalls              writes the fixed latencies into the instructions
machine             packs the result for the simulator
costly              marks the instructions that have a cheaper form, for the advice on a profile
"""

import functools
import math

from gpulab.devices import Device
from gpulab.ptx.program import Entry, Function, Program, RegisterUse
from gpulab.timing.lowering import instruction_order, stalls
from gpulab.timing.lowering.allocation import budget
from gpulab.timing.lowering.allocation.liveness import Code, find_live_out
from gpulab.timing.lowering.allocation.recomputing import find_recipes, made_by, recompute
from gpulab.timing.lowering.allocation.spilling import spill
from gpulab.timing.lowering.costly import find_costly
from gpulab.timing.lowering.machine import Machine, pack
from gpulab.timing.lowering.regions import find_regions
from gpulab.timing.lowering.selection import Selection
from gpulab.timing.tables import NONE

__all__ = ["Machine", "lower"]


@functools.lru_cache(maxsize=128)
def lower(program: Program, entry: Entry, device: Device, cap: int | None, given: int | None) -> Machine:
    """`cap` is what the assembler plans for. `given` is what each thread then gets, if not just what it needs."""
    functions = [entry.function, *(each for each in program.reachable(entry.function) if each is not entry.function)]
    known = _ask_assembler(entry, device, cap)
    limit = known.registers if known else budget.register_limit(entry, device, cap)
    reserved = budget.RESERVED_REGISTERS + budget.CALL_REGISTERS * (len(functions) > 1)
    is_generous = budget.is_told_a_limit(entry, cap)
    plans = [_Plan(function, function is entry.function, is_generous) for function in functions]

    wanted = reserved + max(plan.demand.wanted for plan in plans)
    allowed = limit if known else min(limit, budget.step_for(wanted))
    is_strict = allowed <= budget.OCCUPANCY_STEPS[0]  # ptxas gives up full occupancy only if it must
    peaks = [reserved + plan.schedule(allowed - reserved, is_strict) for plan in plans]

    registers = given or (limit if known else min(max(peaks), limit))
    needed = limit + known.spill_bytes // 4 if known else max(peaks)
    if known and registers != limit:
        known = _with_other_registers(known, registers, entry, device)
        peaks[0] = peaks[0] if known else needed
    spill_words = _spill(plans, [peak - registers for peak in peaks], known)

    stack_bytes = sum(each.size_bytes for function in functions for each in function.variables if each.space == "local")
    machine = Machine(registers, needed, spill_words, -(-stack_bytes // 4), is_counted=known is not None)
    _finish(machine, [plan.code for plan in plans], entry, entry.source or program.source, device)
    return machine


def _ask_assembler(entry: Entry, device: Device, cap: int | None) -> RegisterUse | None:
    return entry.assembler(device.compute_capability, cap) if entry.assembler else None


def _with_other_registers(known: RegisterUse, registers: int, entry: Entry, device: Device) -> RegisterUse | None:
    """More registers hold what was spilled. With fewer, the assembler is asked again, if it goes so low."""
    if registers > known.registers:
        return RegisterUse(registers, max(known.spill_bytes - 4 * (registers - known.registers), 0))
    capped = _ask_assembler(entry, device, registers)
    return capped if capped and capped.registers <= registers else None


def _spill(plans: list["_Plan"], excesses: list[int], known: RegisterUse | None) -> int:
    """Returns the words of local memory. If the real assembler has told those, only what goes there is estimated."""
    if known is None:
        short = ((plan, excess) for plan, excess in zip(plans, excesses, strict=True) if excess > 0)
        return max((spill(plan.code, excess) for plan, excess in short), default=0)
    words = known.spill_bytes // 4
    return spill(plans[0].code, excesses[0] if excesses[0] > 0 else -(-words // 2), words) if words else 0


class _Plan:
    """A function in the order that takes the fewest registers, and its demand for them."""

    def __init__(self, function: Function, is_kernel: bool, is_generous: bool) -> None:
        selection = Selection(function, is_kernel)
        self.code = code = Code(function, find_regions(selection), selection.widths)
        self.facts = selection.facts
        find_live_out(code)
        self.needs = {region: instruction_order.dependences(region.ops, self.facts) for region in code.regions}
        for region, needs in self.needs.items():
            region.ops = instruction_order.least_pressure(region.ops, needs, region.live_out, code.widths)
        self.recipes = find_recipes(code)
        self.demand = budget.demand(code, made_by(self.recipes), is_generous)

    def schedule(self, room: int, is_strict: bool) -> int:
        """Reorder the code to make good use of `room` registers. Returns how many it takes, which may be more."""
        code, (needed, wanted, wanted_to_keep_all) = self.code, self.demand
        if self.recipes and wanted_to_keep_all > room:
            recompute(code, self.recipes, wanted_to_keep_all - room)
            self.needs = {region: instruction_order.dependences(region.ops, self.facts) for region in code.regions}
        for region, needs in self.needs.items():
            region.ops = instruction_order.hoist(region.ops, needs, region.live_out, code.widths, room, is_strict)
        return max(needed, min(room, max(wanted, int(code.pressures().max(initial=0)))))


def _finish(machine: Machine, codes: list[Code], entry: Entry, source: str, device: Device) -> None:
    for code in codes:
        for region in code.regions:
            loops_back = region.first >= min(code.function.blocks[region.last].successors, default=math.inf)
            stalls.balance_pipes(region.ops)
            stalls.protect_operands(region.ops, loops_back)
            region.ops = stalls.set_stalls(region.ops, device)
    pack(machine, codes, device)
    costly = find_costly([code.function for code in codes], entry, source)
    for at, op in enumerate(op for code in codes for region in code.regions for op in region.ops):
        if op.origin in costly and op.spill == NONE:
            machine.costly.setdefault(costly[op.origin], []).append(at)
