"""What nvcc makes of the cases. It needs no GPU, and its answers are kept in the user's cache folder."""

import hashlib
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs
from cases import Case

CACHE = Path(platformdirs.user_cache_dir("gpulab-benchmarks"))
REPORT = re.compile(
    r"Function properties for (\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads"
    r".*\n.*Used (\d+) registers"
)


class Counts(NamedTuple):
    registers: int
    spill_bytes: int  # of local memory
    store_bytes: int  # the sum over the instructions that spill
    load_bytes: int


def counts(registers: int, frame_bytes: int, store_bytes: int, load_bytes: int) -> Counts:
    """The frame also holds a thread's own arrays, but no more of it is for spills than they store."""
    return Counts(registers, min(frame_bytes, store_bytes), store_bytes, load_bytes)


def ask_nvcc(cases: Sequence[Case], cap: int | None) -> dict[str, Counts]:
    """By the kernel's name, from one run of the compiler."""
    source = "".join(case.source for case in cases)
    stem = CACHE / hashlib.sha256(f"{cap}{source}".encode()).hexdigest()[:16]
    if not stem.with_suffix(".log").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".cu").write_text(source)
        flags = ["-arch=sm_90", "-cubin", "-Xptxas=-v", *([f"-maxrregcount={cap}"] if cap else [])]
        done = subprocess.run(["nvcc", *flags, f"{stem}.cu", "-o", f"{stem}.cubin"], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        stem.with_suffix(".log").write_text(done.stderr)
    found = REPORT.findall(stem.with_suffix(".log").read_text())
    return {name: counts(int(registers), *map(int, sizes)) for name, *sizes, registers in found}
