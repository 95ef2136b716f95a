"""Writes the table with which curand_init jumps ahead in XORWOW: python scripts/xorwow_jumps.py"""

from gpulab.host.runtime.libraries.xorwow import STATE_WORDS, SUBSEQUENCE_STEPS, WORD, jump_polynomial
from gpulab.toolchain.clang import HEADERS

TABLE = HEADERS / "gpulab" / "xorwow_jumps.h"
OPENING = """\
// Written by scripts/xorwow_jumps.py. Each row is a jump's polynomial, lowest power first: see gpulab/generators.h.
// They are for the digits 1 to 15 in each of 16 hexadecimal places: first of an offset, and then of a subsequence.
"""


def table() -> str:
    jumps = (
        digit * 16**place * unit for unit in (1, SUBSEQUENCE_STEPS) for place in range(16) for digit in range(1, 16)
    )
    rows = ([polynomial // WORD**k % WORD for k in range(STATE_WORDS)] for polynomial in map(jump_polynomial, jumps))
    return OPENING + "".join("{" + ", ".join(f"{word:#010x}" for word in row) + "},\n" for row in rows)


if __name__ == "__main__":
    TABLE.write_text(table(), encoding="utf-8")
