import json
import subprocess
import sys

import pytest

from gpulab.cli import main


def test_starting_loads_nothing_heavy():
    code = "import sys, gpulab.cli, gpulab.teaching; gpulab.cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "ipywidgets", "bqplot", "matplotlib", "nbformat", "IPython"} & set(loaded)


def test_an_error_is_one_clean_line(capsys):
    assert main(["devices", "H1000"]) == 1
    assert capsys.readouterr().err.startswith("gpulab: There is no device called 'H1000'. Did you mean 'H100'?")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("new mine.ipynb", "exists already"),
        ("new mine", "exists already"),
        ("new .", "is a folder"),
        ("new mine.ipynb/inside.ipynb", "Cannot use mine.ipynb"),
        ("lessons mine.ipynb --no-launch", "is a file"),
        ("refresh missing", "no file or folder missing"),
        ("refresh mine.ipynb", "not a Jupyter notebook"),
        ("test mine.ipynb", "not a Jupyter notebook"),
        ("test empty", "no notebooks in"),
        ("grade mine.ipynb empty", "no submissions"),
        ("app mine.ipynb", "not a Jupyter notebook"),
        ("app NoLab", "SMLab"),
        ("devices --sources", "one device at a time"),
        ("occupancy T4 -d A100 -b 32", "not both T4 and A100"),
        ("measure nothing", "is not a set"),
    ],
)
def test_bad_input_is_explained_and_harms_nothing(command, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "mine.ipynb").write_text("my work")
    assert main(command.split()) == 1
    assert words in capsys.readouterr().err
    assert (tmp_path / "mine.ipynb").read_text() == "my work"


@pytest.mark.parametrize(
    "command", ["test --timeout 0", "refresh --timeout nan", "app --port 99999", "occupancy -b 2x"]
)
def test_a_bad_option_is_refused(command, capsys):
    with pytest.raises(SystemExit):
        main(command.split())
    assert f"{command.split()[-1]!r} is not a" in capsys.readouterr().err


def test_no_command_shows_the_help(capsys):
    assert main([]) == 2
    assert "refresh" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("devices", "RTX 5090"),
        ("devices RTX 5070", "48 SMs"),
        ("devices h100 --sources", "arch_traits.h"),
        ("occupancy -b 64 -r 40", "Plain division says 25 blocks"),
        ("occupancy --device sm_86 --block-size 16x16 --shared-bytes 48KiB", "2 blocks per SM, 16 of 48 warps"),
        ("occupancy -b 16×8X2", "blocks of 256 threads"),
        ("occupancy T4 -b 1024 -r 65", "No block fits"),
    ],
)
def test_devices_and_occupancy(capsys, command, words):
    assert main(command.split()) == 0
    assert words in capsys.readouterr().out


def test_occupancy_of_an_invented_gpu_as_json(capsys, tmp_path):
    (tmp_path / "exam.toml").write_text("max_warps_per_sm = 24")
    main(["occupancy", str(tmp_path / "exam.toml"), "-b", "320", "--json"])
    answer = json.loads(capsys.readouterr().out)
    assert (answer["blocks_per_sm"], answer["limiters"]) == (2, ["warps"])


def test_lessons_ends_though_the_server_leaves_a_thread_behind(tmp_path):
    (tmp_path / "jupyterlab").mkdir()
    (tmp_path / "jupyterlab/__init__.py").touch()
    server = "import threading\ndef main(argv):\n    threading.Thread(target=threading.Event().wait).start()\n"
    (tmp_path / "jupyterlab/labapp.py").write_text(server)
    command = [sys.executable, "-m", "gpulab", "lessons", "course"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout.split()[0]) == (0, "Copied")
