"""Kernels that are given as Python source. Only what defines the kernel is run, so a whole script launches nothing."""

import ast
import linecache
import re
import textwrap
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from gpulab.errors import CompileError, Error
from gpulab.frontends import Defines
from gpulab.toolchain.cache import digest

DEFINITION = re.compile(r"^[ \t]*def[ \t]+(\w+)\s*\(", re.MULTILINE)


def parse(source: str) -> ast.Module:
    try:
        return ast.parse(textwrap.dedent(source))
    except (SyntaxError, ValueError) as error:
        line, what = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise CompileError(f"Line {line} is not Python: {what}.") from None


def kernels_in(tree: ast.Module) -> list[ast.FunctionDef]:
    """The jitted functions that no other one calls."""
    functions = [each for each in tree.body if isinstance(each, ast.FunctionDef)]
    called = {name for each in functions for name in names_used_by(each) - {each.name}}
    decorated = ((each, " ".join(map(ast.unparse, each.decorator_list))) for each in functions)
    jitted = (each for each, decorators in decorated if re.search(r"\bjit\b(?!.*device=True)", decorators))
    return [each for each in jitted if each.name not in called]


def names_used_by(statement: ast.stmt) -> set[str]:
    """Those that it takes from the module."""
    names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    used = {each.id for each in names if isinstance(each.ctx, ast.Load)}
    if not isinstance(statement, ast.FunctionDef):
        return used
    parameters = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
    return used - parameters - {each.id for each in names if isinstance(each.ctx, ast.Store)}


def _names_set_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield (node.asname or node.name).partition(".")[0]
    elif isinstance(node, ast.Name | ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
        yield re.split(r"[.\[]", ast.unparse(node))[0]
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _names_set_by(child)


def _needed_for(name: str, tree: ast.Module) -> list[ast.stmt]:
    sets = {each: set(_names_set_by(each)) for each in tree.body}
    names, count = {name, "*", "annotations"}, 0  # the last is from __future__
    while count < len(names):
        count = len(names)
        names = names.union(*(names_used_by(each) for each in tree.body if sets[each] & names))
    return [each for each in tree.body if sets[each] & names]


def _only_kernel(tree: ast.Module) -> str:
    names = list(dict.fromkeys(each.name for each in kernels_in(tree)))
    if not names:
        raise CompileError("This Python source has no kernel: a function at its top level, with a jit decorator.")
    if len(names) > 1:
        raise CompileError(f"The source has several kernels: {', '.join(names)}. Choose one with name=.")
    return names[0]


def define(source: str, name: str | None, defines: Defines, surroundings: Mapping[str, Any]) -> object:
    """What the source calls `name`. The `defines` replace its globals, and `surroundings` are those that it lacks."""
    tree = parse(source)
    name = name or _only_kernel(tree)
    if not any(name in _names_set_by(each) for each in tree.body):
        known = ", ".join(each.name for each in kernels_in(tree)) or "none"
        raise CompileError(f"The source has no kernel called {name}. It has {known}.")
    filename, lines = f"{digest(source)}/kernel.py", textwrap.dedent(source).splitlines(keepends=True)
    linecache.cache[filename] = (len(source), None, lines, filename)  # where `inspect` looks for source
    namespace = {**surroundings, **defines, "__name__": __name__}
    for statement in _needed_for(name, tree):
        try:
            exec(compile(ast.Module([statement], []), filename, "exec", dont_inherit=True), namespace)
        except Error:
            raise
        except (Exception, SystemExit) as error:
            what = traceback.format_exception_only(error)[-1].strip()
            raise CompileError(f"Line {statement.lineno} fails with {what}") from None
        namespace.update(defines)
    return namespace.get(name)
