"""Turns what clang printed into a gpulab error."""

from gpulab.errors import CompileError, Error


def explain(output: str, source: str, filename: str) -> Error:
    return CompileError(output)
