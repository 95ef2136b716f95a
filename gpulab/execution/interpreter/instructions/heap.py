"""The heap behind a kernel's malloc and free. The allocator's state is in the heap, so undoing a run restores it.

Its header holds how far it has been used, how many blocks are in use, and a list of freed blocks for each size. Before
every block stand two words: its size, and either a mark that it is in use or the next block on its list.
"""

import numpy as np
from numpy.typing import NDArray

from gpulab.launch.layout import WIDEST_ACCESS_BYTES, round_up

USED, IN_USE_COUNT, FIRST_LIST = 0, 1, 2
HEADER_WORDS = 512
WORD_BYTES = 8
IN_USE = -0x0123_4567_89AB_CDEF
SIZES_PER_DOUBLING = 8


def _size_class(size_bytes: int) -> tuple[int, int]:
    """The list for blocks of about this size, and the size that all of them have."""
    step = max(2 ** (size_bytes - 1).bit_length() // (2 * SIZES_PER_DOUBLING), WIDEST_ACCESS_BYTES)
    rounded = round_up(max(size_bytes, 1), step)
    return FIRST_LIST + SIZES_PER_DOUBLING * (step // WIDEST_ACCESS_BYTES).bit_length() + rounded // step, rounded


def allocate(words: NDArray[np.int64], size_bytes: int) -> int | None:
    """The offset of a new block, or None if there is no room."""
    if not 0 <= size_bytes <= words.nbytes:
        return None
    freed, size_bytes = _size_class(size_bytes)
    if start := int(words[freed]):
        words[freed] = words[start - 1]
    else:
        start = HEADER_WORDS + int(words[USED]) + 2
        if start + size_bytes // WORD_BYTES > len(words):
            return None
        words[USED] += 2 + size_bytes // WORD_BYTES
    words[start - 2 : start] = size_bytes, IN_USE
    words[IN_USE_COUNT] += 1
    return start * WORD_BYTES


def free(words: NDArray[np.int64], offset: int) -> bool:
    """False if no block in use starts at the offset."""
    start, inside = divmod(offset, WORD_BYTES)
    if inside or not HEADER_WORDS < start < len(words) or words[start - 1] != IN_USE:
        return False
    freed, _ = _size_class(int(words[start - 2]) % words.nbytes)
    words[start - 1], words[freed] = words[freed], start
    words[IN_USE_COUNT] -= 1
    if words[IN_USE_COUNT] == 0:
        words[:HEADER_WORDS] = 0
    return True
