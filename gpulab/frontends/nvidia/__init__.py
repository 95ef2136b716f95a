"""CUDA source to a Program with NVIDIA's own compiler, from the extra `nvidia`. It needs no GPU and no driver.

clang still reads the source first: it gives the declarations, the messages and the build for checking. NVRTC then gives
the PTX that runs and is timed, and the ptxas inside it the counts of registers and spills.

nvrtc          finds the library and runs it, by way of nvrtc_process
device_source  cuts a source down to the device code, which is all that NVRTC takes
build          joins NVRTC's PTX to clang's declarations
"""

from gpulab.frontends.nvidia.build import compile_with_nvidia
from gpulab.frontends.nvidia.front_end import NvidiaFrontEnd, choose_compiler

__all__ = ["NvidiaFrontEnd", "choose_compiler", "compile_with_nvidia"]
