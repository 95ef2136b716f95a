"""Rewrites the spellings that nvcc takes and clang does not. Lines keep their numbers.

Some show in the text itself. Others show only in what clang says of it, and the source is then compiled again.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from gpulab.frontends.cuda.diagnostics import Diagnostic, errors_in
from gpulab.frontends.cuda.source import clean_source, code_only, read_source
from gpulab.limits import limits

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
# By clang's error: what to look for in its line, and what to write.
LINE_MENDS = {
    # float sums[n] = {0};
    "variable-sized object may not be initialized": (
        rb'\b(\w+)((?:\s*\[[^\[\]]+\])+)\s*=\s*(?:\{[\s{]*0\.?0*f?[\s}]*\}|"")',
        rb"\1\2, *__zeroed_\1 = (__typeof__(__zeroed_\1))__builtin_memset(\1, 0, sizeof \1)",
    ),
    # __shared__ Point tile[32]; in a function, where Point has a constructor, which nvcc does not run
    "initialization is not supported for __shared__ variables": (
        rb"(?<=[\s{;])(?:static\s+)?__shared__\s+(?!__gpulab)([\w:]+(?:\s*<[^;]*>)?)\s+(\w+)((?:\s*\[[^;\[\]]+\])*)\s*;",
        rb"auto& \2 = *[] { __shared__ __gpulab::Unconstructed<\1\3> \2; return &\2.value; }();",
    ),
}
QUALIFIER = re.compile(rb"(\w+(<[^<>]*>)?::)+$")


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
    lines = source.encode(errors="surrogateescape").split(b"\n")  # clang's columns count bytes
    errors = errors_in(output)
    insertions = {
        (place.line, place.column - 1, name.encode(), text.encode())
        for error in errors
        for place, name, text in _insertions(error)
        if place.file == filename and place.line <= len(lines)
    }
    for number, column, name, text in sorted(insertions, reverse=True):
        before, after = lines[number - 1][:column], lines[number - 1][column:]
        start = len(QUALIFIER.sub(b"", before))
        if after.startswith(name) and not before[:start].endswith(text):
            lines[number - 1] = before[:start] + text + before[start:] + after
    for error in (error for error in errors if error.file == filename and 0 < error.line <= len(lines)):
        if error.text in LINE_MENDS:
            lines[error.line - 1] = re.sub(*LINE_MENDS[error.text], lines[error.line - 1])
    return b"\n".join(lines).decode(errors="surrogateescape")


def mend_headers(texts: Mapping[str, str], filename: str, output: str) -> dict[str, str]:
    """The same for the user's headers. `texts` are read in place of their files, and so is the result."""
    mended = dict(texts)
    places = (place for error in errors_in(output) for place in (error, *error.notes) if place.is_the_users)
    for path in {place.file for place in places if place.file != filename and Path(place.file).is_absolute()}:
        if path in texts or (Path(path).is_file() and Path(path).stat().st_size <= limits.source_bytes):
            before = texts[path] if path in texts else header_text(path)
            after = for_clang(clean_source(before, limits.source_bytes) if path in texts else read_source(path))
            after = mend(after, path, output) if after == before else after
            mended |= {path: after} if after != before else {}
    return mended


def header_text(path: str) -> str:
    """Byte for byte, as clang reads it."""
    return Path(path).read_bytes().decode(errors="surrogateescape")


def _insertions(error: Diagnostic) -> Iterator[tuple[Diagnostic, str, str]]:
    """Where a name stands, the name, and the text to put before it."""
    # After `using namespace std`, clang's <iostream> brings names such as `count` that GNU's leaves to the program.
    if name := re.fullmatch(r"reference to '(\w+)' is ambiguous", error.text):
        candidates = {note.text.rpartition(" ")[2] for note in error.notes}
        if {f"'{name[1]}'", f"'std::{name[1]}'"} <= candidates:
            yield error, name[1], " ::"
    # asm("mov.u32 %0, %laneid;"), where clang wants %%laneid. It points past the first letter.
    if error.text == "invalid % escape in inline assembly string":
        place = (error, *error.notes)[-1]
        yield replace(place, column=place.column - 2), "%", "%"
    if error.text == "a type specifier is required for all declarations":
        yield error, "main", "int "
    # kernel<<<{2, 2}, {16, 16}>>>()
    if error.text == "expected expression" and "<<<" in "".join(error.printed[1:2]):
        yield error, "{", "dim3"
    # nvcc joins the __host__ and __device__ of a function's declarations.
    if name := re.search(r"function '(.+)' cannot overload __(host|device)__ ", error.text):
        for place in (error, *error.notes):
            yield place, name[1], " __host__ __device__ "
