"""Compiles host code, with the clang and the headers of the ziglang wheel.

The target is named outright, so that nothing depends on the system's headers or on the model of CPU, and libraries
that were built once (into a Binder image, say) serve everywhere. It also lets tests compile for other platforms.
"""

import functools
import json
import os
import platform
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from gpulab.errors import CompileError, Unsupported
from gpulab.limits import limits
from gpulab.toolchain import clang
from gpulab.toolchain.cache import Cache, compiler_version, digest, scratch_folder

NEEDS_WSL = (
    "On Windows, a whole program (one with a main()) needs WSL: run `wsl --install`, and install gpulab inside it. "
    "Single kernels run without it, and `%%cuda --no-run` defines a program's kernels."
)
HOST_PASS = shlex.split("""
    -x cuda --cuda-host-only -nocudainc -nocudalib --cuda-gpu-arch=sm_90 --cuda-path=/nonexistent
    -Xclang -target-sdk-version=12.8 -Xclang -fcuda-allow-variadic-functions -D__GPULAB_PROGRAM__
""")
# Every call keeps its return address and line. Arithmetic and undefined behaviour are treated as gcc does.
ANY_LANGUAGE = [
    *["-c", "-w", "-fPIC", "-gline-tables-only", "-gdwarf-4", "-fno-optimize-sibling-calls", "-ferror-limit=5"],
    *["-ffp-contract=off", "-fno-strict-aliasing", "-fno-strict-return", "-fno-finite-loops"],
    "-fsigned-char",  # as in device code; on Arm Linux it would be unsigned
]


def host_target() -> str:
    """This computer, as zig names it. Raises Unsupported where whole programs do not run."""
    if sys.platform not in ("linux", "darwin"):
        raise Unsupported(NEEDS_WSL if sys.platform == "win32" else "Whole programs run only on Linux and macOS.")
    machine = platform.machine().replace("arm64", "aarch64")
    if sys.platform == "darwin":
        return f"{machine}-macos"
    return f"{machine}-linux-gnu.2.28" if platform.libc_ver()[0] == "glibc" else f"{machine}-linux-musl"


@functools.cache
def _system_options(language: str, target: str) -> list[str]:
    """The target, header folders and macros that zig would give clang. zig cannot pass them on for CUDA itself."""
    arguments = [language, "-target", target, "-E", "-###", "-x", "c" if language == "cc" else "c++", os.devnull]
    with scratch_folder() as scratch:
        try:
            listing = clang.run_zig(arguments, scratch)
        except clang.Rejected as rejection:  # zig misses the output of the command that it only listed
            listing = str(rejection)
        found = re.findall(r'"(-triple|-isystem|-D)" "([^"]*)"', listing)
        found = [(key, str((scratch / value).resolve()) if key == "-isystem" else value) for key, value in found]
    if not found:
        raise CompileError(f"The compiler for host code could not be set up: {listing.strip()}")
    options = [word for option, value in found for word in (option.replace("-triple", "-target"), value)]
    own_folders = [clang.HEADERS, *[clang.HEADERS / "macos"] * ("macos" in target)]
    return ["-nostdinc", *(f"-isystem{folder}" for folder in own_folders), *options]


def compile_object(
    text: str, filename: str, options: Sequence[str], target: str, *, standard: str = "gnu++17", key: str | None = None
) -> Path:
    """An object file, from the cache if the text, options and the user's headers are as before.

    With a `key` the text is CUDA, and registers its kernels under that key. Raises clang.Rejected.
    """
    name = digest(_toolchain(target), text, filename, options, standard, key)
    cache = Cache("objects", compiler_version())
    if (headers := cache.read(f"{name}.json")) and (found := cache.find_file(_object_name(name, json.loads(headers)))):
        return found
    with scratch_folder() as scratch:
        listing, draft = scratch / "headers", scratch / "object.o"
        listing.touch()
        is_c = filename.endswith(".c") and key is None
        command = [*_system_options("cc", target), "-x", "c"] if is_c else _cpp_options(standard, target)
        command += _cuda_options(text, standard, key, target, scratch) if key else []
        command += [*ANY_LANGUAGE, *options, "-Xclang", "-header-include-file", "-Xclang", str(listing)]
        opening = "#include <assert.h>\n" * any(option.startswith("-DNDEBUG") for option in options)
        opening += f"#line 1 {json.dumps(filename, ensure_ascii=False)}\n"
        deadline = clang.Deadline(limits.compile_seconds)
        clang.run_clang(["clang", *command, "-o", str(draft), "-"], f"{opening}{text}\n", deadline)
        paths = sorted(set(listing.read_text(encoding="utf-8", errors="replace").splitlines()))
        cache.write(f"{name}.json", json.dumps(paths).encode())
        return cache.add_file(_object_name(name, paths), draft.read_bytes())


def _object_name(name: str, headers: Sequence[str]) -> str:
    return f"{digest(name, [clang.header_digest(path) for path in headers])}.o"


def _toolchain(target: str) -> str:
    return digest(clang.zig(), clang.version(), target)


def _cpp_options(standard: str, target: str) -> list[str]:
    return [*_system_options("c++", target), *HOST_PASS, *clang.LENIENCY, f"-std={standard}"]


def _cuda_options(text: str, standard: str, key: str, target: str, scratch: Path) -> list[str]:
    (scratch / "key").write_bytes(key.encode() + b"\0")
    prelude = _prelude(standard, target, next((name for name in clang.SLOW_HEADERS if f"<{name}>" in text), None))
    words = ["-include-pch", str(prelude), "-fno-validate-pch", "-fcuda-include-gpubinary", str(scratch / "key")]
    return [each for word in words for each in ("-Xclang", word)]


def _prelude(standard: str, target: str, library_header: str | None) -> Path:
    """As for device code, CUDA's headers are precompiled: it is quicker, and the user's macros cannot reach them."""

    def build(path: Path) -> None:
        text = "".join(f"#include <{name}>\n" for name in (clang.PRELUDE.name, library_header) if name)
        output = ["-S", "-Xclang", "-emit-pch", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
        command = ["clang", *_cpp_options(standard, target), *ANY_LANGUAGE, *output, "-o", str(path), "-"]
        clang.run_clang(command, text, clang.Deadline(clang.PRELUDE_SECONDS))

    return Cache("preludes", compiler_version()).file(
        f"{digest(_toolchain(target), standard, library_header)}.pch", build
    )
