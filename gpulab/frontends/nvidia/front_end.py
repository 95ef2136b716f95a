"""A CUDA kernel that NVIDIA's compiler builds, as `Kernel` sees it."""

from collections.abc import Sequence
from pathlib import Path

from gpulab.errors import CompileError
from gpulab.frontends import COMPILERS, Build, Defines
from gpulab.frontends.cuda import CudaFrontEnd, find_kernel
from gpulab.frontends.cuda.compile import make_request
from gpulab.frontends.nvidia import nvrtc
from gpulab.frontends.nvidia.build import compile_with_nvidia


class NvidiaFrontEnd(CudaFrontEnd):
    """Only the fast build differs. NVRTC has no way to keep the accesses that `check` looks for."""

    def __init__(
        self, source: str, name: str | None, defines: Defines | None, include_dirs: Sequence[Path], filename: str
    ) -> None:
        super().__init__(source, name, defines, include_dirs, filename)
        program = compile_with_nvidia(make_request(self.source, name, self.defines, include_dirs, filename))
        self._fast = Build(program, find_kernel(program, self._fast.entry.function.symbol))

    def variant(self, source: str, name: str | None, defines: Defines) -> "NvidiaFrontEnd":
        return NvidiaFrontEnd(source, name, defines, self.include_dirs, self._filename)


def choose_compiler(name: object) -> str:
    """One of COMPILERS, if it is installed."""
    chosen = name.strip().lower() if isinstance(name, str) else name
    if chosen not in COMPILERS:
        raise CompileError(f'The compiler must be "clang", which is gpulab\'s own, or "nvidia", not {name!r}.')
    if chosen == "nvidia":
        nvrtc.installation()
    return str(chosen)
