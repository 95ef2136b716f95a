"""numba.cuda without a driver. Its host functions are replaced by name, and launches go to the current emulation."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NoReturn
from unittest.mock import patch

from numba import cuda

from gpulab.emulation.numba import arrays, devices, launches, streams
from gpulab.errors import Unsupported
from gpulab.frontends.numba import internals

REFUSED_FUNCTIONS = """external_stream from_cuda_array_interface open_ipc_array set_memory_manager compile compile_ptx
    compile_for_current_device compile_ptx_for_current_device""".split()
REFUSED_METHODS = """get_regs_per_thread get_shared_mem_per_block get_local_mem_per_thread get_const_mem_size
    get_max_threads_per_block inspect_asm inspect_llvm inspect_sass inspect_sass_cfg inspect_types""".split()


def install(patches: ExitStack) -> None:
    internals.require_support()
    functions: dict[str, Any] = {name: _refusal(f"cuda.{name}") for name in REFUSED_FUNCTIONS}
    functions |= {name: getattr(module, name) for module in (arrays, devices, streams) for name in module.__all__}
    methods = {name: _refusal(name, ": a gpulab.Kernel has `ptx` and `profile`") for name in REFUSED_METHODS}
    patches.enter_context(patch.multiple(cuda, **functions))
    patches.enter_context(internals.launching_with(launches.configure, forall=launches.forall, **methods))
    patches.enter_context(internals.device_array_class(arrays.DeviceArray))


def _refusal(name: str, instead: str = "") -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise Unsupported(f"gpulab does not emulate Numba's {name}{instead}.")

    return refuse
