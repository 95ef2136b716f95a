"""Takes out what an author has marked as a solution. The marks are those of nbgrader."""

import ast
import re
import textwrap
from contextlib import suppress

from gpulab.errors import LessonError

MARK = re.compile(
    r"(?P<indent>[ \t]*)(?P<comment>#|//|/\*)?\W*(?P<end>BEGIN|END)[ _](?P<kind>SOLUTION|HIDDEN TESTS|MARK SCHEME)\W*",
    re.IGNORECASE,
)
MISPLACED_MARK = re.compile(r"(BEGIN|END)[ _](SOLUTION|HIDDEN TESTS|MARK SCHEME)")


def without_regions(text: str, *, is_python: bool) -> str:
    """Each solution gives way to a place for the student's; hidden tests and mark schemes just go."""
    lines: list[str] = []
    opening, start = None, 0
    for number, line in enumerate(text.split("\n"), start=1):
        mark = MARK.fullmatch(line)
        if mark is None:
            if MISPLACED_MARK.search(line):
                raise LessonError(f"The mark in line {number} must have a line to itself.")
            lines.append(line)
        elif opening is None and mark["end"].upper() == "BEGIN":
            opening, start = mark, len(lines)
        elif opening is not None and mark["end"].upper() == "END":
            stub = _stub("\n".join(lines[start:]), opening["comment"], is_python)
            lines[start:] = [textwrap.indent(stub, opening["indent"])] * (opening["kind"].upper() == "SOLUTION")
            opening = None
        else:
            raise LessonError(f"The mark in line {number} has no partner: {line.strip()}")
    if opening:
        raise LessonError(f"{opening[0].strip()} has no END.")
    return "\n".join(lines)


def _stub(solution: str, comment: str | None, is_python: bool) -> str:
    if comment in ("//", "/*"):
        return "// YOUR CODE HERE"
    return python_stub(solution) if is_python else "YOUR ANSWER HERE"


def python_stub(solution: str) -> str:
    """It binds the solution's names and keeps its calls of `check`, so that the rest of the lesson runs."""
    lines = []
    with suppress(SyntaxError):
        for node in ast.parse(textwrap.dedent(solution)).body:
            match node:
                case ast.Assign(targets=targets) | ast.AnnAssign(target=targets):
                    parts = [
                        part
                        for target in (targets if isinstance(targets, list) else [targets])
                        for part in ast.walk(target)
                    ]
                    names = [
                        part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
                    ]
                    lines += [f"{name} = ..." for name in names]
                case ast.FunctionDef(name=name, args=parameters):
                    lines.append(f"def {name}({ast.unparse(parameters)}): ...")
            calls = (part.func for part in ast.walk(node) if isinstance(part, ast.Call))
            checks = [call for call in calls if isinstance(call, ast.Attribute) and call.attr == "check"]
            lines += [f"{ast.unparse(check)}(...)" for check in checks if isinstance(node, ast.Expr | ast.Assign)]
    return "\n".join(["# YOUR CODE HERE", *(dict.fromkeys(lines) or ["pass"])])
