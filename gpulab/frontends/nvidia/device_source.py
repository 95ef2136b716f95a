"""NVRTC takes device code alone: it has no host headers, and refuses host functions and variables.

So headers that it lacks get stand-ins, and each host declaration that it complains of is blanked. Lines keep their
numbers.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gpulab.frontends.cuda.recovery import DIRECTIVE
from gpulab.frontends.cuda.source import blanked, code_only

C_LIBRARY = Path(__file__).with_name("c_library.h")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)[>"]', re.MULTILINE)
FROM_LIBCU = ("array", "limits", "tuple", "type_traits", "utility")  # NVIDIA has these for the device, in cuda::std
HOST_API = ("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h", "device_functions.h")
ERROR = re.compile(r"^(.+?)\((\d+)\): (?:catastrophic )?error", re.MULTILINE)
ON_DEVICE = re.compile(r"\b__(global|device|constant|shared|managed)__\b")
SCOPE_HEAD = re.compile(r"\b(namespace|struct|class|union)\b[^()=]*$|\bextern\s*$")  # code_only blanks the "C"


class Declaration(NamedTuple):
    start: int
    end: int
    on_device: bool


def headers_for(source: str, own: Mapping[str, str], nvidias: Iterable[Path], forced: Iterable[str]) -> dict[str, str]:
    """A text for each included name that is not NVIDIA's: the user's `own` header of that path, or a stand-in."""
    headers = {C_LIBRARY.name: C_LIBRARY.read_text(encoding="utf-8")}
    for name in (*forced, *(name for text in (source, *own.values()) for name in INCLUDE.findall(text))):
        ending = [part for part in PurePosixPath(name).parts if part != ".."]
        paths = [path for path in own if list(Path(path).parts[-len(ending) :]) == ending]
        if paths:
            headers[name] = own[min(paths, key=len)]
        elif name in FROM_LIBCU:
            headers[name] = f"#include <cuda/std/{name}>\nnamespace std {{ using namespace ::cuda::std; }}\n"
        elif name in HOST_API or not any((folder / name).is_file() for folder in nvidias):
            headers[name] = ""
    return headers


def without_host_code(files: Mapping[str, str], log: str) -> dict[str, str]:
    """The files by name, without the host declarations in which the log has errors."""
    errors = [(name, int(line)) for name, line in ERROR.findall(log)]
    return {name: _blank(text, {line for file, line in errors if file == name}) for name, text in files.items()}


def _blank(text: str, lines: set[int]) -> str:
    """Directives stay, since later code may need their macros."""
    for start, end, on_device in _declarations(text) if lines else ():
        first = text.count("\n", 0, start) + 1
        if not on_device and not lines.isdisjoint(range(first, first + text.count("\n", start, end) + 1)):
            blank = blanked(text[start:end])
            for directive in DIRECTIVE.finditer(code_only(text[start:end])):
                left, right = directive.span()
                blank = blank[:left] + text[start + left : start + right] + blank[right:]
            text = text[:start] + blank + text[end:]
    return text


def _declarations(text: str) -> Iterator[Declaration]:
    """The functions and variables of the file, of its namespaces and of its classes."""
    code = DIRECTIVE.sub(lambda found: blanked(found[0]), code_only(text))
    start = depth = 0  # the depth of braces within the present declaration
    head = ""
    for token in re.finditer(r"[{};]|\b(?:public|private|protected)\s*:", code):
        if depth == 0:
            head = head or code[start : token.start()]
            if token[0] not in ("{", ";") or (token[0] == "{" and SCOPE_HEAD.search(head)):
                start, head = token.end(), ""
                continue
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        goes_on = token[0] == "}" and re.compile(r"\s*[;,){]").match(code, token.end())  # it was an initialiser
        if depth == 0 and not goes_on:
            indent = len(head) - len(head.lstrip())
            yield Declaration(start + indent, token.end(), bool(ON_DEVICE.search(head)))
            start, head = token.end(), ""
