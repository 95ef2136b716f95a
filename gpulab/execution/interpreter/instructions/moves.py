"""Instructions that move, choose, compare and convert."""

import operator
from collections.abc import Callable

import numpy as np

from gpulab.execution.interpreter.instructions.floats import format_of, reader, writer
from gpulab.execution.interpreter.instructions.rounding import TO_INTEGER, sum_to_odd, two_sum
from gpulab.execution.interpreter.operations import Form, Operation, Row
from gpulab.execution.interpreter.values import DTYPES, F32, F64, PRED, S16, S32, S64, SIGNED, pack, select, unpack
from gpulab.launch.lanes import Value


def same(value: Value) -> Value:
    return value


def _move(form: Form) -> Operation:
    inputs, outputs, whole = form.instruction.inputs, form.instruction.outputs, form.signless
    if len(inputs) > 1:
        part = SIGNED[whole.itemsize // len(inputs)]
        return Operation(lambda *parts: pack(parts, whole), (part,) * len(inputs), (whole,), cost=6)
    if len(outputs) > 1:
        part = SIGNED[whole.itemsize // len(outputs)]
        return Operation(lambda value: unpack(value, part), (whole,), (part,) * len(outputs), cost=4)
    return form.on(form.as_held(outputs[0]), same)


def _select(form: Form) -> Operation:
    dtype = form.as_held(form.instruction.outputs[0])
    if form.has("rarely"):  # made up by nans.py
        return Operation(lambda a, b, when: select(when, a, b) if when.any() else b, (dtype, dtype, PRED), (dtype,))
    return Operation(lambda a, b, condition: select(condition, a, b), (dtype, dtype, PRED), (dtype,), cost=2)


def _select_by_sign(form: Form) -> Operation:
    dtype = DTYPES[form.types[0]]
    return Operation(lambda a, b, sign: select(sign >= 0, a, b), (dtype, dtype, form.dtype), (dtype,), cost=3)


COMPARISONS: dict[str, Callable[[Value, Value], Value]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    **dict.fromkeys(("lt", "lo"), operator.lt),
    **dict.fromkeys(("le", "ls"), operator.le),
    **dict.fromkeys(("gt", "hi"), operator.gt),
    **dict.fromkeys(("ge", "hs"), operator.ge),
}
# A plain comparison with a NaN is false; an unordered one ("u") is true.
FLOAT_COMPARISONS = COMPARISONS | {
    "ne": lambda a, b: (a < b) | (a > b),
    "neu": operator.ne,
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def _comparison(form: Form) -> tuple[Callable[[Value, Value], Value], np.dtype]:
    """The test of one pair of numbers, and the type of the operands."""
    if not form.is_float:
        return COMPARISONS[form.choice(COMPARISONS)], form.signless if form.has("eq", "ne") else form.dtype
    compare = FLOAT_COMPARISONS[form.choice(FLOAT_COMPARISONS)]
    if form.type in ("f32", "f64") and not form.has("ftz"):
        return compare, form.dtype
    read = reader(form, form.type)
    return lambda a, b: compare(read(a), read(b)), form.dtype


def _outcomes(form: Form) -> tuple[Callable[..., list[Value]], tuple[np.dtype, ...]]:
    """Two predicates: the test of each half of a pair, or else the test and its opposite."""
    (compare, dtype), logic = _comparison(form), LOGIC.get(form.choice(LOGIC))
    paired = form.type.endswith("x2")

    def compute(a: Value, b: Value, other: Value = None) -> list[Value]:
        tests = list(map(compare, unpack(a, S16), unpack(b, S16))) if paired else [test := compare(a, b), ~test]
        return [logic(test, other) for test in tests] if logic else tests

    return compute, (dtype, dtype, PRED) if logic else (dtype, dtype)


def _set_predicate(form: Form) -> Operation:
    outcomes, inputs = _outcomes(form)
    if len(form.instruction.outputs) == 2:
        return Operation(outcomes, inputs, (PRED, PRED), cost=3)
    if form.has(*LOGIC):
        return Operation(lambda *values: outcomes(*values)[0], inputs, (PRED,), cost=3)
    return Operation(_comparison(form)[0], inputs, (PRED,))


def _set(form: Form) -> Operation:
    """True is 1.0 in a float, and all ones in an integer."""
    (outcomes, inputs), target = _outcomes(form), form.types[0]
    paired = form.type.endswith("x2")
    part = S16 if paired else DTYPES[target]
    true = format_of(target).encode(np.float64(1)) if "f" in target else ~part.type(0)

    def compute(*values: Value) -> Value:
        results = [select(outcome, true, part.type(0)) for outcome in outcomes(*values)]
        return pack(results, S32) if paired else results[0]

    return Operation(compute, inputs, (S32 if paired else part,), cost=6)


def _integer_to_integer(form: Form, target: np.dtype, source: np.dtype) -> Callable[[Value], Value]:
    if not form.has("sat"):
        return target.type
    low, high = max(np.iinfo(target).min, np.iinfo(source).min), min(np.iinfo(target).max, np.iinfo(source).max)
    return lambda x: np.clip(x, low, high).astype(target)


def _float_to_integer(form: Form, target: np.dtype, source: str) -> Callable[[Value], Value]:
    """Out of range gives the nearest end of the range. NaN gives 0, or only the top bit where 64 bits are involved."""
    read, to_integer, ends = reader(form, source), TO_INTEGER[form.choice(WHOLE, "rzi")[:2]], np.iinfo(target)
    top_bit = target.type(1) << (8 * target.itemsize - 1)
    for_nan = top_bit if source == "f64" or target.itemsize == 8 else target.type(0)

    def convert(value: Value) -> Value:
        x = to_integer(read(value))
        inside = np.maximum(x, ends.min).astype(target)
        return select(x < ends.max + 1.0, inside, select(np.isnan(x), for_nan, target.type(ends.max)))

    return convert


def _integer_to_float(form: Form, target: str, source: np.dtype) -> Callable[[Value], Value]:
    mode = form.choice(TO_INTEGER, "rn")
    if target in ("f32", "f64") and mode == "rn" and not form.has("sat"):
        return lambda x: x.astype(DTYPES[target])
    write = writer(form, target)
    if source.itemsize < 8:
        return lambda x: write(x.astype(F64))

    def convert(x: Value) -> Value:
        high, low = (x >> 32).astype(F64) * 2.0**32, (x & 0xFFFFFFFF).astype(F64)
        if target != "f64":
            return write(sum_to_odd(high, low))
        nearest, lost = two_sum(high, low)
        way = {"rp": 1.0, "rm": -1.0, "rz": -np.sign(nearest)}.get(mode, 0.0)
        return write(select(lost * way > 0, np.nextafter(nearest, way * np.inf), nearest))

    return convert


def _float_to_float(form: Form, target: str, source: str) -> Callable[..., Value]:
    read, write = reader(form, source), writer(form, target)
    whole = TO_INTEGER[form.choice(WHOLE)[:2]] if form.has(*WHOLE) else same
    if target == source and DTYPES[target] in (F32, F64) and not form.has("sat", "ftz"):
        return whole
    if source.endswith("x2"):
        part = SIGNED[DTYPES[source].itemsize // 2]
        return lambda pair: pack([write(read(x)) for x in unpack(pair, part)], DTYPES[target])
    if target.endswith("x2"):
        return lambda high, low: pack([write(read(low)), write(read(high))], DTYPES[target])
    return lambda x: write(whole(read(x)))


WHOLE = ("rni", "rzi", "rmi", "rpi")


def _convert(form: Form) -> Operation:
    if form.has("pack"):
        return _convert_and_pack(form)
    target, source = form.types
    to_float, from_float = (name[0] not in "su" for name in form.types)
    if from_float and to_float:
        function = _float_to_float(form, target, source)
    elif from_float:
        function = _float_to_integer(form, DTYPES[target], source)
    elif to_float:
        function = _integer_to_float(form, target, DTYPES[source])
    else:
        function = _integer_to_integer(form, DTYPES[target], DTYPES[source])
    inputs = (DTYPES[source],) * len(form.instruction.inputs)
    return Operation(function, inputs, (DTYPES[target],), cost=6 if from_float else 1)


def _convert_and_pack(form: Form) -> Operation:
    ends = np.iinfo(DTYPES[form.types[0]])
    field = 2**ends.bits - 1

    def compute(high: Value, low: Value, rest: Value = 0) -> Value:
        high, low = (np.clip(x, ends.min, ends.max) & field for x in (high, low))
        return (((rest << ends.bits) | high) << ends.bits) | low

    return form.on(S64, compute, 8)


MOVES: dict[str, Row] = {
    "mov": _move,
    "selp": _select,
    "slct": _select_by_sign,
    "setp": _set_predicate,
    "set": _set,
    "cvt": _convert,
}
