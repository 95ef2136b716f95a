"""Relocatable device code (-rdc): the IR of several files becomes one module before it is optimised."""

import re
from collections.abc import Sequence

from gpulab.toolchain import clang

# What the host code can name: a kernel, or a __device__ or __constant__ variable.
NAMED_BY_HOST = re.compile(
    r"^(?:define [^@\n]*ptx_kernel [^@\n]*@([\w$]+)\(|@([\w$]+) = [^\n]*addrspace\([14]\) externally_initialized)", re.M
)


def private_symbol(symbol: str, place: int) -> str:
    """What a static kernel or variable is called after linking, if its file is at this place in the list."""
    return f"{symbol}_{place}"


def link(modules: Sequence[str], deadline: clang.Deadline) -> str:
    return clang.link_ir([_with_unique_names(ir, place) for place, ir in enumerate(modules)], deadline)


def _with_unique_names(ir: str, place: int) -> str:
    """Two files may each have a static kernel of one name. The linker would rename one, or drop it as unused."""
    for symbol in ("".join(groups) for groups in NAMED_BY_HOST.findall(ir)):
        if clang.PRIVATE_SYMBOL.search(symbol):
            name = f"@{private_symbol(symbol, place)}"
            ir = re.sub(rf"@{re.escape(symbol)}(?![\w$.])", name, ir).replace(f"{name} = internal ", f"{name} = ")
            ir = ir.replace(f"define internal ptx_kernel void {name}(", f"define ptx_kernel void {name}(")
            ir = ir.replace(f"\n${symbol} = comdat", f"\n${name[1:]} = comdat")
    return ir
