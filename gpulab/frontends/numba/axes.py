"""Finds arrays that neighbouring threads walk along the wrong axis, as after `row, col = cuda.grid(2)`.

This only reads the source. The profile names such an array only if its accesses on that line really are scattered.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

SWAP = "Swap the axes: threadIdx.x, and the first value of cuda.grid(2), must index the {} axis, as in {}."
TILE = "If the kernel transposes, pass the values through a tile of shared memory."


def swapped_axes(source: str, first_line: int, layouts: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    """A line, and what to say. `layouts` has "C" or "F" for each argument that is contiguous."""
    with suppress(SyntaxError, StopIteration):
        functions = (each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.FunctionDef))
        kernel = next(
            each for each in functions if (each.decorator_list[0] if each.decorator_list else each).lineno == first_line
        )
        along_x = _names_along_x(kernel)
        for node in ast.walk(kernel):
            name, indices = _subscripts(node)
            moving = [_is_along_x(each, along_x) for each in indices]
            is_c = layouts.get(name) == "C"
            if name in layouts and any(moving) and not moving[-1 if is_c else 0]:
                example = "col, row = cuda.grid(2)" if is_c else "row, col = cuda.grid(2)"
                what = f"Neighbouring threads differ along axis {moving.index(True)} of {ast.unparse(node)}."
                yield getattr(node, "lineno", 0), f"{what} {SWAP.format('last' if is_c else 'first', example)} {TILE}"


def _subscripts(node: ast.AST) -> tuple[str, list[ast.expr]]:
    """Of a[i, j] or a[i][j]. There are none for a single index."""
    indices: list[ast.expr] = []
    while isinstance(node, ast.Subscript):
        indices[:0] = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        node = node.value
    return (node.id, indices) if isinstance(node, ast.Name) and len(indices) > 1 else ("", [])


def _is_along_x(expression: ast.expr, names: set[str]) -> bool:
    if re.search(r"threadIdx\.x|\bgrid\(1\)|\bgrid\(\d\)\[0\]", ast.unparse(expression)):
        return True
    return any(isinstance(node, ast.Name) and node.id in names for node in ast.walk(expression))


def _names_along_x(kernel: ast.FunctionDef) -> set[str]:
    """The variables that are computed from threadIdx.x."""
    names: set[str] = set()
    statements = (each for each in ast.walk(kernel) if isinstance(each, ast.Assign | ast.For))
    for statement in sorted(statements, key=lambda each: each.lineno):
        is_loop = isinstance(statement, ast.For)
        target = statement.target if isinstance(statement, ast.For) else statement.targets[0]
        value = statement.iter if isinstance(statement, ast.For) else statement.value
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and not is_loop:
            moving = [name for name, part in zip(target.elts, value.elts, strict=False) if _is_along_x(part, names)]
        elif isinstance(target, ast.Tuple):
            moving = target.elts[:1] if re.search(r"\bgrid\(", ast.unparse(value)) else []
        else:
            moving = [target] if _is_along_x(value, names) else []
        names.update(each.id for each in moving if isinstance(each, ast.Name))
    return names
