"""PTX that another compiler made, or a person wrote, to a Program."""

from gpulab.frontends.ptx.front_end import PtxFrontEnd, known_counts
from gpulab.frontends.ptx.module import read_program

__all__ = ["PtxFrontEnd", "known_counts", "read_program"]
