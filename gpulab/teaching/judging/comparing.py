"""Compares what a kernel left in an array with what should be there."""

import numpy as np
from numpy.typing import ArrayLike

from gpulab.errors import LessonError

TYPICAL_SAMPLE = 2**16  # elements that are enough to find an array's typical size


def difference(name: str, found: np.ndarray, before: np.ndarray, right: ArrayLike, tolerance: float) -> str:
    """Where an array first differs from the reference's, or nothing if it does not."""
    right = shaped_like(name, found, right)
    wrong = np.asarray(found != right)
    if found.dtype.kind == "f" and wrong.any():
        # A sum that cancels to almost nothing is no less exact than its neighbours, so their size counts too.
        sizes = right[np.isfinite(right) & (right != 0)]
        typical = (
            float(np.median(np.abs(sizes[:: sizes.size // TYPICAL_SAMPLE + 1].astype(float)))) if sizes.size else 0
        )
        close = np.isclose(found[wrong].astype(float), right[wrong], tolerance, tolerance * typical, equal_nan=True)
        wrong[wrong.copy()] = ~close
    if not wrong.any():
        return ""
    first = np.unravel_index(wrong.argmax(), wrong.shape)
    untouched = "\nThey all hold what they held before the launch." if (found == before)[wrong].all() else ""
    return (
        f"{name}{''.join(f'[{index}]' for index in first)} is {found[first]!s} and should be "
        f"{right[first].astype(found.dtype)!s}. Wrong elements: {wrong.sum():,} of {wrong.size:,}.{untouched}"
    )


def shaped_like(name: str, array: np.ndarray, right: ArrayLike) -> np.ndarray:
    right = np.asarray(right)
    if right.size not in (1, array.size):
        raise LessonError(f"reference gives {right.size:,} elements for {name!r}, which has {array.size:,}.")
    if right.dtype.kind in "iu" and array.dtype.kind in "iu":
        right = right.astype(array.dtype, copy=False)  # NumPy sums in 64 bits, where a kernel's int wraps round
    return np.broadcast_to(right.ravel(), array.size).reshape(array.shape)


def change(name: str, found: np.ndarray, before: np.ndarray) -> str:
    """Says so if an input is no longer as it was."""
    if np.array_equal(found.ravel().view(np.uint8), before.ravel().view(np.uint8)):
        return ""
    return f"The kernel wrote to {name}, which is an input and must stay as it was."
