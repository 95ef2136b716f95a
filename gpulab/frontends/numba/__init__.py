"""Numba's @cuda.jit kernels. Numba makes LLVM IR, and the bundled clang makes PTX of it, in place of NVIDIA's NVVM.

internals    all that touches Numba's private names: compiling to IR, with notes on what each part came from
notes        those notes: lines, variables, arrays and indices
linking      Numba's modules as one text, for the fast build or for the checking build
intrinsics   the atomics, shuffles and votes that NVVM would supply
libdevice    the maths functions that it would supply
parameters   a Python argument as the several parameters that Numba makes of it
axes         finds arrays that neighbouring threads walk along the wrong axis
front_end    joins these for `Kernel`

Importing this package imports nothing of Numba's.
"""
