"""Where variables lie in a block's shared memory and in a function's stack frame."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from gpulab.ptx.program import Entry, Function, Program, Symbol, Variable
from gpulab.ptx.value_flow import bare, instructions_in

WIDEST_ACCESS_BYTES = 16


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def _place(variables: Iterable[Variable]) -> tuple[dict[str, int], int]:
    """Kernels count on reading an array of floats as float4, so each variable is aligned for all that it could hold."""
    offsets, end = {}, 0
    for variable in sorted(variables, key=lambda each: -math.gcd(each.size_bytes, WIDEST_ACCESS_BYTES)):
        widest_bytes = min(2 ** (variable.size_bytes // 2).bit_length(), WIDEST_ACCESS_BYTES)
        offsets[variable.symbol] = round_up(end, max(variable.align_bytes, widest_bytes))
        end = offsets[variable.symbol] + variable.size_bytes
    return offsets, end


@dataclass(frozen=True)
class SharedLayout:
    """The static arrays come first. Every `extern __shared__` array starts at `dynamic_start`."""

    variables: dict[str, Variable]
    offsets: dict[str, int]
    static_bytes: int
    dynamic_start: int


@lru_cache(maxsize=256)
def shared_layout(program: Program, entry: Entry) -> SharedLayout:
    functions = program.reachable(entry.function)
    instructions = (each for function in functions for each in instructions_in(function.blocks))
    operands = (bare(operand) for instruction in instructions for operand in instruction.inputs)
    mentioned = {operand.name for operand in operands if isinstance(operand, Symbol)}
    declared = [*program.variables.values(), *(variable for function in functions for variable in function.variables)]
    used = {v.symbol: v for v in declared if v.space == "shared" and v.symbol in mentioned}
    offsets, end = _place(variable for variable in used.values() if variable.size_bytes)
    dynamic = [variable for variable in used.values() if not variable.size_bytes]
    start = round_up(end, max([WIDEST_ACCESS_BYTES, *(variable.align_bytes for variable in dynamic)]))
    return SharedLayout(used, offsets | {variable.symbol: start for variable in dynamic}, end, start)


def static_shared_bytes(program: Program, entry: Entry) -> int:
    return shared_layout(program, entry).static_bytes


@dataclass(frozen=True)
class FrameLayout:
    """Local arrays, then what calls pass and return. A kernel's own parameters are not on the stack."""

    variables: dict[str, Variable]
    offsets: dict[str, int]
    size_bytes: int
    kernel_parameters: dict[str, int] | None  # symbol -> its number; None in a device function


def frame_layout(function: Function, *, is_kernel: bool) -> FrameLayout:
    variables = [variable for space in ("local", "param") for variable in function.variables if variable.space == space]
    if not is_kernel:
        variables += function.parameters + function.returns
    offsets, end = _place(variables)
    numbers = {variable.symbol: number for number, variable in enumerate(function.parameters)} if is_kernel else None
    return FrameLayout({v.symbol: v for v in variables}, offsets, round_up(end, WIDEST_ACCESS_BYTES), numbers)
