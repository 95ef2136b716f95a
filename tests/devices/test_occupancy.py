"""Occupancy against the answers of NVIDIA's cuda_occupancy.h (CUDA 13.0), which occupancy.csv holds."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

from gpulab.devices import device, occupancy
from gpulab.errors import LaunchError

ROWS = list(csv.DictReader((Path(__file__).parent / "occupancy.csv").read_text().splitlines()))


def of_row(row):
    return occupancy(row["compute_capability"], *(int(row[key]) for key in ("block_size", "registers", "shared_bytes")))


def test_every_row_has_nvidias_answer_and_limiters():
    assert len(ROWS) == 2000
    for row in ROWS:
        fit = of_row(row)
        assert fit.blocks_per_sm == int(row["blocks_per_sm"]), row
        assert list(fit.limiters) == re.findall("[a-z_]+", row["limiters"]), row
        assert bool(fit.problem) == (fit.blocks_per_sm == 0)


@pytest.mark.parametrize(
    ("gpu", "threads", "registers", "shared_bytes", "blocks", "by_division"),
    [
        ("H100", 128, 41, 0, 10, 12),  # registers come in eights
        ("H100", 128, 43, 0, 10, 11),
        ("H100", 1024, 65, 0, 0, 0),
        ("H100", 128, 32, 32768, 6, 7),  # each block reserves another 1 KiB
        ("H100", 128, 32, 232448, 1, 1),
        ("H100", 128, 32, 232449, 0, 0),
        ("H100", 32, 16, 0, 32, 32),
        ("H100", 100, 32, 0, 16, 20),  # a partial warp takes a whole slot
        ("H100", 64, 40, 0, 24, 25),  # a warp lives in one quarter of the register file
        ("H100", 288, 200, 0, 0, 1),
        ("H100", 1025, 16, 0, 0, 0),
        ("H100", 32, 256, 0, 0, 8),
        ("V100", 32, 16, 3200, 29, 30),
        ("P100", 64, 40, 0, 25, 25),  # two halves, not four quarters
        ("P100", 288, 200, 0, 0, 1),
        ("P100", 64, 0, 0, 32, 32),
    ],
)
def test_hardware_and_textbook(gpu, threads, registers, shared_bytes, blocks, by_division):
    fit = occupancy(gpu, threads, registers, shared_bytes)
    assert (fit.blocks_per_sm, fit.textbook_blocks_per_sm) == (blocks, by_division)


def test_allotments_and_limits():
    fit = occupancy("H100", block_size=100, registers=41, shared_bytes=1)
    assert (fit.warps_per_block, fit.registers_per_block, fit.shared_bytes_per_block) == (4, 6144, 1152)
    assert fit.limits == {"blocks": 32, "registers": 10, "shared_memory": 202, "warps": 16}
    assert (fit.warps, fit.ratio, fit.limiters) == (40, 0.625, ("registers",))
    assert occupancy("V100", 256).limits["shared_memory"] is None


def test_the_working_shows_both_answers():
    fit = occupancy("H100", 64, 40)
    for view in (fit.working(), fit._repr_html_()):
        assert "16,384 registers ÷ 1,280 = 12 warps" in view
        assert "65,536 ÷ (40 × 64) = 25 blocks" in view
        assert "24 blocks per SM" in view


def test_a_block_that_cannot_fit_says_why():
    assert "need 73,728 registers" in occupancy("H100", 1024, 65).problem
    assert "may have 1,024 threads" in occupancy("H100", (64, 32), 16).problem
    assert "may have 49,152 bytes" in occupancy("P100", 32, 16, 49153).problem


def test_an_invented_gpu():
    exam = device("H100").replace(name="<Exam>", max_warps_per_sm=24, registers_per_sm=16384, schedulers_per_sm=1)
    fit = occupancy(exam, 96, 40)
    assert (fit.blocks_per_sm, fit.ratio) == (4, 0.5)
    assert "<Exam>" not in fit._repr_html_() + exam._repr_html_()


def test_numpy_numbers_and_block_shapes_are_accepted():
    assert occupancy("H100", (np.int64(16), 16), np.int32(64), 1024.0) == occupancy("H100", 256, 64, 1024)


@pytest.mark.parametrize("bad", [{"block_size": 0}, {"block_size": 2.5}, {"registers": -1}, {"shared_bytes": "1"}])
def test_nonsense_is_refused_by_name(bad):
    with pytest.raises(LaunchError, match=next(iter(bad))):
        occupancy("H100", **{"block_size": 32, **bad})
