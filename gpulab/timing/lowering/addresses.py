"""Addresses that cost less than the PTX spells out: those that follow from one another, and those of shared memory."""

from gpulab.ptx.program import Immediate, Instruction, Register
from gpulab.ptx.value_flow import space_of, spelling
from gpulab.timing.lowering.accesses import address_of
from gpulab.timing.lowering.facts import Facts
from gpulab.timing.lowering.ops import Op

NARROWED = {  # the recipe for the lower half alone
    "add64": "add",
    "shift_left64": "shift_left",
    "multiply64": "multiply",
    "widen": "multiply",
    "address": "mad",
    "extend": "copy",
    "logic": "logic",
    "copy": "copy",
}
WIDENINGS = ("cvt.s64.s32", "mul.wide.s32")  # an unsigned index may wrap, so nothing follows from it


def narrow_shared_addresses(ops: list[Op], widths: dict[str, int]) -> None:
    """Shared memory has 32-bit addresses. Some compilers work them out in 64 bits, and the upper halves are dropped."""
    accesses = {op for op in ops if op.kind.endswith("_shared") and _is_shared_access(op)}
    if not any(widths[op.inputs[0]] == 2 for op in accesses):
        return
    whole: set[str] = set()  # the values whose upper half is used
    known = -1
    while known < (known := len(whole)):
        for op in reversed(ops):
            if op.kind not in NARROWED or whole.intersection(op.outputs):
                whole.update(op.inputs[1:] if op in accesses else op.inputs)
    halved = {name for op in ops if op.kind in NARROWED for name in op.outputs if widths[name] == 2} - whole
    for op in ops:
        op.kind = NARROWED.get(op.kind, op.kind) if halved.intersection(op.outputs) else op.kind
    widths |= dict.fromkeys(halved, 1)


def _is_shared_access(op: Op) -> bool:
    address = address_of(op)
    return bool(
        op.inputs
        and op.instruction
        and space_of(op.instruction) == "shared"
        and address
        and isinstance(address.base, Register)
    )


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
