"""Numba's device arrays, as NumPy arrays in this process. Copies to and from them take simulated time."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import DTypeLike

from gpulab.emulation.numba.streams import Stream, number_of
from gpulab.emulation.session import current
from gpulab.frontends.python import as_array
from gpulab.host.link import Direction

__all__ = [
    "as_cuda_array",
    "device_array",
    "device_array_like",
    "is_cuda_array",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "to_device",
]

Shape = int | Sequence[int]
LAYOUT = ("shape", "strides", "dtype", "ndim", "size", "nbytes", "flags")

_pinned: dict[tuple[int, int], bool] = {}  # ranges of the host's addresses, and whether the GPU reaches them itself


def _pinning(array: np.ndarray) -> bool | None:
    low, high = byte_bounds(array)
    return next((is_mapped for (start, end), is_mapped in list(_pinned.items()) if start <= low and high <= end), None)


def is_mapped(array: np.ndarray) -> bool:
    return bool(_pinning(array))


def spend_copy(host: np.ndarray, direction: Direction, stream: Stream | int) -> None:
    """Without a stream, the host waits for it."""
    current().copy(host.nbytes, direction, number_of(stream), pinned=_pinning(host) is not None)
    if not stream:
        current().schedule.synchronize(0)


def _require_alike(target: np.ndarray, source: np.ndarray) -> None:
    """As Numba does, and with its types of error."""
    if target.dtype != source.dtype:
        raise TypeError(f"incompatible dtype: {target.dtype} vs. {source.dtype}")
    if target.squeeze().shape != source.squeeze().shape:
        raise ValueError(f"incompatible shape: {target.shape} vs. {source.shape}")


class DeviceArray:
    """It has the methods of Numba's DeviceNDArray, and like it no arithmetic."""

    def __init__(
        self,
        shape: Shape,
        strides: Sequence[int] | None,
        dtype: DTypeLike,
        stream: Stream | int = 0,
        gpu_data: np.ndarray | None = None,
    ) -> None:
        if gpu_data is None:
            gpu_data = _zeros(shape, dtype, strides, "C")
        self.gpu_data = self._gpulab_array = gpu_data
        if strides is not None and (gpu_data.shape, gpu_data.strides) != (shape, strides):
            self.gpu_data = self._gpulab_array = np.lib.stride_tricks.as_strided(
                gpu_data, np.atleast_1d(shape), strides
            )
        self.stream = stream

    @classmethod
    def of(cls, array: np.ndarray, stream: Stream | int = 0) -> DeviceArray:
        return cls(array.shape, None, array.dtype, stream, array)

    def __getattr__(self, name: str) -> Any:
        if name not in LAYOUT:
            raise AttributeError(f"A device array has no attribute {name!r}. Call copy_to_host() for a NumPy array.")
        return getattr(self.gpu_data, name)

    @property
    def alloc_size(self) -> int:
        return self.gpu_data.nbytes

    def copy_to_host(self, ary: np.ndarray | None = None, stream: Stream | int = 0) -> np.ndarray:
        ary = np.empty_like(self.gpu_data) if ary is None else ary
        _require_alike(self.gpu_data, ary)
        ary[...] = self.gpu_data.reshape(ary.shape)
        spend_copy(ary, "to_host", stream or self.stream)
        return ary

    def copy_to_device(self, ary: np.ndarray | DeviceArray, stream: Stream | int = 0) -> None:
        source = np.asarray(as_array(ary))
        _require_alike(self.gpu_data, source)
        self.gpu_data[...] = source.reshape(self.shape)
        current().memory.note_write(self.gpu_data)
        if isinstance(ary, DeviceArray):
            current().fill(2 * source.nbytes, number_of(stream or self.stream))
        else:
            spend_copy(source, "to_device", stream or self.stream)

    def _part(self, key: Any) -> np.ndarray:
        parts = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(each, int | np.integer | slice | str) or each is Ellipsis for each in parts):
            raise TypeError("A device array is indexed by numbers and slices. Call copy_to_host() for anything else.")
        return self.gpu_data[key if isinstance(key, str) or Ellipsis in parts else (*parts, ...)]

    def getitem(self, item: Any, stream: Stream | int = 0) -> Any:
        part = DeviceArray.of(self._part(item), stream or self.stream)
        return part if part.ndim else part.copy_to_host()[()]

    def setitem(self, key: Any, value: Any, stream: Stream | int = 0) -> None:
        part = self._part(key)
        part[...] = as_array(value)
        current().memory.note_write(part)
        current().fill(part.nbytes, number_of(stream or self.stream))

    __getitem__, __setitem__ = getitem, setitem

    def __len__(self) -> int:
        return len(self.gpu_data)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.copy_to_host(), dtype)

    def _view(self, array: np.ndarray, stream: Stream | int = 0) -> DeviceArray:
        if array.size and not np.may_share_memory(array, self.gpu_data):
            raise NotImplementedError("operation requires copying")
        return DeviceArray.of(array, stream or self.stream)

    def reshape(self, *newshape: Any, **options: Any) -> DeviceArray:
        return self._view(self.gpu_data.reshape(*newshape, **options))

    def ravel(self, order: Any = "C", stream: Stream | int = 0) -> DeviceArray:
        return self._view(self.gpu_data.ravel(order), stream)

    def squeeze(self, axis: int | None = None, stream: Stream | int = 0) -> DeviceArray:
        return self._view(self.gpu_data.squeeze(axis), stream)

    def view(self, dtype: DTypeLike) -> DeviceArray:
        return self._view(self.gpu_data.view(dtype))

    def bind(self, stream: Stream | int = 0) -> DeviceArray:
        return DeviceArray.of(self.gpu_data, stream)

    def split(self, section: int, stream: Stream | int = 0) -> Iterator[DeviceArray]:
        return (self.getitem(slice(start, start + section), stream) for start in range(0, len(self), section))

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceArray:
        """A copy, as in Numba."""
        current().fill(2 * self.nbytes, number_of(self.stream))
        return DeviceArray.of(self.gpu_data.transpose(axes).copy(), self.stream)

    T = property(transpose)

    def is_c_contiguous(self) -> bool:
        return self.gpu_data.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self.gpu_data.flags.f_contiguous

    def __repr__(self) -> str:
        return f"<device array of {self.dtype}, shape {self.shape}>"


def _zeros(shape: Shape, dtype: DTypeLike, strides: Sequence[int] | None, order: Any) -> np.ndarray:
    if strides is None:
        return np.zeros(shape, dtype, order)
    size_bytes = int(np.dot(np.atleast_1d(shape) - 1, strides)) + np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, np.zeros(max(size_bytes, 0), np.uint8), strides=strides)


def _order_of(ary: Any) -> str:
    return "F" if ary.flags["F_CONTIGUOUS"] and not ary.flags["C_CONTIGUOUS"] else "C"


def device_array(
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Sequence[int] | None = None,
    order: str = "C",
    stream: Stream | int = 0,
) -> DeviceArray:
    array = _zeros(shape, dtype, strides, order)
    if current().checks and strides is None:
        current().memory.note_allocation(array)
    return DeviceArray.of(array, stream)


def device_array_like(ary: Any, stream: Stream | int = 0) -> DeviceArray:
    ary = as_array(ary)
    return device_array(ary.shape, ary.dtype, None, _order_of(ary), stream)


def to_device(obj: Any, stream: Stream | int = 0, copy: bool = True, to: DeviceArray | None = None) -> DeviceArray:
    if to is None and isinstance(obj, DeviceArray):
        return obj
    source = obj if isinstance(obj, DeviceArray) else np.asarray(as_array(obj))
    to = device_array_like(source, stream) if to is None else to
    if copy:
        to.copy_to_device(source, stream)
    return to


def is_cuda_array(obj: object) -> bool:
    """A tensor stands for one on the GPU."""
    return as_array(obj) is not obj


def as_cuda_array(obj: object, sync: bool = True) -> DeviceArray:
    if not is_cuda_array(obj):
        raise TypeError(f"A {type(obj).__name__} is not on the GPU. Copy it there with cuda.to_device.")
    return DeviceArray.of(as_array(obj))


def _host_array(
    is_mapped: bool,
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Sequence[int] | None = None,
    order: str = "C",
    *_: object,
    **__: object,
) -> np.ndarray:
    array = _zeros(shape, dtype, strides, order)
    _pinned[bounds := byte_bounds(array)] = is_mapped
    weakref.finalize(array if array.base is None else array.base, _pinned.pop, bounds, None)
    return array


pinned_array = functools.partial(_host_array, False)
mapped_array = managed_array = functools.partial(_host_array, True)


def pinned_array_like(ary: Any) -> np.ndarray:
    return pinned_array(ary.shape, ary.dtype, None, _order_of(ary))


def mapped_array_like(ary: Any, *_: object, **__: object) -> np.ndarray:
    return mapped_array(ary.shape, ary.dtype, None, _order_of(ary))


@contextmanager
def pinned(*arylist: np.ndarray) -> Iterator[None]:
    ranges = {byte_bounds(each) for each in arylist} - _pinned.keys()
    _pinned.update(dict.fromkeys(ranges, False))
    try:
        yield
    finally:
        for each in ranges:
            del _pinned[each]


@contextmanager
def mapped(*arylist: np.ndarray, stream: Stream | int = 0) -> Iterator[DeviceArray | list[DeviceArray]]:
    views = [DeviceArray.of(each, stream) for each in arylist]
    yield views[0] if len(views) == 1 else views
