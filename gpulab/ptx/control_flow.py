"""Cuts a function's instructions into basic blocks, and orders them so that a warp reconverges.

The interpreter always runs the lowest block that any lane waits at. For lanes to meet again after a branch, a block
must therefore come after every block that leads to it, and a loop's blocks must stand together, before whatever
follows the loop. That is loop-aware reverse post-order.
"""

import itertools
from collections.abc import Container
from dataclasses import dataclass, field

from gpulab.ptx.program import BasicBlock, Instruction, Loop

BRANCHES = {"bra", "brx"}
ENDINGS = {"ret", "exit", "trap"}


@dataclass
class Listing:
    """A function's code in the order of the PTX text. Places are indices into `instructions`."""

    instructions: list[Instruction] = field(default_factory=list)
    targets: dict[int, list[int]] = field(default_factory=dict)  # where the branch at a place may go
    not_unrolled: set[int] = field(default_factory=set)  # the places of `.pragma "nounroll"`


@dataclass(eq=False)
class _Node:
    place: int
    instructions: list[Instruction]
    successors: list["_Node"] = field(default_factory=list)


def build_blocks(listing: Listing, rolled_lines: Container[int]) -> tuple[list[BasicBlock], list[Loop]]:
    """The reachable blocks in order, and the loops among them, outer ones first."""
    entry = _cut(listing)
    order: list[_Node] = []
    loops: list[Loop] = []
    _arrange([entry], None, order, loops)
    index = {node: position for position, node in enumerate(order)}
    blocks = [BasicBlock(index[node], node.instructions, tuple(index[s] for s in node.successors)) for node in order]
    loops.sort(key=lambda loop: loop.first)
    _fill_lines(blocks)
    for loop in loops:
        if order[loop.first].place in listing.not_unrolled:
            blocks[loop.first].rolled = any(line in rolled_lines for line in _steering_lines(blocks, loop))
    return blocks, loops


def _ends_block(instruction: Instruction) -> bool:
    if instruction.opcode in ("bar", "barrier"):
        return "warp" not in instruction.modifiers
    return instruction.opcode in BRANCHES or instruction.opcode in ENDINGS or instruction.opcode == "call"


def _cut(listing: Listing) -> _Node:
    code = [*listing.instructions, Instruction("ret", (), (), ())]  # for control that runs off the end
    starts = {0, *(place for places in listing.targets.values() for place in places)}
    starts |= {place + 1 for place, instruction in enumerate(code) if _ends_block(instruction)}
    bounds = sorted(starts)
    nodes = {start: _Node(start, code[start:end]) for start, end in itertools.pairwise(bounds)}
    for node in nodes.values():
        end, last = node.place + len(node.instructions), node.instructions[-1]
        node.successors = [nodes[place] for place in listing.targets.get(end - 1, [])]
        if last.guard is not None or last.opcode not in BRANCHES | ENDINGS:
            node.successors.append(nodes[end])
    for node in nodes.values():
        node.successors = [_past_jumps(successor) for successor in node.successors]
    return nodes[0]


def _past_jumps(node: _Node) -> _Node:
    """Skips blocks that only jump on. They come from the order of the text, which no longer matters."""
    seen = set()
    while node not in seen and node.instructions[0].opcode == "bra" and node.instructions[0].guard is None:
        seen.add(node)
        node = node.successors[0]
    return node


def _arrange(roots: list[_Node], inside: set[_Node] | None, order: list[_Node], loops: list[Loop]) -> None:
    """Appends the nodes of a region. A loop's body is a region too, once its header is taken out."""
    for header, *others in _components(_reverse_post_order(roots, inside)):
        if not others and header not in header.successors:
            order.append(header)
            continue
        first, inner_loops = len(order), len(loops)
        order.append(header)
        _arrange(header.successors, set(others), order, loops)
        ends_in_inner_loop = any(loop.last == len(order) - 1 for loop in loops[inner_loops:])
        if ends_in_inner_loop or any(header in node.successors for node in order[first:-1]):
            order.append(_common_latch(header, order[first:]))
        loops.append(Loop(first, len(order) - 1))


def _common_latch(header: _Node, body: list[_Node]) -> _Node:
    """One block for every way back to the header, so that no lane starts the next trip before the others."""
    latch = _Node(-1, [Instruction("bra", ("uni",), (), ())], [header])
    for node in body:
        node.successors = [latch if successor is header else successor for successor in node.successors]
    return latch


def _reverse_post_order(roots: list[_Node], inside: set[_Node] | None) -> list[_Node]:
    """Where there is a choice, the order of the text is kept."""
    finished: list[_Node] = []
    seen = set()
    stack = [(root, False) for root in sorted(roots, key=lambda node: node.place)]
    while stack:
        node, leaving = stack.pop()
        if leaving:
            finished.append(node)
        elif node not in seen and (inside is None or node in inside):
            seen.add(node)
            stack.append((node, True))
            stack.extend((successor, False) for successor in sorted(node.successors, key=lambda node: node.place))
    return finished[::-1]


def _components(nodes: list[_Node]) -> list[list[_Node]]:
    """The sets of nodes that can all reach each other, in order, each led by its header (Kosaraju's algorithm)."""
    predecessors: dict[_Node, list[_Node]] = {node: [] for node in nodes}
    for node in nodes:
        for successor in node.successors:
            if successor in predecessors:
                predecessors[successor].append(node)
    components = []
    unplaced = set(nodes)
    for header in nodes:
        if header in unplaced:
            unplaced.remove(header)
            component = [header]
            for member in component:  # it grows as we go
                found = unplaced.intersection(predecessors[member])
                unplaced -= found
                component.extend(found)
            components.append(component)
    return components


def _steering_lines(blocks: list[BasicBlock], loop: Loop) -> set[int]:
    """The lines of the branches that repeat or leave a loop."""
    body = blocks[loop.first : loop.last + 1]
    steering = (block for block in body if any(not loop.first < to <= loop.last for to in block.successors))
    return {block.instructions[-1].line for block in steering}


def _fill_lines(blocks: list[BasicBlock]) -> None:
    """Code that the optimiser made or moved has no line. It gets that of the next instruction, which it feeds."""
    last_line = next((each.line for block in blocks for each in block.instructions if each.line), 0)
    for block in blocks:
        last_line = next((each.line for each in reversed(block.instructions) if each.line), last_line)
        line = last_line
        for instruction in reversed(block.instructions):
            line = instruction.line = instruction.line or line
