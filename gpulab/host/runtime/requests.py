"""A launch as the program asked for it, and the checks with which a GPU's driver may refuse it."""

import math
from dataclasses import dataclass

import numpy as np

from gpulab.devices.residency import register_room
from gpulab.errors import LaunchError
from gpulab.frontends.cuda import find_kernel
from gpulab.host.results import launch_text
from gpulab.host.runtime.api import CallFailed, Code
from gpulab.host.runtime.context import Context
from gpulab.host.runtime.loaded import RegisteredKernel
from gpulab.host.runtime.memory import HOST_ADDRESSES
from gpulab.launch import Allocation, Launch, RawArguments, make_launch
from gpulab.launch.cooperative import require_room
from gpulab.ptx.features import require_features

Dimensions = tuple[int, int, int]


@dataclass(frozen=True)
class LaunchRequest:
    """Equal requests are the same launch, though memory may have changed between them."""

    function: RegisteredKernel
    grid: Dimensions
    block: Dimensions
    shared_bytes: int
    parameters: tuple[bytes, ...]
    is_cooperative: bool = False

    @property
    def text(self) -> str:
        return launch_text(self.function.entry.name, self.grid, self.block)

    @property
    def pointers(self) -> dict[str, int]:
        """The values of the parameters that are pointers, by name."""
        pairs = zip(self.function.entry.parameters, self.parameters, strict=True)
        return {parameter.name: int.from_bytes(data, "little") for parameter, data in pairs if parameter.pointer}

    def launch(self, context: Context, *, for_checking: bool = False) -> Launch:
        module = self.function.module
        program = module.unit.device_code(for_checking=True) if for_checking else module.program
        entry, variables = find_kernel(program, self.function.entry.function.symbol), module.variables
        arguments = RawArguments(self.parameters, self._allocations(context))
        return make_launch(
            program,
            entry,
            self.grid,
            self.block,
            arguments,
            self.shared_bytes,
            device=context.device,
            variables=variables,
            is_cooperative=self.is_cooperative,
        )

    def _allocations(self, context: Context) -> list[Allocation]:
        """All that is allocated, since any of it may be reached. What a parameter points to takes that name."""
        buffers = [buffer for buffer in context.memory.live.values() if buffer.base in HOST_ADDRESSES]
        pointed_at = {context.memory.find(pointer): (name, pointer) for name, pointer in self.pointers.items()}
        dtypes = {parameter.name: parameter.dtype for parameter in self.function.entry.parameters}
        for buffer in buffers:
            name, pointer = pointed_at.get(buffer, (buffer.variable or f"({buffer.kind} memory)", buffer.base))
            _name(buffer.allocation, name, pointer, dtypes.get(name))
        return [buffer.allocation for buffer in buffers]


def _name(allocation: Allocation, name: str, pointer: int, dtype: np.dtype | None) -> None:
    """So that messages can say x[1000], or (x - 256)[1000] if x points 256 elements into the allocation."""
    element_bytes = dtype.itemsize if dtype is not None and dtype.itemsize else 1
    skipped = (pointer - allocation.base) // element_bytes
    allocation.name, allocation.dtype = f"({name} - {skipped})" if skipped else name, dtype
    allocation.shape = (allocation.size_bytes // element_bytes,)


def accept(context: Context, request: LaunchRequest) -> Launch:
    """The launch, or a CallFailed if a GPU would refuse it."""
    try:
        launch = request.launch(context)
    except LaunchError as error:
        raise _refusal(request, in_cuda_terms(str(error))) from None
    if request.shared_bytes > request.function.max_dynamic_shared_bytes:
        reason = (
            f"It asks for {request.shared_bytes:,} bytes of dynamic shared memory, and the kernel may have "
            f"{request.function.max_dynamic_shared_bytes:,}. Ask for more first: cudaFuncSetAttribute("
            f"{launch.entry.name}, cudaFuncAttributeMaxDynamicSharedMemorySize, {request.shared_bytes})."
        )
        raise _refusal(request, reason)
    require_features(launch.program, launch.entry, context.device)
    _check_registers(context, request)
    if request.is_cooperative:
        blocks_per_sm = request.function.blocks_per_sm(launch.block_threads, request.shared_bytes)
        try:
            require_room(launch.block_count, blocks_per_sm, context.device)
        except LaunchError as error:
            reason = f"{error} cudaOccupancyMaxActiveBlocksPerMultiprocessor gives the number for one SM."
            raise _refusal(request, reason, Code.CooperativeLaunchTooLarge) from None
    return launch


def _check_registers(context: Context, request: LaunchRequest) -> None:
    """Only a warning: the count is an estimate, and can be far above what NVIDIA's assembler needs."""
    room = register_room(context.device, math.prod(request.block))
    if room < context.device.max_registers_per_thread and (needed := request.function.machine().registers) > room:
        message = (
            f"A GPU may refuse {request.text}, with cudaErrorLaunchOutOfResources: a thread needs an estimated "
            f"{needed} registers, and in a block this large it can have {room}. Use a smaller block, or "
            f"-maxrregcount={room}."
        )
        context.report("registers", "warning", message)


def _refusal(request: LaunchRequest, reason: str, code: int = Code.InvalidValue) -> CallFailed:
    return CallFailed(code, f"was refused, so the kernel did not run. {reason}", subject=request.text)


def in_cuda_terms(message: str) -> str:
    """The engine's messages name the arguments of Kernel.run."""
    message = message.replace("(n + block - 1) // block", "(n + block - 1) / block")
    return message.replace("shared_bytes", "the third value in <<<...>>>")
