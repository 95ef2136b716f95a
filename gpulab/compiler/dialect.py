"""Spellings that nvcc takes and clang does not, respelled. Lines keep their numbers.

Some show in the text itself. Others show only in what clang says of it, and the source is then compiled again.
"""

import re
from collections.abc import Iterator

from gpulab.compiler.diagnostics import Diagnostic, errors_in
from gpulab.compiler.source import code_only

# What to look for outside comments and strings, and what to write for each of its groups.
RESPELLINGS = {
    # kernel << <1, 32 >> >(), as Visual Studio spaces a launch
    r"(?<!operator)(< *< *<)[^;]{1,500}?(> *> *>)\s*\(": ("<<<", ">>>"),
    # extern "C"__global__
    r"\bextern {4}(__global__)": (" __global__",),
    r"(__device__)\s+__shared__": ("",),
    r"__shared__\s+(alignas)\s*\(\s*\d": ("__align__",),
    # Before anything but a loop, nvcc ignores it. A name in capitals, or with brackets, may be a macro for a loop.
    r"(#[ \t]*pragma[ \t]+unroll\b.*)\n\s*(?:[{}]|if\b|(?!(?:for|while|do)\b)[a-z_]\w*\b(?!\s*\())": ("",),
}


def for_clang(source: str) -> str:
    code = code_only(source)
    edits = [
        (*found.span(group), text)
        for pattern, texts in RESPELLINGS.items()
        for found in re.finditer(pattern, code)
        for group, text in enumerate(texts, start=1)
    ]
    pieces, done = [], 0
    for start, end, text in sorted(edits):
        pieces += [source[done:start], text]
        done = end
    return "".join([*pieces, source[done:]])


def mend(source: str, filename: str, output: str) -> str:
    """The source without the causes of those errors in clang's `output` that nvcc would not have given."""
    lines = source.split("\n")
    for error in errors_in(output):
        for place, pattern, prefix in _insertions(error):
            if place.file == filename and place.line <= len(lines):
                line = lines[place.line - 1]
                for found in reversed(list(re.finditer(pattern, code_only(line)))):
                    if not line[: found.start()].endswith(prefix):
                        line = line[: found.start()] + prefix + line[found.start() :]
                lines[place.line - 1] = line
    return "\n".join(lines)


def _insertions(error: Diagnostic) -> Iterator[tuple[Diagnostic, str, str]]:
    """On which line, before what, and the text to put there."""
    # After `using namespace std`, clang's <iostream> brings names such as `count` that GNU's leaves to the program.
    if name := re.fullmatch(r"reference to '(\w+)' is ambiguous", error.text):
        candidates = {note.text.removeprefix("candidate found by name lookup is ") for note in error.notes}
        if {f"'{name[1]}'", f"'std::{name[1]}'"} <= {each.replace("__1::", "") for each in candidates}:
            yield error, rf"(?<![\w.])(?<!->)(?<!::){name[1]}\b", " ::"
    # nvcc joins the __host__ and __device__ of a function's declarations.
    if name := re.fullmatch(r"__\w+__( __device__)? function '(\w+)' cannot overload __(host|device)__ .*", error.text):
        for place in (error, *error.notes):
            yield place, rf"(?<![\w:])(\w+(<[^<>]*>)?::)*{name[2]}\s*\(", "__host__ __device__ "
