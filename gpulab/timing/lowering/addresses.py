"""Addresses that follow from one another. clang often works each out afresh, where nvcc does not."""

from gpulab.ptx.program import Immediate, Instruction
from gpulab.ptx.value_flow import spelling
from gpulab.timing.lowering.facts import Facts
from gpulab.timing.lowering.ops import Op

WIDENINGS = ("cvt.s64.s32", "mul.wide.s32")  # an unsigned index may wrap, so nothing follows from it


def fold_offsets(ops: list[Op], facts: Facts) -> None:
    """Given the address of a[i], that of a[i + 1] is free: a load or store adds a constant itself."""
    terms: dict[str, tuple[str, ...]] = {}  # of a sum, without its constants
    indices: dict[str, tuple[str, ...]] = {}  # the same, once it is widened
    known: dict[tuple[str, ...], str] = {}
    for op in ops:
        if op.instruction is None or len(op.outputs) != 1 or not facts.written_once(op.outputs):
            if any(name in each for name in op.outputs for each in terms.values()):
                terms, indices, known = {}, {}, {}
            continue
        name, result = spelling(op.instruction), op.outputs[0]
        summed = tuple(sorted(term for each in op.inputs for term in terms.get(each, (each,))))
        if name == "add.s32" or _sets_clear_bits(op.instruction, facts):
            terms[result] = summed
        elif name in WIDENINGS and len(op.inputs) == 1:
            terms[result] = indices[result] = summed
        elif name == "add.s64" and len(op.inputs) == 2 and op.inputs[1] in indices:
            first = known.setdefault(summed, result)
            if first != result:
                op.kind, op.inputs = "copy", (first,)


def take_steps(ops: list[Op], facts: Facts) -> None:
    """Given the address of a[i], that of a[i + k] is one step away: the sum i + k is never formed."""
    sums = {op.outputs[0]: op for op in ops if op.kind == "add" and facts.written_once(op.outputs)}
    known: dict[tuple[str, str, int], str] = {}
    for op in ops:
        if op.kind != "address" or len(op.inputs) != 2:
            continue
        index, base = op.inputs
        terms = sums[index].inputs if index in sums else ()
        for at, term in enumerate(terms):
            step = terms[:at] + terms[at + 1 :]
            if step and (term, base, op.block) in known and not facts.divergent.get(step[0]):
                op.inputs = (*step, known[term, base, op.block])
        known[index, base, op.block] = op.outputs[0]


def _sets_clear_bits(instruction: Instruction, facts: Facts) -> bool:
    """Whether it is an `or` that clang wrote for a sum, knowing that nothing carries."""
    if spelling(instruction) != "or.b32":
        return False
    value, constant = instruction.inputs
    return isinstance(constant, Immediate) and 0 <= constant.value < 1 << facts.zero_bits_of(value)
