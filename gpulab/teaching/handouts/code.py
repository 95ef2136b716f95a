"""Edits Python source by its syntax tree, leaving the rest as its author wrote it."""

import ast
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress


class Code:
    """A cell or a module. Edits are collected, and `edited` applies them; one inside another is dropped."""

    def __init__(self, text: str) -> None:
        self.tree = _parse(text)
        self._bytes = text.encode()  # the tree counts columns in bytes
        self._line_starts = [0, *itertools.accumulate(map(len, self._bytes.splitlines(keepends=True)))]
        self._edits: list[tuple[int, int, str]] = []

    def calls(self) -> Iterator[ast.Call]:
        return (node for node in ast.walk(self.tree) if isinstance(node, ast.Call))

    def replace(self, node: ast.expr | ast.stmt, text: str) -> None:
        """A comment after the node goes too, since it may explain it."""
        start, end = self._span(node)
        self._edits.append((start, end, text))
        if comment := re.compile(rb"[,)}]*([ \t]*#.*)").match(self._bytes, end):
            self._edits.append((*comment.span(1), ""))

    def remove(self, node: ast.stmt | ast.keyword) -> None:
        """A top-level statement with the comments above it, or an argument with its comma."""
        start, end = self._span(node)
        if decorators := getattr(node, "decorator_list", None):
            start = self._line_starts[decorators[0].lineno - 1]
        before = self._bytes[:start]
        lead = re.search(rb"(?m)(^[ \t]*#.*\n)*^[ \t]*\Z", before)
        rest = re.compile(rb"[ \t,;]*(#.*)?(\n|\Z)").match(self._bytes, end)
        if lead and rest:  # it has its lines to itself
            self._edits.append((lead.start(), rest.end(), ""))
            return
        if comma := re.search(rb"[,;][ \t]*\Z", before):
            self._edits.append((comma.start(), end, ""))
        else:
            self._edits.append((start, len(self._bytes) - len(self._bytes[end:].lstrip(b",; \t")), ""))
        if comment := re.compile(rb"[,)]*([ \t]*#.*)").match(self._bytes, end):
            self._edits.append((*comment.span(1), ""))

    def edited(self) -> str:
        result, position = b"", 0
        for start, end, text in sorted(self._edits, key=lambda edit: (edit[0], -edit[1])):
            if end > position:
                result += self._bytes[position:start] + text.encode()
                position = end
        return (result + self._bytes[position:]).decode()

    def _span(self, node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        starts = self._line_starts
        return starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset


def _parse(text: str) -> ast.Module:
    """IPython's own lines count as statements that do nothing. What is not Python at all has no statements."""
    for source in (text, re.sub(r"(?m)^([ \t]*)([%!][%\w].*|[\w.]+\?+)$", r"\1pass", text)):
        with suppress(SyntaxError):
            return ast.parse(source)
    return ast.Module([], [])


def last_name(node: ast.AST) -> str:
    """`fix_it` of both `fix_it` and `lesson.fix_it`."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def names_used(node: ast.AST) -> set[str]:
    return {last_name(part) for part in ast.walk(node) if isinstance(getattr(part, "ctx", None), ast.Load)} - {""}


def names_bound(statement: ast.stmt) -> set[str]:
    """By an assignment or a `def`."""
    if isinstance(statement, ast.FunctionDef):
        return {statement.name}
    parts = ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) else ()
    return {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
