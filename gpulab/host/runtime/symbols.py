"""Which symbol of the device code a symbol of the host code stands for.

They are usually equal. But a mangled name spells out its types, and device code is always compiled as for Linux. A
type that is `long` there can be `long long` on a Mac's host, as off_t is: k(off_t) is then _Z1kx against _Z1kl.
"""

import re
from collections.abc import Collection

LONG_FOR_LONG_LONG = {"x": "l", "y": "m"}  # signed, and unsigned
# Where a name's length stands, as against a number in a literal (Li256E), an array (A4_) or a back reference (S1_).
NUMBER = re.compile(r"L[a-z]n?\d+E|[AST]\d+_|(\d+)")


def device_symbol(host_symbol: str, symbols: Collection[str]) -> str | None:
    """None if there is no such symbol, or more than one that it could be."""
    if host_symbol in symbols:
        return host_symbol
    pattern = _pattern(host_symbol) if host_symbol.startswith("_Z") else re.escape(host_symbol)
    matches = [symbol for symbol in symbols if re.fullmatch(pattern, symbol)]
    return matches[0] if len(matches) == 1 else None


def _pattern(mangled: str) -> str:
    """Allows `long` for each `long long`, but no change of an x or a y in a name."""
    in_names: set[int] = set()
    position = 0
    while number := NUMBER.search(mangled, position):
        position = number.end() + int(number[1] or 0)
        in_names.update(range(number.end(), position))
    return "".join(
        f"[{letter}{LONG_FOR_LONG_LONG[letter]}]"
        if letter in LONG_FOR_LONG_LONG and place not in in_names
        else re.escape(letter)
        for place, letter in enumerate(mangled)
    )
