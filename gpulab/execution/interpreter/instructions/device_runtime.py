"""The functions that the driver supplies to a kernel: printf, assert, malloc and free.

They are called like any other, so their arguments and result lie in the caller's stack frame.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from gpulab.execution.faults import Fault, and_others
from gpulab.execution.interpreter.access import peek
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.instructions import heap
from gpulab.execution.interpreter.instructions.loads_and_stores import stack_offsets, write_stack
from gpulab.execution.interpreter.instructions.printing import format_like_c
from gpulab.execution.interpreter.operations import Form, Operation, unsupported
from gpulab.execution.interpreter.values import S32, S64
from gpulab.launch.address_space import HEAP
from gpulab.launch.lanes import Value
from gpulab.limits import limits
from gpulab.ptx.program import Instruction, Symbol

MAX_STRING_BYTES = 4096
MAX_ARGUMENT_BYTES = 32 * 8


def _string(group: Group, lane: int, address: int) -> str:
    """One character a byte, as C counts widths."""
    return peek(group, lane, address, MAX_STRING_BYTES).partition(b"\0")[0].decode("latin-1")


def readable(text: str) -> str:
    return text.encode("latin-1").decode(errors="replace")


def limit_notice() -> str:
    return f"\n[printf stops here, after gpulab.limits.printf_bytes = {limits.printf_bytes:,}]\n"


def _print(group: Group, instruction: Instruction, templates: np.ndarray, buffers: np.ndarray) -> Value:
    execution, pieces, counts = group.batch.execution, [], np.zeros(group.count, S32)
    lanes = group.batch_lanes(group.active).tolist()
    template_at = cache(lambda address: _string(group, lanes[0], address))
    for place, (lane, template, buffer) in enumerate(zip(lanes, templates.tolist(), buffers.tolist(), strict=True)):
        if execution.output is None or execution.printed_bytes > limits.printf_bytes:
            break
        data = peek(group, lane, buffer, MAX_ARGUMENT_BYTES)
        text, counts[place] = format_like_c(template_at(template), data, lambda at, lane=lane: _string(group, lane, at))  # type: ignore[misc]
        pieces.append(text)
        execution.printed_bytes += len(text)
        if execution.printed_bytes > limits.printf_bytes:
            pieces.append(limit_notice())
    if pieces and execution.output is not None:
        execution.output(readable("".join(pieces)))
    return counts


def _fail_assertion(group: Group, instruction: Instruction, conditions: np.ndarray) -> None:
    condition = readable(_string(group, int(group.batch_lanes(group.active)[0]), int(conditions[0])))
    what = f"fails the assertion `{condition}`.{and_others(group.count, group.batch.is_whole_launch)}"
    raise group.error("assert", instruction.line, what, "Print the values in it to see why.")


def _heap(group: Group) -> tuple[np.ndarray, int]:
    """Its words, and its address."""
    allocation = group.batch.launch.variables.allocation(HEAP)
    return group.batch.contents[allocation].open(np.int64(0), S64)[0], allocation.base


def _allocate(group: Group, instruction: Instruction, sizes: np.ndarray) -> Value:
    words, base = _heap(group)
    offsets = (heap.allocate(words, size) for size in sizes.tolist())
    return np.array([0 if offset is None else base + offset for offset in offsets], S64)


def _free(group: Group, instruction: Instruction, addresses: np.ndarray) -> None:
    words, base = _heap(group)
    for lane, address in zip(group.batch_lanes(group.active).tolist(), addresses.tolist(), strict=True):
        if address and not heap.free(words, address - base):
            what = f"On line {instruction.line}, {group.batch.name_thread(lane)} frees memory that is not allocated."
            fix = "Free each pointer from a kernel's malloc or new once, by one thread, and write only inside blocks."
            group.batch.execution.on_fault(Fault("out_of_bounds", (instruction.line,), what, fix))


# Each with the number of leading 64-bit arguments that it reads.
SERVICES: dict[str, tuple[Callable[..., Value], int]] = {
    "vprintf": (_print, 2),
    "__assertfail": (_fail_assertion, 1),
    "malloc": (_allocate, 1),
    "free": (_free, 1),
}


def call_service(form: Form) -> Operation:
    name, *passed = (operand.name for operand in form.instruction.inputs if isinstance(operand, Symbol))
    if name not in SERVICES:
        raise unsupported(form.instruction, f"the function {name}, declared but not defined in this source")
    (service, count), offsets = SERVICES[name], [form.frame.offsets[symbol] for symbol in passed]

    def call(group: Group) -> None:
        places = (np.reshape(group.among_active(stack_offsets(group, offset)), -1) for offset in offsets[:count])
        results = service(group, form.instruction, *(group.batch.local.read(place, S64) for place in places))
        if results is not None and len(offsets) > count:
            spread = np.zeros(group.width, results.dtype)
            spread[slice(None) if group.active is None else group.active] = results
            write_stack(group, offsets[-1], spread)

    return Operation(call, (), (), True, 20)
