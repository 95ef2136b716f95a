"""What gpulab notes in Numba's IR while it is being made. To any other compiler a note is only a comment."""

from dataclasses import dataclass

import numpy as np
from llvmlite import ir


@dataclass(frozen=True)
class Line:
    """The code that follows came from here."""

    filename: str
    number: int


@dataclass(frozen=True)
class Assignment:
    name: str
    dtype: np.dtype
    value: ir.Value


@dataclass(frozen=True)
class Index:
    """An array is about to be indexed along one axis."""

    name: str
    verb: str  # "reads", "writes" or "updates"
    axis: int
    axes: int
    index: ir.Value
    length: ir.Value


@dataclass(frozen=True)
class NamedArray:
    """A shared, local or constant array."""

    storage: ir.Value
    name: str
    dtype: np.dtype | None
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Raise:
    """A `raise`, or a failed `assert`."""

    exception: str


Note = Line | Assignment | Index | NamedArray | Raise


class Noted(ir.Comment):
    def __init__(self, block: ir.Block, note: Note) -> None:
        super().__init__(block, type(note).__name__)
        self.note = note


def add(builder: ir.IRBuilder, note: Note, start_of: ir.Block | None = None) -> None:
    """Where the builder stands, or at the start of a block."""
    block = builder.block if start_of is None else start_of
    block.instructions.insert(len(block.instructions) if start_of is None else 0, Noted(block, note))
    builder.position_at_end(builder.block)
