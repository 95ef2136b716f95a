"""Operands as C expressions. Registers have the types that the interpreter gives them, and convert as they do there."""

import re

import numpy as np

from gpulab.execution.interpreter.conversions import Operands, constant
from gpulab.execution.interpreter.operations import Form
from gpulab.execution.interpreter.values import PRED, S32, S64, SIGNED, UNSIGNED
from gpulab.launch import Launch
from gpulab.launch.address_space import WINDOWS, parameter_address
from gpulab.launch.layout import frame_layout, shared_layout
from gpulab.ptx.program import Address, Function, Immediate, Instruction, Operand, Register, Symbol
from gpulab.ptx.value_flow import bare, space_of, spelling

# Special registers. Those of the first kind are the same for all threads of a block.
BLOCK_SPECIALS = {
    **{f"%ctaid.{axis}": f"block->index[{k}]" for k, axis in enumerate("xyz")},
    **{f"%ntid.{axis}": f"block->launch.block[{k}]" for k, axis in enumerate("xyz")},
    **{f"%nctaid.{axis}": f"block->launch.grid[{k}]" for k, axis in enumerate("xyz")},
    "%nwarpid": "64",
    "%smid": "(block->number % 132)",
    "%nsmid": "132",
    "%dynamic_smem_size": "block->launch.dynamic_shared_bytes",
    "%total_smem_size": "block->launch.total_shared_bytes",
}
SPECIALS = BLOCK_SPECIALS | {
    **{f"%tid.{axis}": f"me->index[{k}]" for k, axis in enumerate("xyz")},
    "%laneid": "(t & 31)",
    "%warpid": "(t >> 5)",
    "%lanemask_eq": "(1u << (t & 31))",
    "%lanemask_lt": "~(~0u << (t & 31))",
    "%lanemask_le": "~(~1u << (t & 31))",
    "%lanemask_ge": "(~0u << (t & 31))",
    "%lanemask_gt": "(~1u << (t & 31))",
}
# From one lane to its neighbour in x: see strides.py.
SPECIAL_STRIDES = dict.fromkeys([*BLOCK_SPECIALS, "%tid.y", "%tid.z", "%warpid"], 0) | {"%tid.x": 1, "%laneid": 1}


class NotCompiled(Exception):
    """The launch is left to the interpreter. The argument finishes the sentence "It is interpreted because ..."."""

    @classmethod
    def at(cls, instruction: Instruction, feature: str | None = None) -> "NotCompiled":
        return cls(f"line {instruction.line} uses {feature or spelling(instruction)}")


def c_type(dtype: np.dtype) -> str:
    return "bool" if dtype == PRED else f"{dtype.kind.replace('i', 's')}{8 * dtype.itemsize}"


def c_name(register: str) -> str:
    return "r_" + re.sub(r"[^A-Za-z0-9]", lambda match: f"_{ord(match[0]):x}_", register.removeprefix("%"))


def convert(value: str, source: np.dtype, target: np.dtype, *, signed: bool) -> str:
    """Keep the bits: drop the upper ones, or extend by sign or by zeros."""
    if source == target:
        return value
    if PRED in (source, target):
        return f"({c_type(target)})({value})"
    bits = (SIGNED if signed else UNSIGNED)[source.itemsize]
    value = f"BITS({c_type(bits)}, {value})" if source.kind == "f" else f"({c_type(bits)})({value})"
    if target.kind == "f":
        return f"BITS({c_type(target)}, ({c_type(SIGNED[target.itemsize])}){value})"
    return f"({c_type(target)}){value}"


class Values:
    """The registers and the stack frame of one function."""

    def __init__(self, launch: Launch, function: Function) -> None:
        self.launch, self.function = launch, function
        self.is_kernel = function is launch.entry.function
        self.layout = frame_layout(function, is_kernel=self.is_kernel)
        self.shared = shared_layout(launch.program, launch.entry)
        self.operands = Operands(function)
        self.types = self.operands.types

    def form(self, instruction: Instruction) -> Form:
        return Form(instruction, self.operands.held, self.layout)

    def declaration(self, register: str) -> str:
        return f"{c_type(self.types[register])} {c_name(register)}"

    def read(self, operand: Operand, dtype: np.dtype, instruction: Instruction) -> str:
        base, signed = bare(operand), dtype.kind == "i"
        if isinstance(base, Immediate):
            bits = UNSIGNED[dtype.itemsize]
            return convert(f"{int(constant(base.value, dtype).view(bits)):#x}ull", bits, dtype, signed=False)
        if isinstance(base, Symbol):
            is_generic = isinstance(operand, Address) and space_of(instruction) is None
            return convert(self._address(base, is_generic), S64, dtype, signed=signed)
        assert isinstance(base, Register)
        if base.name in self.types:
            return convert("!" * base.negated + c_name(base.name), self.types[base.name], dtype, signed=signed)
        if base.name not in SPECIALS:
            raise NotCompiled.at(instruction, f"the register {base.name}")
        return convert(f"(s32){SPECIALS[base.name]}", S32, dtype, signed=signed)

    def write(self, register: Register, dtype: np.dtype, value: str) -> str:
        if register.name not in self.types:  # the sink, "_"
            return ""
        value = convert(f"({c_type(dtype)})({value})", dtype, self.types[register.name], signed=dtype.kind == "i")
        return f"{c_name(register.name)} = {value};"

    def _address(self, symbol: Symbol, is_generic: bool) -> str:
        if symbol.name in self.layout.offsets:
            space, address = "local", f"frame_start + {self.layout.offsets[symbol.name]}"
        elif symbol.name in self.shared.offsets:
            space, address = "shared", str(self.shared.offsets[symbol.name])
        else:
            generic = global_address(self.launch, symbol.name)
            space = "const" if generic >= WINDOWS["const"] else "global"
            address = str(generic - WINDOWS[space])
        return f"({symbol.offset + WINDOWS[space] * is_generic}ll + {address})"


def global_address(launch: Launch, symbol: str) -> int:
    """The generic address of a variable in global or constant memory, a kernel's parameter or a function."""
    parameters = [variable.symbol for variable in launch.entry.function.parameters]
    if symbol in parameters:
        return parameter_address(parameters.index(symbol))
    return launch.variables.address(Symbol(symbol))
