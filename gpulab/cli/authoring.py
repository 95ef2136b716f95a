"""Commands for instructors: new, refresh, test and grade."""

import argparse
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpulab.errors import Error, LessonError

MOST_SECONDS = 86_400
NO_CODE_CELLS = 5  # pytest's exit code when it finds nothing to run


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("new", help="write a working lesson to start from")
    parser.add_argument("notebook", type=Path, help="such as my-lesson.ipynb")
    parser.set_defaults(run=new)

    for run, summary in (
        (refresh, "re-run notebooks and save their outputs and pictures"),
        (test, "compare notebooks with their saved outputs, and sweep their labs' controls"),
    ):
        parser = commands.add_parser(run.__name__, help=summary)
        parser.add_argument("paths", nargs="*", type=Path, default=[Path()], help="notebooks or folders (default: .)")
        _add_timeout(parser, 600, "each cell")
        parser.set_defaults(run=run)

    parser = commands.add_parser("grade", help="grade submissions, with a JSON result for each")
    parser.add_argument("exercises", help="your own copy of the notebook, or the .py file with the exercises")
    parser.add_argument("submissions", nargs="+", type=Path, help="a folder with a file or subfolder for each student")
    parser.add_argument("-o", "--out", type=Path, default=Path("grades"), help="folder for results (default: grades)")
    parser.add_argument("--only", action="append", default=[], metavar="NAME", help="grade this exercise; may repeat")
    _add_timeout(parser, 60, "each cell and each exercise")
    parser.set_defaults(run=grade)


def _add_timeout(parser: argparse.ArgumentParser, seconds: int, what: str) -> None:
    parser.add_argument("--timeout", type=_seconds, default=seconds, metavar="SECONDS", help=f"for {what} ({seconds})")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= MOST_SECONDS:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, above 0 and up to {MOST_SECONDS}")


def new(arguments: argparse.Namespace) -> None:
    from gpulab.teaching.refresh import refresh
    from gpulab.teaching.template import write_lesson

    path = write_lesson(arguments.notebook)
    print(f"Wrote {path}. Running it once, for its outputs and pictures.", flush=True)
    refresh(path)
    print("Open it in JupyterLab and put in your own kernel. Then run `gpulab refresh` and `gpulab test`.")


def refresh(arguments: argparse.Namespace) -> int:
    from gpulab.teaching.files import find_notebooks
    from gpulab.teaching.refresh import refresh

    failures = 0
    for path in find_notebooks(arguments.paths):
        try:
            changed = refresh(path, cell_seconds=arguments.timeout)
            print(f"{path}: {'saved' if changed else 'unchanged'}", flush=True)
        except Error as error:
            print(f"gpulab: {error}", file=sys.stderr)
            failures += 1
    return 1 if failures else 0


def test(arguments: argparse.Namespace) -> int:
    from gpulab.teaching import notebooks
    from gpulab.teaching.files import find_notebooks

    paths = [path.resolve() for path in find_notebooks(arguments.paths)]
    for path in paths:
        if path.suffix != ".ipynb":
            raise LessonError(f"{path} is not a notebook.")
        notebooks.read(path)  # nbval would report a damaged one with a traceback
    root = os.path.commonpath([path.parent for path in paths])
    # No configuration of the folder's own is read, since it could make the comparison lax.
    isolated = ["-c", os.devnull, f"--rootdir={root}", "--noconftest", "-p", "no:cacheprovider"]
    strict = ["--nbval", "--nbval-current-env", f"--nbval-cell-timeout={arguments.timeout}"]
    command = [sys.executable, "-P", "-m", "pytest", *isolated, *strict, "-p", "gpulab.teaching.regression"]
    environment = {**os.environ, "PYTEST_ADDOPTS": ""}
    code = subprocess.call([*command, "--no-header", *map(str, paths)], env=environment, cwd=root)
    return 0 if code in (0, NO_CODE_CELLS) else 1


def grade(arguments: argparse.Namespace) -> None:
    from gpulab.teaching import files, submissions
    from gpulab.teaching.grading import Grader

    ours = {arguments.out.resolve(), Path(arguments.exercises).resolve()}
    students = {
        name: paths
        for name, paths in submissions.find(arguments.submissions).items()
        if not any({path.resolve(), path.resolve().parent} & ours for path in paths)
    }
    if not students:
        raise LessonError("There are no submissions there.")
    with Grader(arguments.exercises, only=arguments.only, seconds=arguments.timeout) as grader:
        arguments.out.mkdir(parents=True, exist_ok=True)
        for name, paths in students.items():
            result = grader.grade(name, paths)
            files.write_atomically(arguments.out / f"{name}.json", json.dumps(result, indent=2).encode() + b"\n")
            note = "".join(f"  ({error.splitlines()[0][:100]})" for error in result["errors"][:1])
            print(f"{name}: {result['score']} of {result['out_of']}{note}", flush=True)
    print(f"The results are in {arguments.out}.")
