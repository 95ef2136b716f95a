"""What the source called things, and their types as NumPy dtypes: PTX has neither, but debug information has."""

import re
from dataclasses import dataclass

import numpy as np

from gpulab.frontends.cuda.ir import NAME, Definition, Module, Node, unquote
from gpulab.ptx.program import Parameter
from gpulab.toolchain.clang import is_library_file
from gpulab.toolchain.nvidia_libraries import short_kernel_name

QUALIFIERS = {"DW_TAG_const_type": "const", "DW_TAG_volatile_type": "volatile"}
TRANSPARENT = {*QUALIFIERS, "DW_TAG_restrict_type", "DW_TAG_typedef", "DW_TAG_atomic_type"}
POINTERS = {"DW_TAG_pointer_type": "*", "DW_TAG_reference_type": "&", "DW_TAG_rvalue_reference_type": "&&"}
ARRAY = "DW_TAG_array_type"
NUMPY_KINDS = {
    "DW_ATE_boolean": "b",
    "DW_ATE_float": "f",
    "DW_ATE_signed": "i",
    "DW_ATE_signed_char": "i",
    "DW_ATE_unsigned": "u",
    "DW_ATE_unsigned_char": "u",
    "DW_ATE_UTF": "u",
}
BFLOAT16 = np.dtype(np.uint16, metadata={"cuda": "bfloat16"})  # NumPy has no such type, so these are its bits
NUMBER_CLASSES = {"__half": np.dtype(np.float16), "__nv_bfloat16": BFLOAT16}
IR_ELEMENTS = {"float": "f4", "double": "f8", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "%struct.__half": "f2"}


@dataclass(frozen=True)
class Declared:
    """A variable as the source declares it."""

    name: str
    dtype: np.dtype | None
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Signature:
    """A kernel as the source declares it."""

    name: str
    parameters: list[Parameter]
    file: str
    line: int


def signature(module: Module, kernel: Definition) -> Signature:
    function = module.debug(kernel.header)
    names = {node.number("arg"): node.string("name") for node in function["retainedNodes"].items()}
    types = function["type"]["types"].items()[1:]
    parameters = [_parameter(names.get(place) or f"#{place}", kind) for place, kind in enumerate(types, start=1)]
    name, file = _qualified_name(function), module.file_of(kernel)
    return Signature(
        short_kernel_name(name) if is_library_file(file) else name, parameters, file, function.number("line")
    )


def variables(module: Module) -> dict[str, Declared]:
    """Every variable outside the stack, by its symbol in PTX."""
    found = {}
    for line, symbol in re.findall(rf"^(@({NAME}) = .*)$", module.rest, re.MULTILINE):
        variable = module.debug(line)["var"]
        if variable.string("name"):
            found[unquote(symbol)] = describe(variable)
        elif dynamic := re.search(r"external .*addrspace\(3\) global \[0 x (.+)\]", line):
            dtype = np.dtype(IR_ELEMENTS[dynamic[1]]) if dynamic[1] in IR_ELEMENTS else None
            found[unquote(symbol)] = Declared(plain_name(unquote(symbol)), dtype, ())
    return found


def plain_name(symbol: str) -> str:
    """The name inside a mangled symbol: _ZN4math5clampEf gives "math::clamp"."""
    start = re.match(r"_Z(N?)K?L?", symbol)
    if start is None:
        return symbol
    names: list[str] = []
    rest = symbol[start.end() :]
    while (length := re.match(r"\d+", rest)) and (start[1] or not names):
        end = length.end() + int(length[0])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    return "::".join(names) or symbol


def describe(variable: Node) -> Declared:
    dtype = dtype_of(variable["type"])
    name = _qualified_name(variable)
    return Declared(name, None, ()) if dtype is None else Declared(name, dtype.base, dtype.shape)


def is_pointer(kind: Node) -> bool:
    return _tag(_bare(kind)) in POINTERS


def holds_array(kind: Node) -> bool:
    """An array, or a struct of the user's with one inside. Library types keep theirs in registers."""
    kind = _bare(kind)
    members = (member for member in _members(kind) if not member.string("name").startswith("_"))
    is_fragment = kind.string("name").startswith("fragment<")
    return _tag(kind) == ARRAY or (not is_fragment and any(holds_array(member["baseType"]) for member in members))


def size_bytes_of(kind: Node) -> int:
    return _bare(kind).number("size") // 8


def dtype_of(kind: Node) -> np.dtype | None:
    """None for void, for a type that is only declared, and for numbers that NumPy lacks."""
    kind = _bare(kind)
    size_bytes = size_bytes_of(kind)
    if _tag(kind) in POINTERS:
        return np.dtype(np.uint64)
    if _tag(kind) == "DW_TAG_enumeration_type":
        return dtype_of(kind["baseType"])
    if _tag(kind) == ARRAY:
        element = dtype_of(kind["baseType"])
        shape = tuple(extent.number("count") for extent in kind["elements"].items())
        return None if element is None or size_bytes >= 2**31 else np.dtype((element.base, shape + element.shape))
    if kind.kind == "DIBasicType":
        letter = NUMPY_KINDS.get(kind.string("encoding"))
        return np.dtype(f"{letter}{size_bytes}") if letter and size_bytes <= 8 else None
    if kind.string("name") in NUMBER_CLASSES:
        return NUMBER_CLASSES[kind.string("name")]
    return _struct_dtype(kind) if kind.kind == "DICompositeType" and 0 < size_bytes < 2**31 else None


def _struct_dtype(kind: Node) -> np.dtype:
    """Members of base classes and of nameless unions count as the struct's own. Bit fields are left as padding."""
    fields: dict[str, tuple[np.dtype, int]] = {}
    for member in _members(kind):
        name, dtype, offset = member.string("name"), dtype_of(member["baseType"]), member.number("offset") // 8
        if dtype is None or "DIFlagBitField" in member.text:
            continue
        if name:
            fields[name] = (dtype, offset)
        else:
            fields |= {inner: (field[0], offset + field[1]) for inner, field in (dtype.fields or {}).items()}
    formats, offsets = [dtype for dtype, _ in fields.values()], [offset for _, offset in fields.values()]
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size_bytes_of(kind)})


def _members(kind: Node) -> list[Node]:
    stored = (node for node in kind["elements"].items() if _tag(node) in ("DW_TAG_member", "DW_TAG_inheritance"))
    return [node for node in stored if "DIFlagStaticMember" not in node.text]


def _parameter(name: str, kind: Node) -> Parameter:
    if not is_pointer(kind):
        return Parameter(name, _spelling(kind), pointer=False, dtype=dtype_of(kind))
    target = _bare(kind)["baseType"]
    dtype = dtype_of(target)
    return Parameter(name, _spelling(kind), True, None if dtype is None else dtype.base, read_only=_is_const(target))


def _is_const(kind: Node) -> bool:
    if _tag(kind) == "DW_TAG_const_type":
        return True
    return _tag(kind) in {*TRANSPARENT, ARRAY} and _is_const(kind["baseType"])


def _spelling(kind: Node) -> str:
    tag, base = _tag(kind), kind["baseType"]
    if tag in POINTERS:
        return _spelling(base) + POINTERS[tag]
    if tag in QUALIFIERS:
        return _spelling(base) if is_pointer(base) else f"{QUALIFIERS[tag]} {_spelling(base)}"
    if tag == ARRAY:
        return _spelling(base) + "".join(f"[{extent.number('count')}]" for extent in kind["elements"].items())
    if kind.kind == "DISubroutineType":
        return "function"
    return kind.string("name") or (_spelling(base) if base else "struct" if kind else "void")


def _qualified_name(node: Node) -> str:
    names = [node.string("name")]
    while (node := node["scope"]).kind == "DINamespace":
        names.insert(0, node.string("name"))
    return "::".join(name for name in names if name)


def _tag(kind: Node) -> str:
    return kind.fields.get("tag", "")


def _bare(kind: Node) -> Node:
    """The type behind any typedefs and qualifiers."""
    while _tag(kind) in TRANSPARENT:
        kind = kind["baseType"]
    return kind
