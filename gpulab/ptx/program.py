"""A compiled program as plain data: functions, made of basic blocks, made of PTX instructions.

    @!%p1 ld.global.v2.f32 {%r1, %r2}, [%rd4+8];

has the opcode "ld", the modifiers ("global", "v2", "f32"), the guard Register("%p1", negated=True),
two registers as outputs, and Address(Register("%rd4"), 8) as its one input.
Instructions, blocks and functions compare by identity, so later stages can use them as keys.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Register:
    """A virtual register ("%r1") or a special one ("%tid.x")."""

    name: str
    negated: bool = False


@dataclass(frozen=True)
class Immediate:
    """A constant. A float written as its bits (0f3F800000) is held as the integer of those bits."""

    value: int | float


@dataclass(frozen=True)
class Symbol:
    """The name of a variable, a parameter or a function."""

    name: str
    offset: int = 0


@dataclass(frozen=True)
class Address:
    """[base + offset]"""

    base: Register | Symbol | Immediate
    offset: int = 0


Operand = Register | Immediate | Symbol | Address


@dataclass(eq=False)
class Instruction:
    """One PTX instruction. Vector operands are flattened, and a store's address is its first input.

    A branch has no operands: its targets are its block's successors. A call's first input is the callee.
    A call of the maths library is one instruction, with the opcode "math" and modifiers such as ("sin", "f32").
    """

    opcode: str
    modifiers: tuple[str, ...]
    outputs: tuple[Register, ...]
    inputs: tuple[Operand, ...]
    guard: Register | None = None
    line: int = 0  # in the user's source, also for code inlined from a header
    ptx_line: int = 0  # in Program.ptx; 0 for an instruction that gpulab added


@dataclass(eq=False)
class BasicBlock:
    """Straight-line code. Only its last instruction may branch, return, call a function or wait at a block barrier."""

    index: int  # its place in Function.blocks
    instructions: list[Instruction]
    successors: tuple[int, ...]  # after a guarded branch: (taken, not taken); after brx.idx: the table
    rolled: bool = False  # it heads a loop that must not be unrolled further (#pragma unroll 1)


@dataclass(frozen=True)
class Loop:
    """The blocks first..last of a function. Control enters at `first`."""

    first: int
    last: int


@dataclass(eq=False)
class Variable:
    """Named storage in one of PTX's state spaces."""

    symbol: str
    name: str  # as the source spells it
    space: str  # "global", "const", "shared", "local" or "param"
    size_bytes: int  # 0 for extern __shared__
    align_bytes: int
    dtype: np.dtype | None = None  # of one element, where known
    shape: tuple[int, ...] = ()
    initial: bytes = b""  # its first bytes; the rest are zero
    pointers: tuple[tuple[int, Symbol], ...] = ()  # (byte offset, the symbol whose address is stored there)


@dataclass(eq=False)
class Function:
    """Blocks are in loop-aware reverse post-order: always running the lowest one reconverges a warp."""

    symbol: str
    parameters: list[Variable]
    returns: list[Variable]
    registers: dict[str, str]  # name -> type, such as "b32" or "pred"
    variables: list[Variable]
    blocks: list[BasicBlock]
    loops: list[Loop] = field(default_factory=list)
    # clang unrolls larger loops than nvcc does unasked. These are the lines of those that the source asks both to
    # unroll, or None if the PTX is not clang's.
    unrolled_on_request: tuple[range, ...] | None = None


@dataclass(frozen=True)
class Parameter:
    """A kernel's parameter, as the source declares it."""

    name: str
    declared: str  # the C++ type, for messages
    pointer: bool
    dtype: np.dtype | None  # of the value, or of what a pointer points to; None for void*
    read_only: bool = False
    strided: bool = False  # the kernel knows the array's strides, so it gets the array itself and no contiguous copy

    @property
    def pointee(self) -> str:
        """The C++ type that a pointer points to."""
        return self.declared.removeprefix("const ").removeprefix("volatile ")[:-1]


@dataclass(frozen=True)
class RegisterUse:
    """What NVIDIA's assembler gave each thread of a kernel."""

    registers: int
    spill_bytes: int = 0  # of local memory


# Asked with a compute capability and a cap on registers. Where it answers None, gpulab makes its own estimate.
Assembler = Callable[[str, int | None], RegisterUse | None]


@dataclass(eq=False)
class Entry:
    """A kernel: a function that the host can launch."""

    name: str  # "reduce<float, 256>"
    function: Function
    parameters: list[Parameter]
    max_threads: int | None = None  # __launch_bounds__
    min_blocks_per_sm: int | None = None
    line: int = 0
    filename: str = ""
    source: str = ""  # the text that its lines refer to: the program's, or that of the header which defines it
    unset_reads: tuple[tuple[int, str], ...] = ()  # (line, name) of plain variables that are read but never set before
    wrong_formats: tuple[tuple[int, str, str], ...] = ()  # (line, what, fix) of printf calls
    language: str = "cuda"  # of its source, in whose terms a profile gives advice
    swapped_axes: tuple[tuple[int, str], ...] = ()  # (line, advice) where neighbouring threads index a slow axis
    requested_as: str | None = None  # the caller's own spelling of a template instance
    max_registers: int | None = None  # .maxnreg
    assembler: Assembler | None = None  # from a front end that knows the real counts
    caveats: tuple[str, ...] = ()  # sentences from its front end, on why the time of any launch is less sure
    caveat_factor: float = 1.25  # by which each of those may make the real time shorter or longer
    # As in Triton: the source has no threads, and its compiler spreads the work over them and manages shared memory.
    block_is_one_program: bool = False


@dataclass(eq=False)
class Program:
    """Everything that one source file holds for the device."""

    source: str
    ptx: str
    kernels: list[Entry]
    functions: dict[str, Function]  # by symbol, kernels too
    variables: dict[str, Variable]  # at file scope, by symbol
    warnings: tuple[str, ...] = ()  # the compiler's, of likely bugs such as a variable used before it is set

    def reachable(self, function: Function) -> list[Function]:
        """`function` and every function that it may call, directly or through a pointer."""
        found = [function]
        addressed = [symbol for variable in self.variables.values() for _, symbol in variable.pointers]
        for caller in found:  # it grows as we go
            code = [instruction for block in caller.blocks for instruction in block.instructions]
            named = [operand for instruction in code for operand in instruction.inputs if isinstance(operand, Symbol)]
            if any(each.opcode == "call" and isinstance(each.inputs[0], Register) for each in code):
                named += addressed
            callees = dict.fromkeys(self.functions[each.name] for each in named if each.name in self.functions)
            found += [callee for callee in callees if callee not in found]
        return found
