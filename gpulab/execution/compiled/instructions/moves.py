"""Instructions that move, choose, compare and convert, and the one table of all that only compute."""

import numpy as np

from gpulab.execution.compiled.instructions.floats import FLOATS, decode, encode, expressions, library_call, pair
from gpulab.execution.compiled.instructions.integers import INTEGERS, Row
from gpulab.execution.compiled.values import NotCompiled
from gpulab.execution.interpreter.instructions.loads_and_stores import window_of
from gpulab.execution.interpreter.instructions.moves import WHOLE
from gpulab.execution.interpreter.instructions.rounding import TO_INTEGER
from gpulab.execution.interpreter.operations import Form
from gpulab.execution.interpreter.values import DTYPES
from gpulab.launch.address_space import WINDOW_SHIFT


def _move(form: Form) -> str | list[str]:
    inputs, outputs, bits = len(form.instruction.inputs), len(form.instruction.outputs), 8 * form.dtype.itemsize
    if inputs > 1:
        return " | ".join(f"(u64)(u{bits // inputs}){'abcd'[k]} << {k * bits // inputs}" for k in range(inputs))
    return [f"a >> {k * bits // outputs}" for k in range(outputs)] if outputs > 1 else "a"


COMPARISONS = {
    "eq": "{0} == {1}",
    "ne": "({0} < {1} | {0} > {1})",
    **dict.fromkeys(("lt", "lo"), "{0} < {1}"),
    **dict.fromkeys(("le", "ls"), "{0} <= {1}"),
    **dict.fromkeys(("gt", "hi"), "{0} > {1}"),
    **dict.fromkeys(("ge", "hs"), "{0} >= {1}"),
    "neu": "{0} != {1}",
    "equ": "!({0} < {1} | {0} > {1})",
    "ltu": "!({0} >= {1})",
    "leu": "!({0} > {1})",
    "gtu": "!({0} <= {1})",
    "geu": "!({0} < {1})",
    "num": "!__builtin_isunordered({0}, {1})",
    "nan": "__builtin_isunordered({0}, {1})",
}
LOGIC = {"and": " & c", "or": " | c", "xor": " ^ c"}


def _outcomes(form: Form) -> list[str]:
    """Two predicates: the test of each half of a pair, or else the test and its opposite."""
    is_plain = not form.is_float or (form.type in ("f32", "f64") and not form.has("ftz"))
    template = COMPARISONS["neu" if form.has("ne") and not form.is_float else form.choice(COMPARISONS)]

    def test(shift: str) -> str:
        return template.format(*(name if is_plain else decode(form, form.type, name + shift) for name in "ab"))

    tests = [test(""), test(" >> 16") if form.type.endswith("x2") else f"!({test('')})"]
    return [f"({each}){LOGIC.get(form.choice(LOGIC), '')}" for each in tests]


def _set(form: Form) -> str:
    target = form.types[0].removesuffix("x2")
    low, high = (f"({each}) ? {f'encode_{target}(1)' if 'f' in target else -1} : 0" for each in _outcomes(form))
    return pair(low, high) if form.type.endswith("x2") else low


def _integer_to_integer(form: Form, target: str) -> str:
    ends = np.iinfo(DTYPES[target])
    return f"MIN(MAX((s128)a, -(s128){-ends.min}ull), (s128){ends.max}ull)" if form.has("sat") else "a"


def _float_to_integer(form: Form, target: str, source: str) -> str:
    ends = np.iinfo(DTYPES[target])
    for_nan = 2 ** (ends.bits - 1) if source == "f64" or ends.bits == 64 else 0
    x = f"to_integer({decode(form, source, 'a')}, {form.choice(WHOLE, 'rzi')[:2].upper()})"
    outside = f"({target})(x != x ? {for_nan}ull : {ends.max}ull)"
    return f"({{ f64 x = {x}; x < {ends.max + 1}.0 ? ({target})MAX(x, {ends.min}.0) : {outside}; }})"


def _integer_to_float(form: Form, target: str, source: str) -> str:
    if target in ("f32", "f64") and form.choice(TO_INTEGER, "rn") == "rn" and not form.has("sat"):
        return "a"
    if DTYPES[source].itemsize < 8:
        return encode(form, target, "(f64)a")
    if target == "f64":
        raise NotCompiled.at(form.instruction, "doubles that are not rounded to nearest")
    return encode(form, target, "sum_to_odd((a >> 32) * 0x1p32, (u32)a, 0)")


def _float_to_float(form: Form, target: str, source: str) -> str:
    def one(name: str) -> str:
        x = decode(form, source, name)
        return encode(form, target, f"to_integer({x}, {form.choice(WHOLE)[:2].upper()})" if form.has(*WHOLE) else x)

    if source.endswith("x2"):
        return pair(one("a"), one("a >> 16"))
    return pair(one("b"), one("a")) if target.endswith("x2") else one("a")


def _convert(form: Form) -> str:
    if form.has("pack"):
        raise NotCompiled.at(form.instruction)
    target, source = form.types
    to_float, from_float = (name[0] not in "su" for name in form.types)
    if from_float:
        return (_float_to_float if to_float else _float_to_integer)(form, target, source)
    return _integer_to_float(form, target, source) if to_float else _integer_to_integer(form, target)


ROWS: dict[str, Row] = {
    **INTEGERS,
    "mov": _move,
    "selp": "c ? a : b",
    "slct": "c >= 0 ? a : b",
    "setp": _outcomes,
    "set": _set,
    "cvt": _convert,
    "cvta": lambda form: f"a {'-' if form.has('to') else '+'} {window_of(form)}ll",
    "isspacep": lambda form: f"a >> {WINDOW_SHIFT} == {window_of(form) >> WINDOW_SHIFT}",
    "createpolicy": "0",
    "math": library_call,
}


def only_computes(opcode: str) -> bool:
    return opcode in ROWS or opcode in FLOATS


def results_of(form: Form) -> list[str]:
    """An expression for each output."""
    opcode = form.instruction.opcode
    row = FLOATS[opcode] if opcode in FLOATS and form.is_float else ROWS.get(opcode)
    if row is None:
        raise NotCompiled.at(form.instruction)
    return expressions(row, form)
