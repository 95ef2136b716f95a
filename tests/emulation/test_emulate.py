"""The part of emulation that no library is needed for. A small library of the test's own stands in for one."""

import json
import sys

import numpy as np
import pytest

import gpulab
from gpulab.cli import main
from gpulab.emulation import libraries

LIBRARY = "def launch(*args):\n    raise RuntimeError('no GPU')\n"
ADAPTER = """
from unittest.mock import patch
import gpulab, toy_library
from gpulab.emulation.session import current

kernel = gpulab.Kernel("__global__ void fill(float* x, int step) { x[threadIdx.x * step] = threadIdx.x; }")

def install(patches):
    patches.enter_context(patch.object(toy_library, "launch", lambda *args: current().launch(kernel, 1, 32, args)))
"""
SCRIPT = """\
import sys, numpy as np, toy_library
x = np.zeros(32, np.float32)
toy_library.launch(x, int(sys.argv[1]))
print(x.sum())
sys.exit(int(sys.argv[2]))
"""


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    for name, text in {"toy_library": LIBRARY, "toy_adapter": ADAPTER, "lab": SCRIPT}.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(libraries, "ADAPTERS", {"toy_library": "toy_adapter"})
    monkeypatch.setattr(gpulab.limits, "run_seconds", gpulab.limits.run_seconds)
    yield
    for name in ("toy_library", "toy_adapter"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("imported_before", [False, True])
def test_a_library_is_patched_only_inside_the_block(imported_before):
    x, finders = np.zeros(32, np.float32), list(sys.meta_path)
    if imported_before:
        __import__("toy_library")
    with gpulab.emulate("T4", profile=True) as gpu:
        assert ("toy_library" in sys.modules) == imported_before
        library = __import__("toy_library")
        library.launch(x, 1)
    assert x[31] == 31 and gpu.profiles[0].device.name == "T4" and sys.meta_path == finders
    with pytest.raises(RuntimeError, match="no GPU"):
        library.launch(x, 1)


def test_events_read_the_profiles_times():
    with gpulab.emulate(profile=True) as gpu:
        start = gpu.record()
        __import__("toy_library").launch(np.zeros(32, np.float32), 1)
        assert gpu.profiles[0].seconds <= gpu.record() - start < gpu.profiles[0].seconds + 10e-6


@pytest.mark.parametrize("program", [["lab.py", "--"], ["-m", "lab"], ["-m", "lab", "--"]])
def test_arguments_output_and_exit_code(program, capsys):
    assert main(["run", *program, "1", "7"]) == 7
    assert capsys.readouterr().out == "496.0\n"


@pytest.mark.parametrize(
    ("command", "step", "code", "words"),
    [
        ("check", "1", 0, "1 launch, 0 errors"),
        ("check", "0", 1, "launched at toy_adapter.py:9"),
        ("run", "2", 0, "warning: In fill"),
        ("check", "2", 1, "error: In fill"),
        ("run", "100000", 1, "error: In fill"),
        ("run", "one", 1, 'File "lab.py", line 3'),
    ],
)
def test_mistakes(command, step, code, words, capsys):
    assert main([command, "lab.py", "--", step, "0"]) == code
    assert words in capsys.readouterr().err


def test_json_is_alone_on_stdout(capsys):
    assert main(["profile", "--device", "A100", "--json", "lab.py", "--", "1", "0"]) == 0
    (launch,) = json.loads(capsys.readouterr().out)["launches"]
    assert (launch["kernel"], launch["where"]) == ("fill", "toy_adapter.py:9")


@pytest.mark.parametrize(
    ("words", "message"),
    [(["none.py"], "Cannot read none.py"), (["lab.py", "-O2"], "after --"), (["-m", "none"], "no module none")],
)
def test_refusals(words, message, capsys):
    assert main(["run", *words]) == 1
    assert message in capsys.readouterr().err
