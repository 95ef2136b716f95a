"""Adjusts clang's IR before it is optimised, so that the PTX comes out as nvcc's would.

Each step is a small substitution on the text of unoptimised IR, whose shape is very regular.
"""

import itertools
import re
from collections.abc import Iterator

from gpulab.compiler.ir import NAME, Definition, Module, location_suffix

DIVISION = re.compile(rf"  (%{NAME}) = ([us](?:rem|div)) (i32|i64) ([^,]+), (%{NAME})(.*)")
COPY = re.compile(
    r"  call void @llvm\.memcpy\.p0\.p0\.i64\(ptr align (\d+) (.+), ptr align (\d+) (.+), i64 (8|16|32), i1 false\)"
)
STRUCT = re.compile(rf"^(%{NAME}) = type {{ (.*) }}$", re.MULTILINE)
UNROLL_COUNT = re.compile(r"llvm\.loop\.unroll\.(disable|count)")
REGISTER_CLASS = {"i8": "h", "i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d", "ptr": "l"}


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


def prepare(module: Module) -> None:
    """The steps that every build takes."""
    numbers = itertools.count()
    structs = {name: members.split(", ") for name, members in STRUCT.findall(module.rest)}
    for definition in module.definitions:
        _make_private(definition)
        definition.body = list(_whole_vectors(definition, structs, numbers))
        definition.body = list(_opaque_divisors(definition, numbers))
    module.declare("declare i1 @llvm.is.constant.i32(i32)")
    module.declare("declare i1 @llvm.is.constant.i64(i64)")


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


def _whole_vectors(definition: Definition, structs: dict[str, list[str]], numbers: Iterator[int]) -> Iterator[str]:
    """Copies a float4 or its kin as one vector. As a memcpy, the optimiser would take it apart."""
    members_at: dict[str, list[str]] = {}
    for line in definition.body:
        if pointer := re.match(rf"  (%{NAME}) = (?:alloca|getelementptr[a-z ]*) (%{NAME}), (align|ptr %\S+ i64)", line):
            members_at[pointer[1]] = structs.get(pointer[2], [])
        copy = COPY.match(line)
        if copy is None:
            yield line
            continue
        target, source, align_bytes = copy[2], copy[4], min(int(copy[1]), int(copy[3]))
        vector = _vector_type(members_at.get(target) or members_at.get(source) or [], int(copy[5]), align_bytes)
        if vector is None:
            yield line
            continue
        value, where = f"%vector.{next(numbers)}", location_suffix(line)
        yield f"  {value} = load {vector}, ptr {source}, align {copy[3]}{where}"
        yield f"  store {vector} {value}, ptr {target}, align {copy[1]}{where}"


def _vector_type(members: list[str], size_bytes: int, align_bytes: int) -> str | None:
    if align_bytes < min(size_bytes, 16) or "ptr" in members:
        return None
    if members and members[0] in ("double", "i64"):
        return f"<{size_bytes // 8} x i64>" if size_bytes > 8 else None
    return f"<{size_bytes // 4} x i32>" if members or size_bytes > 8 else None


def _opaque_divisors(definition: Definition, numbers: Iterator[int]) -> Iterator[str]:
    """Hides a divisor from the optimiser unless it turns out to be a constant.

    clang proves that `gap` in `t % (2 * gap)` is a power of two and uses a mask. nvcc divides, and that costs time.
    """
    for line in definition.body:
        division = DIVISION.match(line)
        if division is None:
            yield line
            continue
        result, operation, kind, dividend, divisor, where = division.groups()
        name, constraints = f"%divisor.{next(numbers)}", f"={REGISTER_CLASS[kind]},0"
        yield f"  {name}.known = call i1 @llvm.is.constant.{kind}({kind} {divisor}){where}"
        yield f'  {name}.hidden = call {kind} asm "", "{constraints}"({kind} {divisor}) nounwind willreturn memory(none){where}'
        yield f"  {name} = select i1 {name}.known, {kind} {divisor}, {kind} {name}.hidden{where}"
        yield f"  {result} = {operation} {kind} {dividend}, {name}{where}"
