"""The host's side of CUDA: the link to the GPU, streams, and whole programs with a main().

link.py and streams.py model time. programs.py builds a program (build.py), starts it (child.py, stub.cpp)
and answers its CUDA calls (runtime/). toolkit/ lets a lab's own Makefile build it. The names below load on first use,
so that the link model imports quickly.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpulab.host.programs import ProgramRun, has_main, run_program, run_source, warm

__all__ = ["ProgramRun", "has_main", "run_program", "run_source", "warm"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("gpulab.host.programs"), name)
