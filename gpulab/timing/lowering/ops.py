"""Machine instructions, as far as timing cares: which unit, how long, and which registers."""

from dataclasses import dataclass

from gpulab.devices import WARP_SIZE, Device
from gpulab.ptx.program import Instruction
from gpulab.timing.tables import NONE, Access, Action, Pipe, Queue


@dataclass(eq=False, slots=True)
class Op:
    """Before recipes.expand its kind names a recipe; afterwards, a row of KINDS."""

    kind: str
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    block: int
    line: int
    guard: str | None = None
    instruction: Instruction | None = None
    origin: Instruction | None = None  # the PTX that it is, or is a part of
    trip: int = 0
    spill: int = NONE
    stall_cycles: int = 1
    access: Access = Access.LOAD
    merged_bytes: int = 0  # the width of an access that stands for its neighbours too

    @property
    def reads(self) -> tuple[str, ...]:
        return self.inputs if self.guard is None else (*self.inputs, self.guard)


@dataclass(frozen=True)
class Kind:
    pipe: Pipe = Pipe.FREE
    action: Action = Action.COMPUTE
    queue: Queue = Queue.NONE
    passes: int = 1  # through its pipe
    least_stall_cycles: int = 1
    is_half: bool = False
    flops: tuple[str, int] | None = None  # of each lane

    @property
    def variable_latency(self) -> bool:
        return self.queue != Queue.NONE


# The stalls are those that nvcc 13.0 encodes in the instructions' control bits.
KINDS = {
    "copy": Kind(),  # only renames a value: register allocation makes it vanish
    "scalar": Kind(),
    "fadd": Kind(Pipe.FP32, flops=("fp32", 1)),
    "fma": Kind(Pipe.FP32, flops=("fp32", 2)),
    "half": Kind(Pipe.FP32, is_half=True, flops=("fp16", 2)),
    "half_fma": Kind(Pipe.FP32, is_half=True, flops=("fp16", 4)),
    "int": Kind(Pipe.INT),
    "test": Kind(Pipe.INT),  # a comparison whose result is the next instruction's predicate
    "add": Kind(Pipe.INT),  # the scheduler moves it to "imad" when that pipe has less to do
    "imad": Kind(Pipe.MULTIPLY),
    "wide": Kind(Pipe.MULTIPLY, passes=2),
    "high": Kind(Pipe.MULTIPLY, passes=2),  # the upper half of a product
    "dadd": Kind(Pipe.FP64, flops=("fp64", 1)),
    "dfma": Kind(Pipe.FP64, flops=("fp64", 2)),
    "mma": Kind(Pipe.TENSOR, flops=("tensor", 128)),  # 16 x 8 x 16
    "sfu": Kind(action=Action.SPECIAL, queue=Queue.SPECIAL),
    "index": Kind(action=Action.CONSTANT, queue=Queue.MIO),  # of the thread
    "constant": Kind(action=Action.CONSTANT, queue=Queue.MIO),
    "clock": Kind(action=Action.CLOCK, least_stall_cycles=2),
    "shuffle": Kind(action=Action.SHUFFLE, queue=Queue.MIO),
    "load_shared": Kind(action=Action.LOAD, queue=Queue.MIO),
    "store_shared": Kind(action=Action.STORE, queue=Queue.MIO),
    "atomic_shared": Kind(action=Action.ATOMIC, queue=Queue.MIO),
    "load_constant": Kind(action=Action.LOAD, queue=Queue.MIO),
    "load": Kind(action=Action.LOAD, queue=Queue.LOCAL_GLOBAL),
    "store": Kind(action=Action.STORE, queue=Queue.LOCAL_GLOBAL),
    "atomic": Kind(action=Action.ATOMIC, queue=Queue.LOCAL_GLOBAL),
    "barrier": Kind(action=Action.BARRIER, queue=Queue.MIO, least_stall_cycles=6),
    "fence": Kind(action=Action.FENCE, queue=Queue.MIO),
    "branch": Kind(action=Action.BRANCH, least_stall_cycles=5),
    "skip": Kind(action=Action.SKIP, least_stall_cycles=5),  # jumps over a rarely needed slow path
    "converge": Kind(least_stall_cycles=5),
}
MEMORY_ACTIONS = (Action.LOAD, Action.STORE, Action.ATOMIC)
MMA_FMAS = 16 * 8 * 16


def pipe_cycles(kind: Kind, device: Device) -> int:
    """How long one warp occupies its scheduler's part of a unit."""
    per_cycle = {
        Pipe.FP32: device.fp32_lanes,
        Pipe.INT: device.int32_lanes,
        Pipe.MULTIPLY: min(device.int32_lanes, device.fp32_lanes),
        Pipe.FP64: device.fp64_lanes,
        Pipe.TENSOR: max(device.tensor_fmas_per_cycle, 1) * device.mma_efficiency * WARP_SIZE / MMA_FMAS,
        Pipe.FREE: device.sfu_lanes if kind.action == Action.SPECIAL else WARP_SIZE * device.schedulers_per_sm,
    }[kind.pipe]
    return kind.passes * max(round(WARP_SIZE * device.schedulers_per_sm / per_cycle), 1)
