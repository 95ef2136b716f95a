"""Full runs give what a real H100 gave."""

import json

import numpy as np
import pytest

import gpulab
from gpulab import silicon
from gpulab.silicon import arguments

FOLDER = silicon.folder()
RESULTS = [json.loads(line) for line in (FOLDER / "results.jsonl").read_text().splitlines()]
SMALL = [each for each in silicon.measured() if each.sums and each.microseconds < 14]


@pytest.mark.parametrize("case", RESULTS, ids=lambda case: case["id"])
def test_every_element(case):
    kernel = gpulab.Kernel.from_file(FOLDER / "kernels" / case["file"], case["kernel"], case["defines"])
    args = arguments.build(case["args"])
    kernel.run(case["grid"], case["block"], args, case["shared_bytes"])
    *_, output = (array for array, spec in zip(args, case["args"], strict=True) if spec.get("fill") == "zeros")
    with np.load(FOLDER / "results.npz") as expected:
        np.testing.assert_allclose(output, expected[case["id"]], rtol=case["tolerance"], atol=case["tolerance"])


@pytest.mark.parametrize("measured", {each.launch.kernel: each for each in SMALL}.values(), ids=lambda m: m.launch.id)
def test_the_sum_of_each_array(measured):
    launch, args = measured.launch, measured.launch.arrays()
    launch.compile().run(launch.grid, launch.block, args, launch.shared_bytes)
    sums = [array.sum(dtype=np.float64) for array in args if isinstance(array, np.ndarray)]
    assert sums == pytest.approx([each for each in measured.sums if each is not None], rel=1e-13)
