"""How quick the labs and lessons are, each figure beside its target.

    python benchmarks/labs.py [lessons/05-dependent-loads.ipynb ...]

Everything runs in fresh Jupyter kernels, so a move includes sending its charts. Times are CPU time, the compiler's
included, on warm caches: run it twice after a change to the engine. It needs Linux or macOS.
"""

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

# These run in the kernel.


def cpu_seconds():
    return time.process_time() + os.times().children_user + os.times().children_system


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def move_ms(lab, name, value):
    start = cpu_seconds()
    setattr(lab, name, value)
    return 1000 * (cpu_seconds() - start)


def unseen_moves():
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
        took = move_ms(lab, name, chance.choice(stops[name]))
        position = tuple(getattr(lab, name) for name in stops)
        if position not in seen and not lab.error:
            times.append(took)
        seen.add(position)
    return times


def moves_by_lab():
    """For each lab on the page, each control in turn to every stop of a sweep."""
    from gpulab.widgets import Lab

    times = {}
    for lab in [thing for thing in gc.get_objects() if issubclass(type(thing), Lab) and thing.comm]:
        for name, control in lab._controls.items():
            start = getattr(lab, name)
            moves = [move_ms(lab, name, value) for value in control.positions() if value != start]
            times.setdefault(type(lab).__name__, []).extend(moves)
            setattr(lab, name, start)
    return {name: moves for name, moves in times.items() if moves}


# These run here.


def ask(kernel, function):
    here = f"__import__('runpy').run_path({str(Path(__file__).resolve())!r})"
    code = f"print(__import__('json').dumps({here}[{function.__name__!r}]()))"
    return json.loads(run(kernel, code)[-1].text.splitlines()[-1])


def run(kernel, code):
    outputs = kernel.run(code, PATIENCE_SECONDS)
    errors = [f"{output.ename}: {output.evalue}" for output in outputs if output.output_type == "error"]
    if errors and "RAISES_EXCEPTION" not in code:
        raise SystemExit(f"{errors[0]}\nin: {code}")
    return outputs


def timed(kernel, cells):
    start = ask(kernel, cpu_seconds)
    for code in cells:
        run(kernel, code)
    return ask(kernel, cpu_seconds) - start


def show(what, figure, target, unit):
    print(f"{what:<58}{figure:>8.1f} {unit:<3} target {target:>5,} {'' if figure <= target else 'MISSED'}", flush=True)
    return figure <= target


def sm_lab(session):
    with session(LESSONS, {}) as kernel:
        yield show("SMLab, first lab of a kernel", timed(kernel, ["from gpulab.widgets import SMLab\nSMLab()"]), 3, "s")
        times = ask(kernel, unseen_moves)
    yield show("SMLab, move to an unseen position, median", statistics.median(times), 50, "ms")
    yield show("SMLab, move to an unseen position, 95th percentile", statistics.quantiles(times, n=20)[-1], 150, "ms")


def lesson(session, path, cells):
    with session(path.parent, {}) as kernel:
        yield show(f"{path.stem}: run all", timed(kernel, cells), 20, "s")
        for name, times in ask(kernel, moves_by_lab).items():
            median = statistics.median(times)
            yield show(
                f"  {name}, median move{' (a heavier lab)' * (median > 100)}",
                median,
                100 if median <= 100 else 1000,
                "ms",
            )
            yield show(f"  {name}, slowest move", max(times), 1000, "ms")
        yield show("  peak memory, after all those moves", ask(kernel, peak_megabytes), 500, "MB")


def main():
    from gpulab.teaching.notebooks import code_cells, session

    met = list(sm_lab(session))
    for path in [Path(name).resolve() for name in sys.argv[1:]] or sorted(LESSONS.glob("*.ipynb")):
        met += lesson(session, path, code_cells(path).values())
    print(f"{sum(met)} of {len(met)} targets met.")


if __name__ == "__main__":
    main()
