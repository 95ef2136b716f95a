"""Numbers as a reader wants them: three significant digits, and a unit that keeps them short."""

import math
from collections.abc import Sequence


def number(value: float) -> str:
    """1,234 or 12.3 or 0.0123"""
    if not math.isfinite(value):
        return "–"
    if abs(value) >= 999.5:
        return f"{value:,.0f}"
    return f"{value + 0:.3g}"


def percent(share: float) -> str:
    """A share of 0.5 is 50%."""
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def exact_percent(share: float) -> str:
    """For a share that is no estimate, such as a theoretical occupancy of 37.5%."""
    return f"{number(100 * share)}%"


def _scaled(value: float, units: Sequence[str], step: int) -> str:
    for unit in units[:-1]:
        if abs(value) < step - 0.5:
            return f"{number(value)} {unit}".rstrip()
        value /= step
    return f"{number(value)} {units[-1]}"


def duration(seconds: float) -> str:
    """51.2 µs"""
    return _scaled(seconds * 1e9, ("ns", "µs", "ms", "s"), 1000)


def size(size_bytes: float) -> str:
    """48 KiB"""
    return _scaled(size_bytes, ("B", "KiB", "MiB", "GiB"), 1024)


def count(value: float) -> str:
    """4.19 M"""
    return number(value) if abs(value) < 100_000 else _scaled(value, ("", "k", "M", "G", "T"), 1000)


def plural(amount: float, noun: str) -> str:
    """1 block, 2 blocks"""
    return f"{number(amount)} {noun}{'' if amount == 1 else 's'}"


def cell(value: object) -> str:
    """One entry of a table."""
    if value is None:
        return ""
    return number(value) if isinstance(value, float) else str(value)
