"""The machine's own g++, if it has one.

clang still compiles the program, but against g++'s C++ library, as nvcc would. So that library need not be built first,
and the objects can be linked with those that g++ makes.
"""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpulab.errors import CompileError

BUNDLED = "bundled"
SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")


@dataclass(frozen=True)
class Gcc:
    path: str
    target: str  # such as x86_64-linux-gnu
    version: str  # of g++ and of the C library
    cpp_folders: tuple[str, ...]  # the C++ library's headers
    c_folders: tuple[str, ...]

    def run(self, arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
        return _run(self.path, arguments, dict(os.environ))


def default_compiler() -> str:
    """What $GPULAB_HOST_COMPILER names, or else the g++ on the path, or else BUNDLED."""
    found = shutil.which("g++") if sys.platform == "linux" else None
    return os.environ.get("GPULAB_HOST_COMPILER") or found or BUNDLED


@functools.cache
def find_gcc(name: str) -> Gcc | None:
    """None for BUNDLED. As for nvcc's -ccbin, the name may be that of a folder, or of gcc."""
    if name == BUNDLED:
        return None
    wanted = Path(name, "g++") if Path(name).is_dir() else Path(name)
    cpp_name = re.sub(r"\bcc$", "c++", re.sub(r"\bgcc\b", "g++", wanted.name))
    path = shutil.which(wanted.with_name(cpp_name)) if cpp_name else None
    environment = {key: value for key, value in os.environ.items() if key not in SEARCH_VARIABLES}
    printed = _run(path, ["-E", "-v", "-x", "c++", os.devnull], environment).stderr if path else ""
    found = re.search(
        r"Target: (\S+).*?\n([^\n]* version \d[^\n]*).*<\.\.\.> search starts here:\n(.*)\nEnd", printed, re.S
    )
    if not (path and found):
        raise CompileError(
            f"The host compiler {name} is missing, or is no working g++. Name another, or set "
            f"GPULAB_HOST_COMPILER={BUNDLED} to do without one."
        )
    folders = [os.path.normpath(line.strip()) for line in found[3].splitlines()]
    # g++'s own headers, such as <immintrin.h>, use built-in functions that clang lacks. clang brings its own.
    shared = [each for each in folders if not re.search(r"/gcc/[^/]+/[^/]+/include(-fixed)?$|/clang/", each)]
    cpp_folders = tuple(each for each in shared if "/c++" in each)
    c_folders = tuple(each for each in shared if each not in cpp_folders)
    return Gcc(path, found[1], f"{found[2]} {platform.libc_ver()[1]}", cpp_folders, c_folders)


def _run(path: str, arguments: Sequence[str], environment: dict[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [path, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=environment | {"LC_ALL": "C"},  # its messages are read
        text=True,
        errors="replace",
        check=False,
    )
