"""The one table from opcodes to rows. Whatever is not in it is Unsupported."""

import numpy as np

from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.instructions.atomics import ATOMICS
from gpulab.execution.interpreter.instructions.collectives import COLLECTIVES
from gpulab.execution.interpreter.instructions.device_runtime import call_service
from gpulab.execution.interpreter.instructions.floats import FLOATS
from gpulab.execution.interpreter.instructions.integers import INTEGERS
from gpulab.execution.interpreter.instructions.loads_and_stores import TRANSFERS
from gpulab.execution.interpreter.instructions.math_library import LIBRARY
from gpulab.execution.interpreter.instructions.matrices import MATRICES
from gpulab.execution.interpreter.instructions.moves import MOVES
from gpulab.execution.interpreter.operations import Form, Operation, Probe, Row, unsupported
from gpulab.execution.interpreter.values import S64
from gpulab.launch.lanes import Value

# Hints to the hardware, which change no result.
HINTS = frozenset(
    ("nanosleep", "prefetch", "prefetchu", "pmevent", "discard", "applypriority", "setmaxnreg", "griddepcontrol")
)


def _trap(form: Form) -> Operation:
    def trap(group: Group) -> None:
        fix = "Either the line calls __trap(), or its behaviour is undefined, like a function that returns no value."
        raise group.error("trap", form.instruction.line, "reaches a trap.", fix)

    return Operation(trap, (), (), True)


def _watch(form: Form) -> Operation:
    held = form.held(form.instruction.inputs[0])

    def watch(group: Group, value: Value) -> None:
        values = np.broadcast_to(group.widened(value), group.batch.width)
        group.observer.assign(form.instruction, values, group.wide_mask)

    return Operation(watch, (S64 if held is None else held,), (), True)


ROWS: dict[str, Row] = {
    **INTEGERS,
    **MOVES,
    **LIBRARY,
    **TRANSFERS,
    **ATOMICS,
    **COLLECTIVES,
    **MATRICES,
    "call": call_service,
    "trap": _trap,
    "brkpt": _trap,
    "watch": _watch,
}


def operation_of(form: Form) -> Operation:
    if isinstance(form.instruction, Probe) and form.instruction.row:
        return form.instruction.row(form)
    opcode = form.instruction.opcode
    row = FLOATS[opcode] if opcode in FLOATS and form.is_float else ROWS.get(opcode)
    if row is None or form.has("b128"):
        raise unsupported(form.instruction)
    try:
        return row(form)
    except (KeyError, ValueError, IndexError, StopIteration) as error:  # modifiers or operands that the row lacks
        raise unsupported(form.instruction) from error
