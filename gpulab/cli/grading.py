"""Commands for a class: grade."""

import argparse
import json
from pathlib import Path
from typing import Any

from gpulab.cli.timeouts import add_timeout
from gpulab.errors import LessonError


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("grade", help="grade submissions, with a JSON result for each")
    parser.add_argument("exercises", help="your own copy of the notebook, or the .py file with the exercises")
    parser.add_argument("submissions", nargs="+", type=Path, help="a folder with a file or subfolder for each student")
    parser.add_argument("-o", "--out", type=Path, default=Path("grades"), help="folder for results (default: grades)")
    parser.add_argument("--only", action="append", default=[], metavar="NAME", help="grade this exercise; may repeat")
    add_timeout(parser, 60, "each cell and each exercise")
    parser.set_defaults(run=grade)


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
