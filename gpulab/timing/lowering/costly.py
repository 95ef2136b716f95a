"""Instructions that have a cheaper form: doubles that nobody asked for, integer division, and accurate functions."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpulab.ptx.program import Entry, Function, Instruction, Register
from gpulab.timing.lowering.recipe_choice import recipe_of
from gpulab.timing.lowering.recipes import steps
from gpulab.timing.profile import Cause

INTRINSICS = {  # the functions that have a fast form, and what that costs
    **dict.fromkeys(("exp", "exp10", "log", "log10"), "fadd scaled_sfu"),
    **dict.fromkeys(("sin", "cos"), "sine"),
    "log2": "scaled_sfu",
    "tan": "sine sine fast_divide",
    "pow": "scaled_sfu fadd scaled_sfu",
}
DIVISIONS = ("quotient_s32", "quotient_u32", "divide64")
BY_A_CONSTANT = "high int imad"
FLOAT_DIVISIONS = ("divide", "reciprocal")
CROSSING_OPCODES = ("ld", "ldu", "st", "atom", "red", "call")  # by which a value enters or leaves a function
ALIAS = re.compile(r"typedef\s+double\s+(\w+)|using\s+(\w+)\s*=\s*double\b|#\s*define\s+(\w+)\s+double\b")
COMMENT = re.compile(r"//.*|/\*.*?\*/")


class Costly(NamedTuple):
    cause: Cause
    line: int
    function: str  # of the maths library, if it is a call
    cheap_share: float  # of its machine instructions, those that the cheaper form needs


def find_costly(functions: Sequence[Function], entry: Entry, source: str) -> dict[Instruction, Costly]:
    found: dict[Instruction, Costly] = {}
    for function in functions:
        code = [each for block in function.blocks for each in block.instructions]
        found |= {each: costly for each in code if (costly := _slow_form(each))}
        is_python = entry.language != "cuda"
        if groups := list(_double_groups(function, code, has_declarations=not is_python)):
            on_purpose = (
                _lines_naming_float64(source) if is_python else _lines_with_declared_doubles(code, entry, source)
            )
            for group in groups:
                if not any(each.line in on_purpose for each in group):
                    found |= {each: _in_float(each) for each in group}
    return found


def _length(recipes: str) -> int:
    return sum(len(steps(recipe)) for recipe in recipes.split())


def _slow_form(instruction: Instruction) -> Costly | None:
    if instruction.opcode not in ("math", "div", "rem", "rcp") or "f64" in instruction.modifiers:
        return None
    recipe, line, name = recipe_of(instruction), instruction.line, instruction.modifiers[0]
    if recipe in DIVISIONS:
        return Costly(Cause.DIVISION, line, "", _length(BY_A_CONSTANT) / _length(recipe))
    if recipe in FLOAT_DIVISIONS:
        return Costly(Cause.ACCURATE, line, "", _length("fast_divide") / _length(recipe))
    if instruction.opcode == "math" and name in INTRINSICS:
        return Costly(Cause.ACCURATE, line, name, _length(INTRINSICS[name]) / _length(recipe))
    return None


def _in_float(instruction: Instruction) -> Costly:
    """Conversions would vanish, and the rest would follow their recipes for floats."""
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if opcode == "cvt" or "f64" not in modifiers:
        return Costly(Cause.DOUBLE, instruction.line, "", 0)
    single = Instruction(opcode, (*modifiers[:-1], "f32"), instruction.outputs, instruction.inputs)
    name = modifiers[0] if opcode == "math" else opcode if opcode in ("sqrt", "rsqrt") else ""
    return Costly(Cause.DOUBLE, instruction.line, name, _length(recipe_of(single)) / _length(recipe_of(instruction)))


def _double_groups(
    function: Function, code: list[Instruction], *, has_declarations: bool
) -> Iterator[set[Instruction]]:
    """Instructions that pass doubles to each other, where none is loaded, stored or carried round a loop.

    In a language without declarations, a loop's variable and a parameter are doubles unasked too.
    """
    waiting = {each for each in code if "f64" in each.modifiers}
    if not waiting:
        return
    doubles = {each: _double_registers(each, function) for each in code}
    users: dict[str, list[Instruction]] = {}
    for each, names in doubles.items():
        for name in names:
            users.setdefault(name, []).append(each)
    looping = (block for loop in function.loops for block in function.blocks[loop.first : loop.last + 1])
    set_in_loop = {output.name for block in looping for each in block.instructions for output in each.outputs}
    writers = Counter(output.name for each in code for output in each.outputs)
    while waiting:
        group, frontier = set(), [waiting.pop()]
        while frontier:
            if (each := frontier.pop()) not in group:
                group.add(each)
                frontier += [user for name in doubles[each] for user in users[name]]
        waiting -= group
        carried = any(writers[name] > 1 and name in set_in_loop for each in group for name in doubles[each])
        crossing = {each for each in group if each.opcode in CROSSING_OPCODES}
        if not (carried or crossing) or (not has_declarations and all("param" in each.modifiers for each in crossing)):
            yield group - crossing


def _double_registers(instruction: Instruction, function: Function) -> list[str]:
    """Its 64-bit registers, less the side of a conversion that is an integer."""
    outputs, inputs = instruction.outputs, instruction.inputs
    if instruction.opcode == "cvt":
        target, source = instruction.modifiers[-2:]
        outputs, inputs = outputs * (target == "f64"), inputs * (source == "f64")
    names = (each.name for each in (*outputs, *inputs) if isinstance(each, Register))
    return [name for name in names if function.registers.get(name, "").endswith("64")]


def _lines_naming_float64(source: str) -> set[int]:
    """Or calling Numba's random numbers, which use it themselves."""
    lines = enumerate(source.split("\n"), 1)
    naming = re.compile(r"\b(float64|double|complex128|xoroshiro\w+)\(|\btl\.float64")
    return {at for at, line in lines if naming.search(line.partition("#")[0])}


def _lines_with_declared_doubles(code: list[Instruction], entry: Entry, source: str) -> set[int]:
    """The lines that name the type, or a variable that this code declares with it."""
    numbers = {each.line for each in code}
    if re.search(r"\bdouble\b", entry.name):  # a template's argument
        return numbers
    lines = COMMENT.sub("", source).split("\n")
    types = ["double", *("".join(names) for names in ALIAS.findall(source))]
    first = min(numbers - {0} | {entry.line or 1})
    declarations = re.findall(rf"\b(?:{'|'.join(types)})\s+([^;{{]*)", "\n".join(lines[first - 1 : max(numbers)]))
    names = {name for each in declarations for name in re.findall(r"(?:^|,)\s*(\w+)\s*(?=[=,\[)]|$)", _outside(each))}
    words = {*types, *names}
    return {at for at in numbers if 0 < at <= len(lines) and words.intersection(re.findall(r"\w+", lines[at - 1]))}


def _outside(declaration: str) -> str:
    """Without the arguments of calls, whose commas separate no variables."""
    while (shorter := re.sub(r"\([^()]*\)", "", declaration)) != declaration:
        declaration = shorter
    return declaration
