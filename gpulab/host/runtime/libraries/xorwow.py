"""Marsaglia's XORWOW ("Xorshift RNGs", 2003), for many sequences side by side, and how to jump ahead in it.

Its output is a counter plus the last word of a 160-bit state. A step maps that state linearly over GF(2), by a matrix
T. T is a root of its characteristic polynomial p, so n steps are g(T) for g = x^n mod p: a sum of some of the next 160
states. A polynomial is an int here, whose bit i is the coefficient of x^i.
"""

import functools

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]

STATE_WORDS, STATE_BITS = 5, 160
SUBSEQUENCE_STEPS = 2**67
COUNTER_STEP = 362437
WORD = 2**32


def seeded(seed: int) -> tuple[Words, int]:
    """A state, as one column, and the counter. cuRAND stirs the seed into the paper's starting values."""
    low, high = ((seed % WORD) ^ 0xAAD26B49) * 1099087573, ((seed // WORD) ^ 0xF7DCEFDD) * 2591861531
    state = [123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low]
    return np.array([[word % WORD] for word in state], np.uint32), (6615241 + low + high) % WORD


def continued(states: Words, steps: int) -> Words:
    """The states' rows, and one more for each step. Rows i to i + 4 are the states after i steps."""
    rows = np.empty((STATE_WORDS + steps, states.shape[1]), np.uint32)
    rows[:STATE_WORDS] = states
    for step in range(steps):
        mixed, last = rows[step] ^ (rows[step] >> 2), rows[step + 4]
        rows[step + 5] = last ^ (last << 4) ^ mixed ^ (mixed << 1)
    return rows


def jumped(states: Words, steps: int) -> Words:
    rows, polynomial = continued(states, STATE_BITS), jump_polynomial(steps)
    return functools.reduce(
        np.bitwise_xor, (rows[i : i + STATE_WORDS] for i in range(STATE_BITS) if polynomial >> i & 1)
    )


def jump_polynomial(steps: int) -> int:
    """x^steps mod p"""
    result = 1
    for bit in f"{steps:b}":
        result = int("0".join(f"{result:b}"), 2) << int(bit)  # over GF(2), squaring spreads the bits out
        while (excess := result.bit_length() - 1 - STATE_BITS) >= 0:
            result ^= _characteristic_polynomial() << excess
    return result


@functools.cache
def _characteristic_polynomial() -> int:
    """Which of 161 states in a row add up to zero, by Gaussian elimination."""
    rows = continued(seeded(0)[0], STATE_BITS)
    pivots: dict[int, tuple[int, int]] = {}  # by their highest bit: a sum of states, and which states those are
    for step in range(STATE_BITS + 1):
        total, terms = int.from_bytes(rows[step : step + STATE_WORDS].tobytes()), 1 << step
        while pivot := pivots.get(total.bit_length()):
            total, terms = total ^ pivot[0], terms ^ pivot[1]
        pivots[total.bit_length()] = total, terms
    return pivots[0][1]
