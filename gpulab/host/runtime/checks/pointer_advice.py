"""Why a pointer does not lead to device memory, or leads to too little of it, as far as the host code shows."""

import itertools
import re
from pathlib import Path

import numpy as np

from gpulab.frontends.cuda.source import code_only
from gpulab.host.runtime.context import Context
from gpulab.host.runtime.memory import Buffer
from gpulab.host.runtime.requests import LaunchRequest

ALLOCATION = re.compile(r"\bcudaMalloc\w*\s*\(\s*(?:\([^()]*\)\s*)?&\s*(\w+)\s*,")
FUNCTION = re.compile(r"\b(?!(?:if|for|while|switch)\b)(\w+)\s*\(([^(){};]*)\)\s*\{")
POINTER_BYTES = 8


def for_null_pointer(context: Context) -> str:
    return _lost_allocation(context) or "Was it allocated, and did the allocation succeed?"


def for_host_pointer(context: Context, pointer: int) -> str:
    """Nothing, unless there is more to say than that it is a host pointer."""
    start = max((each for each in context.symbols if each <= pointer), default=None)
    if start is not None and pointer < start + (variable := context.symbols[start]()).size_bytes:
        return (
            f"In host code, the name of the device variable {variable.variable} gives no device pointer. Let kernels "
            "use it by its name, copy with cudaMemcpyToSymbol or cudaMemcpyFromSymbol, or call cudaGetSymbolAddress."
        )
    return _lost_allocation(context)


def _lost_allocation(context: Context) -> str:
    """void make(float* p) { cudaMalloc(&p, ...); } leaves the caller's pointer as it was."""
    places = {context.where(buffer.made_at) for buffer in context.memory.live.values() if buffer.made_at}
    for unit in context.executable.units:
        code = code_only(unit.source)
        for call in ALLOCATION.finditer(code):
            line = code.count("\n", 0, call.start()) + 1
            where = f"{Path(unit.filename).name}:{line}"
            function, parameters = (["", ""], *FUNCTION.findall(code, 0, call.start()))[-1]
            if where in places and re.search(rf"\*\s*{call[1]}\s*(,|$)", parameters):
                return (
                    f"At {where}, cudaMalloc sets only {function}'s own copy of the parameter `{call[1]}`, so the "
                    f"caller's pointer is still unset. Pass it by reference, as `T*& {call[1]}`, or return it."
                )
    return ""


def for_overrun(context: Context, request: LaunchRequest, buffer: Buffer, address: int) -> tuple[str, bool]:
    """What to say of the allocation's size, and whether that is all but surely the mistake."""
    pairs = list(zip(request.function.entry.parameters, request.parameters, strict=True))
    pointers = (
        each for each, _ in pairs if each.pointer and context.memory.find(request.pointers[each.name]) is buffer
    )
    parameter, size_bytes = next(pointers, None), buffer.size_bytes
    made = f"It is {context.describe(buffer)}"
    if parameter is None or parameter.dtype is None or parameter.dtype.itemsize < 2 or address < buffer.end:
        return f"{made}.", False
    element_bytes, fix = parameter.dtype.itemsize, f"multiply the count by sizeof({parameter.pointee})"
    counts = {
        each.name: int(np.frombuffer(data, each.dtype, 1)[0])
        for each, data in pairs
        if not each.pointer and each.dtype is not None and each.dtype.kind in "iu"
    }
    for factors in (
        each for length in (2, 3) for each in itertools.combinations_with_replacement(list(counts), length)
    ):
        if all(name.isidentifier() for name in factors):
            counts[" * ".join(factors)] = int(np.prod([counts[name] for name in factors], dtype=object))
    for unit in (each for each in (1, 2, 4, 8) if each < element_bytes):
        for name in (name for name, count in counts.items() if count * unit == size_bytes):
            amount = f"{unit} bytes for each of {name} elements" if unit > 1 else f"{name}, the number of elements"
            return f"{made}, and {size_bytes:,} is {amount}. An allocation counts bytes: {fix}.", True
    if size_bytes == POINTER_BYTES:
        return f"{made}. The sizeof of a pointer is {POINTER_BYTES}, whatever it points to: {fix}.", False
    if size_bytes % element_bytes or address >= buffer.end + size_bytes // 2:
        return f"{made}. If that is a count of elements, {fix}.", False
    return f"{made}.", False
