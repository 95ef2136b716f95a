"""Philox 4x32-10 (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011).

It has no state to step: ten rounds turn any 128-bit counter and a 64-bit key into four random words.
"""

import numpy as np
from numpy.typing import NDArray

ROUNDS = 10
MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
LOW = 2**32 - 1


def philox(key: int, subsequences: NDArray[np.uint64], places: NDArray[np.uint64]) -> NDArray[np.uint32]:
    """A column of four words for each counter, whose upper half is the subsequence."""
    a, b, c, d = places & LOW, places >> 32, subsequences & LOW, subsequences >> 32
    keys = [key & LOW, key >> 32]
    for _ in range(ROUNDS):
        first, second = a * MULTIPLIERS[0], c * MULTIPLIERS[1]
        a, b, c, d = second >> 32 ^ b ^ keys[0], second & LOW, first >> 32 ^ d ^ keys[1], first & LOW
        keys = [(each + step) & LOW for each, step in zip(keys, KEY_STEPS, strict=True)]
    return np.stack([a, b, c, d]).astype(np.uint32)
