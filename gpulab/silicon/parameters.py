"""Fits arguments to a real kernel's parameters. CuPy passes whatever bytes it is given, so a misfit would be silent."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpulab.errors import LaunchError

POINTER, FLOAT = "P", "F"


def fit(values: Sequence[Any], parameters: Sequence[tuple[str, int]]) -> tuple[Any, ...]:
    """`values` are arrays on the GPU and NumPy scalars; a parameter is its kind and its size in bytes."""
    if len(values) != len(parameters):
        raise LaunchError(f"The kernel takes {len(parameters)} arguments and was given {len(values)}.")
    return tuple(_fit(value, *parameters[position], position + 1) for position, value in enumerate(values))


def _fit(value: Any, kind: str, size: int, number: int) -> Any:
    if (kind == POINTER) == isinstance(value, np.generic):
        if kind == POINTER and value == 0:
            return np.uint64(0)
        wanted = "a pointer: pass an array" if kind == POINTER else "a value: pass a number, not an array"
        raise LaunchError(f"Argument {number} is {wanted}.")
    if kind == POINTER:
        return value
    if kind == FLOAT:
        return value.astype(f"f{size}")
    if value.dtype.kind in "iub" and size in (1, 2, 4, 8):
        if not -(1 << 8 * size - 1) <= int(value) < 1 << 8 * size:
            raise LaunchError(f"Argument {number}, {value}, does not fit the parameter's {size} bytes.")
        return value.astype(f"u{size}")
    if value.dtype.kind in "cV" and value.itemsize == size:
        return np.array([value])  # CuPy passes a host array of one struct by value
    if value.dtype.kind == "f" and size == 2:
        return value.astype(np.float16)
    raise LaunchError(
        f"Argument {number} is a {value.dtype}, but the parameter is an integer or struct of {size} bytes."
    )
