"""nvcc's command line, as course Makefiles write it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpulab.errors import CompileError

# What each flag sets; None if it changes nothing here. nvcc takes -flag VALUE, -flag=VALUE and --flag=VALUE alike.
WITH_A_VALUE: dict[str, str | None] = {
    **dict.fromkeys(["I", "include-path", "isystem"], "include_dirs"),
    **dict.fromkeys(["D", "define-macro"], "define"),
    **dict.fromkeys(["U", "undefine-macro"], "undefine"),
    **dict.fromkeys(["O", "optimize"], "optimization"),
    **dict.fromkeys(["l", "library"], "library"),
    **dict.fromkeys(["L", "library-path"], "library_path"),
    "x": "language",
    **dict.fromkeys(["rdc", "relocatable-device-code"], "relocatable"),
    "std": "std",
    "maxrregcount": "max_registers",
    **dict.fromkeys(["arch", "gpu-architecture", "code", "gpu-code", "gencode", "generate-code", "o", "output-file"]),
    **dict.fromkeys(["Xcompiler", "compiler-options", "Xptxas", "ptxas-options", "Xlinker", "Xcudafe", "ccbin"]),
    **dict.fromkeys(["cudart", "Werror", "diag-suppress"]),
    **dict.fromkeys(["default-stream", "fmad", "ftz", "prec-div", "prec-sqrt"]),
}
# Flags without a value, which change nothing here.
SWITCHES = set(
    """lineinfo generate-line-info g debug G device-debug w m64 Wall Wextra res-usage resource-usage run
    extended-lambda expt-extended-lambda expt-relaxed-constexpr Wno-deprecated-gpu-targets pthread
    use_fast_math keep v verbose source-in-ptx allow-unsupported-compiler""".split()
)
BUILT_IN_LIBRARIES = set("cuda cudart cudart_static cudadevrt stdc++ m pthread rt dl nvToolsExt".split())


@dataclass
class Flags:
    include_dirs: list[Path] = field(default_factory=list)
    defines: dict[str, object] = field(default_factory=dict)
    std: str = "c++17"
    optimization: str = "0"  # of host code, as under nvcc
    max_registers: int | None = None
    all_cuda: bool = False  # whatever a file's suffix
    relocatable: bool = False  # device code may use what another file defines
    linker: list[str] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)  # the words that are not flags


def parse_flags(words: Sequence[str]) -> Flags:
    for word in words:
        if not isinstance(word, str) or "\0" in word:
            raise CompileError(f"{word!r} is not a word of a command line. Give flags as text, such as '-O2'.")
    flags = Flags()
    rest = iter(words)
    for word in rest:
        if not word.startswith("-"):
            flags.operands.append(word)
        elif word in ("-dc", "--device-c"):
            flags.relocatable = True
        elif word.lstrip("-") not in SWITCHES:
            _apply(flags, *_setting(word, rest))
    return flags


def _setting(word: str, rest: Iterator[str]) -> tuple[str | None, str]:
    name, equals, value = word.lstrip("-").partition("=")
    if name in WITH_A_VALUE:
        value = value if equals else next(rest, "")
    elif joined := re.fullmatch(r"-([IDUOlL])(.+)", word):
        name, value = joined.groups()
    else:
        raise CompileError(
            f"{word} is not a flag that gpulab knows. It takes nvcc's -I, -D, -O, -std, -arch, -maxrregcount and "
            "-lineinfo, among others. Put the program's own arguments after --."
        )
    if not value:
        raise CompileError(f"{word} needs a value.")
    return WITH_A_VALUE[name], value


def _apply(flags: Flags, setting: str | None, value: str) -> None:
    match setting:
        case "include_dirs":
            flags.include_dirs += map(Path, value.split(","))
        case "define":
            macro, equals, text = value.partition("=")
            flags.defines[macro] = text if equals else 1
        case "undefine":
            flags.defines.pop(value, None)
        case "language":
            flags.all_cuda = value == "cu"
        case "relocatable":
            flags.relocatable = value == "true"
        case "std":
            flags.std = value
        case "optimization":
            if value not in ("0", "1", "2", "3", "s", "fast"):
                raise CompileError(f"-O takes a level from 0 to 3, not {value!r}.")
            flags.optimization = value.replace("fast", "3")
        case "max_registers":
            if not re.fullmatch(r"\d{1,9}", value):
                raise CompileError(f"-maxrregcount takes a number of registers, not {value!r}.")
            flags.max_registers = int(value) or None
        case "library":
            flags.linker += [f"-l{name}" for name in value.split(",") if name not in BUILT_IN_LIBRARIES]
        case "library_path":
            with suppress(OSError):  # as for nvcc, what is no folder is passed over
                flags.linker += [f"-L{value}"] if Path(value).is_dir() else []
