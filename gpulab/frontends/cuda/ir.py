"""LLVM IR as clang prints it, held as lines of text, with just enough structure to read and adjust it.

define ptx_kernel void @_Z4fillPf(ptr %out) #0 !dbg !7 {        a Definition: its header, then its body
  store float 1.0, ptr %0, align 4, !dbg !9
}
!9 = !DILocation(line: 2, column: 12, scope: !7)                a Node of debug information
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

NAME = r'(?:[-\w.$]+|"[^"]*")'
DEFINITION = re.compile(r"^(define [^\n]*)\n(.*?)^}\n", re.MULTILINE | re.DOTALL)
METADATA = re.compile(r"^(!\d+) = (?:distinct )?(.*)$", re.MULTILINE)
FIELD = re.compile(r'(\w+): ("[^"]*"|[^,()]+)')
ALLOCA = re.compile(rf"  (%{NAME}) = alloca .*, align (\d+)")
LOCATION = re.compile(r"!dbg (!\d+)")

# For writing inline assembly: the constraint letter of each type, and the attributes of a call with no effects.
REGISTER_CLASS = {"i8": "h", "i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d", "ptr": "l"}
PURE = "nounwind willreturn memory(none)"


def unquote(text: str) -> str:
    """LLVM writes unusual bytes of a string as a backslash and two hex digits."""
    escaped = text.strip('"').encode()
    plain = re.sub(rb"\\(\\|[0-9A-F]{2})", lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), escaped)
    return plain.decode(errors="replace")


class Node:
    """A record of debug information. Missing records and fields read as empty, so chains need no checks."""

    def __init__(self, module: Module, text: str) -> None:
        self.module = module
        self.text = text
        self.kind = text[1:].partition("(")[0]

    def __bool__(self) -> bool:
        return bool(self.text)

    @functools.cached_property
    def fields(self) -> dict[str, str]:
        return dict(FIELD.findall(self.text))

    def __getitem__(self, field: str) -> Node:
        return self.module.node(self.fields.get(field, ""))

    def string(self, field: str) -> str:
        return unquote(self.fields.get(field, ""))

    def number(self, field: str) -> int:
        digits = self.fields.get(field, "")
        return int(digits) if digits.isdigit() else 0

    def items(self) -> list[Node]:
        """The members of a list such as !{null, !4, !5}."""
        return [self.module.node(item) for item in self.text[2:-1].split(", ") if item]


@dataclass
class Definition:
    header: str
    body: list[str]

    @property
    def symbol(self) -> str:
        return unquote(re.findall(rf"@({NAME})\(", self.header)[0])

    @property
    def is_kernel(self) -> bool:
        return " ptx_kernel " in self.header


class Module:
    def __init__(self, text: str) -> None:
        self.definitions = [Definition(header, body.splitlines()) for header, body in DEFINITION.findall(text)]
        self.rest = DEFINITION.sub("", text)  # types, variables, declarations and metadata
        self._metadata = dict(METADATA.findall(self.rest))
        self._nodes: dict[str, Node] = {}

    def node(self, reference: str) -> Node:
        if reference not in self._nodes:
            self._nodes[reference] = Node(self, self._metadata.get(reference, ""))
        return self._nodes[reference]

    def debug(self, line: str) -> Node:
        """The record attached to an instruction, a variable or a function's header."""
        found = LOCATION.search(line)
        return self.node(found[1] if found else "")

    def file_of(self, definition: Definition) -> str:
        return self.debug(definition.header)["file"].string("filename")

    def reached(self, kernel: Definition) -> list[Definition]:
        """A function, and all that it names or that they name."""
        by_symbol, reached = {each.symbol: each for each in self.definitions}, [kernel.symbol]
        for symbol in reached:  # it grows as we go
            named = map(unquote, re.findall(rf"@({NAME})", "\n".join(by_symbol[symbol].body)))
            reached += {each for each in named if each in by_symbol}.difference(reached)
        return [by_symbol[symbol] for symbol in reached]

    def lines_reached(self, kernel: Definition) -> set[int]:
        """The source lines of those functions, as far as they are in the first one's file."""
        own = (each for each in self.reached(kernel) if self.file_of(each) == self.file_of(kernel))
        return {self.debug(line).number("line") for definition in own for line in definition.body}

    def text(self) -> str:
        """Types must come before the code that uses them; everything else may stand in any order."""
        functions = ("\n".join([definition.header, *definition.body, "}"]) for definition in self.definitions)
        head, mark, tail = self.rest.partition("\n!")
        return "\n".join([head, *functions, mark + tail])


def expand(lines: list[str], pattern: re.Pattern[str], into: Callable[[re.Match[str]], Iterable[str]]) -> list[str]:
    """The lines, with each that matches replaced by those that `into` makes of it."""
    pieces = (into(found) if (found := pattern.match(line)) else [line] for line in lines)
    return [line for piece in pieces for line in piece]


def location_suffix(line: str) -> str:
    """What to append to a new instruction so that it has the source location of `line`."""
    found = LOCATION.search(line)
    return f", {found[0]}" if found else ""
