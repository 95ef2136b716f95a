"""CUDA source to a Program, with the bundled clang and gpulab's own CUDA headers."""

from gpulab.frontends.cuda.compile import compile_source
from gpulab.frontends.cuda.front_end import CudaFrontEnd
from gpulab.frontends.cuda.lookup import find_kernel
from gpulab.frontends.cuda.source import read_source

__all__ = ["CudaFrontEnd", "compile_source", "find_kernel", "read_source"]
