"""Keeps a file's kernels usable when some other function in it needs what gpulab lacks.

clang parses host code even when it compiles for the device, so one unknown call in main() would refuse the whole
file, as would one kernel that launches another. Such a function's body is replaced by a mark, and the source is
compiled again. A kernel that reaches a mark is refused.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpulab.frontends.cuda.diagnostics import Diagnostic, errors_in, missing_feature
from gpulab.frontends.cuda.dialect import header_text
from gpulab.frontends.cuda.source import blanked, code_only

HOST_MARK = "host_code"
HOST_WARNING = "This host function does not compile, but the kernels do not need it."
UNKNOWN_NAME = re.compile(r"undeclared identifier|unknown type name|no (member|type|template) named|incomplete type")
CALLS_THE_HOST = re.compile(r"to __host__ (function|variable) .* in __host__ __device__ function")  # nvcc only warns
DIRECTIVE = re.compile(r"^[ \t]*#(?:[^\n]*\\\n)*[^\n]*", re.MULTILINE)
FUNCTION_HEAD = re.compile(r"\)\s*(?:const|noexcept|override)?\s*$")


@dataclass(frozen=True)
class Body:
    """The text between a function's braces."""

    start: int
    end: int
    lines: range
    on_device: bool


def set_aside(source: str, filename: str, output: str) -> tuple[str, list[str]]:
    """The source without the bodies that clang's `output` blames on gpulab, and a warning for each on the host."""
    errors = [error for error in errors_in(output) if error.place.file == filename]
    warnings: list[str] = []
    for body in reversed(_bodies(source)):
        error = next((error for error in errors if error.place.line in body.lines), None)
        if error and (mark := _mark(error, body)):
            source = source[: body.start] + _marked(source, body, mark, error.place.line) + source[body.end :]
            if mark == HOST_MARK:
                warnings.insert(0, f"{HOST_WARNING}\n{error}")
    return source, warnings


def set_aside_in_headers(texts: Mapping[str, str], filename: str, output: str) -> dict[str, str]:
    """The same for the user's headers. `texts` are read in place of their files, and so is the result."""
    rests = dict(texts)
    for path in {error.place.file for error in errors_in(output) if error.place.is_the_users} - {filename}:
        if path in texts or (Path(path).is_absolute() and Path(path).is_file()):
            before = texts[path] if path in texts else header_text(path)
            rests |= {path: rest} if (rest := set_aside(before, path, output)[0]) != before else {}
    return rests


def _mark(error: Diagnostic, body: Body) -> str | None:
    if CALLS_THE_HOST.search(error.text):
        return HOST_MARK
    if body.on_device:
        return missing_feature(error)
    return HOST_MARK if missing_feature(error) or UNKNOWN_NAME.search(error.text) else None


def _marked(source: str, body: Body, mark: str, line: int) -> str:
    """Directives stay, since later code may need their macros. The mark has the line of the error."""
    text = source[body.start : body.end]
    lines = [""] * len(body.lines)
    for directive in DIRECTIVE.finditer(code_only(text)):
        first, kept = text.count("\n", 0, directive.start()), text[directive.start() : directive.end()].split("\n")
        lines[first : first + len(kept)] = kept
    lines[line - body.lines[0]] = f"GPULAB_UNSUPPORTED({mark});" + " __builtin_trap();" * (mark == HOST_MARK)
    return "\n".join(lines)


def _bodies(source: str) -> list[Body]:
    """The outermost ones, of methods too."""
    code = DIRECTIVE.sub(lambda found: blanked(found[0]), code_only(source))
    bodies, depth, head_start, head, start = [], 0, 0, "", 0
    line = first_line = 1
    for token in re.finditer(r"[{};\n]", code):
        if token[0] == "\n":
            line += 1
        elif depth:
            depth += {"{": 1, "}": -1, ";": 0}[token[0]]
            if depth == 0:
                on_device = "__global__" in head or "__device__" in head
                bodies.append(Body(start, token.start(), range(first_line, line + 1), on_device))
                head_start = token.end()
        else:
            head, head_start = code[head_start : token.start()], token.end()
            if token[0] == "{" and FUNCTION_HEAD.search(head):
                depth, start, first_line = 1, token.end(), line
    return bodies
