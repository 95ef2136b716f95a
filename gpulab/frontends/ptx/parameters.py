"""What a kernel's parameters are. PTX says little more than their sizes: a `.b64` may be a pointer, a long or a double.

So the type is taken from the declaration, or else from what the code does with the value, or else from the argument.
"""

import numbers
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpulab.ptx.program import Address, Function, Instruction, Parameter, Register, Symbol, Variable
from gpulab.ptx.value_flow import instructions_in

TYPELESS = ("ld", "st", "mov", "selp", "shfl", "call")  # these pass bits on, whatever type they are spelled with
BITS = "bits"  # a parameter that is declared as, say, "32 bits" takes its type from the argument


def parameters_of(function: Function, header: str) -> list[Parameter]:
    """They are called param_0, param_1 and so on, unless the PTX has better names."""
    code = instructions_in(function.blocks)
    parameters = []
    for variable in function.parameters:
        name, size = variable.symbol.removeprefix(f"{function.symbol}_"), variable.size_bytes
        declaration = re.findall(rf"\.param([^,(]*)\s{re.escape(variable.symbol)}(?![\w$])\s*(\[?)", header)[0]
        kind = "pointer" if ".ptr" in declaration[0] else next(_uses(variable, code), "")
        if declaration[1] or size not in (1, 2, 4, 8):  # a struct
            parameters.append(Parameter(name, f"{size} bytes", pointer=False, dtype=None))
        elif kind == "pointer" and size == 8:
            parameters.append(Parameter(name, "pointer", pointer=True, dtype=None))
        elif size > 1 and (kind == "float" or re.search(r"\.f\d", declaration[0])):
            parameters.append(_number(name, np.dtype(f"f{size}")))
        elif kind == "integer" and size < 8:  # a pointer, too, is added to
            parameters.append(_number(name, np.dtype(f"i{size}")))
        else:
            parameters.append(Parameter(name, f"{8 * size} {BITS}", pointer=False, dtype=np.dtype(f"i{size}")))
    return parameters


def suited_to(parameter: Parameter, argument: object) -> Parameter:
    """The parameter with the type that this argument asks for, where the PTX allows that."""
    if parameter.dtype is None or parameter.dtype.kind == "f":
        return parameter
    size, is_open = parameter.dtype.itemsize, parameter.declared.endswith(BITS)
    if isinstance(argument, np.ndarray) and argument.ndim == 0:
        argument = argument[()]
    if isinstance(argument, numbers.Integral | np.bool_):
        is_unsigned = int(argument) > np.iinfo(parameter.dtype).max
        return _number(parameter.name, np.dtype(f"u{size}")) if is_unsigned else parameter
    if isinstance(argument, numbers.Real):
        return _number(parameter.name, np.dtype(f"f{size}")) if is_open and size > 1 else parameter
    return replace(parameter, declared="pointer", pointer=True, dtype=None) if is_open and size == 8 else parameter


def _number(name: str, dtype: np.dtype) -> Parameter:
    return Parameter(name, dtype.name, pointer=False, dtype=dtype)


def _uses(parameter: Variable, code: list[Instruction]) -> Iterator[str]:
    """For each instruction that shows it, what the parameter is used as: a "pointer", a "float" or an "integer"."""
    holders: set[Register] = set()
    for instruction in code:
        addresses = [operand.base for operand in instruction.inputs if isinstance(operand, Address)]
        if Symbol(parameter.symbol) in addresses:
            holders.update(instruction.outputs)
        elif holders.intersection(addresses):
            yield "pointer"
        elif holders.intersection(instruction.inputs):
            kind = "".join(instruction.modifiers[-1:])
            if instruction.opcode == "mov":
                holders.update(instruction.outputs)
            elif instruction.opcode == "cvta":
                yield "pointer"
            elif instruction.opcode not in TYPELESS and re.fullmatch(r"[fsu]\d+", kind):
                yield "float" if kind[0] == "f" else "integer"
