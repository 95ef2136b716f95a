"""Numbers as people type them: "188 us", "1.25x", "100 000", "1,5 ms", "2.4 × 10^6", "12 sectors"."""

import math
import re
import unicodedata
from typing import NamedTuple

from gpulab.errors import Error

MOST_CHARACTERS = 100


class NotANumber(Error):
    """What was typed is no number, or is in a unit that does not fit. The message is for the student."""


class Unit(NamedTuple):
    measures: str  # "time", say. Units convert only within one of these
    size: float


SMALL = {"": 1, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "μ": 1e-6, "micro": 1e-6, "n": 1e-9, "nano": 1e-9}
LARGE = {"": 1, "k": 1e3, "kilo": 1e3, "m": 1e6, "mega": 1e6, "g": 1e9, "giga": 1e9, "t": 1e12, "tera": 1e12, "p": 1e15}
BINARY = {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
SPELLINGS = [  # what is measured, its prefixes, and the names of its unit in lower case
    ("time", SMALL, ("s", "sec", "secs", "second", "seconds")),
    ("size", LARGE | BINARY, ("b", "byte", "bytes")),
    ("bandwidth", LARGE | BINARY, ("b/s", "bps", "byte/s", "bytes/s")),
    ("arithmetic", LARGE, ("flop/s", "flops", "flops/s", "flop")),
    ("frequency", LARGE, ("hz",)),
    ("share", {"": 0.01}, ("%", "percent")),
]
UNITS = {
    prefix + name: Unit(measures, size)
    for measures, prefixes, names in SPELLINGS
    for prefix, size in prefixes.items()
    for name in names
}
MULTIPLES = {"k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9} | BINARY
FACTOR = ("x", "×", "times", "fold", "-fold")
TIMES = ["seconds", "ms", "µs", "ns"]

TYPED = re.compile(
    r"""(?:about|approx\.?|[~≈=x×])?\s*
    (?P<sign>[-+]?)
    (?: (?P<grouped>[1-9]\d{0,2}(?:(?P<mark>[,_' ])\d{3})(?:(?P=mark)\d{3})*(?:\.\d*)?)(?!\d)
      | (?P<plain>\d+,\d+|\d+\.?\d*|\.\d+) )
    (?: e(?P<exponent>[-+]?\d+) | \s*[x×*·]\s*10(?:\^|\*\*)(?P<power>[-+]?\d+) | \s*/\s*(?P<divisor>\d+\.?\d*) )?
    \s*(?P<words>.*)""",
    re.VERBOSE | re.DOTALL,
)


def read_number(typed: str, unit: str = "", question: str = "") -> float:
    """The number in `unit`. With no unit, it may be followed by what the `question` counts, as in "12 sectors"."""
    match = TYPED.fullmatch(_normalised(typed)) if len(typed) <= MOST_CHARACTERS else None
    if match is None or re.search(r"\d", match["words"].replace(_normalised(unit), "")):
        raise not_a_number(typed, unit)
    digits = match["grouped"].replace(match["mark"], "") if match["grouped"] else match["plain"].replace(",", ".")
    number = float(f"{match['sign']}{digits}e{match['exponent'] or match['power'] or 0}")
    number /= float(match["divisor"] or 1) or math.nan
    number *= _scale(match["words"].strip(" ."), unit, question)
    if not math.isfinite(number):
        raise not_a_number(typed, unit)
    return number


def not_a_number(typed: object, unit: str) -> NotANumber:
    return NotANumber(f"Give a number such as 48 or 2.5{unit and f', in {unit}'}; {str(typed)[:40]!r} is not one.")


def other_units(unit: str) -> dict[str, float]:
    """The units that a student may have worked in by mistake, each with its size in this one."""
    known = _unit(unit)
    if known is None:
        return {}
    if known.measures == "share":
        return {"parts of 1": 100}
    stem = re.sub("^[kKMGTP]i?", "", unit)
    names = TIMES if known.measures == "time" else [prefix + stem for prefix in ("", "k", "M", "G", "T")]
    return {name: other.size / known.size for name in names if (other := _unit(name)) and other != known}


def _normalised(text: str) -> str:
    text = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text)  # or 10³ would become 103
    text = unicodedata.normalize("NFKC", text).translate(str.maketrans("−–’⁄", "--'/", "\ufeff\u200b"))
    return " ".join(text.lower().split())


def _unit(name: str) -> Unit | None:
    return UNITS.get(re.sub(r"(?:/| per )s(?:ec|econd)?$", "/s", _normalised(name)).replace(" ", ""))


def _scale(words: str, unit: str, question: str) -> float:
    """What the words after a number multiply it by."""
    given, wanted = _unit(words), _unit(unit)
    if given and wanted and given.measures == wanted.measures:
        return given.size / wanted.size
    if not words or (unit and not wanted and words.removesuffix("s") == _normalised(unit).removesuffix("s")):
        return 1
    first, _, rest = words.partition(" ")
    if first in MULTIPLES:
        return MULTIPLES[first] * _scale(rest, unit, question)
    if unit in FACTOR and first in FACTOR:
        return 1
    if unit:
        if words.startswith(f"{_normalised(unit)} "):  # "threads per SM"
            return 1
        raise NotANumber(f"Give the answer in {unit}: gpulab cannot turn {words!r} into that.")
    # A prefix or a per cent sign may change the number, and the question does not say what to.
    is_scaled = words == "m" or (given is not None and (given.size != 1 or given.measures == "time"))
    if is_scaled and not re.search(rf"(?:in|many) {re.escape(words)}(?!\w)", _normalised(question)):
        raise NotANumber(f"This question wants a plain number, so {words!r} is ambiguous. Give the number alone.")
    if first in FACTOR or re.search(rf"(?<!\w){re.escape(first.removesuffix('s'))}s?(?!\w)", _normalised(question)):
        return 1
    raise NotANumber(f"The question does not ask for {words!r}. Give the number alone.")
