"""The types and helpers with which the instruction tables are written.

A value is a NumPy array with one element a lane, or a NumPy scalar when all lanes agree. No value is ever changed
in place, so registers may share one. An operation states the types it wants and gives; the decoder reinterprets,
extends or truncates registers to suit, which leaves most rows as bare as `operator.add`.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpulab.errors import Unsupported
from gpulab.launch.lanes import Value
from gpulab.launch.layout import FrameLayout
from gpulab.ptx.program import Instruction, Operand
from gpulab.ptx.value_flow import spelling

PRED, F32, F64 = np.dtype(bool), np.dtype("f4"), np.dtype("f8")
SIGNED = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
S16, S32, S64, U32, U64 = SIGNED[2], SIGNED[4], SIGNED[8], UNSIGNED[4], UNSIGNED[8]

# Floats narrower than 32 bits, and pairs of anything, travel as their bits.
DTYPES: dict[str, np.dtype] = {
    "pred": PRED,
    "f32": F32,
    "f64": F64,
    **{f"s{8 * size}": dtype for size, dtype in SIGNED.items()},
    **{f"{kind}{8 * size}": dtype for size, dtype in UNSIGNED.items() for kind in "ub"},
    **dict.fromkeys(("f16", "bf16", "e4m3x2", "e5m2x2"), S16),
    **dict.fromkeys(("f16x2", "bf16x2", "tf32", "s16x2", "u16x2"), S32),
}


@dataclass(frozen=True)
class Sync:
    """Whom an operation's lanes must wait for. The numbers are places among its inputs."""

    scope: str  # "warp", "block", or "none" for one that only needs to see whole warps
    members: int | None = None  # a warp's member mask, or a barrier's thread count; None for everyone


@dataclass(frozen=True, eq=False, slots=True)
class Site:
    """One access that an instruction makes."""

    instruction: Instruction
    space: str | None  # None for a generic pointer
    offset: int
    size: int
    verb: str  # "reads", "writes" or "updates"


@dataclass(frozen=True)
class Operation:
    """`function` maps values of the `inputs` types to one value, or to a sequence for several `outputs`."""

    function: Callable[..., Value]
    inputs: tuple[np.dtype | None, ...]  # None for an operand that the function is not given
    outputs: tuple[np.dtype, ...]
    with_group: bool = False  # the function's first argument is the group of lanes that runs it
    cost: int = 1  # about how many NumPy calls it makes
    sync: Sync | None = None


@dataclass(frozen=True)
class Form:
    """An instruction, and what the decoder knows about its surroundings."""

    instruction: Instruction
    held: Callable[[Operand], np.dtype | None]  # the type in which a register is kept
    frame: FrameLayout
    result_used: bool = True
    computed: bool = True  # if not, a memory instruction only shows its addresses

    @cached_property
    def types(self) -> list[str]:
        return [modifier for modifier in self.instruction.modifiers if modifier in DTYPES]

    @property
    def type(self) -> str:
        if not self.types:
            raise unsupported(self.instruction)
        return self.types[-1]

    @property
    def dtype(self) -> np.dtype:
        return DTYPES[self.type]

    @property
    def signless(self) -> np.dtype:
        """The type to use where the sign makes no difference: the one integer registers are kept in."""
        return SIGNED[self.dtype.itemsize] if self.dtype.kind == "u" else self.dtype

    @property
    def is_float(self) -> bool:
        return "f" in self.type

    def has(self, *modifiers: str) -> bool:
        return self.choice(modifiers) is not None

    def choice(self, options: Container[str], default: str | None = None) -> Any:
        """The instruction's first modifier that is among `options`."""
        return next((modifier for modifier in self.instruction.modifiers if modifier in options), default)

    def as_held(self, operand: Operand) -> np.dtype:
        """For an instruction that only moves bits: the operand's own type if it is as wide, so nothing is converted."""
        held = self.held(operand)
        return held if held is not None and held.itemsize == self.dtype.itemsize else self.dtype

    def on(self, dtype: np.dtype, function: Callable[..., Value], cost: int = 1) -> Operation:
        """An operation whose inputs and one output are all of one type."""
        return Operation(function, (dtype,) * len(self.instruction.inputs), (dtype,), cost=cost)


Row = Callable[[Form], Operation]

FEATURES = {
    **dict.fromkeys(("tex", "tld4", "txq"), "textures"),
    **dict.fromkeys(("suld", "sust", "sured", "suq"), "surfaces"),
    **dict.fromkeys(("mapa", "getctarank"), "thread block clusters"),
    "mbarrier": "asynchronous barriers (mbarrier)",
    "wgmma": "warpgroup matrix products (wgmma)",
    "alloca": "arrays whose size is known only at run time (alloca)",
    "stacksave": "arrays whose size is known only at run time (alloca)",
}


def unsupported(instruction: Instruction, feature: str | None = None) -> Unsupported:
    feature = feature or FEATURES.get(instruction.opcode) or f"the PTX instruction {spelling(instruction)}"
    return Unsupported(f"Line {instruction.line} uses {feature}, which gpulab cannot run. Rewrite the line without it.")


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    """Like np.where, but what is the same in all lanes stays a scalar."""
    if condition.ndim == 0:
        return if_true if condition else if_false
    return np.where(condition, if_true, if_false)


def lane_by_lane(function: Callable[..., Value], dtype: np.dtype) -> Callable[..., Value]:
    """A function of Python numbers as a function of values: slow, for what NumPy cannot do."""

    def mapped(*values: Value) -> Value:
        arrays = np.broadcast_arrays(*values)
        results = map(function, *(array.ravel().tolist() for array in arrays))
        return np.fromiter(results, dtype, arrays[0].size).reshape(arrays[0].shape)[()]

    return mapped


def pack(parts: Sequence[Value], dtype: np.dtype) -> Value:
    """Join equal parts into one integer, the first lowest."""
    bits, unsigned = 8 * dtype.itemsize // len(parts), UNSIGNED[dtype.itemsize // len(parts)]
    whole = dtype.type(0)
    for place, part in enumerate(parts):
        whole = whole | (part.astype(unsigned).astype(dtype) << (place * bits))
    return whole


def unpack(whole: Value, dtype: np.dtype) -> list[Value]:
    """Split an integer into parts of a narrower type, the lowest first."""
    return [(whole >> bit).astype(dtype) for bit in range(0, 8 * whole.itemsize, 8 * dtype.itemsize)]
