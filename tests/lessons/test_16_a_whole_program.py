"""What lesson 16 says, asserted on the engine and on the measurements that it quotes."""

import json
import re
from pathlib import Path

import pytest

from gpulab.host import run_source
from gpulab.widgets import StreamsLab
from gpulab.widgets.labs.transfers.overlap import measured

LESSON = Path(__file__).parents[2] / "lessons" / "16-a-whole-program.ipynb"


@pytest.fixture(scope="module")
def lab():
    return StreamsLab()


@pytest.fixture(params=["simulated", "measured"])
def milliseconds(request, lab):
    def time(chunks, streams, *, steps=3072, pinned=True):
        lab.set(chunks=chunks, streams=streams, steps=steps, pinned=pinned)
        return (
            lab.schedule.seconds * 1e3 if request.param == "simulated" else measured()[pinned, steps, chunks, streams]
        )

    return time


def test_chunks_in_streams_about_halve_the_time(milliseconds):
    assert 1.7 < milliseconds(1, 1) / milliseconds(8, 4) < 2.6


def test_overlap_needs_chunks_and_streams_and_pinned_memory(milliseconds):
    assert milliseconds(8, 1) > milliseconds(1, 1) == pytest.approx(milliseconds(1, 4), rel=0.02)
    assert milliseconds(8, 4, pinned=False) == pytest.approx(milliseconds(8, 1, pinned=False), rel=0.05)


def test_too_many_chunks_are_slower_than_none(milliseconds):
    assert milliseconds(256, 4) > 1.3 * milliseconds(1, 1)


def test_a_long_kernel_leaves_little_to_gain(milliseconds):
    assert milliseconds(1, 1, steps=12288) / milliseconds(8, 4, steps=12288) < 1.5


def test_the_copies_dwarf_the_first_programs_kernel():
    cells = ("".join(cell["source"]) for cell in json.loads(LESSON.read_bytes())["cells"])
    source = next(cell for cell in cells if cell.startswith("%%cuda")).removeprefix("%%cuda")
    run = run_source(source, echo=False)
    copy_in, kernel, copy_out = map(float, re.findall(r"([\d.]+) ms", run.output))
    assert 0 < kernel < 0.02 * (copy_in + copy_out)
    assert (run.mistakes, run.output.splitlines()[-1]) == ((), "x[0] = 1.99219")


def test_the_measurements_quoted():
    quoted = {(1, 1): 1.10, (8, 1): 1.25, (8, 4): 0.56, (16, 4): 0.53, (256, 4): 1.96}
    assert {key: round(measured()[True, 3072, *key], 2) for key in quoted} == quoted
    assert round(measured()[False, 3072, 8, 4], 1) == 5.4
