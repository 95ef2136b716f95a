"""How long does `gpulab run` take on a small program that was just edited, from the command to its end?"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from gpulab.host import warm

TARGET_SECONDS = 3
REPEATS = 3
PROGRAMS = Path(__file__).parents[1] / "tests" / "host" / "programs"
CASES = {
    "run, in C style": ("run", "c_style.cu", TARGET_SECONDS),
    "run, with <iostream>, <vector> and <chrono>": ("run", "cpp_style.cu", TARGET_SECONDS),
    "run, timed with events": ("run", "streams.cu", TARGET_SECONDS),
    "check, in C style": ("check", "c_style.cu", None),
    "profile, in C style": ("profile", "c_style.cu", None),
}


def seconds(command: str, name: str) -> tuple[float, float]:
    """By the clock on the wall, and of CPU time in all processes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_text(f"{(PROGRAMS / name).read_text()}// {uuid.uuid4()}\n")
        start, cpu_start = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run([sys.executable, "-m", "gpulab", command, str(path)], capture_output=True, text=True)
        if (PROGRAMS / name).with_suffix(".out").read_text().splitlines()[-1] not in done.stdout:
            sys.exit(f"{name} did not run to its end:\n{done.stderr}")
        return time.monotonic() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_start


if __name__ == "__main__":
    warm()
    for title, (command, name, target_seconds) in CASES.items():
        _, *runs = (seconds(command, name) for _ in range(1 + REPEATS))
        wall, cpu = map(statistics.median, zip(*runs, strict=True))
        print(
            f"{title}: {wall:.1f} s, {cpu:.1f} s of CPU" + (f" (target {target_seconds} s)" if target_seconds else "")
        )
