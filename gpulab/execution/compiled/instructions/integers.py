"""Integer arithmetic. A row gives an expression of the inputs a, b, c and d, or one for each output."""

from collections.abc import Callable

from gpulab.execution.interpreter.instructions.integers import PERMUTE_MODES
from gpulab.execution.interpreter.operations import Form

Row = str | Callable[[Form], str | list[str]]


def _bits(form: Form) -> int:
    return 8 * form.dtype.itemsize


def _unsigned(form: Form, value: str) -> str:
    return f"(u{_bits(form)})({value})"


def _by_halves(form: Form, expression: str) -> str:
    """The expression of x and y, for each half of a and b."""
    half = form.type[:3]
    low, high = (f"({{ {half} x = a >> {bit}, y = b >> {bit}; (u16)({expression}); }})" for bit in (0, 16))
    return f"{low} | (u32){high} << 16"


def _with_carry(form: Form, first: str, sign: str, second: str, carry: str) -> list[str]:
    total = f"(u128){_unsigned(form, first)} {sign} {_unsigned(form, second)}"
    total += f" {sign} {carry}" if form.instruction.opcode.endswith("c") else ""
    return [total, f"({total}) >> {_bits(form)} & 1"]


def _add_or_subtract(sign: str) -> Row:
    def row(form: Form) -> str | list[str]:
        if form.type.endswith("x2"):
            return _by_halves(form, f"x {sign} y")
        if form.has("cc") or form.instruction.opcode.endswith("c"):
            return _with_carry(form, "a", sign, "b", "c")
        return f"saturate(a {sign} b)" if form.has("sat") else f"a {sign} b"

    return row


def _multiply(form: Form) -> str:
    wide = f"{'s' if form.dtype.kind == 'i' else 'u'}{2 * _bits(form)}"
    return f"(({wide})a * b >> {_bits(form)})" if form.has("hi") else "a * b"


def _multiply_add(form: Form) -> str | list[str]:
    if form.has("cc") or form.instruction.opcode == "madc":
        return _with_carry(form, _multiply(form), "+", "c", "d")
    return "saturate((a * b >> 32) + c)" if form.has("sat") else f"{_multiply(form)} + c"


def _multiply_24(form: Form) -> str:
    total = f"({form.type})((a << 40 >> 40) * (b << 40 >> 40) >> {16 if form.has('hi') else 0})"
    total += " + c" if form.instruction.opcode == "mad24" else ""
    return f"saturate({total})" if form.has("sat") else total


def _divide(sign: str, by_minus_one: str) -> Row:
    """The CPU would trap where the GPU does not."""
    plain, signed = f"a {sign} b", f"b == -1 ? {by_minus_one} : a {sign} b"
    return lambda form: f"b == 0 ? -1 : {signed if form.dtype.kind == 'i' else plain}"


def _extreme(name: str) -> Row:
    def row(form: Form) -> str:
        chosen = f"MAX({name}({{}}), 0)" if form.has("relu") else f"{name}({{}})"
        return _by_halves(form, chosen.format("x, y")) if form.type.endswith("x2") else chosen.format("a, b")

    return row


def _dot_product(form: Form) -> str:
    bits, skipped = (8 if form.instruction.opcode == "dp4a" else 16), (2 if form.has("hi") else 0)
    left, right = (name[0] for name in form.types)
    terms = (f"({left}{bits})(a >> {bits * k}) * ({right}8)(b >> {8 * (k + skipped)})" for k in range(32 // bits))
    return " + ".join(["c", *terms])


def _funnel_shift(form: Form) -> str:
    count = "MIN(c, 32)" if form.has("clamp") else "(c & 31)"
    return f"(b << 32 | a) << {count} >> 32" if form.has("l") else f"(b << 32 | a) >> {count}"


def _find_top_bit(form: Form) -> str:
    place = "(bit_length(a < 0 ? ~a : a) - 1)"
    return f"{place} < 0 ? -1 : {_bits(form) - 1} - {place}" if form.has("shiftamt") else place


def _field_width(form: Form, count: str) -> str:
    return f"MIN((u32){count}, 32)" if form.has("clamp") else f"({count} & 31)"


def _extract_field(form: Form, start: str, length: str) -> str:
    return f"{'signed_field' if form.dtype.kind == 'i' else 'unsigned_field'}(a, {start}, {length})"


def _permute_bytes(form: Form) -> str:
    mode = form.choice(PERMUTE_MODES)
    selector = f"(u16[]){{{', '.join(map(str, PERMUTE_MODES[mode]))}}}[c & 3]" if mode else "c"
    return f"permute_bytes(b << 32 | a, {selector})"


INTEGERS: dict[str, Row] = {
    "add": _add_or_subtract("+"),
    "addc": _add_or_subtract("+"),
    "sub": _add_or_subtract("-"),
    "subc": _add_or_subtract("-"),
    "mul": _multiply,
    "mad": _multiply_add,
    "madc": _multiply_add,
    "mul24": _multiply_24,
    "mad24": _multiply_24,
    "div": _divide("/", "-a"),
    "rem": _divide("%", "0"),
    "abs": "a < 0 ? -a : a",
    "neg": "-a",
    "min": _extreme("MIN"),
    "max": _extreme("MAX"),
    "sad": "MAX(a, b) - MIN(a, b) + c",
    "dp4a": _dot_product,
    "dp2a": _dot_product,
    "and": "a & b",
    "or": "a | b",
    "xor": "a ^ b",
    "not": lambda form: "!a" if form.type == "pred" else "~a",
    "cnot": "a == 0",
    "lop3": "truth_table(a, b, c, d)",
    "shl": "SHIFT_LEFT(a, b)",
    "shr": "SHIFT_RIGHT(a, b)",
    "shf": _funnel_shift,
    "popc": "__builtin_popcountll(a)",
    "clz": lambda form: f"{_bits(form)} - bit_length(a)",
    "bfind": _find_top_bit,
    "brev": lambda form: f"__builtin_bitreverse{_bits(form)}(a)",
    "bfe": lambda form: _extract_field(form, "b & 255", "c & 255"),
    "bfi": "insert_field(a, b, c & 255, d & 255)",
    "bmsk": lambda form: f"low_bits({_field_width(form, 'b')}) << {_field_width(form, 'a')}",
    "szext": lambda form: _extract_field(form, "0", _field_width(form, "b")),
    "fns": "nth_set_bit(a, b, c)",
    "prmt": _permute_bytes,
}
