"""Source to program: drives clang, holds gpulab's CUDA headers, reads PTX and builds the control-flow graph."""

from gpulab.compiler.compile import compile_source
from gpulab.compiler.lookup import find_kernel
from gpulab.compiler.source import read_source

__all__ = ["compile_source", "find_kernel", "read_source"]
