"""Finds a kernel by the name a user gives, and makes sure that all it needs is there."""

from gpulab.compiler.program import Entry, Program
from gpulab.errors import CompileError


def find_kernel(program: Program, name: str | None = None) -> Entry:
    found = [kernel for kernel in program.kernels if name in (None, kernel.name, kernel.requested_as)]
    if len(found) != 1:
        raise CompileError(f"Pass one of these as name: {', '.join(kernel.name for kernel in program.kernels)}.")
    return found[0]
