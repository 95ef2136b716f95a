"""Commands that measure a real GPU and hold the model to what GPUs measured."""

from __future__ import annotations

import argparse
import json
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from gpulab import silicon
from gpulab.cli.programs import COMPILER_HELP
from gpulab.devices import device as find_device
from gpulab.errors import Error
from gpulab.frontends.nvidia import choose_compiler
from gpulab.silicon import measuring, records
from gpulab.silicon.library import MEASURED_DEVICES, UNSEEN_SETS

if TYPE_CHECKING:
    from gpulab.charts.profiles.accuracy import Results
    from gpulab.silicon.accuracy import Comparison

SET_HELP = f"{', '.join(silicon.SETS)}, or a folder of the same form"
USUAL_SETS = ("course", *UNSEEN_SETS)
PICTURES = (".png", ".svg", ".pdf")


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("validate", help="compare the model with what real GPUs measured")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "-s", "--set", nargs="+", action="extend", help=f"all, {SET_HELP} (default: {', '.join(USUAL_SETS)})"
    )
    choice.add_argument("--measurements", metavar="FILE", help="your own card's, to compare with --device")
    parser.add_argument("-d", "--device", action="append", help="may be repeated (default: H100 and H200)")
    _add_only(parser)
    parser.add_argument("--compiler", default="clang", help=COMPILER_HELP)
    parser.add_argument("-l", "--list", action="store_true", help="also print a line for each launch")
    parser.add_argument("--json", nargs="?", const="-", metavar="FILE", help="write every figure as JSON")
    parser.add_argument(
        "--plot", default="gpulab-accuracy.png", metavar="FILE", help=".png, .svg or .pdf (default: %(default)s)"
    )
    parser.add_argument("--no-plot", dest="plot", action="store_const", const=None, help="draw no plot")
    parser.set_defaults(run=validate)

    parser = commands.add_parser("measure", help="measure a set of launches on this machine's GPU")
    parser.add_argument("set", nargs="?", default="course", help=f"{SET_HELP} (default: course)")
    parser.add_argument("-o", "--output", default="measurements.jsonl", metavar="FILE", help="default: %(default)s")
    _add_only(parser)
    parser.add_argument("--no-counters", dest="counters", action="store_false", help="time with events, without ncu")
    parser.set_defaults(run=measure)


def _add_only(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", type=_pattern, default="", metavar="REGEX", help="only launches whose id has this")


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from error


def validate(arguments: argparse.Namespace) -> int:
    from gpulab.charts.profiles.accuracy import accuracy_table
    from gpulab.silicon.accuracy import Comparison, compare

    _check_outputs(arguments)
    compiler = choose_compiler(arguments.compiler)
    chosen = _chosen(arguments)
    report = sys.stderr if arguments.json == "-" else sys.stdout
    total, results = sum(map(len, chosen.values())), dict[tuple[str, str], list[Comparison]]()
    for (name, device), measurements in chosen.items():
        for real in measurements:
            _progress(f"Profiling launch {sum(map(len, results.values())) + 1} of {total}")
            row = compare(real, device, compiler)
            results.setdefault((name, device), []).append(row)
            _progress("")
            if arguments.list or row.failed:
                print(_line(row, device), file=report)
    print(accuracy_table(results).text(), file=report)
    if arguments.json:
        _write_json(results, arguments.json)
    if arguments.plot:
        _write_plot(results, arguments.plot)
        print(f"\nPredicted against measured: {arguments.plot}", file=report)
    return int(any(row.failed for rows in results.values() for row in rows))


def _check_outputs(arguments: argparse.Namespace) -> None:
    """Before the minutes of work, not after."""
    if arguments.plot and Path(arguments.plot).suffix.lower() not in PICTURES:
        raise Error(f"Cannot draw {arguments.plot}. End its name in one of {', '.join(PICTURES)}.")
    for path in filter(None, (arguments.plot, arguments.json)):
        if not Path(path).expanduser().parent.is_dir():
            raise Error(f"Cannot write {path}: its folder does not exist.")


def _chosen(arguments: argparse.Namespace) -> dict[tuple[str, str], list[silicon.Measurement]]:
    devices = arguments.device or MEASURED_DEVICES
    for each in devices:
        find_device(each)  # refuses an unknown name
    if arguments.measurements:
        if not arguments.device:
            raise Error("Say with --device which GPU to simulate: a name or a .toml file.")
        found = {(Path(arguments.measurements).stem, each): silicon.load(arguments.measurements) for each in devices}
    else:
        names = silicon.SETS if arguments.set == ["all"] else arguments.set or USUAL_SETS
        found = {(name, each): silicon.measured(name, each) for name in names for each in devices}
    if not any(found.values()):
        raise Error(
            f"There are no measurements for {' or '.join(devices)}. "
            "For your own card, run `gpulab measure` and pass its file with --measurements."
        )
    chosen = {key: [each for each in rows if arguments.only.search(each.launch.id)] for key, rows in found.items()}
    if not any(chosen.values()):
        raise Error(f"No launch's id matches {arguments.only.pattern!r}. Ids look like 'two_paths/group=1'.")
    return chosen


def _progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{text:40}\r", end="", file=sys.stderr, flush=True)


def _line(row: Comparison, device: str) -> str:
    start = f"{device} {row.id:58} {row.real:9.1f} µs"
    if row.failed:
        return f"{start}  {' '.join(row.failed.split())[:160]}"
    details = f"  stalls {row.stall_overlap:4.0%}  instructions {row.instruction_error:+5.0%}"
    return f"{start} {row.error:+7.1%}{details if row.has_counters else ''}"


def _write_json(results: Results, path: str) -> None:
    from gpulab.silicon.accuracy import summarize

    entries = [
        {"set": name, "device": device, "summary": summarize(rows), "rows": [asdict(row) for row in rows]}
        for (name, device), rows in results.items()
    ]
    text = json.dumps({"format": 1, "results": entries}, default=float)
    if path == "-":
        print(text)
    else:
        Path(path).expanduser().write_text(text, "utf-8")


def _write_plot(results: Results, path: str) -> None:
    from gpulab.charts.profiles.accuracy import heading, predicted_against_measured
    from gpulab.charts.render.static import save

    plots = [predicted_against_measured(heading(*key), rows) for key, rows in results.items()]
    save([plots[first : first + 2] for first in range(0, len(plots), 2)], path)


def measure(arguments: argparse.Namespace) -> int:
    launches = [each for each in silicon.launches(arguments.set) if arguments.only.search(each.id)]
    if not launches:
        raise Error(f"No launch of {arguments.set} has an id that matches {arguments.only.pattern!r}.")
    gpu = measuring.find_gpu()
    records.append(arguments.output, [])  # a file that cannot be written is better found now
    print(f"Measuring {len(launches)} launches on {gpu.name}. Each takes about a second.", flush=True)
    outcomes = silicon.measure_all(launches, counters=arguments.counters)
    measurements = [each for each in outcomes if isinstance(each, silicon.Measurement)]
    records.append(arguments.output, measurements)
    for outcome in outcomes:
        print(outcome)
    print(f"Added {len(measurements)} of {len(launches)} to {arguments.output}.")
    return int(len(measurements) < len(launches))
