"""What a kernel is launched with: its grid, its arguments, and the memory and variables that it can reach."""

from gpulab.launch.address_space import Allocation, GlobalMemory
from gpulab.launch.arguments import RawArguments
from gpulab.launch.configuration import Launch, make_launch
from gpulab.launch.layout import static_shared_bytes
from gpulab.launch.lazy_array import LazyArray
from gpulab.launch.variables import Variables

__all__ = [
    "Allocation",
    "GlobalMemory",
    "Launch",
    "LazyArray",
    "RawArguments",
    "Variables",
    "make_launch",
    "static_shared_bytes",
]
