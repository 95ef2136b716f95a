"""What a loop's code shows about when it ends. This is worked out once, when the function is decoded.

A loop is counted if it is left by comparing values that are built only from sums and products of its counters.
"""

from collections.abc import Callable

from gpulab.execution.interpreter.conversions import Operands
from gpulab.execution.interpreter.graph import ExitTest, LoopPlan, Node
from gpulab.execution.interpreter.instructions.collectives import COLLECTIVES
from gpulab.execution.interpreter.values import DTYPES
from gpulab.launch.clock import reads_clock
from gpulab.ptx.program import Function, Instruction, Loop
from gpulab.ptx.slicing import touches_memory
from gpulab.ptx.value_flow import (
    feeding,
    instructions_in,
    is_grid_barrier,
    registers_in,
    sees_other_threads,
    space_of,
    writers,
)

LINEAR = frozenset(("mov", "add", "sub", "mul", "mad", "fma", "shl", "neg", "cvt", "cvta", "or"))
PREDICATE_LOGIC = frozenset(("and", "or", "xor", "not", "mov"))


def _linear_registers(body: list[Instruction]) -> dict[str, bool]:
    written_by = writers(body)
    linear = {name: all(map(_is_linear, instructions)) for name, instructions in written_by.items()}
    # What is computed only from values that the loop never changes is as good as a constant.
    steady: set[str] = set()
    for instruction in body:
        pure = instruction.opcode not in ("ld", "atom", "shfl", "vote", "call") or space_of(instruction) == "param"
        if pure and all(name in steady or name not in written_by for name in registers_in(instruction.inputs)):
            steady.update(name for name in registers_in(instruction.outputs) if len(written_by[name]) == 1)
    linear |= dict.fromkeys(steady, True)
    changed = True
    while changed:
        spoiled = [each for each in body if not all(linear.get(name, True) for name in registers_in(each.inputs))]
        names = {name for each in spoiled for name in registers_in(each.outputs) if linear[name]}
        linear |= dict.fromkeys(names, False)
        changed = bool(names)
    return linear


def _is_linear(instruction: Instruction) -> bool:
    return instruction.opcode in LINEAR and "pred" not in instruction.modifiers and instruction.guard is None


def _looks_outside(instruction: Instruction) -> bool:
    return touches_memory(instruction) or instruction.opcode in ("ld", *COLLECTIVES) or reads_clock(instruction)


def plan_loop(
    function: Function,
    loop: Loop,
    nodes: list[Node],
    operands: Operands,
    computes: Callable[[Instruction], bool],
    communicates: bool,
) -> LoopPlan:
    blocks = function.blocks[loop.first : loop.last + 1]
    body = [instruction for instruction in instructions_in(blocks) if computes(instruction)]
    written_by, linear, inside = writers(body), _linear_registers(body), set(nodes)
    branches = [node for node in nodes if node.kind in ("branch", "switch") and node.instruction is not None]
    leaving = [node for node in branches if not inside.issuperset(node.successors)]

    def conditions(ending: list[Node]) -> list[str]:
        return registers_in(
            each for node in ending if node.instruction for each in (node.instruction.guard, *node.instruction.inputs)
        )

    deciding = feeding(conditions(leaving), written_by, lambda each: each.opcode in PREDICATE_LOGIC)
    comparisons = [each for each in deciding if each.opcode not in PREDICATE_LOGIC]
    tests = [test for each in comparisons if (test := _exit_test(each, linear, operands))]
    steering = feeding(conditions(leaving if tests else branches), written_by)
    everything = feeding(conditions(branches), written_by)
    calls = any(node.kind == "call" for node in nodes)
    waits_for_grid = not tests and any(map(is_grid_barrier, instructions_in(blocks)))
    endings = [node.instruction for node in leaving if node.instruction] or blocks[-1].instructions
    waits_for_clock = any(map(reads_clock, steering))
    return LoopPlan(
        loop,
        line=endings[-1].line if endings else 0,
        tests=tests,
        counted=bool(tests) and not waits_for_clock and sum(test.exact for test in tests) == len(comparisons),
        polls=any(map(sees_other_threads, steering)) or (calls and communicates and not tests) or waits_for_grid,
        polled=list(filter(sees_other_threads, steering)),
        self_contained=not calls and (not leaving or not any(map(_looks_outside, everything))),
        waits_for_grid=waits_for_grid,
        waits_for_clock=waits_for_clock,
        independent_lanes=not calls and all(node.kind != "sync" for node in nodes),
        branchless=len(branches) == len(leaving),
        exit=next((successor for node in leaving for successor in node.successors if successor not in inside), None),
        written=linear,
    )


def _exit_test(instruction: Instruction, linear: dict[str, bool], operands: Operands) -> ExitTest | None:
    if instruction.opcode != "setp" or instruction.modifiers[-1].startswith(("f16", "bf16")):
        return None
    # One side must count. The other may be a bound that is loaded anew on each trip: three trips will show if it moves.
    if not any(linear.get(name, False) for name in registers_in(instruction.inputs[:2])):
        return None
    dtype = DTYPES[instruction.modifiers[-1]]
    names = [
        operands.read(each, dtype if (held := operands.held(each)) is None else held, instruction, [])
        for each in instruction.inputs[:2]
    ]
    if any(name.startswith("temporary") for name in names):
        return None
    exact = all(linear.get(name, True) for name in registers_in(instruction.inputs[:2]))
    return ExitTest(names, dtype, instruction.modifiers[0] in ("eq", "ne", "equ", "neu"), exact)
