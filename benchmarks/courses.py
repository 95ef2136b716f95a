"""Do the programs of a course print under `gpulab run` what they print on a GPU?

    python benchmarks/courses.py record FOLDER...    on a machine with nvcc and a GPU: writes FOLDER/gpu.jsonl
    python benchmarks/courses.py compare FOLDER...   anywhere: runs each program, and counts the outcomes

A program is a .cu file with a main(), or a .cpp file with a main() and a kernel. If it is the only one in its folder,
the folder's other sources belong to it. Both commands run the programs with your rights, so read them first.
`compare` keeps its runs in FOLDER/gpulab.jsonl and goes on from there: delete that file to start afresh.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

GPU_SECONDS = 25
SHOWN_CHARACTERS = 200_000
MAIN = re.compile(rb"^\s*(int|void)\s+main\s*\(", flags=re.MULTILINE)
NVCC = ["nvcc", "-arch=native", "-w", "--extended-lambda", "-DcudaThreadSynchronize=cudaDeviceSynchronize"]

NUMBER = re.compile(r"[-+]?(?:0x[0-9a-f]+|\d+\.?\d*(?:e[-+]?\d+)?|\binf\b|\bnan\b)", flags=re.IGNORECASE)
TIMING = re.compile(r"time|elapsed|took|\b(ms|us|s|m?secs?|\w*seconds)\b|\d[mu]?s\b|B/s|bandwidth|flop|speedup", re.I)
LAST_COLUMN = re.compile(r"\d+\.\d+$")
OWN_NAMES = re.compile(r"NVIDIA H[12]00( 80GB HBM3| \(simulated\))?|0x[0-9a-f]{6,}")
# Why a program was refused, by the words of the refusal.
CAUSES = {
    "too long for the interpreter": r"run_seconds|--limit|limits\.steps",
    "needs a library": r"does not support (?!dynamic|grid|tex|the driver)|file not found",
    "needs a feature that is left out": r"does not support|leaves out",
}


def programs(folder: Path) -> Iterator[list[Path]]:
    """The sources of each program, the one with main() first."""
    for parent in sorted({path.parent for path in folder.rglob("*.c*")}):
        texts = {path: path.read_bytes() for path in sorted(parent.glob("*")) if path.suffix in (".cu", ".cpp")}
        mains = [path for path, text in texts.items() if MAIN.search(text)]
        others = [path for path in texts if path not in mains] if len(mains) == 1 else []
        others = [path for path in others if not path.name.startswith("LICENSE")]
        yield from ([path, *others] for path in mains if path.suffix == ".cu" or b"__global__" in texts[path])


def command_line(sources: list[Path]) -> list[str]:
    several = ["-x", "cu", "-rdc=true"] if len(sources) > 1 else []
    return ["-O2", "-I.", *several, *(path.name for path in sources)]


def run(command: list[str], folder: Path, **options: Any) -> dict[str, Any]:
    try:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, **options)
    except subprocess.TimeoutExpired:
        return {"code": None, "out": "", "err": ""}
    out, err = (text.decode(errors="replace")[:SHOWN_CHARACTERS] for text in (done.stdout, done.stderr))
    return {"code": done.returncode, "out": out, "err": err}


def record(folder: Path) -> None:
    def on_gpu(sources: list[Path]) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as scratch:
            executable = str(Path(scratch, sources[0].stem))
            built = run([*NVCC, "-o", executable, *command_line(sources)], sources[0].parent)
            result = built
            if built["code"] == 0:
                result = run([f"./{sources[0].stem}"], sources[0].parent, executable=executable, timeout=GPU_SECONDS)
        return {"program": str(sources[0].relative_to(folder)), "built": built["code"] == 0, **result}

    with ThreadPoolExecutor(os.cpu_count()) as pool, (folder / "gpu.jsonl").open("w") as file:
        for result in pool.map(on_gpu, programs(folder)):
            print(json.dumps(result), file=file, flush=True)


def steady_lines(output: str) -> list[str]:
    """Without what differs between two GPUs: times, addresses, the name, and the order in which threads print."""
    lines, under_timings = [], False
    for line in (" ".join(line.split()) for line in OWN_NAMES.sub("", output).splitlines()):
        is_timing = bool(TIMING.search(line))
        is_row = under_timings and bool(LAST_COLUMN.search(line)) and ":" not in line and "=" not in line
        under_timings = is_row or (is_timing and not NUMBER.search(line))  # a table's heading, or one of its rows
        lines.append(NUMBER.sub("#", line) if is_timing else LAST_COLUMN.sub("#", line) if is_row else line)
    return sorted(lines)


def outcome(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    refusal = ours["err"].partition("gpulab: ")[2] if ours["code"] == 1 else ""
    for cause, words in CAUSES.items():
        if re.search(words, refusal):
            return f"refused: {cause}"
    if "does not compile" in refusal or "none of its files defines" in refusal:
        return "does not compile, but does under nvcc" if theirs["built"] else "does not compile, nor under nvcc"
    if ours["late"]:
        return "takes too long"
    if not theirs["built"] or theirs["code"] is None:
        return "runs; no GPU output to compare with"
    same = ours["code"] == theirs["code"] % 256 and steady_lines(ours["out"]) == steady_lines(theirs["out"])
    return "prints what the GPU printed" if same else "prints something else"


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def under_gpulab(sources: list[Path], seconds: int) -> dict[str, Any]:
    """A launch that is estimated at twice the time is refused. Any other program is stopped when the time is up."""

    def limit_cpu() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

    before = cpu_seconds()
    command = [sys.executable, "-m", "gpulab", "run", "--limit", str(2 * seconds), *command_line(sources)]
    result = run(command, sources[0].parent, preexec_fn=limit_cpu) | {"seconds": cpu_seconds() - before}
    return result | {"late": result["code"] < 0 or result["seconds"] > seconds}


def read(path: Path) -> dict[str, Any]:
    return {each["program"]: each for each in map(json.loads, path.read_text().splitlines())}


def compare(folder: Path, seconds: int) -> None:
    counts: Counter[str] = Counter()
    with (folder / "gpulab.jsonl").open("a") as file:
        theirs, ours = read(folder / "gpu.jsonl"), read(folder / "gpulab.jsonl")
        for sources in programs(folder):
            name = str(sources[0].relative_to(folder))
            if name not in ours:
                ours[name] = {"program": name, **under_gpulab(sources, seconds)}
                print(json.dumps(ours[name]), file=file, flush=True)
            result = outcome(ours[name], theirs.get(name, {"built": False}))
            counts[result] += 1
            print(f"  {name}: {result} ({ours[name]['seconds']:.1f} s)", flush=True)
    print(folder, *(f"{count:4} {result}" for result, count in counts.most_common()), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seconds", type=int, default=60, help="of CPU time for each program (default: 60)")
    options = parser.parse_args()
    for folder in options.folders:
        record(folder) if options.action == "record" else compare(folder, options.seconds)
