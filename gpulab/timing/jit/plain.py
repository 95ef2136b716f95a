"""Runs a compiled function as the plain Python that it is: some hundred times slower, with the same results.

NumPy's own scalars would overflow at their own width, and its records have no attributes. So the arrays are seen
through ctypes, which gives Python's numbers.
"""

import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")


def call(function: Callable[..., Result], arguments: tuple[object, ...]) -> Result:
    return function(*map(_seen_plainly, arguments))


def _seen_plainly(value: object) -> object:
    if isinstance(value, np.ndarray):
        return _Records(value) if value.dtype.names else _Numbers(value)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_seen_plainly, value))
    return value.item() if isinstance(value, np.generic) else value


class _Numbers:
    def __init__(self, array: np.ndarray) -> None:
        self.array, self.shape = array, array.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return _seen_plainly(self.array[index])

    def __setitem__(self, index: Any, number: float) -> None:
        try:
            self.array[index] = number
        except OverflowError:  # C keeps the low bits
            self.array[index] = np.int64(number).astype(self.array.dtype)


class _Records(_Numbers):
    def __init__(self, array: np.ndarray) -> None:
        super().__init__(array)
        self.seen: dict[Any, Any] = {}

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Records(self.array[index])
        if index not in self.seen:
            part = self.array[(*index, ...) if isinstance(index, tuple) else (index, ...)]
            self.seen[index] = _Records(part) if part.ndim else _structure(part.dtype).from_address(part.ctypes.data)
        return self.seen[index]


@functools.cache
def _structure(dtype: np.dtype) -> type[ctypes.Structure]:
    return np.ctypeslib.as_ctypes_type(dtype)
