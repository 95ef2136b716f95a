"""Adjusts clang's IR before it is optimised, so that the PTX comes out as nvcc's would.

Each step is a small substitution on the text of unoptimised IR, whose shape is very regular.
"""

import itertools
import re
from collections.abc import Iterator

from gpulab.frontends.cuda.ir import NAME, PURE, REGISTER_CLASS, Definition, Module, expand
from gpulab.frontends.cuda.vector_copies import VectorCopies

DIVISION = re.compile(rf"  (%{NAME}) = ([us](?:rem|div)) (i32|i64) ([^,]+), (%{NAME})(.*)")
TO_INTEGER = re.compile(rf"  (%{NAME}) = (fpto[su]i) (float|double) (\S+) to i(8|16|32|64)\b(.*)")
UNROLL_COUNT = re.compile(r"llvm\.loop\.unroll\.(disable|count)")
UNROLL_REQUEST = re.compile(r"llvm\.loop\.unroll\.(enable|full|count)")
INTRINSIC_SUFFIX = {"float": "f32", "double": "f64"}
TYPE_TAG = re.compile(r", !tbaa(\.struct)? !\d+")


def lines_of_rolled_loops(module: Module) -> set[int]:
    """The lines that steer loops for which the source gives an unroll count."""
    lines = set()
    for definition in module.definitions:
        for line in definition.body:
            if ", !llvm.loop " in line:
                hints = module.node(line.rpartition(" ")[2]).items()
                if any(UNROLL_COUNT.search(hint.text) for hint in hints):
                    lines |= {module.debug(line).number("line"), hints[1].number("line")}
    return lines


def lines_of_unrolled_loops(module: Module) -> tuple[range, ...]:
    """The lines of each loop that has a `#pragma unroll`, other than `#pragma unroll 1`."""
    latches = (line for definition in module.definitions for line in definition.body if ", !llvm.loop " in line)
    loops = (module.node(line.rpartition(" ")[2]).items() for line in latches)
    asked = (hints for hints in loops if any(UNROLL_REQUEST.search(hint.text) for hint in hints))
    return tuple(range(hints[1].number("line"), hints[2].number("line") + 1) for hints in asked if len(hints) > 2)


def prepare(module: Module) -> None:
    """The steps that every build takes."""
    numbers = itertools.count()
    vectors = VectorCopies(module)
    for definition in module.definitions:
        _make_private(definition)
        definition.body = list(vectors.rewrite(definition))
        # Kernels read memory as other types all the time, so the optimiser must not reason from types.
        definition.body = [TYPE_TAG.sub("", line) for line in definition.body]
        definition.body = expand(definition.body, DIVISION, lambda found: _opaque_divisor(found, next(numbers)))
        definition.body = expand(definition.body, TO_INTEGER, lambda found: _saturating(found, next(numbers)))
    # A printf that the optimiser copied into both arms of a branch would no longer print in the order of the lanes.
    module.rest = re.sub(r"^(declare i32 @vprintf\(ptr, ptr\))", r"\1 convergent", module.rest, flags=re.MULTILINE)
    # Python may read any __device__ variable, so none is private to the kernels.
    module.rest = re.sub(r"= internal (?=addrspace\([14]\) externally_initialized)", "= ", module.rest)


def keep_only_lines(module: Module) -> None:
    """Drops all debug information but the lines of files that hold kernels.

    Code with no lines of its own takes the line of the call when it is inlined, and that is the line a student wrote.
    """
    files = {module.file_of(definition) for definition in module.definitions if definition.is_kernel}
    for definition in module.definitions:
        definition.body = [line for line in definition.body if not line.startswith("    #dbg_")]
        if module.file_of(definition) not in files:
            definition.header = re.sub(r" !dbg !\d+", "", definition.header)
            definition.body = [re.sub(r", !(dbg|heapallocsite) !\d+", "", line) for line in definition.body]
    module.rest = module.rest.replace("emissionKind: FullDebug", "emissionKind: DebugDirectivesOnly")


def _make_private(definition: Definition) -> None:
    """Only kernels are called from outside, so any other function may be inlined away.

    Such functions also take structs by address: the caller has made the copy already, and the back end cannot index
    a by-value struct when local addresses have 32 bits.
    """
    by_value = re.compile(rf" byval\((%{NAME}|[^()]*)\)")
    definition.body = [by_value.sub("", line) if " byval(" in line else line for line in definition.body]
    if not definition.is_kernel:
        linkage = r"^define ((linkonce_odr|weak_odr|weak|available_externally|internal|dso_local|hidden|protected) )*"
        header = re.sub(linkage, "define internal ", by_value.sub("", definition.header))
        definition.header = re.sub(r" comdat(\([^)]*\))?(?= )", "", header)


def _opaque_divisor(division: re.Match[str], number: int) -> Iterator[str]:
    """Hides a divisor from the optimiser unless it turns out to be a constant.

    clang proves that `gap` in `t % (2 * gap)` is a power of two and uses a mask. nvcc divides, and that costs time.
    """
    result, operation, kind, dividend, divisor, where = division.groups()
    name, constraints = f"%divisor.{number}", f"={REGISTER_CLASS[kind]},0"
    yield f"  {name}.known = call i1 @llvm.is.constant.{kind}({kind} {divisor}){where}"
    yield f'  {name}.hidden = call {kind} asm "", "{constraints}"({kind} {divisor}) {PURE}{where}'
    yield f"  {name} = select i1 {name}.known, {kind} {divisor}, {kind} {name}.hidden{where}"
    yield f"  {result} = {operation} {kind} {dividend}, {name}{where}"


def _saturating(conversion: re.Match[str], number: int) -> Iterator[str]:
    """Converts a float to an integer as the SM does: clamped to 32 or 64 bits, then cut to a char or a short.

    In C++ a value out of range is undefined, and the optimiser would discard a constant one with all that uses it.
    """
    result, operation, kind, value, bits, where = conversion.groups()
    name, wide, short_kind = f"%integer.{number}", f"i{max(32, int(bits))}", INTRINSIC_SUFFIX[kind]
    yield f"  {name}.known = call i1 @llvm.is.constant.{short_kind}({kind} {value}){where}"
    yield f"  {name}.folded = call {wide} @llvm.{operation}.sat.{wide}.{short_kind}({kind} {value}){where}"
    yield f"  {name}.late = {operation} {kind} {value} to {wide}{where}"
    yield f"  {name} = select i1 {name}.known, {wide} {name}.folded, {wide} {name}.late{where}"
    yield f"  {result} = {'trunc' if int(bits) < 32 else 'bitcast'} {wide} {name} to i{bits}{where}"
