"""Commands for a class: handout and grade."""

import argparse
import sys
from pathlib import Path

from gpulab.cli.timeouts import add_timeout


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("handout", help="write the students' copy of a lesson, without its answers")
    parser.add_argument("lesson", type=Path, help="your own notebook, which is left as it is")
    parser.add_argument(
        "-o", "--out", type=Path, default=Path("handout"), help="folder for the copy (default: handout)"
    )
    add_timeout(parser, 600, "each cell")
    parser.set_defaults(run=handout)

    parser = commands.add_parser("grade", help="grade submissions, with a JSON result for each and a gradebook")
    parser.add_argument("exercises", help="your own copy of the notebook, or the .py file with the exercises")
    parser.add_argument("submissions", nargs="+", type=Path, help="a folder with a file or subfolder for each student")
    parser.add_argument("-o", "--out", type=Path, default=Path("grades"), help="folder for results (default: grades)")
    parser.add_argument("--only", action="append", default=[], metavar="NAME", help="grade this exercise; may repeat")
    add_timeout(parser, 60, "each cell and each exercise")
    parser.set_defaults(run=grade)


def handout(arguments: argparse.Namespace) -> None:
    from gpulab.teaching.handouts.handout import write_handout

    paths, remarks = write_handout(arguments.lesson, arguments.out, arguments.timeout)
    print(*remarks, *(f"Wrote {path}." for path in paths), sep="\n")
    print("Read the copy before you hand it out: your prose and your comments are as you wrote them.")


def grade(arguments: argparse.Namespace) -> None:
    from gpulab.teaching.grading.gradebook import SHEET, Gradebook
    from gpulab.teaching.grading.grader import Grader
    from gpulab.teaching.grading.roster import find_students

    grader = Grader(arguments.exercises, only=arguments.only, seconds=arguments.timeout)
    students, remarks = find_students(arguments.submissions, grader.path, arguments.out)
    with grader:
        gradebook = Gradebook(arguments.out)
        for remark in remarks + gradebook.remarks:
            print(f"gpulab: {remark}", file=sys.stderr)
        for student in students:
            result = grader.grade(student)
            name, notes = gradebook.add(student, result, grader.question_names)
            error = "".join(f"  ({error.splitlines()[0][:100]})" for error in result["errors"][:1])
            print(f"{name}: {result['score']} of {result['out_of']}{error}", *notes, sep="\n  ", flush=True)
    print(f"The results are in {arguments.out}, and the gradebook is {arguments.out / SHEET}.")
