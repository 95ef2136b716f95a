"""What lesson 8 says, asserted on the engine and on the measurements that it quotes."""

import json
from pathlib import Path

import numpy as np
import pytest

from gpulab import Kernel, silicon
from gpulab.widgets import RaceLab
from gpulab.widgets.labs.simt.races import SOURCE

NONE, WARP, BLOCK = RaceLab.after_write.options


@pytest.fixture(scope="module")
def lab():
    return RaceLab()


@pytest.mark.parametrize(
    ("after_write", "after_read", "neighbour", "races", "wrong"),
    [
        (NONE, NONE, "(t + 1) % 64", True, [0, 3, 3]),
        (BLOCK, NONE, "(t + 1) % 64", True, [0, 1, 1]),
        (BLOCK, BLOCK, "(t + 1) % 64", False, [0, 0, 0]),
        (WARP, WARP, "(t + 1) % 64", True, [0, 3, 3]),
        (NONE, NONE, "t ^ 1", True, [0, 0, 0]),
        (WARP, WARP, "t ^ 1", False, [0, 0, 0]),
    ],
)
def test_which_barriers_are_enough(lab, after_write, after_read, neighbour, races, wrong):
    for order, expected in zip(RaceLab.order.options, wrong, strict=True):
        lab.set(after_write=after_write, after_read=after_read, neighbour=neighbour, order=order)
        assert lab.wrong == expected
        assert [(finding.kind, finding.lines) for finding in lab.findings] == [("race", (5, 7))] * races


def test_a_race_across_a_barrier_is_said_to_be_with_the_next_round(lab):
    assert "next round" in repr(lab.at(after_write=BLOCK))
    assert "next round" not in repr(lab.at(after_write=NONE))


def test_with_no_barrier_the_compiler_reads_the_seat_once():
    out = np.zeros(64, np.int32)
    Kernel(SOURCE).run(1, 64, [out])
    assert out.tolist() == [(t + 1) % 64 for t in range(64)]


def test_the_saved_lesson_shows_what_its_prose_says():
    """nbval compares these outputs with the engine's."""
    cells = json.loads((Path(__file__).parents[2] / "lessons/08-barriers-and-races.ipynb").read_bytes())["cells"]

    def shown(code):
        cell = next(cell for cell in cells if cell["cell_type"] == "code" and code in "".join(cell["source"]))
        return " ".join("".join(cell["outputs"][-1]["data"]["text/plain"]).split())

    assert shown("pass_along.run").startswith("array([ 2, 3, 4,")
    assert "error: race" in shown("pass_along.check")
    assert "error: divergent_barrier" in shown("two_arms.check")
    assert "does not reach across blocks" in shown("pass_between_blocks.check")


def test_the_measurement_quoted():
    real = next(each for each in silicon.measurements("barrier_chain") if each.launch.block[0] == 256)
    assert real.microseconds * 1980 / (128 * 16) == pytest.approx(30, abs=1)
