"""Counts how often each warp runs each basic block of a kernel, in native code and without changing any array.

The kernel is cut down to the instructions that steer its branches. Each basic block gets a register that counts the
thread's visits, and a thread stores those as it ends. One core runs the blocks, so the counts never depend on timing.
"""

import ctypes
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import WARP_SIZE
from gpulab.execution.compiled import native
from gpulab.execution.compiled.arrays import Arrays, Usage
from gpulab.execution.compiled.origins import Accesses, allocation_of
from gpulab.execution.compiled.printing import is_printf
from gpulab.execution.compiled.source import translate
from gpulab.execution.compiled.values import NotCompiled
from gpulab.execution.interpreter.decode import is_aliased
from gpulab.execution.progress import ProgressBar
from gpulab.launch import Allocation, Launch, LazyArray
from gpulab.launch.address_space import AddressSpace, argument_address
from gpulab.limits import limits
from gpulab.ptx.program import (
    Address,
    Entry,
    Immediate,
    Instruction,
    Operand,
    Parameter,
    Program,
    Register,
    Symbol,
    Variable,
)
from gpulab.ptx.slicing import STEERING, branching_instructions, stores
from gpulab.ptx.value_flow import instructions_in

COUNTERS = Variable("gpulab_counters", "counters", "param", 8, 8)
COUNTERS_ADDRESS = argument_address(0xEFF)  # beyond any real argument
ROW_THREADS = 1040  # room for any block, and no power of two, or the rows would crowd one set of the cache
WORKING_REGISTERS = {"%row": "b32", "%thread": "b32", "%start": "b64", "%offset": "b64", "%place": "b64"}
FILLED_AT_A_TIME = 2**16  # elements of a LazyArray
LONGEST_SHARE = 4  # one thread may run this many times its share of a count's instructions
# What else a count costs, in instructions of one thread.
STEPS_A_COUNTER, STEPS_A_COPIED_BYTE, STEPS_A_COMPUTED_ELEMENT = 4, 2, 30


class Visits(NamedTuple):
    """[block, warp, basic block]: how often a warp's busiest lane ran that code, and how often all its lanes did."""

    most: NDArray[np.float32]
    total: NDArray[np.float32]


class Counter:
    """Counts one launch. Nothing is built or copied before `count`."""

    def __init__(self, launch: Launch) -> None:
        program, entry = _counting_kernel(launch.program, launch.entry, is_aliased(launch))
        self.code = entry.function.blocks
        self._of_threads = np.zeros((len(self.code), ROW_THREADS), np.uint32)
        counters = Allocation(COUNTERS.name, COUNTERS_ADDRESS, self._of_threads.reshape(-1).view(np.uint8))
        parameters = (*launch.parameters, COUNTERS_ADDRESS.to_bytes(8, "little"))
        memory = AddressSpace([*launch.memory.allocations, counters])
        self._launch = replace(launch, program=program, entry=entry, parameters=parameters, memory=memory)
        accesses = Accesses(self._launch)
        self.arrays: dict[Allocation, bool] = {}  # those that the branches depend on, and whether each is written
        for _, access in accesses.in_global_memory():
            slot = access.array
            reached = [allocation_of(self._launch, accesses.origins[slot])] if isinstance(slot, int) else None
            for each in filter(None, reached or memory.allocations):
                self.arrays[each] = self.arrays.get(each, False) or (access.verb != "reads" and each.writable)
        self.arrays.pop(counters, None)
        self._counters = counters

    @property
    def block_steps(self) -> int:
        """What each block costs apart from its own instructions."""
        return self._launch.block_warps * WARP_SIZE * len(self.code) * STEPS_A_COUNTER

    @property
    def preparing_steps(self) -> float:
        """What it costs to make the LazyArrays real, and to copy the arrays that are written."""
        made = [each.data for each, is_written in self.arrays.items() if is_written or isinstance(each.data, LazyArray)]
        if sum(each.nbytes for each in made) > limits.memory_bytes:
            raise NotCompiled(f"its arrays would take more than gpulab.limits.memory_bytes ({limits.memory_bytes:,})")
        computed = sum(each.size for each in made if isinstance(each, LazyArray) and callable(each.fill))
        return STEPS_A_COPIED_BYTE * sum(each.nbytes for each in made) + STEPS_A_COMPUTED_ELEMENT * computed

    def count(self, blocks: NDArray[np.int64], most_steps: float) -> Visits:
        """The visits of as many of these blocks, in this order, as `most_steps` allow. Raises NotCompiled."""
        native.require_features()
        source = translate(self._launch, "counting")
        library = native.load(source.text, f"a counter for {self._launch.entry.name}")
        if library is None:
            raise NotCompiled("native code cannot be built or loaded here")
        private = [_private(each, is_written) for each, is_written in self.arrays.items()]
        launch = replace(self._launch, memory=AddressSpace([*private, self._counters]))
        arrays, most_steps = Arrays(launch, Usage(source), 1), int(min(most_steps, 2**60))
        longest = int(min(limits.steps, LONGEST_SHARE * most_steps // launch.block_threads))
        control = np.array([0, launch.block_count, longest, most_steps, 0], np.int64)
        parameters = native.parameter_bytes(launch)
        (own,), (scratch,) = native.structs(library, launch, arrays, control, parameters, ctypes.c_void_p())
        of_warps = np.empty((len(blocks), launch.block_warps, len(self.code), 2), np.float32)
        places = (each.ctypes.data for each in (blocks, self._of_threads, of_warps))
        tally = np.array([*places, len(blocks), len(self.code), ROW_THREADS, most_steps], np.int64)
        pool = ThreadPoolExecutor(1, "gpulab")
        try:
            worker = pool.submit(library.count, *(ctypes.c_void_p(each.ctypes.data) for each in (own, scratch, tally)))
            with ProgressBar(f"Counting the work of {launch.entry.name}", launch) as progress:
                while wait([worker], native.LOOK_SECONDS).not_done:
                    progress(max(int(own[native.BLOCKS_DONE]) / len(blocks), 1 - int(tally[-1]) / most_steps))
        finally:
            control[native.STEP_LIMIT] = -1
            native.wait_for(pool)
        if (reason := native.REASONS[worker.result()]) not in ("", native.ENDLESS):
            raise NotCompiled(reason)
        done = of_warps[: own[native.BLOCKS_DONE]]
        return Visits(done[..., 0], done[..., 1])


def _private(allocation: Allocation, is_written: bool) -> Allocation:
    """With real bytes, which are a copy if they will change."""
    data = allocation.data
    if isinstance(data, LazyArray):
        data = _all_elements(data).view(np.uint8)
    elif is_written:
        data = data.copy()
    else:
        return allocation
    return Allocation(allocation.name, allocation.base, data, allocation.space, size_bytes=allocation.size_bytes)


def _all_elements(array: LazyArray) -> np.ndarray:
    elements = np.zeros(array.size, array.dtype)  # the system gives it memory only where it is written
    if callable(array.fill):
        for start in range(0, array.size, FILLED_AT_A_TIME):
            end = min(start + FILLED_AT_A_TIME, array.size)
            elements[start:end] = array._elements(np.arange(start, end))
    elif any((element := array._elements(np.zeros(1, np.int64))).tobytes()):
        elements[:] = element
    return elements


@lru_cache(maxsize=64)
def _counting_kernel(program: Program, entry: Entry, aliased: bool) -> tuple[Program, Entry]:
    """It has one more parameter: where the counters go."""
    function = entry.function
    names = [Register(f"%visits{block.index}") for block in function.blocks]
    kept = _kept(program, entry, aliased)
    blocks = []
    for block, name in zip(function.blocks, names, strict=True):
        code = [_make("mov.s32", each, Immediate(0)) for each in names if block.index == 0]
        code.append(_make("add.s32", name, name, Immediate(1)))
        for instruction in filter(kept.__contains__, block.instructions):
            code += _store_counters(names) if instruction.opcode in ("ret", "exit") else []
            code.append(instruction)
        if not block.successors and code[-1].opcode not in ("ret", "exit"):
            code += _store_counters(names)
        blocks.append(replace(block, instructions=code))
    registers = function.registers | WORKING_REGISTERS | {each.name: "b32" for each in names}
    counting = replace(function, blocks=blocks, registers=registers, parameters=[*function.parameters, COUNTERS])
    added = Parameter(COUNTERS.name, "unsigned*", True, None)
    entry = replace(entry, function=counting, parameters=[*entry.parameters, added])
    return replace(program, kernels=[entry], functions=program.functions | {function.symbol: counting}), entry


def _kept(program: Program, entry: Entry, aliased: bool) -> set[Instruction]:
    code = instructions_in(entry.function.blocks)
    if len(program.reachable(entry.function)) > 1:  # its functions run whole, so they may need anything
        return {each for each in code if not is_printf(each)}
    needed = set(branching_instructions(program, entry, aliased=aliased))
    exchanges = any(map(stores, needed))  # if not, no thread can tell whether the others wait at a barrier
    needed |= {
        each for each in code if each.opcode in STEERING and (exchanges or each.opcode not in ("bar", "barrier"))
    }
    return {each for each in needed if not is_printf(each)}


def _make(spelling: str, output: Register, *inputs: Operand) -> Instruction:
    opcode, *modifiers = spelling.split(".")
    return Instruction(opcode, tuple(modifiers), (output,), inputs)


def _store_counters(counters: list[Register]) -> list[Instruction]:
    row, thread, start, offset, place = map(Register, WORKING_REGISTERS)
    return [
        _make("mad.lo.s32", row, Register("%tid.z"), Register("%ntid.y"), Register("%tid.y")),
        _make("mad.lo.s32", thread, row, Register("%ntid.x"), Register("%tid.x")),
        _make("ld.param.u64", start, Address(Symbol(COUNTERS.symbol))),
        _make("mul.wide.u32", offset, thread, Immediate(4)),
        _make("add.s64", place, start, offset),
        *(
            Instruction("st", ("global", "u32"), (), (Address(place, 4 * ROW_THREADS * number), counter))
            for number, counter in enumerate(counters)
        ),
    ]
