"""`gpulab doctor`, on a sound machine and on broken ones."""

import sys

import pytest

from gpulab.cli import doctor, main
from gpulab.toolchain import cache


@pytest.fixture
def report(monkeypatch, capsys):
    """The exit status and the lines, with the slow trials replaced by these."""

    def run(**trials):
        for name in ("RUN_A_KERNEL", "DRAW_A_LAB", "RUN_A_PROGRAM"):
            monkeypatch.setattr(doctor, name, trials.get(name, "pass"))
        return main(["doctor"]), capsys.readouterr().out

    return run


def test_everything_works_here(capsys):
    status, text = main(["doctor"]), capsys.readouterr().out
    assert status == 0, text
    for words in ("ok     Kernels:", "ok     Labs:", "ok     Programs:", "bqplot 0.", str(cache.writable_folder())):
        assert words in text
    assert len(text.splitlines()) <= 12


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import os; os._exit(139)", "Python ended with the status 139. Install gpulab again"),
        ("import no_such_module", "No module named 'no_such_module'. Install gpulab again"),
        ("import sys; sys.modules['ziglang'] = None" + doctor.RUN_A_KERNEL, "the ziglang package, which is missing"),
    ],
    ids=["crash", "import", "compiler"],
)
def test_a_broken_part_is_reported_and_the_rest_still_is(report, code, words):
    status, text = report(RUN_A_KERNEL=code)
    assert status == 1
    assert words in next(line for line in text.splitlines() if line.startswith("WRONG  Kernels:"))
    assert "ok     Widgets:" in text


def test_old_and_missing_widgets_get_the_command_that_mends_them(report, monkeypatch):
    installed = doctor._version
    monkeypatch.setattr(
        doctor, "_version", lambda name: {"bqplot": "0.11.0", "anywidget": None}.get(name, installed(name))
    )
    status, text = report()
    assert status == 1
    assert 'pip install "anywidget' in text
    assert '"bqplot>=' in text


def test_a_useless_cache_folder_and_a_full_disk(report, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPULAB_CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setattr(doctor, "_free_bytes", lambda folder: 0)
    status, text = report()
    assert status == 1
    assert "holds nothing and cannot be written to" in text
    assert "is nearly full" in text


def test_windows_is_told_of_wsl(report, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert "needs WSL" in next(doctor._programs()).text
