"""nvcc's -fmad, -ftz, -prec-div, -prec-sqrt and --use_fast_math.

They reach the compiler as macros, so they go wherever a kernel's defines go.
"""

import re
from collections.abc import Sequence

NO_FMA = "__GPULAB_NO_FMA__"
FLUSH_TO_ZERO = "__GPULAB_FLUSH_TO_ZERO__"
FAST_DIVISION = "__GPULAB_FAST_DIVISION__"
FAST_SQUARE_ROOT = "__GPULAB_FAST_SQUARE_ROOT__"
FAST_FUNCTIONS = "__USE_FAST_MATH__"

# What --use_fast_math makes of a function in float: its intrinsic, as in gpulab/intrinsics.h. $0 is the result.
INTRINSICS = {
    "sin": "sin.approx.f32 $0, $1;",
    "cos": "cos.approx.f32 $0, $1;",
    "tan": "{ .reg .f32 t; sin.approx.f32 $0, $1; cos.approx.f32 t, $1; div.approx.f32 $0, $0, t; }",
    "tanh": "tanh.approx.f32 $0, $1;",
    "exp": "mul.f32 $0, $1, 0f3FB8AA3B; ex2.approx.f32 $0, $0;",
    "exp10": "mul.f32 $0, $1, 0f40549A78; ex2.approx.f32 $0, $0;",
    "log": "lg2.approx.f32 $0, $1; mul.f32 $0, $0, 0f3F317218;",
    "log2": "lg2.approx.f32 $0, $1;",
    "log10": "lg2.approx.f32 $0, $1; mul.f32 $0, $0, 0f3E9A209B;",
    "pow": "lg2.approx.f32 $0, $1; mul.f32 $0, $0, $2; ex2.approx.f32 $0, $0;",
}
LIBRARY_CALL = re.compile(rf'(?<=asm ")math\.({"|".join(INTRINSICS)})\.f32 [^"]*')


def macros_in(options: Sequence[str]) -> set[str]:
    return {option.removeprefix("-D").partition("=")[0] for option in options if option.startswith("-D")}


def apply(ir: str, options: Sequence[str]) -> tuple[str, list[str]]:
    """The IR as the macros among the `options` would have it, and the options for the back end."""
    macros, back_end = macros_in(options), []
    if FAST_FUNCTIONS in macros:
        ir = LIBRARY_CALL.sub(lambda call: INTRINSICS[call[1]], ir)
    if NO_FMA in macros:
        ir = re.sub(r"(= (?:fmul|fadd|fsub|fneg)) contract ", r"\1 ", ir)
        back_end += ["-ffp-contract=off", "-mllvm", "-nvptx-fma-level=0"]
    if FLUSH_TO_ZERO in macros:
        ir = re.sub(r"(?m)^(attributes #\d+ = \{)", r'\1 "denormal-fp-math-f32"="preserve-sign,preserve-sign"', ir)
        ir = re.sub(r"\b((?:sin|cos|ex2|lg2|div|rsqrt)\.approx)\.f32 ", r"\1.ftz.f32 ", ir)
    if FAST_DIVISION in macros:
        back_end += ["-mllvm", f"-nvptx-prec-divf32={0 if FAST_FUNCTIONS in macros else 1}"]
    if FAST_SQUARE_ROOT in macros:
        back_end += ["-mllvm", "-nvptx-prec-sqrtf32=0"]
    return ir, back_end
