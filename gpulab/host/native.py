"""Compiles and links host code for this computer, with the clang, headers and linker of the ziglang wheel.

The target is named outright, so that nothing depends on the system's headers or on the model of CPU, and libraries
that were built once (into a Binder image, say) serve everywhere.
"""

import contextlib
import functools
import json
import os
import platform
import re
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpulab.errors import CompileError, Unsupported
from gpulab.frontends.cuda.prelude import BUILD_SECONDS, SLOW_HEADERS
from gpulab.host.notices import announce
from gpulab.limits import limits
from gpulab.toolchain import clang
from gpulab.toolchain.cache import Cache, cache_folder, compiler_version, digest, scratch_folder

STUB = Path(__file__).with_name("stub.cpp")
USUAL_LINK_SECONDS = 4

HOST_PASS = [
    *[
        "-x",
        "cuda",
        "--cuda-host-only",
        "-nocudainc",
        "-nocudalib",
        "--cuda-gpu-arch=sm_90",
        "--cuda-path=/nonexistent",
    ],
    *["-Xclang", "-target-sdk-version=12.8", "-Xclang", "-fcuda-allow-variadic-functions", "-D__GPULAB_PROGRAM__"],
    *clang.LENIENCY,
]
# Every call keeps its return address and line. Arithmetic and undefined behaviour are treated as gcc does.
ANY_LANGUAGE = [
    *["-c", "-w", "-fPIC", "-gline-tables-only", "-gdwarf-4", "-fno-optimize-sibling-calls", "-ferror-limit=5"],
    *["-ffp-contract=off", "-fno-strict-aliasing", "-fno-strict-return", "-fno-finite-loops"],
]
CPP_LIBRARY_SYMBOL = re.compile(
    r"undefined symbol: .*(std::|__cxa_|__cxxabi|__gxx_|_Unwind_|operator (new|delete)|dynamic_cast|typeinfo|__Z)"
)


@functools.cache
def _target() -> str:
    machine = platform.machine().replace("arm64", "aarch64")
    if sys.platform == "darwin":
        return f"{machine}-macos"
    if sys.platform != "linux":
        raise Unsupported("Whole programs run on Linux and macOS. On Windows, use WSL; single kernels run anywhere.")
    return f"{machine}-linux-gnu.2.28" if platform.libc_ver()[0] == "glibc" else f"{machine}-linux-musl"


def _zig_links(language: str, arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """`zig cc` or `zig c++`, which build the libraries that they lack, and keep them in zig's own cache."""
    home_is_writable = os.access(Path.home(), os.W_OK)
    elsewhere = {} if home_is_writable else {"ZIG_GLOBAL_CACHE_DIR": str(cache_folder("zig"))}
    command = [str(clang.zig()), language, "-target", _target(), *arguments]
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=elsewhere | dict(os.environ),
    )


@functools.cache
def _system_options(language: str) -> list[str]:
    """The target, header folders and macros that zig would give clang. zig cannot pass them on for CUDA itself."""
    listing = _zig_links(language, ["-E", "-###", "-x", "c" if language == "cc" else "c++", os.devnull]).stderr
    found = re.findall(r'"(-triple|-isystem|-D)" "([^"]*)"', listing)
    if not found:
        raise CompileError(f"The compiler for host code could not be set up: {listing.strip()}")
    found = [(option, str(Path(value).resolve()) if option == "-isystem" else value) for option, value in found]
    options = [word for option, value in found for word in (option.replace("-triple", "-target"), value)]
    return ["-nostdinc", "-isystem", str(clang.HEADERS), *options]


def compile_object(
    text: str, filename: str, options: Sequence[str], *, standard: str = "gnu++17", key: str | None = None
) -> Path:
    """An object file, from the cache if the text, options and the user's headers are as before.

    With a `key` the text is CUDA, and registers its kernels under that key. Raises clang.Rejected.
    """
    name = digest(_toolchain(), text, filename, options, standard, key)
    cache = Cache("objects", compiler_version())
    if (headers := cache.read(f"{name}.json")) and (found := cache.find_file(_object_name(name, json.loads(headers)))):
        return found
    with scratch_folder() as scratch:
        listing, draft = scratch / "headers", scratch / "object.o"
        listing.touch()
        is_c = filename.endswith(".c") and key is None
        command = [*_system_options("cc"), "-x", "c"] if is_c else _cpp_options(standard)
        command += _cuda_options(text, standard, key, scratch) if key else []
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


def _toolchain() -> str:
    return digest(compiler_version(), clang.zig(), clang.zig().stat().st_size, _target(), HOST_PASS, ANY_LANGUAGE)


def _cpp_options(standard: str) -> list[str]:
    return [*_system_options("c++"), *HOST_PASS, f"-std={standard}"]


def _cuda_options(text: str, standard: str, key: str, scratch: Path) -> list[str]:
    (scratch / "key").write_bytes(key.encode() + b"\0")
    prelude = _prelude(standard, next((name for name in SLOW_HEADERS if f"<{name}>" in text), None))
    words = ["-include-pch", str(prelude), "-fno-validate-pch", "-fcuda-include-gpubinary", str(scratch / "key")]
    return [each for word in words for each in ("-Xclang", word)]


def _prelude(standard: str, library_header: str | None) -> Path:
    """As for device code, CUDA's headers are precompiled: it is quicker, and the user's macros cannot reach them."""

    def build(path: Path) -> None:
        text = "".join(f"#include <{name}>\n" for name in (clang.PRELUDE.name, library_header) if name)
        output = ["-S", "-Xclang", "-emit-pch", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
        command = ["clang", *_cpp_options(standard), *ANY_LANGUAGE, *output, "-o", str(path), "-"]
        clang.run_clang(command, text, clang.Deadline(BUILD_SECONDS))

    return Cache("preludes", compiler_version()).file(f"{digest(_toolchain(), standard, library_header)}.pch", build)


def link(objects: Sequence[Path], executable: Path, options: Sequence[str]) -> None:
    """Links without the C++ library if the program can do without it. Raises clang.Rejected."""

    def attempt(language: str, stub: Path, notice: str) -> subprocess.CompletedProcess[str]:
        with _announcing(notice):
            return _zig_links(language, ["-O2", "-w", "-o", str(executable), *map(str, [*objects, stub]), *options])

    notice = "Building the C library's start-up code. This happens once, and takes a few seconds."
    linked = attempt("cc", _stub("-DWITHOUT_CPP_LIBRARY"), notice)
    if linked.returncode != 0 and CPP_LIBRARY_SYMBOL.search(linked.stderr):
        linked = attempt("c++", _stub(), "Building the C++ library. This happens once, and takes about two minutes.")
    if linked.returncode != 0:
        raise clang.Rejected(linked.stderr)


def _stub(*defines: str) -> Path:
    return compile_object(STUB.read_text(encoding="utf-8"), STUB.name, ["-O1", "-g0", "-fno-exceptions", *defines])


@contextlib.contextmanager
def _announcing(notice: str) -> Iterator[None]:
    """Only zig knows what its cache holds, so a link that lasts is the sign that it is building a library."""
    timer = threading.Timer(USUAL_LINK_SECONDS, announce, [notice])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
