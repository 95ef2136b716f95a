"""Fixed latencies are handled by the assembler: each instruction says how long its warp must wait after it.

Those cycles are Nsight Compute's "wait". Latencies that vary, such as memory's, are left to the scoreboard.
"""

from gpulab.devices import WARP_SIZE, Device
from gpulab.timing.lowering.ops import KINDS, MEMORY_ACTIONS, Kind, Op, pipe_cycles
from gpulab.timing.tables import NONE, Action, Pipe

LONGEST_SPACING_CYCLES = 4  # a slower unit throttles the warp instead
UNITS = {"constant": "constant", "load_constant": "constant", "index": "index"}
SPACING_CYCLES: dict[object, int] = {"constant": 8, "index": 4}
REUSE_DISTANCE = 24  # instructions
SCOREBOARD_CYCLES = 2  # until the scoreboard knows that a result is pending


def balance_pipes(ops: list[Op]) -> None:
    """Additions and moves can use either integer pipe, so they go to the one with less to do."""
    load = {Pipe.INT: 0.0, Pipe.MULTIPLY: 0.0}
    for op in ops:
        kind = KINDS[op.kind]
        if kind.pipe == Pipe.FP32:
            load[Pipe.MULTIPLY] += 0.5  # its lanes are half of the FP32 ones
        elif kind.pipe in load and op.kind != "add":
            load[kind.pipe] += kind.passes
    for op in ops:
        if op.kind == "add":
            pipe = min(load, key=load.__getitem__)
            load[pipe] += 1
            op.kind = "imad" if pipe == Pipe.MULTIPLY else "int"


def protect_operands(ops: list[Op], loops_back: bool) -> None:
    """A store reads its registers only when it leaves its queue, so whatever reuses them must wait for that.

    A loop's next trip does. So does the code just after a spill, whose whole purpose was to free a register.
    """
    stores = [at for at, op in enumerate(ops) if KINDS[op.kind].action == Action.STORE]
    reuses = [(at, at + REUSE_DISTANCE) for at in stores if ops[at].spill != NONE and at + REUSE_DISTANCE < len(ops)]
    if loops_back and stores and stores[-1] < len(ops) - 1:
        reuses.append((stores[-1], len(ops) - 1))
    for store, reuse in reuses:
        ops[store].outputs = (f"operands{id(ops[store])}",)
        ops[reuse].inputs += ops[store].outputs


def set_stalls(ops: list[Op], device: Device) -> list[Op]:
    """The instructions that are really issued, each with the cycles until the next."""
    made: dict[str, tuple[int, Kind]] = {}
    unit_free: dict[object, int] = {}
    issued: list[Op] = []
    now = 0
    for op in ops:
        kind = KINDS[op.kind]
        if op.kind == "copy":
            sources = [made[name] for name in op.inputs if name in made]
            made |= dict.fromkeys(op.outputs, sources[0]) if sources else {}
            continue
        unit = UNITS.get(op.kind) or ("memory" if kind.action in (*MEMORY_ACTIONS, Action.SHUFFLE) else kind.pipe)
        earliest = max(now + KINDS[issued[-1].kind].least_stall_cycles if issued else 0, unit_free.get(unit, 0))
        for name in op.reads:
            if name in made:
                at, producer = made[name]
                earliest = max(
                    earliest, at + _latency(producer, kind, name == op.guard or producer is KINDS["test"], device)
                )
        if issued:
            issued[-1].stall_cycles = earliest - now
        now = earliest
        unit_free[unit] = now + _spacing(kind, unit, device)
        made |= dict.fromkeys(op.outputs, (now, kind))
        op.stall_cycles = kind.least_stall_cycles
        issued.append(op)
    if issued:  # what follows cannot know what is still on its way
        pending = (at + _latency(kind, kind, False, device) - now for at, kind in made.values())
        issued[-1].stall_cycles = max(issued[-1].stall_cycles, *pending, 1)
    return issued


def _latency(producer: Kind, consumer: Kind, as_guard: bool, device: Device) -> int:
    if producer.variable_latency:
        return SCOREBOARD_CYCLES
    if as_guard:
        return device.predicate_latency_cycles
    if producer.pipe == Pipe.TENSOR:
        return device.mma_latency_cycles
    if producer.pipe == Pipe.FP64:
        return max(device.fp64_latency_cycles, pipe_cycles(producer, device))
    same_pipe = consumer.pipe == producer.pipe or {consumer.pipe, producer.pipe} == {Pipe.FP32, Pipe.MULTIPLY}
    latency = device.alu_latency_cycles + device.half_extra_cycles * producer.is_half
    return latency + (0 if same_pipe else producer.passes)


def _spacing(kind: Kind, unit: object, device: Device) -> int:
    if unit in SPACING_CYCLES:
        return SPACING_CYCLES[unit]
    if unit == "memory":
        return min(WARP_SIZE * device.schedulers_per_sm // device.load_store_lanes, LONGEST_SPACING_CYCLES)
    return 1 if unit == Pipe.FREE else min(pipe_cycles(kind, device), LONGEST_SPACING_CYCLES)
