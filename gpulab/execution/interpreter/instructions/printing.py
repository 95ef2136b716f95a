"""C's printf formats."""

import math
import re
import struct
from collections.abc import Callable

from gpulab.launch.layout import round_up

CONVERSION = re.compile(r"%([-+ #0]*)(\*|\d+)?(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?([diouxXeEfFgGaAcsp%])")
INTEGER_BITS = {"hh": 8, "h": 16, None: 32}
DIGITS = {"o": "o", "x": "x", "X": "X"}


class _Arguments:
    """The buffer that the compiler fills: each value at its natural alignment, floats as doubles."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position, self.count = data, 0, 0

    def take(self, code: str) -> int | float:
        size = struct.calcsize(code)
        start = round_up(self.position, size)
        self.position, self.count = start + size, self.count + 1
        return struct.unpack(code, self.data[start : start + size].ljust(size, b"\0"))[0]


def format_like_c(template: str, data: bytes, string_at: Callable[[int], str]) -> tuple[str, int]:
    """The text, and how many arguments went into it."""
    arguments = _Arguments(data)

    def convert(match: re.Match[str]) -> str:
        flags, width_text, precision_text, length, kind = match.groups()
        if kind == "%":
            return "%"
        width = int(arguments.take("i") if width_text == "*" else width_text or 0)
        precision = (
            -1 if precision_text is None else int(arguments.take("i") if precision_text == "*" else precision_text or 0)
        )
        prefix, body, zeros_allowed = _convert(arguments, flags, precision, length, kind, string_at)
        if "-" in flags or width < 0:
            return (prefix + body).ljust(abs(width))
        if "0" in flags and zeros_allowed:
            return prefix + body.rjust(width - len(prefix), "0")
        return (prefix + body).rjust(width)

    return CONVERSION.sub(convert, template), arguments.count


def _convert(
    arguments: _Arguments, flags: str, precision: int, length: str | None, kind: str, string_at: Callable[[int], str]
) -> tuple[str, str, bool]:
    """The sign or 0x, the rest, and whether zeros may pad between the two."""
    if kind == "c":
        return "", chr(int(arguments.take("i")) & 255), False
    if kind in "sp":
        address = int(arguments.take("Q"))
        if kind == "p":
            return "", hex(address) if address else "(nil)", False
        return "", (string_at(address) if address else "(null)")[: precision if precision >= 0 else None], False
    if kind in "diouxX":
        bits = INTEGER_BITS.get(length, 64)
        return *_integer(
            int(arguments.take("Q" if bits == 64 else "I")) % 2**bits, bits, flags, precision, kind
        ), precision < 0
    number = arguments.take("d")
    negative = math.copysign(1, number) < 0
    body = _hexadecimal(abs(number), precision) if kind in "aA" else _decimal(abs(number), flags, precision, kind)
    return _sign(negative, flags), body.upper() if kind.isupper() else body, math.isfinite(number)


def _sign(negative: bool, flags: str) -> str:
    return "-" if negative else "+" if "+" in flags else " " if " " in flags else ""


def _integer(value: int, bits: int, flags: str, precision: int, kind: str) -> tuple[str, str]:
    negative = kind in "di" and value >= 2 ** (bits - 1)
    digits = format(2**bits - value if negative else value, DIGITS.get(kind, "d")) if value or precision else ""
    digits = digits.rjust(precision, "0")
    if kind in "di":
        return _sign(negative, flags), digits
    if "#" in flags and kind == "o" and not digits.startswith("0"):
        return "", "0" + digits
    return "0" + kind if "#" in flags and kind in "xX" and value else "", digits


def _decimal(size: float, flags: str, precision: int, kind: str) -> str:
    return f"%{'#' if '#' in flags else ''}.{6 if precision < 0 else precision}{kind}" % size


def _hexadecimal(size: float, precision: int) -> str:
    if not math.isfinite(size):
        return str(size)
    digits, exponent = size.hex()[2:].split("p")
    whole, fraction = digits.split(".")
    if precision < 0:
        fraction = fraction.rstrip("0")
    elif precision < len(fraction):
        kept = format(round(int(whole + fraction, 16) / 16 ** (len(fraction) - precision)), f"0{precision + 1}x")
        whole, fraction = kept[0], kept[1:]
    return f"0x{whole}{'.' if fraction or precision > 0 else ''}{fraction.ljust(precision, '0')}p{exponent}"
