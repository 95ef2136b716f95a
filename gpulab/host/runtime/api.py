"""The runtime API's enums and structs, read from the header that programs see, and its table of calls."""

import enum
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from gpulab.toolchain.clang import HEADERS

_HEADER = (HEADERS / "cuda_runtime_api.h").read_text(encoding="utf-8")
_C_TYPES = {"char": "S", "size_t": "u8", "void*": "u8"}  # anything else is an int or an enum


def _body(kind: str, name: str) -> str:
    return _HEADER.split(f"{kind} {name} {{\n")[1].split("};")[0]


def _members(name: str) -> list[tuple[str, str, str]]:
    """An enum's names, values and comments."""
    return re.findall(r"(\w+) = (\d+),(?: +// (.*))?", _body("enum", name))


def _enum(name: str, prefix: str) -> Any:
    """Its members come from the header, so no type checker can know them."""
    return enum.IntEnum(name, {member.removeprefix(prefix): int(value) for member, value, _ in _members(name)})


Code = _enum("cudaError", "cudaError")
CopyKind = _enum("cudaMemcpyKind", "cudaMemcpy")
MemoryType = _enum("cudaMemoryType", "cudaMemoryType")
FunctionAttribute = _enum("cudaFuncAttribute", "cudaFuncAttribute")
Limit = _enum("cudaLimit", "cudaLimit")

ERROR_NAMES = {int(value): name for name, value, _ in _members("cudaError")}
ERROR_STRINGS = {int(value): text for _, value, text in _members("cudaError")}
ATTRIBUTE_MEMBERS = {int(value): member for _, value, member in _members("cudaDeviceAttr")}


def flag(name: str) -> int:
    """The value of a macro, such as cudaStreamNonBlocking."""
    return int(re.findall(rf"#define {name} \D*(\d+)", _HEADER)[0])


def c_struct(name: str, values: Mapping[str, object]) -> np.ndarray:
    """One of the header's structs, laid out as C would. Members that are not given are 0."""
    fields: list[tuple[str, str] | tuple[str, str, tuple[int, ...]]] = []
    for c_type, member, length in re.findall(r"(\S+) (\w+)(?:\[(\d+)\])?;", _body("struct", name)):
        dtype = _C_TYPES.get(c_type, "i4")
        fields.append((member, f"S{length}") if dtype == "S" else (member, dtype, (int(length),) if length else ()))
    record = np.zeros((), np.dtype(fields, align=True))
    for member, value in values.items():
        record[member] = value
    return record


class CallFailed(Exception):
    """A call returns this error code. A reason, which continues the subject or the call's name, is told to the user."""

    def __init__(self, code: int, reason: str = "", *, subject: str = "") -> None:
        self.code, self.reason, self.subject = code, reason, subject


# A handler takes the Context and the call's arguments, as integers. It returns nothing, or a code that is no failure.
Handler = TypeVar("Handler", bound=Callable[..., int | None])
HANDLERS: dict[str, Callable[..., int | None]] = {}
WORK_AFTER_A_FAULT: set[str] = set()


def handles(*names: str, after_a_fault: bool = False) -> Callable[[Handler], Handler]:
    """Enters a function in the table. Once a kernel has faulted, only calls marked `after_a_fault` still work."""

    def enter(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        WORK_AFTER_A_FAULT.update(names if after_a_fault else ())
        return handler

    return enter
