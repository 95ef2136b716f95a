"""What decides how often a function's loops run: data, the block's place in the grid, or other blocks."""

from collections.abc import Iterable
from functools import lru_cache

from gpulab.ptx.program import BasicBlock, Function, Immediate, Instruction, Loop, Symbol
from gpulab.ptx.slicing import touches_memory
from gpulab.ptx.value_flow import bare, feeding, instructions_in, registers_in, sees_other_threads, space_of, writers

BLOCK_INDICES = frozenset(("%ctaid.x", "%ctaid.y", "%ctaid.z"))
THREAD_INDICES = frozenset(("%tid.x", "%tid.y", "%tid.z", "%laneid", "%warpid"))


@lru_cache(maxsize=256)
def _writers(function: Function) -> dict[str, list[Instruction]]:
    return writers(instructions_in(function.blocks))


def body_of(function: Function, loop: Loop) -> list[BasicBlock]:
    return function.blocks[loop.first : loop.last + 1]


def condition_of(block: BasicBlock) -> list[str]:
    """The registers that decide where a thread goes from the block."""
    endings = [each for each in block.instructions[-2:] if each.opcode in ("bra", "brx", "ret", "exit")]
    return registers_in(operand for each in endings for operand in (each.guard, *each.inputs))


def exit_conditions(function: Function, loop: Loop) -> list[str]:
    inside = set(range(loop.first, loop.last + 1))
    leaving = (each for each in body_of(function, loop) if len(inside.intersection(each.successors)) < 2)
    return [name for block in leaving for name in condition_of(block)]


def _reads(function: Function, registers: Iterable[str], specials: frozenset[str]) -> bool:
    sources = feeding(registers, _writers(function))
    return any(not specials.isdisjoint(registers_in(each.inputs)) for each in sources)


def depends_on_block(function: Function, registers: Iterable[str]) -> bool:
    return _reads(function, registers, BLOCK_INDICES)


def singles_out_blocks(function: Function, registers: Iterable[str]) -> bool:
    """Whether a test of the block's index chooses their value, as in `blockIdx.x == 777 ? many : few`."""
    choices = (each for each in feeding(registers, _writers(function)) if each.opcode == "selp")
    tests = feeding(registers_in(each.inputs[2] for each in choices), _writers(function), lambda each: False)
    exact = (each for each in tests if each.opcode != "setp" or each.modifiers[0] in ("eq", "ne"))
    return depends_on_block(function, (name for each in exact for name in registers_in(each.inputs)))


def depends_on_data(function: Function, registers: Iterable[str]) -> bool:
    """Whether they come from memory, other than from one place that all threads read."""
    parameters = {Symbol(each.symbol) for each in function.parameters}
    for source in feeding(registers, _writers(function)):
        if source.opcode == "ld" and space_of(source) == "param":
            if bare(source.inputs[0]) not in parameters:  # the result of a call
                return True
        elif touches_memory(source):
            is_plain = source.opcode != "atom" and space_of(source) in ("global", "const")
            if not is_plain or _reads(function, registers_in(source.inputs), BLOCK_INDICES | THREAD_INDICES):
                return True
    return False


def passes_data(function: Function) -> bool:
    """Whether it calls any function with an argument that comes from memory, or that points there."""
    code = instructions_in(function.blocks)
    passed = registers_in(each.inputs[1] for each in code if each.opcode == "st" and space_of(each) == "param")
    return depends_on_data(function, passed) or any(function.registers.get(name, "").endswith("64") for name in passed)


def changes_in(function: Function, loop: Loop, registers: Iterable[str]) -> bool:
    return not writers(instructions_in(body_of(function, loop))).keys().isdisjoint(registers)


@lru_cache(maxsize=1024)
def awaited(function: Function, loop: Loop) -> tuple[Instruction, ...]:
    """If the loop does nothing but watch global memory until another thread changes it, the accesses that watch."""
    body = instructions_in(body_of(function, loop))
    written_by = writers(body)
    polls = [each for each in feeding(exit_conditions(function, loop), written_by) if sees_other_threads(each)]
    others = [each for each in body if each not in polls]
    if any(touches_memory(each) or each.opcode in ("bar", "barrier", "call") for each in others):
        return ()
    for poll in polls:
        counts = poll.opcode == "atom" and poll.modifiers[-2] in ("add", "inc", "dec")
        moves = any(_feeds_itself(each, written_by) for each in feeding(registers_in(poll.inputs), written_by))
        if moves or (counts and poll.inputs[1] != Immediate(0)) or space_of(poll) not in ("global", None):
            return ()
    return tuple(polls)


def _feeds_itself(instruction: Instruction, written_by: dict[str, list[Instruction]]) -> bool:
    return instruction in feeding(registers_in(instruction.inputs), written_by)


def _counts_up(instruction: Instruction) -> bool:
    """An atomic that gives each caller the next number."""
    is_global = instruction.opcode == "atom" and space_of(instruction) in ("global", None)
    adds = is_global and instruction.modifiers[-2] in ("add", "inc") and "f" not in instruction.modifiers[-1]
    return adds and instruction.inputs[1] != Immediate(0)


def _in_loops(function: Function) -> set[Instruction]:
    return {each for loop in function.loops for each in instructions_in(body_of(function, loop))}


@lru_cache(maxsize=256)
def tickets(function: Function) -> frozenset[Instruction]:
    """The atomics with which blocks may learn the order in which they start or finish."""
    once = set() if work_queues(function) else set(filter(_counts_up, instructions_in(function.blocks)))
    once -= _in_loops(function)
    return frozenset(each for each in once if "inc" in each.modifiers or isinstance(each.inputs[1], Immediate))


def work_queues(function: Function) -> set[Instruction]:
    """The atomics with which threads may take one job after another."""
    read = {name for each in instructions_in(function.blocks) for name in registers_in(each.inputs)}
    return {each for each in _in_loops(function) if _counts_up(each) and read.intersection(registers_in(each.outputs))}
