"""Commands for instructors: new, refresh and test."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from gpulab.cli.timeouts import add_timeout
from gpulab.errors import Error, LessonError

NO_CODE_CELLS = 5  # pytest's exit code when it finds nothing to run


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("new", help="write a working lesson to start from")
    parser.add_argument("notebook", type=Path, help="such as my-lesson.ipynb")
    parser.set_defaults(run=new)

    for run, summary in (
        (refresh, "re-run notebooks and save their outputs and pictures"),
        (test, "compare notebooks with their saved outputs, and sweep their labs' controls"),
    ):
        parser = commands.add_parser(run.__name__, help=summary)
        parser.add_argument("paths", nargs="*", type=Path, default=[Path()], help="notebooks or folders (default: .)")
        add_timeout(parser, 600, "each cell")
        parser.set_defaults(run=run)
        if run is test:
            summary = "make wrong versions of the exercises' solutions in this folder, and warn of each that passes"
            parser.add_argument("--solutions", type=Path, metavar="FOLDER", help=summary)


def new(arguments: argparse.Namespace) -> None:
    from gpulab.teaching.notebooks.refresh import refresh
    from gpulab.teaching.notebooks.template import write_lesson

    path = write_lesson(arguments.notebook)
    print(f"Wrote {path}. Running it once, for its outputs and pictures.", flush=True)
    refresh(path)
    print("Open it in JupyterLab and put in your own kernel. Then run `gpulab refresh` and `gpulab test`.")


def refresh(arguments: argparse.Namespace) -> int:
    from gpulab.teaching.notebooks.finding import find_notebooks
    from gpulab.teaching.notebooks.refresh import refresh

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
    from gpulab.teaching.mutation import solutions
    from gpulab.teaching.notebooks.finding import find_notebooks

    paths = [path.resolve() for path in find_notebooks(arguments.paths)]
    for path in paths:
        if path.suffix != ".ipynb":
            raise LessonError(f"{path} is not a notebook.")
        notebooks.read(path)  # nbval would report a damaged one with a traceback
    answers = solutions.solution_files(arguments.solutions) if arguments.solutions else []
    root = os.path.commonpath([path.parent for path in paths])
    # No configuration of the folder's own is read, since it could make the comparison lax.
    isolated = ["-c", os.devnull, f"--rootdir={root}", "--noconftest", "-p", "no:cacheprovider"]
    strict = ["--nbval", "--nbval-current-env", f"--nbval-cell-timeout={arguments.timeout}"]
    command = [sys.executable, "-P", "-m", "pytest", *isolated, *strict, "-p", "gpulab.teaching.notebooks.regression"]
    environment = {**os.environ, "PYTEST_ADDOPTS": ""}
    code = subprocess.call([*command, "--no-header", *map(str, paths)], env=environment, cwd=root)
    are_solved = not answers or _test_exercises(paths, answers, arguments.timeout)
    return 0 if code in (0, NO_CODE_CELLS) and are_solved else 1


def _test_exercises(paths: list[Path], answers: list[Path], seconds: float) -> bool:
    """Prints which wrong versions of the solutions pass. That is a warning; a solution that fails is an error."""
    from gpulab.teaching.mutation.solutions import Report, reports

    made: list[Report] = []
    for path in paths:
        try:
            for report in reports(path, answers, seconds):
                print(f"{path.name}, {report.text}", flush=True)
                made.append(report)
        except Error as error:
            print(f"gpulab: {error}", file=sys.stderr)
            made.append(Report(str(error), is_error=True))
    solved, warnings = sum(each.is_solved for each in made), sum(each.warnings for each in made)
    print(f"Exercises tested with wrong versions: {solved}. Warnings: {warnings}.")
    return not any(each.is_error for each in made)
