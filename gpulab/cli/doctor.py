"""`gpulab doctor`: what works on this machine, and what to do about what does not.

Each part of gpulab is really tried, in a Python process of its own, so that no crash or hang can stop the report.
"""

import argparse
import contextlib
import importlib.metadata
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpulab.errors import Error, Unsupported
from gpulab.limits import machine_memory_bytes
from gpulab.toolchain import cache, linker, native
from gpulab.toolchain.gcc import BUNDLED, default_compiler

TRIAL_SECONDS = 120
LOW_DISK_BYTES = 200 * 10**6
LESSON_MEMORY_BYTES = 19 * 10**8  # a little under 2 GB, which is what a 2 GB machine reports
WIDGET_PACKAGES = ("ipywidgets", "bqplot", "anywidget", "jupyterlab_widgets", "widgetsnbextension", "ipykernel")
REINSTALL = "Install gpulab again, in a fresh environment."

KERNEL = '"__global__ void k(int* x) { x[threadIdx.x] = N; }"'
RUN_A_KERNEL = f"""
import random, numpy, gpulab
x, n = numpy.zeros(32, "i4"), random.randrange(1, 2**30)  # a new source, which no cache can stand in for
gpulab.Kernel({KERNEL}, defines={{"N": n}}).run(1, 32, [x])
assert (x == n).all(), "a kernel gave a wrong result"
"""
DRAW_A_LAB = f"""
import numpy, gpulab, gpulab.widgets
profile = gpulab.Kernel({KERNEL}, defines={{"N": 1}}).profile(1, 32, [numpy.zeros(32, "i4")])
assert profile.seconds > 0, "the simulator gave no time"
gpulab.widgets.SMLab()
"""
RUN_A_PROGRAM = f"""
import gpulab.host
main = "int main() {{ int* x; cudaMallocManaged(&x, 4); k<<<1, 1>>>(x); cudaDeviceSynchronize(); return *x; }}"
run = gpulab.host.run_source({KERNEL} + main, flags=["-DN=42"], profile=False, echo=False)
assert run.exit_code == 42, f"a program went wrong: {{run.mistakes or run}}"
"""


@dataclass(frozen=True)
class Observation:
    state: Literal["ok", "note", "WRONG"]
    text: str


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("doctor", help="try what works on this machine, and say what to do about the rest")
    parser.set_defaults(run=doctor)


def doctor(_: argparse.Namespace) -> int:
    print(f"gpulab in {cache.PACKAGE}, Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    parts: dict[str, Callable[[], Iterator[Observation]]] = {
        "Kernels": lambda: _try(RUN_A_KERNEL, "one was compiled and run"),
        "Labs": lambda: _try(DRAW_A_LAB, "a kernel was timed and a lab was built; no browser was tried"),
        "Programs": _programs,
        "Widgets": _widgets,
        "Caches": _caches,
        "Memory": _memory,
    }
    is_wrong = False
    for name, examine in parts.items():
        for observation in _without_raising(examine):
            print(f"{observation.state:<5}  {name + ':':<9} {observation.text}", flush=True)
            is_wrong |= observation.state == "WRONG"
    return int(is_wrong)


def _without_raising(examine: Callable[[], Iterator[Observation]]) -> Iterator[Observation]:
    try:
        yield from examine()
    except Error as error:
        yield Observation("WRONG", str(error))
    except Exception as error:
        yield Observation("WRONG", f"{type(error).__name__}: {error}. {REINSTALL}")


def _try(code: str, success: str) -> Iterator[Observation]:
    command = [sys.executable, "-X", "utf8", "-c", code]
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        yield Observation("WRONG", f"no answer in {TRIAL_SECONDS} s. Try again when the machine is less busy.")
    else:
        yield Observation("WRONG", _reason(done)) if done.returncode else Observation("ok", success)


def _reason(failed: subprocess.CompletedProcess[str]) -> str:
    """A traceback's last message. gpulab's own errors say what to do, and others get the usual cure."""
    _, found, last_traceback = failed.stderr.rpartition("Traceback (most recent call last):\n")
    message = next((line for line in last_traceback.splitlines() if found and not line.startswith(" ")), "")
    if message.startswith("gpulab."):
        return message.partition(": ")[2]
    return f"{message.rstrip('.') or f'Python ended with the status {failed.returncode}'}. {REINSTALL}"


def _programs() -> Iterator[Observation]:
    try:
        target = native.host_target()
    except Unsupported as refusal:
        yield Observation("note", str(refusal))
        return
    yield from _try(RUN_A_PROGRAM, "one with a main() was built and run")
    if default_compiler() == BUNDLED and not linker.find_libraries("C++", target):
        text = "the first that uses the C++ library will wait a minute or two for it. `gpulab warm` builds it now."
        yield Observation("note", text)


def _widgets() -> Iterator[Observation]:
    from packaging.requirements import Requirement  # it comes with ipykernel

    versions = {name: version for name in (*WIDGET_PACKAGES, "jupyterlab") if (version := _version(name))}
    wanted = (
        Requirement(line)
        for name in ("gpulab", *WIDGET_PACKAGES)
        if _version(name)
        for line in importlib.metadata.requires(name) or ()
    )
    unmet = [
        f'"{each}"'
        for each in wanted
        if (name := each.name.replace("-", "_")) in WIDGET_PACKAGES and not each.marker
        if name not in versions or not each.specifier.contains(versions[name], prereleases=True)
    ]
    listed = ", ".join(f"{name} {version}" for name, version in versions.items()) or "none is installed"
    if unmet:
        yield Observation("WRONG", f"{listed}. Run: pip install {' '.join(dict.fromkeys(unmet))}")
    else:
        yield Observation("ok", listed)
    if "jupyterlab" not in versions:
        text = (
            "JupyterLab is not in this environment. If it runs from another, that one needs the same anywidget, "
            "bqplot and jupyterlab_widgets. Colab and VS Code need nothing."
        )
        yield Observation("note", text)


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _caches() -> Iterator[Observation]:
    writable = cache.writable_folder()
    for folder in cache.searched_folders():
        size_bytes = _readable_bytes(folder)
        if folder == writable or size_bytes:
            role = "new entries go here" if folder == writable else "only read"
            yield Observation("ok", f"{folder} ({size_bytes / 1e6:,.0f} MB, {role})")
        elif folder == cache.chosen_folder():
            yield Observation("WRONG", f"GPULAB_CACHE_DIR is {folder}, which holds nothing and cannot be written to.")
    if writable is None:
        text = "none can be written to, so each new process compiles again. Set GPULAB_CACHE_DIR to a folder of yours."
        yield Observation("note", text)
    for place, setting in ((writable, "GPULAB_CACHE_DIR"), (Path(cache.temporary_root()), "TMPDIR")):
        if place and (free_bytes := _free_bytes(place)) < LOW_DISK_BYTES:
            text = f"the disk that holds {place} is nearly full, with {free_bytes / 1e6:,.0f} MB free."
            yield Observation("WRONG", f"{text} Free some space, or set {setting} to a folder on another disk.")


def _readable_bytes(folder: Path) -> int:
    size_bytes = 0
    with contextlib.suppress(OSError):
        for entry in folder.glob("*/*"):
            with contextlib.suppress(OSError):  # another process may just have renamed it
                size_bytes += entry.stat().st_size
    return size_bytes


def _free_bytes(folder: Path) -> int:
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free


def _memory() -> Iterator[Observation]:
    if sys.platform == "win32":
        return
    text = f"{machine_memory_bytes() / 2**30:.1f} GiB, counting a container's limit"
    if machine_memory_bytes() < LESSON_MEMORY_BYTES:
        yield Observation("note", f"{text}. The lessons are made for 2 GB: keep only one notebook running.")
    else:
        yield Observation("ok", text)
