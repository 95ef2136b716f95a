"""The terms in which the instruction tables are written.

An operation states the types it wants and gives; the decoder reinterprets, extends or truncates registers to suit,
which leaves most rows as bare as `operator.add`.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpulab.errors import Unsupported
from gpulab.execution.interpreter.values import DTYPES, SIGNED
from gpulab.launch.lanes import Value
from gpulab.launch.layout import FrameLayout
from gpulab.ptx.program import Instruction, Operand
from gpulab.ptx.value_flow import spelling


@dataclass(frozen=True)
class Sync:
    """Whom an operation's lanes must wait for. The numbers are places among its inputs."""

    scope: str  # "warp", "block", "grid", or "none" for one that only needs to see whole warps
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


@dataclass(eq=False)
class Probe(Instruction):
    """An instruction that an observer has added to a kernel. It brings its own row."""

    row: Row | None = None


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
