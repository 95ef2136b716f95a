"""The kinds of value that compiled code can hold, and what each is in C."""

import ctypes
from dataclasses import dataclass

import numpy as np


class Untranslatable(TypeError):
    """Python outside the part that can be compiled."""


@dataclass(frozen=True)
class Simple:
    """A number, or None."""

    name: str
    c: str


@dataclass(frozen=True)
class Record:
    """In C, the address of its first byte."""

    dtype: np.dtype


@dataclass(frozen=True)
class Array:
    """In C, an address and a shape. Its elements lie side by side."""

    dtype: np.dtype
    ndim: int


@dataclass(frozen=True)
class Tuple:
    """In C, a struct. A named one is large and comes only from the caller, so it is passed by its address."""

    items: tuple["Kind", ...]
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Global:
    """A module, class or function, which exists only while translating."""

    thing: object


Kind = Simple | Record | Array | Tuple | Global

BOOL, INT, FLOAT = Simple("bool", "Int"), Simple("int", "Int"), Simple("float", "double")
NOTHING = Simple("None", "void")
NUMBERS = (BOOL, INT, FLOAT)  # each can hold those before it
C_NUMBERS: dict[Kind, type] = {BOOL: ctypes.c_bool, INT: ctypes.c_int64, FLOAT: ctypes.c_double}
MOST_DIMENSIONS = 3

# For each type of element, what it is in memory and what it becomes when it is read.
ELEMENTS = {
    np.dtype("?"): ("_Bool", BOOL),
    np.dtype("i1"): ("signed char", INT),
    np.dtype("u1"): ("unsigned char", INT),
    np.dtype("i2"): ("short", INT),
    np.dtype("u2"): ("unsigned short", INT),
    np.dtype("i4"): ("int", INT),
    np.dtype("u4"): ("unsigned", INT),
    np.dtype("i8"): ("Int", INT),
    np.dtype("f4"): ("float", FLOAT),
    np.dtype("f8"): ("double", FLOAT),
}


@dataclass(frozen=True)
class Value:
    c: str  # a constant or a variable, or a part of one: naming it twice does no harm
    kind: Kind


def kind_of(argument: object) -> Kind:
    match argument:
        case bool() | np.bool_():
            return BOOL
        case int() | np.integer():
            return INT
        case float() | np.floating():
            return FLOAT
        case np.ndarray() if 1 <= argument.ndim <= MOST_DIMENSIONS:
            return Array(argument.dtype, argument.ndim)
        case tuple():
            return Tuple(tuple(map(kind_of, argument)), getattr(argument, "_fields", ()))
    raise Untranslatable(f"compiled code takes numbers, tuples and arrays of 1 to 3 dimensions, not {argument!r}")


def describe(kind: Kind) -> str:
    return kind.name if isinstance(kind, Simple) else type(kind).__name__.lower()


def common(one: Kind, other: Kind) -> Kind:
    """The kind that can hold both."""
    if one == other:
        return one
    if one in NUMBERS and other in NUMBERS:
        return NUMBERS[max(NUMBERS.index(one), NUMBERS.index(other))]
    if isinstance(one, Tuple) and isinstance(other, Tuple) and len(one.items) == len(other.items) and not one.names:
        return Tuple(tuple(map(common, one.items, other.items)))
    raise Untranslatable(f"one value cannot be of two kinds ({describe(one)} and {describe(other)})")


def item(of: Value, index: int) -> Value:
    """One of a tuple's items."""
    assert isinstance(of.kind, Tuple)
    kind, c = of.kind.items[index], f"{of.c}{'->' if of.kind.names else '.'}f{index}"
    return Value(f"(&{c})" if isinstance(kind, Tuple) and kind.names else c, kind)


class Structs:
    """The C types of one library."""

    def __init__(self) -> None:
        self.names: dict[Tuple, str] = {}
        self.declarations: list[str] = []

    def type_of(self, kind: Kind) -> str:
        """The type of a variable."""
        if isinstance(kind, Tuple) and kind.names:
            return f"const {self.in_place(kind)} *"
        return self.in_place(kind)

    def in_place(self, kind: Kind) -> str:
        """The type of a struct's field."""
        match kind:
            case Simple():
                return kind.c
            case Record():
                return "char *"
            case Array():
                return f"Array{kind.ndim}"
            case Global():
                raise Untranslatable(f"{kind.thing!r} is not a value that compiled code can hold")
        if kind not in self.names:
            fields = " ".join(f"{self.in_place(each)} f{index};" for index, each in enumerate(kind.items))
            self.names[kind] = f"Tuple{len(self.names)}"
            self.declarations.append(f"typedef struct {{ {fields} }} {self.names[kind]};")
        return self.names[kind]

    def convert(self, value: Value, kind: Kind) -> str:
        """C widens numbers by itself, but not those in a struct."""
        if value.kind == kind or not isinstance(kind, Tuple):
            return value.c
        items = (self.convert(item(value, index), each) for index, each in enumerate(kind.items))
        return f"({self.in_place(kind)}){{{', '.join(items)}}}"
