"""Triton. Its own compiler makes the PTX and counts the registers, with no GPU and no driver.

internals   every private name of Triton's that gpulab touches, and the versions that have them
build       from a call of a kernel to a Build, and a value for each of its parameters
cubin       the registers and spills in Triton's machine code
front_end   a jitted function, as `Kernel` sees it
"""

# First of all: during an emulation this imports the adapter, which needs the modules of this package whole.
import triton  # noqa: F401
