"""Loops that count in constant steps. Only those are unrolled, since only their number of trips is known on entry."""

from collections import Counter
from dataclasses import dataclass

from gpulab.compiler.program import Function, Instruction
from gpulab.timing.lowering.facts import register_in


@dataclass(frozen=True)
class Counting:
    control: set[Instruction]  # the counters' steps, the test and the branch, which several trips can share
    constant: bool  # the compiler knows the number of trips


def counting(function: Function, first: int, last: int) -> Counting | None:
    """How the blocks from `first` to `last` count their trips, if they are such a loop."""
    latch = function.blocks[last]
    if first not in latch.successors or not latch.instructions:
        return None
    body = [each for block in function.blocks[first : last + 1] for each in block.instructions]
    branch, written = body[-1], Counter(name for each in body for name in _results(each))
    steps = {_results(each)[0]: each for each in body if _is_step(each) and written[_results(each)[0]] == 1}
    test = next((each for each in body if branch.guard and branch.guard.name in _results(each)), None)
    changing = [name for name in _operands(test) if written[name]] if test else []
    if test is None or len(changing) != 1 or changing[0] not in steps:
        return None
    everything = (each for block in function.blocks for each in block.instructions)
    starts = (each for each in everything if changing[0] in _results(each) and each is not steps[changing[0]])
    return Counting({branch, test, *steps.values()}, _operands(test) == changing and not any(map(_operands, starts)))


def _is_step(instruction: Instruction) -> bool:
    whole = instruction.opcode in ("add", "sub") and instruction.modifiers[-1][0] in "su"
    return whole and _operands(instruction) == _results(instruction)


def _operands(instruction: Instruction) -> list[str]:
    return [name for operand in instruction.inputs if (name := register_in(operand))]


def _results(instruction: Instruction) -> list[str]:
    return [output.name for output in instruction.outputs]
