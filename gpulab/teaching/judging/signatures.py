"""The kernels that a source defines, read from its text, so that it need not compile."""

import re
from typing import NamedTuple

from gpulab.errors import CompileError
from gpulab.frontends.cuda.source import code_only
from gpulab.frontends.python import language_of, text

BRACKETS = r"\((?:[^()]|\([^()]*\))*\)"
DEFINITION = re.compile(
    rf"\b__global__\b(?:[\w\s]|{BRACKETS})*?\b(?!__launch_bounds__)(?P<name>\w+)\s*(?P<parameters>{BRACKETS})\s*\{{"
)


class Signature(NamedTuple):
    name: str
    parameters: list[str]  # as declared
    body: slice  # of the source, between the braces

    def only_reads(self, position: int) -> bool:
        """Whether that parameter is a pointer to const."""
        return position < len(self.parameters) and bool(re.search(r"\bconst\b[^*]*[*[]", self.parameters[position]))


def signatures(source: str) -> list[Signature]:
    if language_of(source):
        return _in_python(source)
    code = code_only(source)
    return [
        Signature(
            found["name"],
            [each.strip() for each in re.sub("<[^>]*>", "", found["parameters"][1:-1]).split(",") if each.strip()],
            slice(found.end(), closing(code, found.end() - 1)),
        )
        for found in DEFINITION.finditer(code)
    ]


def _in_python(source: str) -> list[Signature]:
    """Their bodies are left empty, since what reads those knows only C++."""
    try:
        kernels = text.kernels_in(text.parse(source))
    except CompileError:
        return []
    return [Signature(each.name, [one.arg for one in each.args.args], slice(0, 0)) for each in kernels]


def closing(code: str, opening: int) -> int:
    """Where the bracket or brace at `opening` is closed; the end, if it never is."""
    depth = 0
    for found in re.compile("[{}]" if code[opening] == "{" else "[()]").finditer(code, opening):
        depth += 1 if found[0] in "({" else -1
        if depth == 0:
            return found.start()
    return len(code)
