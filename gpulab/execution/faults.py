"""Something that went wrong in a running kernel, and the words for it."""

from collections.abc import Callable
from dataclasses import dataclass

from gpulab.errors import KernelError
from gpulab.launch.address_space import Allocation


@dataclass(frozen=True)
class Fault:
    kind: str  # out_of_bounds, misaligned, divergent_barrier, endless_loop, assert, trap or stack_overflow
    lines: tuple[int, ...]
    what: str
    fix: str
    space: str | None = None
    address: int | None = None  # of the bad accesses, the farthest from its region
    allocation: Allocation | None = None  # the nearest, unless the address is wild
    variable: str = ""

    @property
    def message(self) -> str:
        return f"{self.what} {self.fix}"

    def error(self) -> KernelError:
        error = KernelError(self.message)
        error.fault = self
        return error


FaultHandler = Callable[[Fault], None]  # if it returns, the faulting lanes read zero or store nothing, and go on


def raise_fault(fault: Fault) -> None:
    raise fault.error()


def coordinates(linear: int, sizes: tuple[int, int, int]) -> str:
    """A thread's or block's index, with as many axes as the launch uses."""
    x, y, z = linear % sizes[0], linear // sizes[0] % sizes[1], linear // (sizes[0] * sizes[1])
    return f"({x}, {y}, {z})" if sizes[2] > 1 else f"({x}, {y})" if sizes[1] > 1 else str(x)


def and_others(count: int, is_all: bool) -> str:
    """The tail of a sentence about the first of `count` threads. Unless that `is_all`, later batches may add more."""
    if count <= 1:
        return ""
    others = "does one other thread" if count == 2 else f"do {count - 1:,} other threads"
    return f" So {others}{'' if is_all else ', at least'}."
