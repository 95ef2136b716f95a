"""How quick the labs and lessons are, as Markdown tables with each figure under its target.

    python benchmarks/labs.py [--cpu] [lessons/05-dependent-loads.ipynb ...]

Everything runs in fresh Jupyter kernels, so a move includes sending its charts, but not the browser's drawing them.
The targets are for warm caches: after a change to the engine, run it twice. A figure in bold misses its target, and
the exit status is then 1. It needs Linux or macOS.
"""

import argparse
import gc
import json
import os
import random
import resource
import statistics
import sys
import time
from pathlib import Path

LESSONS = Path(__file__).resolve().parents[1] / "lessons"
MOVES = 200
PATIENCE_SECONDS = 900
QUICK_MS, HEAVY_MS = 100, 1000  # a lab whose median move is not quick is a heavier one

# These run in the kernel.


def seconds(clock):
    if clock == "wall":
        return time.perf_counter()
    return time.process_time() + os.times().children_user + os.times().children_system


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def milliseconds(clock, widget, name, value):
    start = seconds(clock)
    setattr(widget, name, value)
    return 1000 * (seconds(clock) - start)


def unseen_moves(clock):
    """A seeded walk over SMLab's sliders, one at a time. Only positions that are new and can run are counted."""
    from gpulab.widgets import SMLab

    lab, chance = SMLab(), random.Random(0)
    stops = {
        "block_size": range(32, 1025, 32),
        "registers": range(16, 129),
        "dependent": (False, True),
        "loads": (1, 2, 4, 8, 16),
        "shared_bytes": [1024 * kib for kib in (0, 4, 8, 16, 32, 48, 96)],
    }
    seen, times = {tuple(getattr(lab, name) for name in stops)}, []
    while len(times) < MOVES:
        name = chance.choice(list(stops))
        took = milliseconds(clock, lab, name, chance.choice(stops[name]))
        position = tuple(getattr(lab, name) for name in stops)
        if position not in seen and not lab.error:
            times.append(took)
        seen.add(position)
    return times


def exercise(lab, clock):
    """Move each control in turn to every stop of a sweep, and then open each tab."""
    from gpulab.charts.render.live import Tabs

    moves, busy_signs, tabs = [], [], []
    lab.observe(lambda change: busy_signs.append("gl-busy" in change["new"]), "_dom_classes")
    for name, control in lab._controls.items():
        start = getattr(lab, name)
        moves += [milliseconds(clock, lab, name, value) for value in control.positions() if value != start]
        setattr(lab, name, start)
    shows_work = sum(busy_signs) >= len(moves)
    for row in [row for row in lab._stack.children if isinstance(row, Tabs)]:
        tabs += [milliseconds(clock, row, "selected_index", index) for index in range(1, len(row.children))]
    return type(lab).__name__, moves, shows_work, tabs


def exercise_labs(clock):
    from gpulab.widgets import Lab

    labs = [thing for thing in gc.get_objects() if issubclass(type(thing), Lab) and thing.comm]
    return [exercise(lab, clock) for lab in labs]


# These run here.


def ask(kernel, function, *arguments):
    here = f"__import__('runpy').run_path({str(Path(__file__).resolve())!r})"
    code = f"print(__import__('json').dumps({here}[{function.__name__!r}](*{arguments!r})))"
    return json.loads(run(kernel, code)[-1].text.splitlines()[-1])


def run(kernel, code):
    outputs = kernel.run(code, PATIENCE_SECONDS)
    errors = [f"{output.ename}: {output.evalue}" for output in outputs if output.output_type == "error"]
    if errors and "RAISES_EXCEPTION" not in code:
        raise SystemExit(f"{errors[0]}\nin: {code}")
    return outputs


def timed(kernel, cells, clock):
    start = ask(kernel, seconds, clock)
    for code in cells:
        run(kernel, code)
    return ask(kernel, seconds, clock) - start


class Tables:
    """Prints Markdown, and keeps count of the targets."""

    def __init__(self):
        self.met = []

    def start(self, *columns):
        print()
        self.row(*columns)
        self.row(":--", *["--:"] * (len(columns) - 1))

    def row(self, *cells):
        print(f"| {' | '.join(cells)} |", flush=True)

    def judge(self, text, met):
        self.met.append(met)
        return text if met else f"**{text}**"

    def figure(self, value, unit, target):
        return self.judge(f"{value:,.{int(unit == 's')}f} {unit}", value <= target)


def sm_lab(session, clock, tables):
    with session(LESSONS, {}) as kernel:
        first = timed(kernel, ["from gpulab.widgets import SMLab\nSMLab()"], clock)
        moves = ask(kernel, unseen_moves, clock)
    tables.start("SMLab", "Measured", "Target")
    for what, value, unit, target in (
        ("First lab of a kernel, imports included", first, "s", 3),
        (f"Move to a position never seen, median of {MOVES}", statistics.median(moves), "ms", 50),
        ("The same, 95th percentile", statistics.quantiles(moves, n=20)[-1], "ms", 150),
    ):
        tables.row(what, tables.figure(value, unit, target), f"{target} {unit}")


def lessons(session, cells_by_path, clock, tables):
    tables.start("Lesson", "Run all (20 s)", "Peak memory, after the moves below (500 MB)")
    labs = []
    for path, cells in cells_by_path.items():
        with session(path.parent, {}) as kernel:
            took = timed(kernel, cells, clock)
            labs += [(path.stem[:2], *lab) for lab in ask(kernel, exercise_labs, clock)]
            tables.row(path.stem, tables.figure(took, "s", 20), tables.figure(ask(kernel, peak_megabytes), "MB", 500))
    medians = f"Median move ({QUICK_MS} ms, or heavier)"
    tables.start("Lesson and lab", medians, f"Slowest move ({HEAVY_MS:,} ms)", "Shows that it works", "Slowest tab")
    for number, name, moves, shows_work, tabs in sorted(labs):
        median = statistics.median(moves)
        tables.row(
            f"{number} {name}",
            f"{median:,.0f} ms" + " (heavier)" * (median > QUICK_MS),
            tables.figure(max(moves), "ms", HEAVY_MS),
            tables.judge("yes" if shows_work else "no", shows_work),
            f"{max(tabs):,.0f} ms" if tabs else "",
        )


def main():
    from gpulab.teaching.notebooks import code_cells, session

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("notebooks", nargs="*", type=Path, default=sorted(LESSONS.glob("[0-9]*.ipynb")))
    parser.add_argument(
        "--cpu", action="store_true", help="count CPU time, the compiler's included: for a busy machine"
    )
    options = parser.parse_args()
    clock, tables = "CPU" if options.cpu else "wall", Tables()
    print(f"Times are {clock} time.")
    sm_lab(session, clock, tables)
    lessons(session, {path.resolve(): code_cells(path).values() for path in options.notebooks}, clock, tables)
    print(f"\n{sum(tables.met)} of {len(tables.met)} targets met.")
    return 0 if all(tables.met) else 1


if __name__ == "__main__":
    sys.exit(main())
