"""A program's kernels and variables. Before main() runs, each .cu file registers them by their host addresses."""

import functools
import os
from collections.abc import Collection
from pathlib import Path

import numpy as np

from gpulab.errors import Error
from gpulab.host.runtime.api import CallFailed, Code, FunctionAttribute, c_struct, handles
from gpulab.host.runtime.context import Context
from gpulab.host.runtime.device import DEFAULT_SHARED_BYTES
from gpulab.host.runtime.loaded import Module, RegisteredKernel
from gpulab.host.runtime.symbols import device_symbol
from gpulab.host.source_file import saved_files, with_linked_device_code
from gpulab.launch import static_shared_bytes

END_OF_INPUT = "__gpulabEndOfInput"


def _text(context: Context, address: int, length: int) -> str:
    return os.fsdecode(context.memory.read(address, length).tobytes())


@handles(END_OF_INPUT, after_a_fault=True)
def note_end_of_input(context: Context) -> None:
    """The program has read past the end of stdin. Only whoever started it knows whether that is a mistake."""


@handles("__cudaRegisterFatBinary")
def register_file(context: Context, key_address: int, key_length: int, library: int, library_length: int) -> None:
    key, units = _text(context, key_address, key_length), context.executable.units
    if library_length and not any(unit.key == key for unit in units):
        units += with_linked_device_code(saved_files(Path(_text(context, library, library_length))))
    if (unit := next((unit for unit in units if unit.key == key), None)) is None:
        raise Error("One of the program's objects was made by NVIDIA's nvcc. Delete it, as with `make clean`.")
    sharing = (context.modules[each.key] for each in unit.linked if each.key in context.modules)
    context.modules[key] = next(sharing, None) or Module(
        unit, context.child, context.memory, context.limits, context.settings.compiler
    )


def _module_and_symbols(
    context: Context, key_address: int, key_length: int, symbol: int, symbol_length: int
) -> tuple[Module, list[str]]:
    """The last of the symbols is the host code's own."""
    key = _text(context, key_address, key_length)
    unit = next(unit for unit in context.executable.units if unit.key == key)
    return context.modules[key], unit.device_names(_text(context, symbol, symbol_length))


def _first_match(symbols: list[str], defined: Collection[str]) -> str | None:
    return next(filter(None, (device_symbol(symbol, defined) for symbol in symbols)), None)


@handles("__cudaRegisterFunction")
def register_function(context: Context, address: int, *names: int) -> None:
    module, symbols = _module_and_symbols(context, *names)
    entries = {each.function.symbol: each for each in module.program.kernels}
    if (matched := _first_match(symbols, entries)) is None:
        context.unmatched[address] = symbols[-1]
    else:
        entry = entries[matched]
        room_bytes = min(DEFAULT_SHARED_BYTES, context.device.max_shared_bytes_per_block)
        function = RegisteredKernel(
            module, entry, context.device, max(0, room_bytes - static_shared_bytes(module.program, entry))
        )
        context.functions.setdefault(address, function)


@handles("__cudaRegisterVar")
def register_variable(context: Context, address: int, *names: int) -> None:
    module, symbols = _module_and_symbols(context, *names)
    if matched := _first_match(symbols, module.program.variables):
        context.symbols[address] = functools.partial(module.buffer, matched, address)
        if module.is_managed(matched):
            context.symbols[address]()


def kernel_at(context: Context, address: int) -> RegisteredKernel:
    if address not in context.functions and address in context.unmatched:
        reason = (
            f"got the kernel {context.unmatched[address]}, which the host code has and the device code lacks, so it "
            "cannot run. Its name and parameter types must be the same for both: look for an #if around them, as on "
            "__CUDA_ARCH__, or for a parameter whose type is the operating system's own, and use a plain type."
        )
        raise CallFailed(Code.InvalidDeviceFunction, reason)
    if address not in context.functions:
        raise CallFailed(Code.InvalidDeviceFunction, "got something that is not a __global__ function of this program.")
    return context.functions[address]


@handles("cudaFuncSetAttribute")
def set_attribute(context: Context, kernel: int, attribute: int, value: int) -> None:
    function = kernel_at(context, kernel)
    most_bytes = context.device.max_shared_bytes_per_block - function.static_shared_bytes
    if attribute == FunctionAttribute.PreferredSharedMemoryCarveout and -1 <= value <= 100:
        function.carveout_percent = value
    elif attribute != FunctionAttribute.MaxDynamicSharedMemorySize:
        raise CallFailed(Code.InvalidValue, f"cannot set attribute {attribute} to {value}.")
    elif 0 <= value <= most_bytes:
        function.max_dynamic_shared_bytes = value
    else:
        reason = (
            f"asks for {value:,} bytes of dynamic shared memory. The {context.device.name} has {most_bytes:,} for it."
        )
        raise CallFailed(Code.InvalidValue, reason)


@handles("cudaFuncGetAttributes")
def get_attributes(context: Context, out: int, kernel: int) -> None:
    function = kernel_at(context, kernel)
    machine, variables = function.machine(), function.module.program.variables.values()
    version = int(context.device.compute_capability.replace(".", ""))
    fitting = (size for size in function.block_sizes() if function.blocks_per_sm(size, 0))
    attributes = {
        "sharedSizeBytes": function.static_shared_bytes,
        "constSizeBytes": sum(variable.size_bytes for variable in variables if variable.space == "const"),
        "localSizeBytes": 4 * (machine.spill_words + machine.stack_words),
        "maxThreadsPerBlock": next(fitting, 0),
        "numRegs": machine.registers,
        "ptxVersion": function.module.unit.flags.architecture,  # CUB sizes its launches by it
        "binaryVersion": version,
        "maxDynamicSharedSizeBytes": function.max_dynamic_shared_bytes,
        "preferredShmemCarveout": function.carveout_percent,
    }
    context.store_result(out, c_struct("cudaFuncAttributes", attributes))


@handles("cudaOccupancyMaxActiveBlocksPerMultiprocessor")
def active_blocks(context: Context, out: int, kernel: int, block_size: int, dynamic_bytes: int) -> None:
    if block_size < 1:
        raise CallFailed(Code.InvalidValue, f"got a block of {block_size} threads.")
    context.store_result(out, kernel_at(context, kernel).blocks_per_sm(block_size, dynamic_bytes), np.int32)


@handles("cudaOccupancyMaxPotentialBlockSize")
def best_block_size(
    context: Context, grid_out: int, block_out: int, kernel: int, dynamic_bytes: int, limit: int
) -> None:
    """The largest block that keeps the most threads on an SM, and the smallest grid of them that fills the GPU."""
    function = kernel_at(context, kernel)
    sizes = (min(size, limit) if limit > 0 else size for size in function.block_sizes())
    blocks = {size: function.blocks_per_sm(size, dynamic_bytes) for size in sizes}
    best = max(blocks, key=lambda size: size * blocks[size])
    context.store_result(grid_out, blocks[best] * context.device.sm_count, np.int32)
    context.store_result(block_out, best if blocks[best] else 0, np.int32)
