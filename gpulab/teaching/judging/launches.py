"""The launches of an exercise: as its author describes them, and with a kernel and arguments filled in."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

import gpulab
from gpulab.errors import LessonError
from gpulab.teaching.judging.functions import Values, call_with

Shape = int | Sequence[int]


@dataclass(frozen=True)
class Call:
    """One launch of several. `args` are names of inputs or settings, or numbers."""

    kernel: str
    args: Sequence[str | float]
    _: KW_ONLY
    grid: Shape | Callable[..., Shape] = 1
    block: Shape | Callable[..., Shape] = 32
    shared_bytes: int | Callable[..., int] = 0


class PlannedLaunch(NamedTuple):
    kernel: "gpulab.Kernel"
    options: dict[str, Any]  # for any method of the kernel: grid, block, shared_bytes and args

    def run(self) -> None:
        self.kernel.run(**self.options)


def launch_options(call: Call, arguments: Values, settings: Values) -> dict[str, Any]:
    known = {**settings, **arguments}
    for name in call.args:
        if isinstance(name, str) and name not in known:
            raise LessonError(f"The call of {call.kernel} passes {name!r}. It may pass {list(known)}, or a number.")
    options = {"args": [known[name] if isinstance(name, str) else name for name in call.args]}
    for part in ("block", "grid", "shared_bytes"):  # in this order, so that a grid can depend on the block
        value = settings.get(part, getattr(call, part))
        options[part] = known[part] = call_with(value, known) if callable(value) else value
    return options


def afresh(kernel: "gpulab.Kernel") -> "gpulab.Kernel":
    """The kernel with its __device__ variables as they start, so that no case sees what another left."""
    if not kernel.variables:
        return kernel
    return gpulab.Kernel(
        kernel.source, kernel.name, kernel.defines, kernel.max_registers, include_dirs=kernel._include_dirs
    )


def copied(arguments: Values) -> dict[str, Any]:
    return {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in arguments.items()}


def arrays_in(arguments: Values) -> dict[str, "np.ndarray | gpulab.LazyArray"]:
    return {name: value for name, value in arguments.items() if isinstance(value, np.ndarray | gpulab.LazyArray)}


def is_lazy(arguments: Values) -> bool:
    return any(isinstance(value, gpulab.LazyArray) for value in arguments.values())
