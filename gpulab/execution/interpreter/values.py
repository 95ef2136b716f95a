"""What registers hold: a NumPy array with one element a lane, or a NumPy scalar when all lanes agree.

No value is ever changed in place, so registers may share one.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gpulab.launch.lanes import Value

PRED, F32, F64 = np.dtype(bool), np.dtype("f4"), np.dtype("f8")
SIGNED = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
S16, S32, S64, U32, U64 = SIGNED[2], SIGNED[4], SIGNED[8], UNSIGNED[4], UNSIGNED[8]

# Floats narrower than 32 bits, and pairs of anything, travel as their bits.
DTYPES: dict[str, np.dtype] = {
    "pred": PRED,
    "f32": F32,
    "f64": F64,
    **{f"s{8 * size}": dtype for size, dtype in SIGNED.items()},
    **{f"{kind}{8 * size}": dtype for size, dtype in UNSIGNED.items() for kind in "ub"},
    **dict.fromkeys(("f16", "bf16", "e4m3x2", "e5m2x2"), S16),
    **dict.fromkeys(("f16x2", "bf16x2", "tf32", "s16x2", "u16x2"), S32),
}


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    """Like np.where, but what is the same in all lanes stays a scalar."""
    if condition.ndim == 0:
        return if_true if condition else if_false
    return np.where(condition, if_true, if_false)


def lane_by_lane(function: Callable[..., Value], dtype: np.dtype) -> Callable[..., Value]:
    """A function of Python numbers as a function of values: slow, for what NumPy cannot do."""

    def mapped(*values: Value) -> Value:
        arrays = np.broadcast_arrays(*values)
        results = map(function, *(array.ravel().tolist() for array in arrays))
        return np.fromiter(results, dtype, arrays[0].size).reshape(arrays[0].shape)[()]

    return mapped


def pack(parts: Sequence[Value], dtype: np.dtype) -> Value:
    """Join equal parts into one integer, the first lowest."""
    bits, unsigned = 8 * dtype.itemsize // len(parts), UNSIGNED[dtype.itemsize // len(parts)]
    whole = dtype.type(0)
    for place, part in enumerate(parts):
        whole = whole | (part.astype(unsigned).astype(dtype) << (place * bits))
    return whole


def unpack(whole: Value, dtype: np.dtype) -> list[Value]:
    """Split an integer into parts of a narrower type, the lowest first."""
    return [(whole >> bit).astype(dtype) for bit in range(0, 8 * whole.itemsize, 8 * dtype.itemsize)]
