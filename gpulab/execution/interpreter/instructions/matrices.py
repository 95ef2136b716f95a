"""Tensor cores: a warp holds a small matrix in its registers, and multiplies such matrices in one instruction.

A matrix is cut into tiles of 8 rows. Four neighbouring lanes hold one row of a tile, each a few neighbouring
elements. B is held transposed. Sums in floats are truncated as an H100 truncates them; others are rounded once.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpulab.devices import WARP_SIZE
from gpulab.execution.interpreter.access import load, locate, store
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.instructions.collectives import LANES, by_warp
from gpulab.execution.interpreter.instructions.loads_and_stores import WORDS, pointer_type, site_of
from gpulab.execution.interpreter.instructions.rounding import FORMATS
from gpulab.execution.interpreter.instructions.tensor_rounding import truncated_sum
from gpulab.execution.interpreter.operations import Form, Operation, Row, Sync, unsupported
from gpulab.execution.interpreter.values import DTYPES, F64, S32
from gpulab.launch.lanes import Value

WHOLE_WARP = Sync("warp")


@dataclass(frozen=True)
class Tiling:
    """Which elements of a matrix each lane holds."""

    rows: int
    columns: int
    run: int  # neighbouring elements in one lane
    type: str

    @property
    def dtype(self) -> np.dtype:
        return DTYPES[self.type]

    @property
    def register_type(self) -> np.dtype:
        return self.dtype if self.dtype.itemsize >= 4 else S32

    @cached_property
    def places(self) -> np.ndarray:
        """[lane, element] -> its place in the matrix, counted row by row."""
        height = 8 if self.columns >= 4 * self.run and self.rows >= 8 else WARP_SIZE * self.run // self.columns
        across = WARP_SIZE // height
        in_tile = LANES // across * self.columns + LANES % across * self.run
        tiles = [
            top * self.columns + left
            for left in range(0, self.columns, across * self.run)
            for top in range(0, self.rows, height)
        ]
        return in_tile[:, None] + np.add.outer(tiles, np.arange(self.run)).ravel()

    @property
    def register_count(self) -> int:
        return self.places.shape[1] * self.dtype.itemsize // self.register_type.itemsize

    def assemble(self, group: Group, words: list[Value] | tuple[Value, ...]) -> np.ndarray:
        """[warp, row, column], from what the lanes hold. A fragment's registers past the matrix are copies."""
        held = np.stack([by_warp(group, word) for word in words], axis=2).view(self.dtype)
        held = held[:, :, : self.places.shape[1]].reshape(len(held), -1)
        return held.take(np.argsort(self.places, axis=None), axis=1).reshape(-1, self.rows, self.columns)

    def deal(self, matrices: np.ndarray, word: np.dtype) -> list[Value]:
        """The opposite: what each lane holds, as words."""
        held = matrices.reshape(len(matrices), -1).take(self.places, axis=1).reshape(-1, self.places.shape[1])
        return list(np.ascontiguousarray(held.view(word).T))

    def numbers(self, group: Group, registers: tuple[Value, ...]) -> np.ndarray:
        matrices = self.assemble(group, registers)
        return FORMATS[self.type].decode(matrices) if self.type in FORMATS else matrices.astype(F64)


def tiling_of(form: Form, operand: str, type_name: str) -> Tiling:
    shape = next(filter(None, (re.fullmatch(r"m(\d+)n(\d+)k(\d+)", each) for each in form.instruction.modifiers)))
    m, n, k = map(int, shape.groups())
    if operand in "cd":
        return Tiling(m, n, 2, type_name)
    return Tiling(m if operand == "a" else n, k, max(4 // DTYPES[type_name].itemsize, 1), type_name)


def _transfer(form: Form) -> Operation:
    """wmma.load and wmma.store. The lanes move tiles of the matrix as it lies in memory."""
    operand, loads = form.choice(("a", "b", "c", "d")), form.has("load")
    held = tiling_of(form, operand, form.type)
    transposed = form.has("col") != (operand == "b")
    stored = replace(held, rows=held.columns, columns=held.rows) if transposed else held
    size = stored.run * stored.dtype.itemsize
    site = site_of(form, size, "reads" if loads else "writes")
    rows, columns = np.divmod(stored.places[:, :: stored.run].T, stored.columns)
    register_count = len(form.instruction.outputs) if loads else held.register_count
    has_stride = len(form.instruction.inputs) > (1 if loads else 1 + register_count)

    def pointers(group: Group, pointer: Value, stride: Value) -> list[Value]:
        start, step = by_warp(group, pointer), by_warp(group, stride) if stride.ndim else stride
        return [
            (start + (row * step + column) * stored.dtype.itemsize).ravel()
            for row, column in zip(rows, columns, strict=True)
        ]

    def transfer(group: Group, pointer: Value, *rest: Value) -> list[Value] | None:
        places = pointers(group, pointer, rest[-1] if has_stride else np.int32(stored.columns))
        if not form.computed:
            for place in places:
                locate(site, group, place)
        elif loads:
            matrices = stored.assemble(group, [load(site, group, place, WORDS[size]) for place in places])
            registers = held.deal(matrices.transpose(0, 2, 1) if transposed else matrices, held.register_type)
            return (registers * register_count)[:register_count] if register_count > 1 else registers[0]
        else:
            matrices = held.assemble(group, rest[:register_count])
            for place, word in zip(
                places, stored.deal(matrices.transpose(0, 2, 1) if transposed else matrices, WORDS[size]), strict=True
            ):
                store(site, group, place, word)
        return None

    registers = (held.register_type if form.computed else None,) * register_count
    inputs = (pointer_type(form), *(() if loads else registers), S32 if has_stride else None)
    outputs = (held.register_type,) * register_count if loads and form.computed else ()
    return Operation(transfer, inputs, outputs, True, 15 * len(rows), WHOLE_WARP)


def _multiply(form: Form) -> Operation:
    """D = A B + C."""
    types = form.types if len(form.types) == 4 else [form.types[0], "f16", "f16", form.types[-1]]
    d, a, b, c = (tiling_of(form, operand, name) for operand, name in zip("dabc", types, strict=True))
    padded = form.instruction.opcode == "wmma" and a.type == "f16"
    a_end = 8 if padded else a.register_count
    b_end = a_end + (8 if padded else b.register_count)
    if b_end + c.register_count != len(form.instruction.inputs):
        raise unsupported(form.instruction)

    def multiply(group: Group, *registers: Value) -> list[Value]:
        left, right = a.numbers(group, registers[:a_end]), b.numbers(group, registers[a_end:b_end])
        addend = c.numbers(group, registers[b_end:])
        total = left @ right.transpose(0, 2, 1) + addend
        if d.type == "f32":
            total = np.where(np.isfinite(total), truncated_sum(left, right, addend, a.type), total)
        if d.type in FORMATS:
            return d.deal(FORMATS[d.type].encode(total), d.register_type)
        total = np.clip(total, -(2**31), 2**31 - 1) if form.has("satfinite") else total
        return d.deal(total.astype(np.int64).astype(S32), S32)

    inputs = (a.register_type,) * a_end + (b.register_type,) * (b_end - a_end) + (c.register_type,) * c.register_count
    return Operation(multiply, inputs, (d.register_type,) * d.register_count, True, 500, WHOLE_WARP)


def _tensor(form: Form) -> Operation:
    old_shape = form.has("m8n8k4") and not form.has("f64")
    if old_shape or form.has("s4", "u4", "b1", "e4m3", "e5m2", "sp", "sp::ordered_metadata"):
        raise unsupported(form.instruction)
    return _transfer(form) if form.has("load", "store") else _multiply(form)


def _load_matrices(form: Form) -> Operation:
    """ldmatrix: each of the first 8, 16 or 32 lanes fetches one row of an 8 x 8 matrix of 16-bit elements."""
    count, tiling = len(form.instruction.outputs), Tiling(8, 8, 2, "f16")
    site = site_of(form, 16, "reads")

    def transfer(group: Group, pointer: Value) -> Value:
        mask, lanes = group.within((group.batch.thread_of_lane & 31) < 8 * count)
        fetching = group.alongside(group.registers).cover(None, mask, lanes)
        rows = np.broadcast_to(load(site, fetching, pointer, WORDS[16]), group.width).copy()
        matrices = rows.view(tiling.dtype).reshape(-1, 4, 8, 8)
        matrices = matrices.transpose(0, 1, 3, 2) if form.has("trans") else matrices
        registers = [tiling.deal(matrices[:, k], S32)[0] for k in range(count)]
        return registers if count > 1 else registers[0]

    return Operation(transfer, (pointer_type(form),), (S32,) * count, True, 40, WHOLE_WARP)


MATRICES: dict[str, Row] = {"wmma": _tensor, "mma": _tensor, "ldmatrix": _load_matrices}
