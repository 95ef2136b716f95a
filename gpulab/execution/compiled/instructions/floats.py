"""Floating-point arithmetic and the maths library.

As in the interpreter, floats and doubles rounded to nearest are computed as they are. Everything else is decoded to
doubles, computed, rounded to its format and encoded.
"""

from collections.abc import Callable

from gpulab.execution.compiled.instructions.integers import Row
from gpulab.execution.compiled.values import NotCompiled
from gpulab.execution.interpreter.instructions.floats import format_of
from gpulab.execution.interpreter.instructions.rounding import TO_INTEGER
from gpulab.execution.interpreter.operations import Form

# Of the C library that Python itself uses. They take and give doubles.
C_FUNCTIONS = (
    "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh exp exp2 expm1 log log2 log10 log1p logb cbrt"
    " erf erfc lgamma tgamma"
).split()
C_FUNCTIONS_OF_TWO = ["atan2", "hypot", "fmod", "pow", "remainder"]
LIBRARY = {
    **{name: f"library.{name}({{0}})" for name in C_FUNCTIONS},
    **{name: f"library.{name}({{0}}, {{1}})" for name in C_FUNCTIONS_OF_TWO},
    "normcdf": "library.erfc({0} * -SQRT(0.5)) / 2",
    "exp10": "library.pow(10, {0})",
    "rcbrt": "1 / library.cbrt({0})",
    "rhypot": "1 / library.hypot({0}, {1})",
    "sinpi": "sine_of_half_turns({0})",
    "cospi": "cosine_of_half_turns({0})",
    **{name: f"{name}({{0}})" for name in ("erfcx", "erfinv", "erfcinv")},
    "normcdfinv": "0.0 - SQRT(2.0) * erfcinv(2 * {0})",
}


def _format_name(form: Form, type_name: str) -> str:
    if type_name.startswith("e"):
        raise NotCompiled.at(form.instruction, "8-bit floats")
    return type_name.removesuffix("x2")


def _flushed(form: Form, type_name: str, value: str) -> str:
    flushes = form.has("ftz") and (form.instruction.opcode != "cvt" or type_name == "f32")
    return f"flush({value}, {format_of(type_name).smallest_normal.hex()})" if flushes else value


def decode(form: Form, type_name: str, value: str) -> str:
    """One number of the type, as a double."""
    return _flushed(form, type_name, f"decode_{_format_name(form, type_name)}({value})")


def encode(form: Form, type_name: str, value: str) -> str:
    """A double as one number of the type, as the modifiers ask."""
    name, layout, mode = _format_name(form, type_name), format_of(type_name), form.choice(TO_INTEGER, "rn")
    largest = float(layout.largest).hex()
    if form.has("satfinite"):
        value = f"clip({value}, {largest})"
    if name != "f64" and (name != "f32" or mode != "rn" or form.has("ftz")):
        value = f"round_to({value}, {layout.digits}, {layout.smallest_normal.hex()}, {largest}, {mode.upper()})"
    value = _flushed(form, type_name, value)
    value = f"within_unit({value})" if form.has("sat") else value
    value = f"rectify({value})" if form.has("relu") else value
    return f"encode_{name}({value})"


def pair(low: str, high: str) -> str:
    return f"(u16)({low}) | (u32)({high}) << 16"


def _general(form: Form, compute: Callable[..., str]) -> str:
    def one(shift: str) -> str:
        inputs = (decode(form, form.type, name + shift) for name in "abc"[: len(form.instruction.inputs)])
        return encode(form, form.type, compute(*inputs))

    return pair(one(""), one(" >> 16")) if form.type.endswith("x2") else one("")


def _row(nearest: str, for_narrower: str | None = None) -> Row:
    """`for_narrower` is a sum of doubles that is safe to round again."""

    def row(form: Form) -> str:
        mode, template = form.choice(TO_INTEGER, "rn"), for_narrower or nearest
        if form.type in ("f32", "f64") and mode == "rn" and not form.has("ftz", "sat"):
            return nearest.format(*"abc")
        if form.type == "f64" and (mode != "rn" or for_narrower):
            raise NotCompiled.at(form.instruction, "doubles that are not rounded to nearest")
        return _general(form, lambda *inputs: template.format(*inputs, down=int(mode == "rm")))

    return row


def _extreme(name: str) -> Row:
    def row(form: Form) -> str:
        if form.has("xorsign"):
            raise NotCompiled.at(form.instruction)
        if form.has("NaN"):
            return _general(form, f"{{0}} != {{0}} || {{1}} != {{1}} ? NAN : {name}_f64({{0}}, {{1}})".format)
        if form.type in ("f32", "f64") and not form.has("ftz"):
            return f"{name}_{form.type}(a, b)"
        return _general(form, f"{name}_f64({{}}, {{}})".format)

    return row


def _divide(form: Form) -> str | list[str]:
    if form.has("approx"):
        return _general(form, "ABS({1}) > 0x1p126 ? {0} * COPYSIGN(0.0, {1}) : {0} / {1}".format)
    return expressions(_row("{0} / {1}"), form)


def expressions(row: Row, form: Form) -> list[str]:
    results = row if isinstance(row, str) else row(form)
    return [results] if isinstance(results, str) else results


TESTS = {
    "finite": "__builtin_isfinite(a)",
    "infinite": "__builtin_isinf(a)",
    "number": "a == a",
    "notanumber": "a != a",
    "normal": "a == 0 || __builtin_isnormal(a)",
    "subnormal": "a != 0 && __builtin_isfinite(a) && !__builtin_isnormal(a)",
}
_FUSED = _row("__builtin_elementwise_fma({0}, {1}, {2})", "sum_to_odd({0} * {1}, {2}, {down})")

FLOATS: dict[str, Row] = {
    "add": _row("{0} + {1}", "sum_to_odd({0}, {1}, {down})"),
    "sub": _row("{0} - {1}", "sum_to_odd({0}, -{1}, {down})"),
    "mul": _row("{0} * {1}"),
    "fma": _FUSED,
    "mad": _FUSED,
    "div": _divide,
    "rcp": _row("1 / {0}"),
    "sqrt": _row("SQRT({0})"),
    "rsqrt": lambda form: _general(form, "1 / SQRT({})".format),
    "sin": _row(LIBRARY["sin"]),
    "cos": _row(LIBRARY["cos"]),
    "ex2": _row(LIBRARY["exp2"]),
    "lg2": _row(LIBRARY["log2"]),
    "tanh": _row(LIBRARY["tanh"]),
    "abs": _row("ABS({0})"),
    "neg": _row("-{0}"),
    "min": _extreme("min"),
    "max": _extreme("max"),
    "copysign": _row("COPYSIGN({1}, {0})"),
    "testp": lambda form: TESTS[form.choice(TESTS)],
}


def library_call(form: Form) -> str:
    name = form.instruction.modifiers[0]
    if name == "ldexp":
        return "library.ldexp(a, b)"
    if name == "nextafter":
        return "library.nextafterf(a, b)" if form.type == "f32" else "library.nextafter(a, b)"
    if name not in LIBRARY:
        raise NotCompiled.at(form.instruction, f"the maths function {name}")
    return LIBRARY[name].format("(f64)a", "(f64)b")


# The members of `library`, in order, each with its C declaration.
IMPORTS = {
    **{name: f"f64 (*{name})(f64)" for name in C_FUNCTIONS},
    **{name: f"f64 (*{name})(f64, f64)" for name in (*C_FUNCTIONS_OF_TWO, "nextafter")},
    "ldexp": "f64 (*ldexp)(f64, int)",
    "nextafterf": "f32 (*nextafterf)(f32, f32)",
}
