"""Reads the small parts of a PTX statement: operands, and the declaration of a variable. Nonsense is a ValueError."""

import math
import re
from collections.abc import Mapping

import numpy as np

from gpulab.ptx.program import Address, Immediate, Operand, Register, Symbol, Variable

GROUP = re.compile(r"\{[^}]*\}|\([^)]*\)|\[[^\]]*\]|[^,\s][^,]*")
SYMBOL = re.compile(r"(?:generic\()?([A-Za-z_$][\w$]*)\)?(?:\+(-?\d+))?")
VARIABLE = re.compile(
    r"""\.(?P<space>global|const|shared|local|param)\s+ (?P<attributes>(?:\.\w+(?:\([^)]*\))?(?:\s+\d+)?\s+)+)
        (?P<symbol>[\w$%]+) \s* (?P<extents>(?:\[\d*\])*) \s* (?:=\s*(?P<values>.*))?$""",
    re.VERBOSE | re.DOTALL,
)
CONSTANTS: dict[str, Operand] = {"WARP_SZ": Immediate(32), "_": Register("_")}


def size_bits(kind: str) -> int:
    """The width of a type such as u8, f64 or bf16x2."""
    parts = re.fullmatch(r"[a-z]+([1-9]\d{0,2})(?:x([1-9]))?", kind)
    if parts is None:
        raise ValueError(kind)
    return int(parts[1]) * int(parts[2] or 1)


def read_operands(text: str, names: Mapping[str, Operand]) -> list[list[Operand]]:
    """One list for each operand: {a, b}, (a, b) and a|b have several members."""
    groups = (re.split(r"[,|]", group.strip("{}()")) for group in GROUP.findall(text))
    return [[_operand(member.strip(), names) for member in group if member.strip()] for group in groups]


def _operand(text: str, names: Mapping[str, Operand]) -> Operand:
    if known := names.get(text) or CONSTANTS.get(text):
        return known
    if text.startswith("["):
        return _address(text, names)
    if text.startswith("!") and isinstance(register := _operand(text[1:].strip(), names), Register):
        return Register(register.name, negated=True)
    if re.fullmatch(r"%\w+(\.[xyz])?", text):
        return Register(text)
    if symbol := SYMBOL.fullmatch(text):
        return Symbol(symbol[1], int(symbol[2] or 0))
    return Immediate(_number(text))


def _address(text: str, names: Mapping[str, Operand]) -> Address:
    first, *offsets = text.strip("[]").replace(" ", "").split("+")
    base = _operand(first, names)
    if isinstance(base, Address):
        raise ValueError(text)
    return Address(base, sum(int(offset, 0) for offset in offsets))


def _number(text: str) -> int | float:
    if text[:2].lower() in ("0f", "0d"):
        return int(text[2:], 16)
    if re.fullmatch(r"0\d+", text):
        return int(text, 8)
    try:
        return int(text.rstrip("Uu"), 0)
    except ValueError:
        return float(text)


def read_variable(statement: str) -> Variable | None:
    parts = VARIABLE.search(statement.strip())
    if parts is None:
        return None
    attributes = parts["attributes"]
    kind, *_ = re.findall(r"\.((?:[bsuf]|bf)\d+\w*)", attributes)
    element_bytes = size_bits(kind) // 8
    count = math.prod(int(extent or 0) for extent in re.findall(r"\[(\d*)\]", parts["extents"]))
    align = None if ".ptr" in attributes else re.search(r"\.align\s+(\d+)", attributes)
    symbol, align_bytes = parts["symbol"], int(align[1]) if align else element_bytes
    variable = Variable(symbol, symbol, parts["space"], count * element_bytes, align_bytes)
    if re.fullmatch(r"[su](16|32|64)|f(32|64)", kind):  # an array of bytes may hold anything
        variable.dtype = np.dtype(f"{kind[0].replace('s', 'i')}{element_bytes}")
        variable.shape = (count,) if parts["extents"] else ()
    if parts["values"]:
        _initialise(variable, parts["values"].strip("{} \n").split(","), element_bytes)
    return variable


def _initialise(variable: Variable, values: list[str], element_bytes: int) -> None:
    """An address is written as a symbol, or in a packed struct byte by byte: 0xFF(a), 0xFF00(a), ..."""
    contents = bytearray(len(values) * element_bytes)
    if len(contents) > variable.size_bytes > 0:
        raise ValueError(variable.symbol)
    pointers = []
    for position, text in enumerate(value.strip() for value in values):
        offset = position * element_bytes
        mask, inner = re.findall(r"^(?:(0xFF0*)\()?(.*)$", text, re.DOTALL)[0]
        if symbol := SYMBOL.match(inner):
            if mask in ("", "0xFF"):
                pointers.append((offset, Symbol(symbol[1], int(symbol[2] or 0))))
        elif (number := _number(text)) in (math.inf, -math.inf):
            raise ValueError(text)
        else:
            bits = int(number) % 256**element_bytes
            contents[offset : offset + element_bytes] = bits.to_bytes(element_bytes, "little")
    variable.initial, variable.pointers = bytes(contents), tuple(pointers)
