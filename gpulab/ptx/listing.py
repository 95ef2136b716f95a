"""The text of a kernel's PTX, sorted by the source lines that it came from."""

import functools
import re
from collections.abc import Container, Mapping, Sequence

from gpulab.ptx.program import Entry, Program
from gpulab.ptx.value_flow import instructions_in

LABEL = re.compile(r"\s*([\w$]+):(?!:)")
TARGET = re.compile(r"\bbra\b[\w.]*\s+([\w$]+)")
LONGEST_STATEMENT = 64  # lines; a call has one for each argument


@functools.lru_cache(maxsize=128)
def ptx_by_line(program: Program, entry: Entry) -> Mapping[int, Sequence[str]]:
    """Each line's instructions in the order of the PTX, after the labels that branches use."""
    texts = [text.partition("//")[0] for text in program.ptx.split("\n")]
    code = (each for function in program.reachable(entry.function) for each in instructions_in(function.blocks))
    source_lines = {each.ptx_line: each.line for each in code if each.ptx_line}
    targets = set(TARGET.findall(program.ptx))
    found: dict[int, list[str]] = {}
    for number, line in sorted(source_lines.items()):
        found.setdefault(line, []).extend(
            [*_leading_up_to(number, texts, targets, source_lines), _statement(number, texts)]
        )
    return found


def _leading_up_to(number: int, texts: list[str], targets: set[str], listed: Container[int]) -> list[str]:
    """The labels before an instruction, and any lone jumps among them, which the reader passes over."""
    found = []
    for at in range(number - 1, 0, -1):
        text = texts[at - 1]
        if at not in listed and TARGET.search(text):
            found.append(_statement(at, texts))
        elif ";" in text and not text.lstrip().startswith("."):
            break
        elif (label := LABEL.match(text)) and label[1] in targets:
            found.append(f"{label[1]}:")
    return found[::-1]


def _statement(number: int, texts: list[str]) -> str:
    parts = texts[number - 1 : number - 1 + LONGEST_STATEMENT]
    end = next((at for at, text in enumerate(parts) if ";" in text), 0)
    return " ".join(" ".join(parts[: end + 1]).split())
