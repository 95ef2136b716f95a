"""How many of the kernels in some folders of CUDA code does gpulab load?

    python benchmarks/survey.py FOLDER...

A kernel is a `__global__` definition in a source file, or in a string of a Python file or notebook. It loads if both
builds compile, nothing that it reaches is left out, and the interpreter has every instruction in it. A header that does
not compile alone is tried with a file that includes it, and a template that its file never uses with float and 8.
Each kernel that does not load is listed with the reason.
"""

import ast
import contextlib
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gpulab.errors import Error
from gpulab.execution.interpreter.decode import decoded
from gpulab.frontends.cuda import compile_source, find_kernel, read_source
from gpulab.frontends.cuda.diagnostics import LIBRARIES
from gpulab.frontends.cuda.lookup import bare_name
from gpulab.frontends.cuda.source import code_only, template_kernels
from gpulab.ptx.program import Program

TARGET = 0.95
KERNEL = re.compile(r"__global__\b[^;{}]*?\b(?!__launch_bounds__)(\w+)\s*\([^;{}]*\{")
MISSING_HEADER = re.compile(r"[<']([\w/.]+)(?:>\)\.|' file not found)")
OTHER_LIBRARIES = ("mpi.h", "mex.h", "gpu/", "cupti", "pybind11/", "benchmark/", "GL/", "opencv", "nvshmem", "openacc")
SOURCE_SUFFIXES = {".cu", ".cuh", ".cpp", ".h", ".hpp"}
LOADS, NEEDS_LIBRARY, UNFINISHED, FAILS = "load", "need an outside library", "are exercises with FIXME blanks", "fail"


def sources(path: Path) -> Iterator[str]:
    if path.suffix in SOURCE_SUFFIXES:
        yield read_source(path)
    elif path.suffix == ".py":
        yield from strings(path.read_text(encoding="utf-8"))
    elif path.suffix == ".ipynb":
        for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
            yield from strings("".join(cell["source"]))


def strings(python: str) -> Iterator[str]:
    with contextlib.suppress(SyntaxError):
        constants = (node.value for node in ast.walk(ast.parse(python)) if isinstance(node, ast.Constant))
        yield from (value for value in constants if isinstance(value, str))


def load_where_it_is_used(source: str, path: Path, name: str) -> None:
    try:
        load(source, path, name)
    except Error:
        users = [other for other in sorted(path.parent.glob("*.cu")) if f'{path.name}"' in read_source(other)]
        if not users:
            raise
        load(read_source(users[0]), users[0], name)


def load(source: str, path: Path, name: str) -> None:
    for for_checking in (False, True):
        options = {"filename": str(path), "include_dirs": [path.parent, path.parent / "include"]}
        program = compile_source(source, for_checking=for_checking, **options)
        instances = [kernel.function.symbol for kernel in program.kernels if bare_name(kernel.name) == name]
        if not instances and (parameters := template_kernels(source).get(name)):
            required = (each for each in parameters.split(",") if "=" not in each)
            arguments = ("float" if re.search("class|typename", each) else "8" for each in required)
            instances = [f"{name}<{', '.join(arguments)}>"]
            program = compile_source(source, name=instances[0], for_checking=for_checking, **options)
        for instance in instances or [name]:
            decode(program, instance)


def decode(program: Program, name: str) -> None:
    kernel = decoded(program, find_kernel(program, name), values=True, aliased=False, watching=True)
    for function in kernel.functions:
        kernel.code(function)


def cause(error: Error, source: str) -> str:
    missing = MISSING_HEADER.search(str(error))
    if (missing and missing[1].startswith((*LIBRARIES, *OTHER_LIBRARIES))) or "torch::" in source:
        return NEEDS_LIBRARY
    return UNFINISHED if re.search(r"\bFIXME\b", code_only(source)) else FAILS


def survey(folder: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        for source in sources(path):
            for name in KERNEL.findall(code_only(source)):
                try:
                    load_where_it_is_used(source, path, name)
                    counts[LOADS] += 1
                except Error as error:
                    counts[cause(error, source)] += 1
                    reason = " ".join(str(error).replace(f"{path.parent}/", "").splitlines()[:2])
                    print(f"  [{cause(error, source)}] {path.relative_to(folder)}: {name}: {reason}")
    return counts


def report(title: str, counts: Counter[str]) -> None:
    parts = ", ".join(f"{counts[outcome]} {outcome}" for outcome in (LOADS, NEEDS_LIBRARY, UNFINISHED, FAILS))
    share = counts[LOADS] / max(1, counts[LOADS] + counts[FAILS])
    print(f"{title}: {counts.total()} kernels: {parts}")
    print(f"    {share:.1%} of the finished ones that need no library load (target {TARGET:.0%})")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print(__doc__)
        sys.exit()
    total: Counter[str] = Counter()
    for folder in map(Path, sys.argv[1:]):
        total += (counts := survey(folder))
        report(folder.name, counts)
    report("In all", total)
