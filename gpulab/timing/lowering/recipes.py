"""What each PTX operation costs: a recipe of machine instructions, named as in ops.KINDS.

In "sfu fma*2 ~int", each instruction needs the one before it, *2 repeats one, and ~ marks one that is off that chain.
The recipes follow the usual path through the code that nvcc 13.0 emits for sm_90; slow paths (huge angles, denormal
quotients) are left out. There is no divide instruction and no accurate sine, which is why those are long.
"""

import functools
from collections.abc import Iterator
from dataclasses import replace

from gpulab.timing.lowering.ops import KINDS, Op

CHECKED = "~scalar skip converge"  # test for the slow path, jump over it, and gather the lanes again
DIVIDE = f"~add ~sfu sfu fma*5 {CHECKED}"

RECIPES = {
    # Integers. The names without an instruction of their own exist so that selection.FUSIONS can tell them apart.
    "move": "add",
    "negate": "add",
    "add3": "int",
    "multiply": "imad",
    "mad": "imad",
    "shift_left": "add",
    "shift_add": "add",
    "rotate": "int",
    "flag": "int",  # a condition as a number
    "add_if": "add add",  # an addition, and a move under the condition
    "logic": "int",
    "logic3": "int",
    "compare": "int",
    "compare_and": "int",
    "predicate": "int",
    "minmax": "int",
    "extend": "add",
    "widen": "wide",
    "address": "wide",
    "move64": "add",
    "add64": "int add",
    "shift_left64": "~add int",
    "shift_add64": "int int",
    "int64": "~int int",
    "compare64": "int int",
    "minmax64": "int int ~int int",
    "multiply64": "~imad imad wide add",
    "multiply_high64": "wide wide ~wide wide int int",
    "first_bit": "sfu add",
    "count64": "~sfu sfu add",
    "reciprocal_u32": "sfu ~add ~int sfu add sfu ~add imad high",
    "quotient_u32": "high add imad test ~add add test add ~int",
    "reciprocal_s32": "int sfu ~int sfu add sfu ~add add imad high",
    "quotient_s32": "~int high add imad test ~add add test ~int*2 add add ~add*2 ~int",
    # clang sends operands that fit 32 bits another way, so this is always the subroutine.
    "divide64": "~add*6 skip sfu sfu add sfu ~wide*7 ~high*5 ~imad*9 ~add*6 high*4 int*16 ~int*7 skip",
    # Floats
    "fmul": "fadd",
    "doubled": "fadd fadd",  # nvcc doubles by adding, so it has no product to fuse
    "doubled_f64": "dadd dadd",
    "exact": "fadd",  # has a rounding mode, so it may not be fused
    "dmul": "dadd",
    "sine": "fadd sfu",
    "scaled_sfu": "test fadd sfu fadd",  # scales a denormal number up and back
    "fast_divide": "test ~fadd fadd sfu fadd",
    "divide": DIVIDE,
    "reciprocal": f"add int int {CHECKED} sfu fma fadd fma",
    "square_root": f"~add ~int sfu {CHECKED} ~fadd fadd fma fma",
    "divide_f64": f"~add*2 ~int*2 sfu dfma*5 dadd dfma*2 fma int {CHECKED}",
    "reciprocal_f64": f"~add ~int sfu dfma*5 {CHECKED}",
    "square_root_f64": f"~add*4 ~int sfu dadd dfma dfma ~dadd dfma dadd dfma dfma {CHECKED}",
    "minmax_f64": "dadd ~add*2 int ~int*2",
    "two_sfu": "~sfu sfu",
    # The maths library, by family
    "exp": "~add fma fma fadd ~add fma fma sfu fadd",
    "log": "int fadd add int add ~int*3 fadd fma*8 fadd fma fma ~fma*2 int ~add",
    "sin": f"fadd sfu int fma*3 ~int {CHECKED} ~int*5 ~add*3 fadd fma*5 fma",
    "tanh": "~int*3 ~add fadd sfu fadd sfu fma int ~fadd ~fma*5",
    "atan": "~int*3 sfu fadd*2 fma*8 fadd fma int ~add*2",
    "atan2": f"~int*8 ~add*3 {DIVIDE} fadd*2 fma*3 fadd fma*2 sfu fma*4 fadd*2 int ~skip",
    "erf": "~int*8 ~add*4 fadd fma*7 sfu fadd int",
    "pow": f"~int*10 ~add*5 ~fadd*8 int add fadd sfu fadd*2 fma*18 fadd*8 ~fma*8 sfu fma*8 fadd*2 ~sfu {CHECKED}",
    "other": f"~int*8 ~add*4 sfu fma*20 ~fadd*6 sfu {CHECKED}",
    "exp_f64": f"~scalar*22 ~add*4 ~int dfma dadd dfma*13 add {CHECKED}",
    "log_f64": f"~scalar*18 ~add*8 ~int*7 int dadd sfu dfma*3 dadd dfma*12 dadd dfma*4 ~dadd*5 dadd {CHECKED}",
    "sin_f64": f"~scalar*8 ~add*8 ~int*7 dadd sfu sfu dfma*3 {CHECKED} ~constant*3 dadd dfma*12 ~int*2",
    "pow_f64": f"~scalar*44 ~add*20 ~int*20 dadd sfu dfma*52 ~dadd*24 dadd*24 {CHECKED} {CHECKED}",
    "other_f64": f"~scalar*36 ~add*8 ~int*8 sfu dfma*32 ~dadd*4 {CHECKED}",
    # Before an unrolled loop: how many trips there are, and the jumps past the versions that are not needed
    "count_trips": "~int*2 ~add*2 test branch branch",
    "count_lanes_trips": "~int*3 ~add*6 ~scalar*2 test branch converge branch converge",
    # Warps and blocks
    "grid_barrier": "~fence*4 barrier",  # the fences stand for the trips to L2 of an atomic counter and its polling
    "warp_reduce": "shuffle add",
    "gather_lanes": "~constant ~scalar*2 shuffle add int",  # before an atomic that all lanes aim at one address
    "retry": "~scalar load_shared fadd",
    "retried": "test branch converge",
    "call": "~add branch",
    "print": "~add*8 ~store*2 skip",
    "two_mma": "~mma mma",
    "transpose_fragment": "~shuffle*3 shuffle",
    "shared_base": "index ~scalar scalar",
}

# The maths library's functions that cost about as much as one of the families above. The rest cost "other".
MATH_FAMILIES = {
    "exp": ("exp", "exp2", "exp10", "ldexp", "logb", "nextafter"),
    "log": ("log", "log2", "log10", "log1p", "expm1"),
    "sin": ("sin", "cos", "tan", "sinpi", "cospi"),
    "tanh": ("tanh", "cosh", "sinh", "cbrt", "rcbrt", "rhypot"),
    "atan": ("atan", "asin", "acos", "hypot"),
    "atan2": ("atan2",),
    "erf": ("erf", "erfinv"),
    "pow": ("pow", "tgamma", "lgamma"),
}


@functools.cache
def steps(recipe: str) -> tuple[tuple[str, bool], ...]:
    """Each instruction's kind, and whether it is on the chain."""
    parsed: list[tuple[str, bool]] = []
    for word in RECIPES.get(recipe, recipe).split():
        kind, _, times = word.lstrip("~").partition("*")
        parsed += [(kind, not word.startswith("~"))] * int(times or 1)
    return tuple(parsed)


def expand(op: Op, widths: dict[str, int]) -> Iterator[Op]:
    """An op's machine instructions. Values passed along the chain get registers of their own in `widths`."""
    recipe = steps(op.kind)
    if len(recipe) == 1:
        op.kind = recipe[0][0]
        yield op
        return
    computing = [at for at, (kind, chained) in enumerate(recipe) if chained and KINDS[kind].least_stall_cycles == 1]
    carried = op.inputs
    for at, (kind, chained) in enumerate(recipe):
        if at not in computing:
            # Of course it has a result, but nothing waits long for it. A jump, though, waits for the chain.
            inputs = () if kind == "scalar" else carried
            yield replace(op, kind=kind, outputs=(), inputs=inputs if chained else inputs[:2], instruction=None)
            continue
        outputs = op.outputs
        if at != computing[-1]:
            outputs = (f"part{len(widths)}",)
            widths[outputs[0]] = PART_REGISTERS * (2 if "dfma" in RECIPES[op.kind] else 1) if len(recipe) > 6 else 1
        yield replace(op, kind=kind, outputs=outputs, inputs=carried, instruction=None)
        carried = outputs


PART_REGISTERS = 4  # a long recipe keeps about this many values at a time
