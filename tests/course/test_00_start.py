"""What the start page says will happen when its three sliders move."""

import json
from pathlib import Path

import pytest

from gpulab.widgets import SMLab

CELLS = json.loads((Path(__file__).parents[2] / "lessons" / "00-start.ipynb").read_bytes())["cells"]


@pytest.fixture(scope="module")
def profile():
    """The profile that the lab shows when some controls are moved from where they start."""
    lab = SMLab()
    assert (lab.block_size, lab.registers, lab.dependent, lab.loads) == (256, 32, False, 4)

    def moved(**settings):
        lab.set(**{"block_size": 256, "registers": 32, "dependent": False, **settings})
        return lab.profile

    yield moved
    lab.close()


def test_the_lab_stands_above_the_table_of_lessons():
    above, _, _ = "\n".join("".join(cell["source"]) for cell in CELLS).partition("| 1 | [Inside a GPU]")
    assert "\nSMLab()\n" in above


def test_the_total_work_never_changes(profile):
    runs = [profile(), profile(block_size=32), profile(registers=128), profile(dependent=True)]
    assert len({run.grid[0] * run.block[0] for run in runs}) == 1
    assert runs[0].device.sm_count == 132


def test_small_blocks_more_than_double_the_time_because_they_cannot_be_started_fast_enough(profile):
    small = profile(block_size=32)
    assert small.seconds > 2 * profile().seconds
    assert "Limited by starting blocks" in repr(small)


def test_the_first_blocks_to_leave_cost_almost_nothing_and_the_last_a_lot(profile):
    runs = [profile(registers=registers) for registers in (32, 40, 64, 128)]
    assert [run.occupancy.blocks_per_sm for run in runs] == [8, 6, 4, 2]
    eight, six, four, two = (run.seconds for run in runs)
    assert six < 1.05 * eight
    assert two > 1.5 * four


def test_dependent_loads_double_the_time_only_when_few_threads_are_there(profile):
    few, many = (
        profile(registers=registers, dependent=True).seconds / profile(registers=registers).seconds
        for registers in (128, 32)
    )
    assert 1.8 < few < 2.4
    assert 1 < many < 1.4
