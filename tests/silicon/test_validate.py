"""How accuracy is scored, and the command that reports it."""

import dataclasses
import json
import re

import pytest

from gpulab import cli, silicon
from gpulab.silicon.accuracy import Comparison, summarize


def test_figures_count_a_failure_as_wholly_wrong():
    rows = [
        Comparison("a", "k", 10, True, predicted=11, error=0.1, stall_overlap=0.9),
        Comparison("b", "k", 20, True, predicted=14, error=-0.3, stall_overlap=0.6),
        Comparison("c", "k", 21, True, failed="Unsupported"),
    ]
    summary = summarize(rows)
    assert (summary["failed"], summary["time_error_median"], summary["stall_overlap"]) == (1, 0.3, 0.5)
    assert summary["ranking"] == 0.5  # a against b is right, a against c is not, and b is too close to c


def test_validate_writes_the_table_the_plot_and_json(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["validate", "--set", "course", "--only", "^two_paths/group=(1|32)$", "--list", "--json"]) == 0
    printed = capsys.readouterr()
    h100, h200 = json.loads(printed.out)["results"]
    assert (h100["device"], h200["device"], h100["summary"]["launches"]) == ("H100", "H200", 2)
    assert f"{h100['summary']['time_error_median']:.1%}" in printed.err
    assert "two_paths/group=32" in printed.err
    assert (tmp_path / "gpulab-accuracy.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["second", "tuning_1"])
def test_a_report_names_a_set_as_it_was_asked_for(name, capsys):
    only = f"^{re.escape(silicon.launches(name)[0].id)}$"
    assert cli.main(["validate", "--set", name, "--only", only, "--device", "H100", "--no-plot", "--json"]) == 0
    assert [each["set"] for each in json.loads(capsys.readouterr().out)["results"]] == [name]


def test_validate_takes_a_file_with_times_alone(tmp_path, capsys):
    path = tmp_path / "card.jsonl"
    dataclasses.replace(silicon.measurements("two_paths")[0], stalls={}, counters={}).save(path)
    assert cli.main(["validate", "--measurements", str(path), "--device", "A100", "--no-plot", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)["results"][0]["summary"]
    assert summary["stall_overlap"] is None
    assert summary["time_error_median"] > 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--set", "nonesuch"], "is not a set"),
        (["--device", "A100"], "no measurements for A100"),
        (["--only", "nothing at all"], "No launch's id matches"),
        (["--plot", "plot.txt"], ".png"),
        (["--json", "no/such/folder.json"], "folder does not exist"),
    ],
)
def test_validate_refuses_bad_options_before_any_work(options, words, capsys):
    assert cli.main(["validate", *options]) == 1
    assert words in capsys.readouterr().err
