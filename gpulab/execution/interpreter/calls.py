"""Calls of device functions. Arguments and results are copied between the stack frames of caller and callee."""

import numpy as np

from gpulab.execution.interpreter.decode import Decoded
from gpulab.execution.interpreter.groups import Frame, Group
from gpulab.execution.interpreter.synchronization import instruction_at
from gpulab.limits import limits
from gpulab.ptx.program import Function, Symbol, Variable


def callees(group: Group, kernel: Decoded) -> list[tuple[Function, Group]]:
    """The group, split by the function that its lanes call."""
    callee = instruction_at(group).inputs[0]
    if isinstance(callee, Symbol):
        return [(kernel.program.functions[callee.name], group)]
    pointers, parts = group.registers[group.node.inputs[0]], []
    addresses = np.unique(group.among_active(pointers)).tolist()
    for address in addresses:
        part = group if address == addresses[-1] else group.split_off(*group.within(pointers == address))
        function = kernel.program.functions.get(group.batch.launch.variables.function_at(address) or "")
        if function is None:
            what = f"calls through a pointer, {address % 2**64:#x}, that leads to no device function."
            fix = "Take function pointers, and construct objects with virtual functions, in device code."
            raise part.error("out_of_bounds", instruction_at(part).line, what, fix)
        parts.append((function, part))
    return parts


def _passed(frame: Frame) -> list[str]:
    """The caller's variables for the call that made this frame: the arguments, then the results."""
    assert frame.call is not None and frame.call.instruction is not None
    return [operand.name for operand in frame.call.instruction.inputs[1:] if isinstance(operand, Symbol)]


def _copy(group: Group, variable: Variable, source: tuple[Frame, str], target: tuple[Frame, str]) -> None:
    start, end = (frame.stack_start + frame.code.layout.offsets[symbol] for frame, symbol in (source, target))
    sizes = (frame.code.layout.variables[symbol].size_bytes for frame, symbol in (source, target))
    size = min(variable.size_bytes, *sizes)
    rows, lanes = group.batch.local.rows, slice(None) if group.active is None else group.active
    rows[lanes, end : end + size] = rows[lanes, start : start + size]


def enter(group: Group, function: Function, kernel: Decoded, serial: int) -> None:
    caller, code = group.frame, kernel.code(function)
    start = caller.stack_start + caller.code.layout.size_bytes
    top, depth = start + code.layout.size_bytes, len(caller.path) // 2
    if depth >= limits.call_depth or top * group.batch.width > limits.memory_bytes:
        limit = "call_depth" if depth >= limits.call_depth else "memory_bytes"
        fix = f"Check that the recursion reaches its base case. If it must go deeper, raise gpulab.limits.{limit}."
        what = f"overflows its stack, {depth:,} calls deep in a recursion."
        raise group.error("stack_overflow", instruction_at(group).line, what, fix)
    group.batch.local.reserve(top)
    frame = Frame(code, start, (*caller.path, group.node.index, serial), caller, group.node, group.registers)
    for symbol, parameter in zip(_passed(frame), function.parameters, strict=False):
        _copy(group, parameter, (caller, symbol), (frame, parameter.symbol))
    group.frame, group.node, group.registers = frame, code.nodes[0], code.registers.copy()


def leave(group: Group) -> None:
    frame, function = group.frame, group.frame.code.function
    assert frame.caller is not None and frame.call is not None and frame.caller_registers is not None
    for symbol, result in zip(_passed(frame)[len(function.parameters) :], function.returns, strict=False):
        _copy(group, result, (frame, result.symbol), (frame.caller, symbol))
    group.frame, group.node, group.registers = frame.caller, frame.call.successors[0], frame.caller_registers.copy()
