"""From a function's PTX instructions to nodes of closures. It is done once, and kept."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import numpy as np

from gpulab.execution.interpreter.batch import Execution
from gpulab.execution.interpreter.conversions import Operands
from gpulab.execution.interpreter.graph import Assignment, Code, LoopPlan, Node, assign_slots
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.instructions.collectives import COLLECTIVES
from gpulab.execution.interpreter.instructions.opcodes import HINTS, operation_of
from gpulab.execution.interpreter.loops.plans import plan_loop
from gpulab.execution.interpreter.observer import Observer
from gpulab.execution.interpreter.operations import Form, Operation
from gpulab.execution.interpreter.values import PRED, S32, S64
from gpulab.launch import Launch
from gpulab.launch.layout import frame_layout
from gpulab.ptx.program import BasicBlock, Entry, Function, Instruction, Loop, Program, Register, Symbol
from gpulab.ptx.slicing import STEERING, steering_instructions, touches_memory
from gpulab.ptx.value_flow import ANNOTATIONS, inputs_of, instructions_in, outputs_of, registers_in, sees_other_threads

ACCESS_WORK, CALL_WORK = 8, 20  # how many instructions a memory access and a call count as


@dataclass(eq=False)
class Decoded:
    """A kernel and the functions it calls, each decoded when first needed."""

    program: Program
    entry: Entry
    computed: frozenset[Instruction] | None  # None: all
    watching: bool  # whether it reports source lines and variables to the observer
    _codes: dict[Function, Code] = field(default_factory=dict)

    def code(self, function: Function) -> Code:
        if function not in self._codes:
            self._codes[function] = _Decoder(self, function).decode()
        return self._codes[function]

    @cached_property
    def functions(self) -> list[Function]:
        return self.program.reachable(self.entry.function)

    @cached_property
    def communicates(self) -> bool:
        """Whether any thread reads memory in a way that is meant to see what another has just written."""
        return any(sees_other_threads(each) for function in self.functions for each in instructions_in(function.blocks))

    @cached_property
    def waits(self) -> bool:
        """Whether a thread may wait in a loop for another."""
        nodes = (node for function in self.functions if self.communicates for node in self.code(function).nodes)
        return any(node.loop is not None and node.loop.polls for node in nodes)

    @cached_property
    def recurses(self) -> bool:
        return any(
            Symbol(function.symbol) in instruction.inputs or isinstance(instruction.inputs[0], Register)
            for function in self.functions[1:]
            for callee in self.program.reachable(function)
            for instruction in instructions_in(callee.blocks)
            if instruction.opcode == "call"
        )


@lru_cache(maxsize=256)
def decoded(program: Program, entry: Entry, *, values: bool, aliased: bool, watching: bool) -> Decoded:
    return Decoded(program, entry, None if values else steering_instructions(program, entry, aliased=aliased), watching)


def is_aliased(launch: Launch) -> bool:
    """Whether two of the kernel's pointers, or a pointer and a variable, lead to the same array."""
    pairs = zip(launch.entry.parameters, launch.parameters, strict=True)
    pointers = [int.from_bytes(data, "little") for parameter, data in pairs if parameter.pointer and any(data)]
    targets = [launch.memory.nearest(pointer) for pointer in pointers]
    return len(set(targets)) < len(targets) or not set(targets).isdisjoint(launch.variables.load(launch.program))


def decoded_for(execution: Execution, observer: Observer) -> Decoded:
    launch = execution.launch
    aliased = not execution.values and is_aliased(launch)
    return decoded(
        launch.program, launch.entry, values=execution.values, aliased=aliased, watching=observer.follows_source
    )


def _is_a_step(instruction: Instruction) -> bool:
    """Whether the source shows it. The optimiser moves mere arithmetic about, which would make the lines jump."""
    decides = instruction.opcode in STEERING and (instruction.opcode != "bra" or instruction.guard is not None)
    return decides or instruction.opcode in ("watch", "membar", *COLLECTIVES) or touches_memory(instruction)


def _reach(instruction: Instruction, group: Group) -> None:
    group.observer.reach(instruction, group.wide_mask)


class _Decoder:
    def __init__(self, kernel: Decoded, function: Function) -> None:
        self.kernel, self.function = kernel, function
        self.is_kernel = function is kernel.entry.function
        self.layout = frame_layout(function, is_kernel=self.is_kernel)
        self.operands = Operands(function)
        kept = [each for each in instructions_in(function.blocks) if each.opcode != "watch" or kernel.watching]
        self.read_somewhere = {name for each in kept for name in registers_in((*inputs_of(each), each.guard))}
        self.loops = {loop.first: loop for loop in sorted(function.loops, key=lambda loop: loop.last)}
        self.heads = [Node(block) for block in function.blocks]
        self.entrances = {first: Node(kind="enter_loop", successors=[self.heads[first]]) for first in self.loops}
        self.latches = {first: Node(kind="latch", successors=[self.heads[first]]) for first in self.loops}
        self.end = Node(kind="exit" if self.is_kernel else "return")
        self.nodes: list[Node] = []

    def decode(self) -> Code:
        for block in self.function.blocks:
            self.nodes += [self.entrances[block.index]] if block.index in self.loops else []
            self._block(block)
            closing = [first for first, loop in self.loops.items() if loop.last == block.index]
            self.nodes += [self.latches[first] for first in sorted(closing, reverse=True)]
        self.nodes.append(self.end)
        plans = [self._plan(loop) for loop in self.loops.values()]
        slots, registers = assign_slots(self.nodes, self.operands.constants, self.operands.zero)
        for plan in plans:
            plan.place(slots, registers)
        uncounted = (self.function.blocks[plan.loop.first : plan.loop.last + 1] for plan in plans if not plan.tests)
        lines = {each.line for blocks in uncounted for each in instructions_in(blocks) if each.opcode == "atom"}
        return Code(self.function, self.layout, self.nodes, registers, lines)

    def _plan(self, loop: Loop) -> LoopPlan:
        entrance, latch = self.entrances[loop.first], self.latches[loop.first]
        inside = self.nodes[self.nodes.index(entrance) + 1 : self.nodes.index(latch) + 1]
        plan = plan_loop(self.function, loop, inside, self.operands, self._computes, self.kernel.communicates)
        entrance.loop = latch.loop = plan
        latch.reads = [name for test in plan.tests for name in test.names]
        return plan

    def _computes(self, instruction: Instruction) -> bool:
        return self.kernel.computed is None or instruction in self.kernel.computed

    def _target(self, source: BasicBlock, index: int) -> Node:
        if (loop := self.loops.get(index)) is None:
            return self.heads[index]
        return (self.latches if loop.first <= source.index <= loop.last else self.entrances)[index]

    def _follow(self, node: Node | None = None) -> Node:
        """Go on in a new node."""
        node = node or Node()
        self.nodes[-1].successors.append(node)
        self.nodes.append(node)
        return node

    def _end_with(self, kind: str, instruction: Instruction, operand: Register, dtype: np.dtype) -> Node:
        node = self.nodes[-1]
        node.kind, node.instruction = kind, instruction
        node.reads = [self.operands.read(operand, dtype, instruction, node.assignments)]
        return node

    def _block(self, block: BasicBlock) -> None:
        self.nodes.append(self.heads[block.index])
        onward = [self._target(block, index) for index in block.successors]
        for instruction in block.instructions:
            self.nodes[-1].instructions += instruction.opcode not in ANNOTATIONS
            if self.kernel.watching and _is_a_step(instruction):
                self.nodes[-1].assignments.append(Assignment(partial(_reach, instruction), [], [], with_group=True))
            if instruction.opcode == "brx":
                assert isinstance(instruction.inputs[0], Register)
                self._end_with("switch", instruction, instruction.inputs[0], S32)
            elif instruction.opcode in ("bra", "ret", "exit"):
                onward = self._leave(instruction, onward)
            elif not self._is_idle(instruction):
                self._guarded(instruction)
        self.nodes[-1].successors += onward or [self.end]

    def _leave(self, instruction: Instruction, onward: list[Node]) -> list[Node]:
        if instruction.guard is not None:
            self._end_with("branch", instruction, instruction.guard, PRED)
        if instruction.opcode == "exit" and not self.is_kernel:
            source, stop = self.nodes[-1], self._follow(Node(kind="exit"))
            source.successors += onward
            return [stop]
        return onward if instruction.opcode == "bra" else [self.end, *onward]

    def _is_idle(self, instruction: Instruction) -> bool:
        if instruction.opcode == "watch":
            return not self.kernel.watching
        if instruction.opcode in HINTS or instruction.opcode == "mark":
            return True
        if self._computes(instruction) or instruction.opcode in STEERING or touches_memory(instruction):
            return False
        self.nodes[-1].numpy_calls += self._operation(instruction).cost
        return True

    def _guarded(self, instruction: Instruction) -> None:
        """A guard is a branch around the instruction."""
        if instruction.guard is None:
            self._instruction(instruction)
            return
        branch = self._end_with("branch", instruction, instruction.guard, PRED)
        self._follow()
        self._instruction(instruction)
        branch.successors.append(self._follow())

    def _operation(self, instruction: Instruction) -> Operation:
        used = any(register.name in self.read_somewhere for register in instruction.outputs)
        return operation_of(Form(instruction, self.operands.held, self.layout, used, self._computes(instruction)))

    def _instruction(self, instruction: Instruction) -> None:
        if instruction.opcode == "call" and self._call(instruction):
            return
        operation, node = self._operation(instruction), self.nodes[-1]
        node.work += ACCESS_WORK if touches_memory(instruction) else 1
        node.numpy_calls += operation.cost
        inputs = [
            self.operands.read(operand, dtype, instruction, node.assignments)
            for operand, dtype in zip(inputs_of(instruction), operation.inputs, strict=False)
            if dtype is not None
        ]
        afterwards: list[Assignment] = []
        results = zip(outputs_of(instruction), operation.outputs, strict=False)
        outputs = [self.operands.write(register, dtype, afterwards) for register, dtype in results]
        if operation.sync is None:
            node.assignments.append(Assignment(operation.function, inputs, outputs, operation.with_group))
        else:
            self._follow(Node(kind="sync", instruction=instruction, operation=operation, reads=inputs, writes=outputs))
            node = self._follow()
        node.assignments += afterwards

    def _call(self, instruction: Instruction) -> bool:
        """End the node with a call of a device function. The driver's services are ordinary operations instead."""
        callee = instruction.inputs[0]
        if isinstance(callee, Symbol) and callee.name not in self.kernel.program.functions:
            return False
        pointers = [] if isinstance(callee, Symbol) else [callee]
        reads = [self.operands.read(pointer, S64, instruction, self.nodes[-1].assignments) for pointer in pointers]
        self._follow(Node(kind="call", instruction=instruction, reads=reads, work=CALL_WORK, numpy_calls=20))
        self._follow()
        return True
