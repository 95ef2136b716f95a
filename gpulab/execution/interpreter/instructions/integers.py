"""Integer arithmetic by the GPU's rules: it wraps around, division truncates, and nothing ever traps."""

import operator
from collections.abc import Callable

import numpy as np

from gpulab.execution.interpreter.operations import Form, Operation, Row
from gpulab.execution.interpreter.values import PRED, S32, S64, SIGNED, U32, U64, UNSIGNED, pack, select, unpack
from gpulab.launch.lanes import Value


def _twice_as_wide(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"{dtype.kind}{2 * dtype.itemsize}")


def _saturate(wide: Value) -> Value:
    return np.clip(wide, -(2**31), 2**31 - 1)


def _by_halves(form: Form, function: Callable[..., Value]) -> Operation:
    half = np.dtype("i2" if form.type[0] == "s" else "u2")
    return form.on(S32, lambda *pairs: pack(list(map(function, *(unpack(pair, half) for pair in pairs))), S32), 10)


def _add_or_subtract(function: Callable[[Value, Value], Value]) -> Row:
    def row(form: Form) -> Operation:
        if form.type.endswith("x2"):
            return _by_halves(form, function)
        if form.has("cc") or form.instruction.opcode.endswith("c"):
            return _with_carry(form, function, lambda a: a)
        if form.has("sat"):
            return form.on(S64, lambda a, b: _saturate(function(a, b)))
        return form.on(form.signless, function)

    return row


def _with_carry(form: Form, function: Callable[[Value, Value], Value], first_term: Callable[..., Value]) -> Operation:
    """The carry flag is an extra last input (addc) and an extra last output (.cc)."""
    carry_in, carry_out, unsigned = form.instruction.opcode.endswith("c"), form.has("cc"), UNSIGNED[form.dtype.itemsize]
    count = len(form.instruction.inputs)
    overflowed = operator.lt if function is operator.add else operator.gt

    def compute(*values: Value) -> Value:
        a, b = first_term(*values[: count - 1]).view(unsigned), values[count - 1].view(unsigned)
        partial = function(a, b)
        result = function(partial, values[count].astype(unsigned)) if carry_in else partial
        return (result, overflowed(partial, a) | overflowed(result, partial)) if carry_out else result

    return Operation(compute, (form.dtype,) * count + (PRED,) * carry_in, (unsigned,) + (PRED,) * carry_out, cost=6)


def _high_half(a: Value, b: Value) -> Value:
    """The upper half of the full product."""
    if a.itemsize < 8:
        wide = _twice_as_wide(a.dtype)
        return ((a.astype(wide) * b.astype(wide)) >> (8 * a.itemsize)).astype(a.dtype)
    x, y, low = a.view(U64), b.view(U64), 0xFFFFFFFF
    middle = (x >> 32) * (y & low) + (((x & low) * (y & low)) >> 32)
    high = (x >> 32) * (y >> 32) + (middle >> 32) + (((x & low) * (y >> 32) + (middle & low)) >> 32)
    return high if a.dtype == U64 else high.view(S64) - ((a >> 63) & b) - ((b >> 63) & a)


def _multiply(form: Form) -> Operation:
    if form.has("wide"):
        return form.on(_twice_as_wide(form.dtype), operator.mul)
    return form.on(form.dtype, _high_half, 5) if form.has("hi") else form.on(form.signless, operator.mul)


def _multiply_add(form: Form) -> Operation:
    product = _multiply(form)
    multiply = product.function
    if form.has("cc") or form.instruction.opcode == "madc":
        return _with_carry(form, operator.add, multiply)
    if form.has("sat"):
        return form.on(S64, lambda a, b, c: _saturate(((a * b) >> 32) + c))
    return form.on(product.outputs[0], lambda a, b, c: multiply(a, b) + c, product.cost + 1)


def _multiply_24(form: Form) -> Operation:
    """mul24 and mad24: a 48-bit product of the low 24 bits."""
    wide, shift = _twice_as_wide(form.dtype), 16 if form.has("hi") else 0

    def compute(a: Value, b: Value, c: Value = 0) -> Value:
        total = ((((a << 40) >> 40) * ((b << 40) >> 40)) >> shift).astype(form.dtype).astype(wide) + c
        return _saturate(total) if form.has("sat") else total

    return form.on(wide, compute, 6)


def _divide(a: Value, b: Value) -> Value:
    """Truncating division. Dividing by zero gives all ones, as on an H100."""
    if a.dtype.kind == "u":
        quotient = a // b
    else:
        unsigned, sign = UNSIGNED[a.itemsize], (a ^ b) >> (8 * a.itemsize - 1)
        quotient = ((abs(a).view(unsigned) // abs(b).view(unsigned)).view(a.dtype) ^ sign) - sign
    return select(b == 0, ~a.dtype.type(0), quotient)


def _remainder(a: Value, b: Value) -> Value:
    return select(b == 0, ~a.dtype.type(0), a - _divide(a, b) * b)


def _extreme(function: Callable[[Value, Value], Value]) -> Row:
    def row(form: Form) -> Operation:
        chosen = (lambda a, b: np.maximum(function(a, b), 0)) if form.has("relu") else function
        return _by_halves(form, chosen) if form.type.endswith("x2") else form.on(form.dtype, chosen)

    return row


def _dot_product(form: Form) -> Operation:
    """dp4a and dp2a: a sum of products of packed bytes or halves."""
    size, skipped = (1 if form.instruction.opcode == "dp4a" else 2), (2 if form.has("hi") else 0)
    left, right = (SIGNED if name[0] == "s" else UNSIGNED for name in form.types)

    def compute(a: Value, b: Value, total: Value) -> Value:
        for x, y in zip(unpack(a, left[size]), unpack(b, right[1])[skipped:], strict=False):
            total = total + x.astype(S32) * y.astype(S32)
        return total

    return form.on(S32, compute, 20)


def _shift(function: Callable[[Value, Value], Value], form: Form, dtype: np.dtype) -> Operation:
    """NumPy, like the GPU, shifts everything out when the count passes the width."""
    if dtype.itemsize >= 4:
        return form.on(dtype, function)
    return Operation(lambda a, count: function(a, np.minimum(count, 16).astype(dtype)), (dtype, U32), (dtype,), cost=3)


def _funnel_shift(form: Form) -> Operation:
    clamped, left = form.has("clamp"), form.has("l")

    def compute(low: Value, high: Value, count: Value) -> Value:
        both, count = (high << 32) | low, np.minimum(count, 32) if clamped else count & 31
        return (both << count) >> 32 if left else both >> count

    return form.on(U64, compute, 5)


def bit_length(x: Value) -> Value:
    for shift in (1, 2, 4, 8, 16, 32)[: 3 + x.itemsize.bit_length() - 1]:
        x = x | (x >> shift)
    return np.bitwise_count(x).astype(S32)


def _find_top_bit(form: Form) -> Operation:
    top = 8 * form.dtype.itemsize - 1

    def compute(x: Value) -> Value:
        place = bit_length(select(x < 0, ~x, x)) - 1
        return select(place < 0, place, top - place) if form.has("shiftamt") else place

    return Operation(compute, (form.dtype,), (S32,), cost=14)


def _reverse_bits(x: Value) -> Value:
    ones = 2 ** (8 * x.itemsize) - 1
    for shift in (1, 2, 4, 8, 16, 32)[: 3 + x.itemsize.bit_length() - 1]:
        alternate = ones // (2**shift + 1)
        x = ((x >> shift) & alternate) | ((x & alternate) << shift)
    return x


def _low_bits(count: Value) -> Value:
    return ~(~count.dtype.type(0) << count)


def _extract_field(x: Value, start: Value, length: Value) -> Value:
    start, length = start & 255, length & 255
    field = (x >> start) & _low_bits(length)
    if x.dtype.kind == "u":
        return field
    negative = (length != 0) & (((x >> (start + length - 1)) & 1) != 0)
    return select(negative, field | ~_low_bits(length), field)


def _insert_field(field: Value, x: Value, start: Value, length: Value) -> Value:
    place = _low_bits(length & 255) << (start & 255)
    return (x & ~place) | ((field << (start & 255)) & place)


def _field_width(form: Form, count: Value) -> Value:
    return np.minimum(count.view(U32), 32).view(count.dtype) if form.has("clamp") else count & 31


def _nth_set_bit(word: Value, base: Value, offset: Value) -> Value:
    """fns: counting from bit `base`, upwards for a positive `offset` and downwards for a negative one."""
    found = select((offset == 0) & (((word >> base) & 1) != 0), base, np.int32(-1))
    left = abs(offset)
    for distance in range(32):
        place = base + np.sign(offset) * distance
        hit = (place >= 0) & (place < 32) & (((word >> place) & 1) != 0) & (left > 0)
        left = left - hit
        found = select(hit & (left == 0), place, found)
    return found


# The selector that each named mode of prmt stands for, by the low two bits of its operand.
PERMUTE_MODES = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _permute_bytes(form: Form) -> Operation:
    mode = form.choice(PERMUTE_MODES)

    def compute(low: Value, high: Value, selector: Value) -> Value:
        if mode:
            selector = np.array(PERMUTE_MODES[mode], U64)[selector & 3]
        both, picked = (high << 32) | low, []
        for place in range(0, 16, 4):
            byte = (both >> (((selector >> place) & 7) * 8)).astype(np.int8)
            picked.append(select(((selector >> place) & 8) != 0, byte >> 7, byte))
        return pack(picked, S32)

    return Operation(compute, (U64,) * 3, (S32,), cost=30)


def _truth_table(a: Value, b: Value, c: Value, table: Value) -> Value:
    result = np.int32(0)
    for row in range(8):
        if (table >> row) & 1:
            result = result | ((a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c))
    return result


def _counting(function: Callable[[Value], Value], cost: int) -> Row:
    return lambda form: Operation(function, (form.dtype,), (S32,), cost=cost)


INTEGERS: dict[str, Row] = {
    "add": _add_or_subtract(operator.add),
    "addc": _add_or_subtract(operator.add),
    "sub": _add_or_subtract(operator.sub),
    "subc": _add_or_subtract(operator.sub),
    "mul": _multiply,
    "mad": _multiply_add,
    "madc": _multiply_add,
    "mul24": _multiply_24,
    "mad24": _multiply_24,
    "div": lambda form: form.on(form.dtype, _divide, 10),
    "rem": lambda form: form.on(form.dtype, _remainder, 12),
    "abs": lambda form: form.on(form.signless, operator.abs),
    "neg": lambda form: form.on(form.signless, operator.neg),
    "min": _extreme(np.minimum),
    "max": _extreme(np.maximum),
    "sad": lambda form: form.on(form.dtype, lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c, 4),
    "dp4a": _dot_product,
    "dp2a": _dot_product,
    "and": lambda form: form.on(form.signless, operator.and_),
    "or": lambda form: form.on(form.signless, operator.or_),
    "xor": lambda form: form.on(form.signless, operator.xor),
    "not": lambda form: form.on(form.signless, operator.invert),
    "cnot": lambda form: form.on(form.signless, lambda x: (x == 0).astype(x.dtype)),
    "lop3": lambda form: form.on(S32, _truth_table, 12),
    "shl": lambda form: _shift(operator.lshift, form, form.signless),
    "shr": lambda form: _shift(operator.rshift, form, form.dtype),
    "shf": _funnel_shift,
    "popc": _counting(lambda x: np.bitwise_count(x).astype(S32), 2),
    "clz": _counting(lambda x: 8 * x.itemsize - bit_length(x), 12),
    "bfind": _find_top_bit,
    "brev": lambda form: form.on(form.dtype, _reverse_bits, 25),
    "bfe": lambda form: form.on(form.dtype, _extract_field, 6),
    "bfi": lambda form: form.on(form.dtype, _insert_field, 8),
    "bmsk": lambda form: form.on(U32, lambda at, n: _low_bits(_field_width(form, n)) << _field_width(form, at), 6),
    "szext": lambda form: form.on(form.dtype, lambda x, n: _extract_field(x, n & 0, _field_width(form, n)), 8),
    "fns": lambda form: form.on(S32, _nth_set_bit, 300),
    "prmt": _permute_bytes,
}
