"""The inputs that decide a launch's branches and addresses. Launches that agree in them do the same work."""

from functools import lru_cache
from typing import NamedTuple

from gpulab.execution.compiled.origins import Accesses, allocation_of
from gpulab.execution.interpreter.decode import is_aliased
from gpulab.launch import Allocation, Launch
from gpulab.ptx.program import Entry, Instruction, Program, Symbol
from gpulab.ptx.slicing import steering_instructions, touches_memory
from gpulab.ptx.value_flow import bare, space_of


class SteeringInputs(NamedTuple):
    parameters: tuple[bytes, ...]
    arrays: list[Allocation]


def steering_inputs(launch: Launch) -> SteeringInputs:
    numbers, loads = _steering_reads(launch.program, launch.entry, is_aliased(launch))
    arrays: list[Allocation | None] = []
    if loads:
        accesses = Accesses(launch)
        for instruction, access in accesses.in_global_memory():
            if instruction not in loads or access.verb == "writes":
                continue
            if isinstance(access.array, int):
                arrays.append(allocation_of(launch, accesses.origins[access.array]))
            else:
                arrays += launch.memory.allocations
    return SteeringInputs(tuple(launch.parameters[each] for each in numbers), list(filter(None, dict.fromkeys(arrays))))


@lru_cache(maxsize=256)
def _steering_reads(program: Program, entry: Entry, aliased: bool) -> tuple[list[int], set[Instruction]]:
    """The numbers of the parameters, and the accesses to memory."""
    steering = steering_instructions(program, entry, aliased=aliased)
    named = {base.name for each in steering for operand in each.inputs if isinstance(base := bare(operand), Symbol)}
    numbers = [number for number, variable in enumerate(entry.function.parameters) if variable.symbol in named]
    accesses = {each for each in steering if touches_memory(each)}
    return numbers, {each for each in accesses if each.opcode == "cp" or space_of(each) not in ("shared", "local")}
