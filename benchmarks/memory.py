"""The peak memory of each lesson, which must fit the 2 GB that Binder gives. It needs Linux.

    python benchmarks/memory.py [--cold] [lessons/16-a-whole-program.ipynb ...]

A lesson runs in a fresh Jupyter kernel that is told of a limit of 2 GB. The figure is the largest sum, sampled every
20 ms, of the resident memory of the kernel and of all that it starts: compilers, and a program's host code. With
--cold the cache starts empty. A figure in bold misses the target, and the exit status is then 1.
"""

import argparse
import contextlib
import sys
import tempfile
import threading
from pathlib import Path

import psutil  # it comes with ipykernel

from gpulab.teaching import notebooks

LESSONS = Path(__file__).resolve().parents[1] / "lessons"
LIMIT_BYTES = 2 * 10**9
TARGET_BYTES = 10**9  # the rest is for Jupyter's server, and for the lesson before, whose kernel is still running
SAMPLE_SECONDS = 0.02
CELL_SECONDS = 900


def descendants_bytes():
    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def peak_bytes(lesson, variables):
    samples, finished = [], threading.Event()

    def sample():
        while not finished.wait(SAMPLE_SECONDS):
            samples.append(descendants_bytes())

    with tempfile.TemporaryDirectory() as folder, notebooks.session(Path(folder), variables) as session:
        threading.Thread(target=sample).start()
        try:
            session.run_file(lesson, CELL_SECONDS)
        finally:
            finished.set()
    return max(samples)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("lessons", nargs="*", type=Path, default=sorted(LESSONS.glob("*.ipynb")))
    arguments = parser.parse_args()
    print(f"| Lesson | Peak memory (target: {TARGET_BYTES / 1e6:,.0f} MB) |\n|---|--:|")
    has_missed = False
    with tempfile.TemporaryDirectory() as cache:
        variables = {"MEM_LIMIT": str(LIMIT_BYTES)} | ({"GPULAB_CACHE_DIR": cache} if arguments.cold else {})
        for lesson in filter(notebooks.code_cells, arguments.lessons):
            peak = peak_bytes(lesson.resolve(), variables)
            bold = "**" if peak > TARGET_BYTES else ""
            print(f"| {lesson.stem} | {bold}{peak / 1e6:,.0f} MB{bold} |", flush=True)
            has_missed |= peak > TARGET_BYTES
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
