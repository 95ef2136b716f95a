"""From source to a Program, with one folder for each language. Each gives `Kernel` a FrontEnd.

A language whose own compiler writes PTX builds on `ptx/`: `read_program` reads that PTX, and an entry's `assembler`
supplies the real counts of registers and spills.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from gpulab.ptx.program import Entry, Program

COMPILERS = ("clang", "nvidia")  # of CUDA. The first is the default

Arguments = Sequence[object]  # arrays, numbers, and tuples or dicts for structs
Defines = Mapping[str, object]  # what is fixed when the kernel is compiled


class Build(NamedTuple):
    program: Program
    entry: Entry  # its `source` is the text that the instructions' lines refer to


class FrontEnd(Protocol):
    """One kernel in its own language. Builds get the arguments, since a language may take its types from them."""

    name: str  # the shortest that tells it from the source's other kernels
    source: str
    defines: Defines
    include_dirs: Sequence[Path]  # where the source finds its other files

    def fast_build(self, args: Arguments = ()) -> Build:
        """The optimised code that a GPU would run."""

    def checking_build(self, args: Arguments) -> Build:
        """Code from which the optimiser has removed no access and no barrier, and which names its variables."""

    def bind(self, args: Arguments) -> Arguments:
        """From the user's arguments, a value for each of the entry's parameters."""

    def variant(self, source: str, name: str | None, defines: Defines) -> "FrontEnd":
        """A kernel that is compiled as this one is, from other source or defines."""
