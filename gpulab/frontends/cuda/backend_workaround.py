"""Avoids a bug in this clang's back end.

It crashes on some loads of 16-bit pairs, such as a half2, whose value is used in a later block. The optimiser makes
such loads itself, so the fix must come after it, in another run of clang. Only code that crashes pays for that.
"""

import itertools
import re
from collections.abc import Iterator

from gpulab.frontends.cuda.ir import NAME, PURE, expand, location_suffix
from gpulab.toolchain import clang

PAIRS = r"<(2|4|8|16) x (?:half|bfloat|i16)>"
MAKES_PAIRS = re.compile(rf"  (%{NAME}) = (?:load (?:volatile )?({PAIRS})|bitcast .* to ({PAIRS}))")


def to_ptx(ir: str, for_checking: bool, deadline: clang.Deadline, *options: str) -> str:
    try:
        return clang.back_end(ir, for_checking, deadline, *options, "-S")
    except clang.Rejected:
        optimised = clang.back_end(ir, for_checking, deadline, *options, "-emit-llvm")
    numbers = itertools.count()
    lines = expand(optimised.splitlines(), MAKES_PAIRS, lambda found: _as_words(found, next(numbers)))
    return clang.back_end("\n".join(lines), for_checking, deadline, *options, "-S", "-disable-llvm-passes")


def _as_words(found: re.Match[str], number: int) -> Iterator[str]:
    """Passes each pair through empty assembly as one 32-bit word, so that the back end loads it as that."""
    result, kind, count = found[1], found[2] or found[4], int(found[3] or found[5]) // 2
    name, words, where = f"%pairs.{number}", f"<{count} x i32>", location_suffix(found.string)
    yield found.string.replace(result, name, 1)
    yield f"  {name}.0 = bitcast {kind} {name} to {words}{where}"
    for at in range(count):
        yield f"  {name}.in{at} = extractelement {words} {name}.0, i32 {at}{where}"
        yield f'  {name}.out{at} = call i32 asm "", "=r,0"(i32 {name}.in{at}) {PURE}{where}'
        yield f"  {name}.{at + 1} = insertelement {words} {name}.{at}, i32 {name}.out{at}, i32 {at}{where}"
    yield f"  {result} = bitcast {words} {name}.{count} to {kind}{where}"
