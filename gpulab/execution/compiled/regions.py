"""Cuts a kernel into regions. One thread after another runs through a region, and then waits at a stop.

The interpreter runs all threads in step. Running them one by one gives the same, as long as none can see the
difference. So the code is divided into phases, and no thread enters a phase before all have left the earlier ones.
A new phase starts:

- at a barrier, a shuffle, or anything else that threads do together;
- between a read and a write of what may be the same array, so that even a race in a block ends as it does there;
- after a loop in which threads wait. Its latch is a stop too, where they meet before the next trip.

Threads also take turns in a loop over global memory, since neighbours read neighbouring addresses, and in a loop that
may be waiting for another thread. The scheduler (runtime/blocks.h) always serves the earliest stop.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from gpulab.execution.compiled.origins import Access, Accesses
from gpulab.execution.interpreter.instructions.collectives import COLLECTIVES
from gpulab.execution.interpreter.instructions.matrices import MATRICES
from gpulab.ptx.program import BasicBlock, Instruction, Loop
from gpulab.ptx.value_flow import (
    feeding,
    inputs_of,
    instructions_in,
    outputs_of,
    registers_in,
    sees_other_threads,
    writers,
)

ACCESSES_A_TURN = 16  # so that the cache still holds them when the next thread wants their neighbours
POLLS_A_TURN = 4
ANYTHING = Access("updates", None, None)


@dataclass(eq=False)
class Piece:
    """Part of a basic block, or a place where threads wait."""

    kind: str  # "code", "collective", "latch" or "end"
    phase: int = 0
    instructions: list[Instruction] = field(default_factory=list)
    successors: list[Piece] = field(default_factory=list)  # as a basic block's
    is_in_loop: bool = False
    trips_a_turn: int = 1  # of a latch: how often a thread may pass it without waiting
    polls: bool = False  # of a latch: its threads go on only when no others can
    index: int = 0
    live: set[str] = field(default_factory=set)  # the registers whose values on entry may be read


def is_collective(instruction: Instruction) -> bool:
    return instruction.opcode in COLLECTIVES or instruction.opcode in MATRICES


def reads_of(instruction: Instruction) -> list[str]:
    """A guarded instruction may leave its outputs as they were, which is as good as reading them."""
    kept = outputs_of(instruction) if instruction.guard else ()
    return registers_in((*inputs_of(instruction), instruction.guard, *kept))


def _conflict(first: Access, second: Access) -> bool:
    """Whether a thread could tell which of the two came first."""
    if first.verb == second.verb != "updates" and not (first.verb == "writes" and second.is_volatile):
        return False
    if not {"local", "const"}.isdisjoint((first.space, second.space)):
        return False
    pairs = ((first.space, second.space), (first.array, second.array))
    return all(one is None or other is None or one == other for one, other in pairs)


class _Cutter:
    def __init__(self, blocks: list[BasicBlock], accesses: Accesses, *, in_step: bool) -> None:
        self.blocks, self.accesses, self.in_step = blocks, accesses, in_step
        self.pieces: list[Piece] = []
        self.phase = 0
        self.touched: set[Access] = set()  # in this phase

    def _touches(self, instruction: Instruction) -> list[Access]:
        return [ANYTHING] if instruction.opcode == "call" else self.accesses[instruction]

    def _next_phase(self) -> None:
        self.phase, self.touched = self.phase + 1, set()

    def _follow(self, kind: str, *instructions: Instruction) -> None:
        self._next_phase()
        self.pieces.append(Piece(kind, self.phase, list(instructions)))
        self.pieces[-2].successors = [self.pieces[-1]]

    def add_block(self, block: BasicBlock) -> tuple[Piece, Piece]:
        """Its first piece and its last."""
        self.pieces.append(first := Piece("code", self.phase))
        for instruction in block.instructions:
            if is_collective(instruction):
                self._follow("collective", instruction)
                self._follow("code")
                continue
            touches = self._touches(instruction)
            if self.in_step and any(_conflict(earlier, access) for earlier in self.touched for access in touches):
                self._follow("code")
            self.touched.update(touches)
            self.pieces[-1].instructions.append(instruction)
        return first, self.pieces[-1]

    def close_loop(self, loop: Loop, header: Piece) -> Piece:
        """Where the loop's back edge leads: to a latch if threads wait in the loop, or else straight to the header."""
        for piece in self.pieces[self.pieces.index(header) :]:
            piece.is_in_loop = True
        body = instructions_in(self.blocks[loop.first : loop.last + 1])
        touches = [access for each in body for access in self._touches(each)] if self.in_step else []
        streamed = sum(access.space == "global" for access in touches)
        conditions = registers_in(each.guard for each in body if each.opcode == "bra")
        polls = self.in_step and any(map(sees_other_threads, feeding(conditions, writers(body))))
        is_ordered = any(_conflict(access, access) for access in touches)
        if header.phase == self.phase and not (polls or is_ordered or streamed):
            return header
        trips = POLLS_A_TURN if polls else 1 if is_ordered else max(ACCESSES_A_TURN // max(streamed, 1), 1)
        trips = trips if header.phase == self.phase else 1
        self._next_phase()
        self.pieces.append(Piece("latch", self.phase, [], [header], trips_a_turn=trips, polls=polls))
        self._next_phase()
        return self.pieces[-1]


def cut(blocks: list[BasicBlock], loops: list[Loop], accesses: Accesses, *, in_step: bool) -> list[Piece]:
    """The pieces in order, and last the end. Threads are kept `in_step` unless each is alone in its block or call."""
    cutter, end = _Cutter(blocks, accesses, in_step=in_step), Piece("end", -1)
    ends: list[tuple[Piece, Piece]] = []
    back_edges = {}
    for block in blocks:
        ends.append(cutter.add_block(block))
        for loop in reversed(loops):
            if loop.last == block.index:
                back_edges[loop.first] = cutter.close_loop(loop, ends[loop.first][0])
    for block, (_, last) in zip(blocks, ends, strict=True):
        last.successors = [ends[to][0] if to > block.index else back_edges[to] for to in block.successors]
        if not last.successors or any(each.opcode in ("ret", "exit") for each in last.instructions):
            last.successors.insert(0, end)
    pieces = [*cutter.pieces, end]
    for index, piece in enumerate(pieces):
        piece.index = index
    for piece in pieces:
        if piece.kind != "latch":
            piece.successors = [_past_jumps(each, piece) for each in piece.successors]
    _find_live_registers(pieces)
    return pieces


def _past_jumps(piece: Piece, source: Piece) -> Piece:
    """Skips pieces that do nothing but lead onward, since a region of those would be a wasted loop over the threads."""
    while source.index < piece.index and piece.kind == "code" and len(piece.successors) == 1:
        does_nothing = all(each.opcode in ("bra", "ret") for each in piece.instructions)
        if not does_nothing or piece.successors[0].index <= piece.index:
            break
        piece = piece.successors[0]
    return piece


def _find_live_registers(pieces: list[Piece]) -> None:
    written = {}
    for piece in pieces:
        for instruction in reversed(piece.instructions):
            piece.live.difference_update(registers_in(outputs_of(instruction)))
            piece.live.update(reads_of(instruction))
        written[piece] = set(writers(piece.instructions))
    changed = True
    while changed:
        changed = False
        for piece in reversed(pieces):
            before = len(piece.live)
            for successor in piece.successors:
                piece.live |= successor.live - written[piece]
            changed |= len(piece.live) > before


def regions_of(pieces: list[Piece]) -> dict[Piece, list[Piece]]:
    """Each stop, in order, with the pieces that a thread may run from there before it waits again."""
    stops = {pieces[0], pieces[-1]}
    while True:
        owner: dict[Piece, Piece] = {stop: stop for stop in stops}
        before = len(stops)
        for piece in pieces:
            for successor in piece.successors if piece in owner else ():
                region = owner.setdefault(successor, owner[piece])
                if successor.phase != piece.phase or region is not owner[piece]:
                    stops.add(successor)
                    owner[successor] = successor
        if len(stops) == before:
            regions: dict[Piece, list[Piece]] = {stop: [] for stop in sorted(stops, key=lambda stop: stop.index)}
            for piece in pieces:
                if piece in owner:
                    regions[owner[piece]].append(piece)
            return regions
