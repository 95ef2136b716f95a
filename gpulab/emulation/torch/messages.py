"""The arguments and results of an extension's functions, as 64-bit words. include/torch/bindings.h is the other end.

Each value is its Tag and then its contents. A tensor's storage is copied into the program's memory, and back.
"""

import enum
import numbers
from collections.abc import Iterator

import numpy as np
import torch

from gpulab.emulation.torch.tensors import is_on_gpu, put_on_gpu
from gpulab.errors import LaunchError, Unsupported
from gpulab.host.runtime.api import CallFailed
from gpulab.host.runtime.context import Context
from gpulab.host.runtime.memory import Buffer

Tag = enum.IntEnum("Tag", "NONE BOOL INT FLOAT TEXT TENSOR LIST TUPLE", start=0)
DTYPES = [  # in the order of at::ScalarType
    getattr(torch, name) for name in "uint8 int8 int16 int32 int64 float16 float32 float64 bool bfloat16".split()
]


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """All of its storage."""
    return torch.empty(0, dtype=torch.uint8, device="cpu").set_(tensor.untyped_storage())


def _geometry(tensor: torch.Tensor) -> list[int]:
    return [DTYPES.index(tensor.dtype), int(tensor.storage_offset()), tensor.dim(), *tensor.shape, *tensor.stride()]


class Exchange:
    """The values of one call."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._lent: dict[int, Buffer] = {}  # by the address of the storage in this process
        self._storages: dict[int, torch.Tensor] = {}  # by the address in the program, as bytes
        self._arguments: dict[tuple[int, ...], torch.Tensor] = {}  # by that address and their geometry

    def encode(self, value: object) -> list[int]:
        if value is None:
            return [Tag.NONE]
        if isinstance(value, bool | np.bool_):
            return [Tag.BOOL, int(value)]
        if isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63:
            return [Tag.INT, int(value)]
        if isinstance(value, numbers.Real):
            return [Tag.FLOAT, int(np.float64(value).view(np.int64))]
        if isinstance(value, str):
            return [Tag.TEXT, len(value.encode()), *value.encode()]
        if isinstance(value, list | tuple):
            return [Tag.LIST, len(value), *(word for part in value for word in self.encode(part))]
        if not isinstance(value, torch.Tensor):
            raise TypeError(f"An extension takes tensors, numbers, strings and lists, not a {type(value).__name__}.")
        if value.dtype not in DTYPES or value.layout != torch.strided:
            raise Unsupported(f"gpulab's stand-in for torch::Tensor cannot hold a {value.layout} of {value.dtype}.")
        buffer = self._lend(value)
        self._arguments[buffer.base, *_geometry(value)] = value
        return [Tag.TENSOR, buffer.base, value.untyped_storage().nbytes(), is_on_gpu(value), *_geometry(value)]

    def _lend(self, tensor: torch.Tensor) -> Buffer:
        data = _bytes_of(tensor)
        if data.data_ptr() not in self._lent:
            try:
                buffer = self._context.memory.allocate("device" if is_on_gpu(tensor) else "pinned", len(data) or 1, 0)
            except CallFailed as failure:
                raise LaunchError(f"A tensor {failure.reason}") from None
            buffer.data[: len(data)] = data.numpy()
            self._lent[data.data_ptr()], self._storages[buffer.base] = buffer, data
        return self._lent[data.data_ptr()]

    def decode(self, words: Iterator[int]) -> object:
        match next(words):
            case Tag.BOOL:
                return bool(next(words))
            case Tag.INT:
                return next(words)
            case Tag.FLOAT:
                return float(np.int64(next(words)).view(np.float64))
            case Tag.TEXT:
                return bytes(_take(words, next(words))).decode(errors="replace")
            case Tag.TENSOR:
                return self._tensor(words)
            case Tag.LIST:
                return [self.decode(words) for _ in range(next(words))]
            case Tag.TUPLE:
                return tuple([self.decode(words) for _ in range(next(words))])
        return None

    def _tensor(self, words: Iterator[int]) -> torch.Tensor:
        base, size_bytes, on_gpu, dtype, offset, rank = _take(words, 6)
        shape, strides = _take(words, rank), _take(words, rank)
        if (same := self._arguments.get((base, dtype, offset, rank, *shape, *strides))) is not None:
            return same
        if base not in self._storages:
            self._storages[base] = data = torch.empty(size_bytes, dtype=torch.uint8, device="cpu")
            data.numpy()[:] = self._context.memory.read(base, size_bytes)
        tensor = torch.empty(0, dtype=DTYPES[dtype], device="cpu")
        tensor.set_(self._storages[base].untyped_storage(), offset, shape, strides)
        if on_gpu:
            put_on_gpu(tensor)
        return tensor

    def take_back(self) -> None:
        """The arguments get what was written to them."""
        for buffer in (each for each in self._lent.values() if each.is_live):
            ours = self._storages[buffer.base].numpy()
            if not np.array_equal(ours, buffer.data[: len(ours)]):
                ours[:] = buffer.data[: len(ours)]
            self._context.free(buffer)


def _take(words: Iterator[int], count: int) -> list[int]:
    return [next(words) for _ in range(count)]
