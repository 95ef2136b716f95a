"""Turns C into a shared library for this computer, and loads it.

The C stands alone: it includes no header and links to no library. So the bundled clang needs nothing of the system's,
zig has no C library to build first, and any computer can build for any other. The source marks what Python may see
with EXPORT, and reaches the C library, if at all, through pointers that Python fills in from `c_function`.

Signed integers wrap, any pointer may alias any other, and a product and a sum are never fused into one rounding.
"""

import ctypes
import logging
import os
import platform
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from gpulab.errors import Error
from gpulab.limits import limits
from gpulab.toolchain import clang
from gpulab.toolchain.cache import Cache, compiler_version, digest, scratch_folder

OPTIONS = [
    *("-O2", "-s", "-w", "-shared", "-nostdlib", "-ffreestanding", "-fvisibility=hidden"),
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-stack-protector"),
]
# What the compiler and the system take for granted in any library.
PRELUDE = r"""
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
int _DllMainCRTStartup(void *library, unsigned reason, void *reserved) { return 1; }
// Windows grows a stack only page by page, so a function with a large frame first has each of its pages touched.
#ifdef __x86_64__
__asm__(".globl ___chkstk_ms; ___chkstk_ms: push %rax; push %rcx; lea 24(%rsp), %rcx;"
        "1: sub $4096, %rcx; test %cl, (%rcx); sub $4096, %rax; jg 1b; pop %rcx; pop %rax; ret");
#else
__asm__(".globl __chkstk\n __chkstk: lsl x16, x15, #4\n mov x17, sp\n"
        "1: sub x17, x17, #4096\n ldr xzr, [x17]\n subs x16, x16, #4096\n b.gt 1b\n ret");
#endif
#else
#define EXPORT __attribute__((visibility("default")))
#endif
void *memset(void *to, int byte, __SIZE_TYPE__ size) {
  for (__SIZE_TYPE__ i = 0; i < size; i++) ((char *)to)[i] = byte;
  return to;
}
void *memcpy(void *restrict to, const void *restrict from, __SIZE_TYPE__ size) {
  for (__SIZE_TYPE__ i = 0; i < size; i++) ((char *)to)[i] = ((const char *)from)[i];
  return to;
}
#line 1
"""
BUILD_PATIENCE = 4  # times limits.compile_seconds, since the only other way is far slower
SYSTEMS = {"darwin": "macos.11.0", "win32": "windows-gnu", "linux": "linux-gnu"}
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}

_has_warned = False


class BuildFailed(Error):
    """The argument is what the compiler printed."""


def load(source: str, purpose: str, options: Sequence[str] = ()) -> ctypes.CDLL | None:
    """The library, from the cache if it is there. None if this computer cannot build or load it, which is said once."""

    def announce_and_build(path: Path) -> None:
        logging.getLogger("gpulab.progress").info("Compiling %s", purpose)
        build(source, this_target(), path, options)

    try:
        name = f"{digest(source, this_target(), clang.version(), *options)}.{_suffix(this_target())}"
        return ctypes.CDLL(str(Cache("libraries", compiler_version()).file(name, announce_and_build)))
    except (Error, OSError, subprocess.TimeoutExpired) as error:
        _warn_once(purpose, error)
        return None


def build(source: str, target: str, path: Path, options: Sequence[str] = ()) -> None:
    """`target` is one of zig's, such as aarch64-macos."""
    with scratch_folder() as scratch:
        (scratch / "library.c").write_text(PRELUDE + source, encoding="utf-8")
        output = scratch / f"library.{_suffix(target)}"
        result = subprocess.run(
            [clang.zig(), "cc", "-target", target, *OPTIONS, *options, "library.c", "-o", output.name],
            cwd=scratch,
            env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": str(scratch), "ZIG_LOCAL_CACHE_DIR": str(scratch)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            timeout=BUILD_PATIENCE * limits.compile_seconds,
        )
        if result.returncode != 0:
            raise BuildFailed(result.stderr.decode(errors="replace").strip() or f"status {result.returncode}")
        path.write_bytes(output.read_bytes())


def this_target() -> str:
    """That of this Python, which on Windows may be emulated. It names no model of CPU, so a cache can be shared."""
    machine = sysconfig.get_platform().removeprefix("win-") if sys.platform == "win32" else platform.machine()
    return f"{MACHINES.get(machine, machine)}-{SYSTEMS.get(sys.platform, sys.platform)}"


def c_function(name: str) -> int:
    """The address of a function in the C library that Python itself uses."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def _suffix(target: str) -> str:
    return "dll" if "windows" in target else "dylib" if "macos" in target else "so"


def _warn_once(purpose: str, error: Exception) -> None:
    global _has_warned
    if not _has_warned:
        _has_warned = True
        logging.getLogger("gpulab.native").warning(
            "gpulab could not build or load native code for %s, and goes on in plain Python. The results are the same, "
            "but take far longer. If programs may not run from the cache folder, set GPULAB_CACHE_DIR to one where "
            "they may. The cause: %s",
            purpose,
            error,
        )
