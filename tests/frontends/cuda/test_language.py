"""The CUDA language, tested in CUDA: kernels/*.cu hold tiny kernels that state their own right answers.

Each kernel runs as one block, of as many threads as its __launch_bounds__ say, or of one.
"""

import re
from pathlib import Path

import numpy as np
import pytest

import gpulab

FILES = sorted(Path(__file__).with_name("kernels").glob("*.cu"))
KERNEL = re.compile(r"^__global__ void (?:__launch_bounds__\((\d+)\) )?(\w+)\(.*?^}", re.MULTILINE | re.DOTALL)
KERNELS = [
    pytest.param(path, found, id=f"{path.stem}-{found[2]}")
    for path in FILES
    for found in KERNEL.finditer(path.read_text(encoding="utf-8"))
]
SHARED_BYTES = 1024


def launch(found):
    """A kernel may take `scratch`, which is zeroed global memory."""
    return 1, int(found[1] or 1), [np.zeros(4096, np.int32)] if "scratch" in found[0] else [], SHARED_BYTES


def expectations(found):
    first = found.string.count("\n", 0, found.start()) + 1
    return {number for number, line in enumerate(found[0].split("\n"), first) if re.search(r"EXPECT\(|NEAR\(", line)}


@pytest.mark.parametrize("defines", [{}, {"FOLDED": 1}], ids=["computed", "folded"])
@pytest.mark.parametrize(("path", "found"), KERNELS)
def test_gives_the_right_answers(path, found, defines, capsys):
    kernel = gpulab.Kernel.from_file(path, found[2], defines)
    kernel.run(*launch(found))
    assert capsys.readouterr().out == ""
    assert set(np.flatnonzero(kernel.variables["met"])) == expectations(found) != set()


@pytest.mark.parametrize(("path", "found"), KERNELS)
def test_the_build_for_checking_agrees_and_finds_nothing(path, found):
    """There a wrong answer writes out of bounds."""
    assert list(gpulab.Kernel.from_file(path, found[2]).check(*launch(found))) == []


def test_a_wrong_answer_is_noticed(capsys):
    source = '#include "expect.h"\n__global__ void wrong() { EXPECT(3, v(1) + 1); }'
    kernel = gpulab.Kernel(source, include_dirs=[FILES[0].parent])
    assert [finding.kind for finding in kernel.check(1, 1, [])] == ["out_of_bounds"]
    with pytest.raises(gpulab.KernelError):
        kernel.run(1, 1, [])
    assert "line 2, thread 0: 2, not 3" in capsys.readouterr().out
