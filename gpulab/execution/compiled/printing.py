"""printf. Native code calls back into Python, which formats the text as the interpreter does.

The interpreter runs a batch of blocks in step, so all threads print one line before any prints the next. To give that
order, each text is kept with its place: the trip of each loop around the call, and then the call itself. In a function,
the place of its own call comes first.
"""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import replace

from gpulab.execution.compiled.values import Values
from gpulab.execution.interpreter.instructions.device_runtime import (
    MAX_ARGUMENT_BYTES,
    MAX_STRING_BYTES,
    limit_notice,
    readable,
)
from gpulab.execution.interpreter.instructions.printing import format_like_c
from gpulab.execution.interpreter.values import S64
from gpulab.limits import limits
from gpulab.ptx.program import BasicBlock, Function, Immediate, Instruction, Operand, Register, Symbol
from gpulab.ptx.value_flow import instructions_in

Callback = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.POINTER(ctypes.c_int64), ctypes.c_int32)
Place = tuple[int, tuple[int, ...], int, int]  # the batch, the trips and the call, the block, the thread


def is_printf(instruction: Instruction) -> bool:
    return instruction.opcode == "call" and instruction.inputs[0] == Symbol("vprintf")


def with_places(values: Values, functions: list[Function]) -> list[BasicBlock]:
    """The function's blocks. If any of `functions` prints, loops count their trips, and calls are given their place."""
    function = values.function
    if not any(is_printf(each) for other in functions for each in instructions_in(other.blocks)):
        return function.blocks
    blocks = [replace(block, instructions=list(block.instructions)) for block in function.blocks]
    for block in blocks:
        if not block.instructions or (call := block.instructions[-1]).opcode != "call":
            continue
        place: list[Operand] = []
        around = [loop for loop in function.loops if loop.first <= block.index <= loop.last]
        for outer, loop in zip([None, *around], around, strict=False):
            counter = Register(f"%trips{loop.first}")
            place += [Immediate(loop.first), counter]
            if counter.name not in values.types:
                values.types[counter.name] = S64
                _prepend(blocks[loop.first], "add", counter, counter, Immediate(1))
                if outer is not None:
                    _prepend(blocks[outer.first], "mov", counter, Immediate(0))
        block.instructions[-1] = replace(call, inputs=(*call.inputs, *place, Immediate(block.index)))
    return blocks


def _prepend(block: BasicBlock, opcode: str, output: Register, *inputs: Operand) -> None:
    block.instructions.insert(0, Instruction(opcode, ("s64",), (output,), inputs))


def note_place(call: Instruction, values: Values) -> str:
    words = [values.read(each, S64, call) for each in call.inputs[1:] if not isinstance(each, Symbol)]
    return f"NOTE_PLACE({', '.join(words)}); " if words else ""


def statement(call: Instruction, values: Values) -> str:
    template, arguments, *results = (
        values.layout.offsets[each.name] for each in call.inputs[1:] if isinstance(each, Symbol)
    )
    count = f"print(block, t, frame_end, AT(s64, frame + {template}), AT(s64, frame + {arguments}))"
    result = "".join(f"AT(s32, frame + {offset}) = count;" for offset in results)
    return f"{{ s32 count = {count}; if (count < 0) return FAULT; {result} }}"


class Printer:
    """Collects what the workers of one attempt print. Only the texts within limits.printf_bytes are kept."""

    def __init__(self, peek: Callable[..., int], blocks_per_batch: int, mute: Callable[[int], None]) -> None:
        """`mute` is told a block from which on nothing will be kept."""
        self._peek, self._blocks_per_batch, self._mute = peek, blocks_per_batch, mute
        self._texts: list[tuple[Place, str]] = []
        self._last: Place | None = None  # of the text that passes the limit
        self._lock = threading.Lock()
        self.size_bytes = 0

    def print(self, state: int, words: "ctypes._Pointer[ctypes.c_int64]", count: int) -> int:
        """How many arguments were used. An exception cannot pass through C, so -1 leaves it to the interpreter."""
        block, thread, template, arguments, *trips = words[:count]
        place = (block // self._blocks_per_batch, tuple(trips), block, thread)
        if self._last is not None and place > self._last:
            return 0

        def read(address: int, most_bytes: int) -> bytes:
            buffer = ctypes.create_string_buffer(most_bytes)
            size = self._peek(state, thread, address, buffer, most_bytes)
            return buffer.raw[:size]

        def string_at(address: int) -> str:
            return read(address, MAX_STRING_BYTES).partition(b"\0")[0].decode("latin-1")

        try:
            text, used = format_like_c(string_at(template), read(arguments, MAX_ARGUMENT_BYTES), string_at)
        except Exception:
            return -1
        with self._lock:
            self._texts += [(place, text)] if text else []
            self.size_bytes += len(text)
            if self.size_bytes > 2 * limits.printf_bytes:
                self._trim()
        return used

    def _trim(self) -> None:
        self._texts.sort()
        self.size_bytes = 0
        for number, (place, text) in enumerate(self._texts):
            self.size_bytes += len(text)
            if self.size_bytes > limits.printf_bytes:
                del self._texts[number + 1 :]
                self._last = place
                self._mute((place[0] + 1) * self._blocks_per_batch)
                break

    def text(self) -> str:
        self._trim()
        notice = limit_notice() if self.size_bytes > limits.printf_bytes else ""
        return readable("".join(text for _, text in self._texts) + notice)
