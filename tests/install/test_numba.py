"""Kernels on Colab's Numba, and with numba-cuda in place of Numba's own target. The suite has the newest."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.install

TESTS = Path(__file__).parents[1]
COLAB = ["numba==0.61.2", "numpy==2.1.3"]


@pytest.mark.parametrize(
    "packages",
    [COLAB, [*COLAB, "numba-cuda==0.28.2", "cuda-core==0.7.0"], ["numba-cuda", "numpy<2.5"]],  # it imports np.row_stack
    ids=["Colab", "Colab with a GPU", "numba-cuda"],
)
def test_numba_kernels(packages, with_only_the_wheel):
    with_only_the_wheel.install("pytest", *packages)
    files = (TESTS / "frontends/numba", TESTS / "emulation/test_numba.py")
    printed = with_only_the_wheel.run("pytest", "--noconftest", "-o", "addopts=", "--import-mode=importlib", *files)
    assert " passed" in printed
