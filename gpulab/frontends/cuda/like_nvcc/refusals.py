"""Warnings of code that gpulab runs and nvcc would refuse, so that it does not fail only when it meets a real GPU.

The headers warn of the rest: see GPULAB_NVCC_REFUSES.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gpulab.frontends.cuda.declarations import plain_name
from gpulab.frontends.cuda.dialect import header_text
from gpulab.frontends.cuda.ir import NAME, Module, Node, unquote
from gpulab.frontends.cuda.like_nvcc.arithmetic import macros_in
from gpulab.frontends.cuda.source import code_only
from gpulab.toolchain import clang

RELAXED_CONSTEXPR = "__CUDACC_RELAXED_CONSTEXPR__"
EXTENDED_LAMBDA = "__CUDACC_EXTENDED_LAMBDA__"

Refusal = tuple[str, int, str]  # file, line and reason

CALL = re.compile(rf"\bcall [^@]*@({NAME})\(")
CPP_LIBRARY = re.compile(r"/c\+\+/|/libcxx/")
# The parts of it that nvcc lets device code use.
FOR_DEVICE_CODE = re.compile(r"(cmath|cstdlib|math\.h|std_abs\.h|initializer_list|move\.h|forward\.h|/new)$|/__math/")
ANNOTATED_LAMBDA = re.compile(r"(?<![\w\])])\[[^\[\];]*\]\s*(?:__host__\s+)?__device__\b")
TYPE_NAME = r"(?!(?:return|else|do|case|delete|new)\b)[A-Za-z_]\w*(?:<[^;<>]*>)?(?:\s*[*&]\s*const)?"


def nvcc_refusals(translation: clang.Translation, source: str, filename: str, options: Sequence[str]) -> list[str]:
    macros = macros_in(options)
    headers = (path for path in translation.headers if Path(path).is_file() and not clang.is_library_file(path))
    texts = {filename: source} | {path: header_text(path) for path in headers}
    found: list[Refusal] = []
    for name, text in texts.items():
        if "warpSize" in text:
            found += _constant_warp_sizes(name, code_only(text))
        if EXTENDED_LAMBDA not in macros and name == filename and ANNOTATED_LAMBDA.search(text):
            found += _annotated_lambdas(name, code_only(text))
    if RELAXED_CONSTEXPR not in macros and (
        "@_ZN" in translation.ir or "@_ZS" in translation.ir or "constexpr" in source
    ):
        found += _constexpr_calls(Module(translation.ir), texts)
    by_line = {(name, line): reason for name, line, reason in reversed(found)}
    return [f"{name}:{line}: warning: nvcc refuses this: {reason}" for (name, line), reason in sorted(by_line.items())]


def still_holds(warning: str, options: Sequence[str]) -> bool:
    """The headers are compiled before the flags are known, so they may warn of what a flag has allowed."""
    return "pass --expt-relaxed-constexpr" not in warning or RELAXED_CONSTEXPR not in macros_in(options)


def _line(code: str, position: int) -> int:
    return code.count("\n", 0, position) + 1


def _constant_warp_sizes(filename: str, code: str) -> Iterator[Refusal]:
    """warpSize, or a name that was set from it, in an array's size or in a constexpr."""
    if re.search(r"(?:#\s*define|\bint)\s+warpSize\b", code):  # the program's own
        return
    names = ["warpSize"]
    for found in re.finditer(r"(?:\bconst\s[\w ]*?\b(\w+)\s*=([^;,]*)|#\s*define\s+(\w+)\s([^\n]*))", code):
        if re.search(rf"(?<![.>\w])(?:{'|'.join(names)})\b", found[2] or found[4] or ""):
            names.append(found[1] or found[3])
    uses = rf"(?<![.>\w])(?:{'|'.join(names)})\b"
    array = rf"\b{TYPE_NAME}[ \t]+\w+\s*(?:\[[^\[\];]*\]\s*)*\[[^\[\];]*{uses}"
    for found in re.finditer(rf"{array}|\b(?:constexpr\s[\w ]*=|static_assert\s*\()[^;]*{uses}", code):
        yield filename, _line(code, found.end()), "warpSize is no compile-time constant there. Write 32."


def _annotated_lambdas(filename: str, code: str) -> Iterator[Refusal]:
    for found in ANNOTATED_LAMBDA.finditer(code):
        yield filename, _line(code, found.start()), "a __device__ lambda needs the flag --extended-lambda."


def _constexpr_calls(module: Module, texts: Mapping[str, str]) -> Iterator[Refusal]:
    """clang takes every constexpr function to be __host__ __device__, and nvcc only if it is told to."""
    functions = {definition.symbol: module.debug(definition.header) for definition in module.definitions}
    for caller in module.definitions:
        filename = module.file_of(caller)
        if filename not in texts or _is_for_host(functions[caller.symbol], texts):
            continue
        for line in caller.body:
            symbol = unquote(call[1]) if (call := CALL.search(line)) else ""
            if symbol in functions and _is_for_host(callee := functions[symbol], texts):
                name = callee.string("name").partition("<")[0] or plain_name(symbol)
                number = module.debug(line).number("line")
                written = "".join(texts[filename].split("\n")[number - 1 : number])
                if name in ("min", "max") and not re.search(rf"::\s*{name}\b", written):
                    continue  # after `using namespace std`, nvcc finds its own
                name = f"the C++ library's {name}" if callee["file"].string("filename") not in texts else name
                reason = f"{name} is a constexpr host function. Device code needs --expt-relaxed-constexpr to call it."
                yield filename, number, reason


def _is_for_host(function: Node, texts: Mapping[str, str]) -> bool:
    filename = function["file"].string("filename")
    if "DIFlagArtificial" in function.text:
        return False
    if filename not in texts:
        return bool(CPP_LIBRARY.search(filename)) and not FOR_DEVICE_CODE.search(filename)
    name = function.string("name").partition("<")[0]
    lines = "\n".join(texts[filename].split("\n")[: function.number("line")][-3:])
    head = re.split(r"[;{}]", lines[: max(0, lines.rfind(f"{name}("))])[-1]
    # A word in capitals may be a macro for __device__.
    return "constexpr" in head and not re.search(r"__device__|\b_*[A-Z][A-Z_\d]+\b", head)
