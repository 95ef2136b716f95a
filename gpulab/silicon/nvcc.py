"""Builds a launch's kernel with NVIDIA's compiler, for a real GPU.

A few lines added to the source make the compiler say what only it knows: the kernel's mangled name and the
types of its parameters. They leave the kernel's own code as it was.
"""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpulab.errors import CompileError
from gpulab.silicon.records import Launch
from gpulab.silicon.sources import macro_text

# `gpulab_parameters` holds a pair for each parameter, then zeros: its kind (Pointer, Float or Other) and its bytes.
# Every name in it has the prefix, since the user's macros apply to it too.
PARAMETER_TABLE = """
template <class gpulab_t> struct gpulab_kind { static const char gpulab_letter = 'O'; };
template <class gpulab_t> struct gpulab_kind<gpulab_t*> { static const char gpulab_letter = 'P'; };
template <> struct gpulab_kind<float> { static const char gpulab_letter = 'F'; };
template <> struct gpulab_kind<double> { static const char gpulab_letter = 'F'; };
template <class> struct gpulab_table;
template <class... gpulab_p> struct gpulab_table<void (*)(gpulab_p...)> {
    int gpulab_pairs[sizeof...(gpulab_p) + 1][2] =
        {{gpulab_kind<gpulab_p>::gpulab_letter, (int)sizeof(gpulab_p)}..., {0, 0}};
};
__device__ gpulab_table<decltype(&KERNEL)> gpulab_parameters = {};
"""
NAME_PROBE = "__device__ void* gpulab_chosen = (void*)&KERNEL;\n"
NAME_IN_PTX = re.compile(r"^.*\bgpulab_chosen = (\w+);$", re.MULTILINE)

SPILLS = {
    "spill_store_bytes": r"(\d+) bytes spill stores",
    "spill_load_bytes": r"(\d+) bytes spill loads",
}


def source_with_table(launch: Launch) -> str:
    return launch.source + PARAMETER_TABLE.replace("KERNEL", launch.kernel)


def options(launch: Launch, include_dirs: Sequence[Path] = ()) -> list[str]:
    """Those that nvcc and NVRTC share."""
    cap = [f"--maxrregcount={launch.max_registers}"] if launch.max_registers else []
    macros = [f"-D{name}={macro_text(value)}" for name, value in launch.defines.items()]
    return ["--std=c++17", *cap, *macros, *(f"-I{folder}" for folder in include_dirs)]


def build(launch: Launch, architecture: str, cubin: Path, include_dirs: Sequence[Path] = ()) -> dict[str, Any]:
    """Writes the cubin. Returns its path, the kernel's symbol in it, and the spills."""
    source, ptx = cubin.with_suffix(".cu"), cubin.with_suffix(".ptx")
    # nvcc splits an option at its commas and hands it to a shell, so macros go into the file.
    macros = "".join(f"#define {name} {macro_text(value)}\n" for name, value in launch.defines.items())
    probe = NAME_PROBE.replace("KERNEL", launch.kernel)
    source.write_text(f'{macros}#line 1 "kernel.cu"\n{source_with_table(launch)}{probe}', "utf-8")
    flags = [f"-arch={architecture}", *(flag for flag in options(launch, include_dirs) if not flag.startswith("-D"))]
    _nvcc(launch, *flags, "-ptx", source, "-o", ptx)
    code = ptx.read_text("utf-8", "replace")
    symbol = NAME_IN_PTX.findall(code)[0]
    ptx.write_text(NAME_IN_PTX.sub("", code))
    log = _nvcc(launch, *flags, "-cubin", f"-Xptxas=-v,--entry={symbol}", ptx, "-o", cubin)
    return {"cubin": str(cubin), "symbol": symbol, "spills": spills(log, symbol)}


def spills(log: str, symbol: str) -> dict[str, int]:
    """From what `ptxas -v` printed."""
    report = log.partition(f"Function properties for {symbol}\n")[2]
    return {name: int(found[1]) for name, pattern in SPILLS.items() if (found := re.search(pattern, report))}


def _nvcc(launch: Launch, *arguments: str | Path) -> str:
    done = subprocess.run(["nvcc", *map(str, arguments)], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise CompileError(f"nvcc cannot build {launch.kernel}:\n{done.stderr.strip() or done.stdout.strip()}")
    return done.stdout + done.stderr
