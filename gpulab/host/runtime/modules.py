"""A program's kernels and variables. Before main() runs, each .cu file registers them by their host addresses."""

import functools
import re
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from gpulab.devices import WARP_SIZE, Occupancy, occupancy
from gpulab.frontends.cuda.source import code_only
from gpulab.host.build import Unit
from gpulab.host.runtime.api import Code, Failure, FunctionAttribute, Limit, c_struct, handles
from gpulab.host.runtime.context import Context
from gpulab.host.runtime.device import DEFAULT_SHARED_BYTES
from gpulab.host.runtime.memory import Block
from gpulab.host.runtime.symbols import device_symbol
from gpulab.launch import Variables, static_shared_bytes
from gpulab.ptx.program import Entry
from gpulab.timing.lowering import Machine, lower
from gpulab.timing.profile import Profile


class Module:
    """One .cu file on the device."""

    def __init__(self, context: Context, unit: Unit) -> None:
        self.context = context
        self.unit = unit
        self.program = unit.device_code()
        self._blocks: dict[str, Block] = {}

    @functools.cached_property
    def variables(self) -> Variables:
        """Made on first use, by when the program has chosen its heap's size."""
        variables = Variables(self.program, heap_bytes=self.context.limits.get(Limit.MallocHeapSize))
        for each in variables.load(self.program):  # a kernel may hand the host a pointer to one
            if each.space == "global" and each.base not in self.context.memory.live:
                data = np.asarray(each.data)
                self.context.memory.add(Block("device", each.base, len(data), data, variable=each.name))
        return variables

    def block(self, symbol: str, host_address: int) -> Block:
        """A variable's bytes, at an address that the runtime's calls know."""
        if symbol not in self._blocks:
            allocation, memory = self.variables.allocation(symbol), self.context.memory
            data = np.asarray(allocation.data)
            if self.is_managed(symbol):
                block = Block("managed", host_address, len(data), data, variable=allocation.name, mirrored=True)
                self.context.child.write(host_address, data)
            else:
                block = Block("device", memory.new_device_address(len(data)), len(data), data, variable=allocation.name)
            self._blocks[symbol] = memory.add(block)
        return self._blocks[symbol]

    def is_managed(self, symbol: str) -> bool:
        """clang has no __managed__ for CUDA, so the device code does not tell."""
        name = self.program.variables[symbol].name.split("::")[-1]
        return any(re.search(rf"\b{re.escape(name)}\s*[\[=,;{{]", each) for each in self._managed_declarations)

    @functools.cached_property
    def _managed_declarations(self) -> list[str]:
        return re.findall(r"\b__managed__\b[^;]*;", code_only(self.unit.source))

    def reset(self) -> None:
        if "variables" in vars(self):
            fresh = Variables(self.program)
            for name in fresh:
                self.variables[name][...] = fresh[name]
            for block in self._blocks.values():
                self.context.memory.write(block.base, block.data)


@dataclass(eq=False)
class Function:
    """A kernel, and what the program has set for it."""

    module: Module
    entry: Entry
    max_dynamic_shared_bytes: int
    carveout_percent: int = -1
    priced: set[Hashable] = field(default_factory=set)  # the sizes of launch whose cost has been estimated
    profiles: dict[Hashable, Profile] = field(default_factory=dict)  # the latest of each request

    @functools.cached_property
    def static_shared_bytes(self) -> int:
        return static_shared_bytes(self.module.program, self.entry)

    def machine(self, context: Context) -> Machine:
        return lower(self.module.program, self.entry, context.device, self.module.unit.flags.max_registers, None)

    def occupancy(self, context: Context, block_size: int, dynamic_bytes: int) -> Occupancy:
        registers = self.machine(context).registers
        return occupancy(context.device, block_size, registers, self.static_shared_bytes + dynamic_bytes)

    def blocks_per_sm(self, context: Context, block_size: int, dynamic_bytes: int) -> int:
        allowed = 0 <= dynamic_bytes <= self.max_dynamic_shared_bytes and block_size <= (
            self.entry.max_threads or 2**31
        )
        return self.occupancy(context, block_size, dynamic_bytes).blocks_per_sm if allowed else 0

    def block_sizes(self, context: Context) -> range:
        """Whole numbers of warps, largest first."""
        largest = min(context.device.max_threads_per_block, self.entry.max_threads or 2**31)
        return range(largest, 0, -WARP_SIZE)


def _module_and_symbol(
    context: Context, key: int, key_length: int, symbol: int, symbol_length: int
) -> tuple[Module, str]:
    key_text = context.memory.read(key, key_length).tobytes().decode()
    if key_text not in context.modules:
        context.modules[key_text] = Module(
            context, next(unit for unit in context.executable.units if unit.key == key_text)
        )
    return context.modules[key_text], context.memory.read(symbol, symbol_length).tobytes().decode()


@handles("__cudaRegisterFunction")
def register_function(context: Context, address: int, *names: int) -> None:
    module, symbol = _module_and_symbol(context, *names)
    entries = {each.function.symbol: each for each in module.program.kernels}
    if (matched := device_symbol(symbol, entries)) is None:
        context.unmatched[address] = symbol
    else:
        entry = entries[matched]
        room_bytes = min(DEFAULT_SHARED_BYTES, context.device.max_shared_bytes_per_block)
        function = Function(module, entry, max(0, room_bytes - static_shared_bytes(module.program, entry)))
        context.functions.setdefault(address, function)


@handles("__cudaRegisterVar")
def register_variable(context: Context, address: int, *names: int) -> None:
    module, symbol = _module_and_symbol(context, *names)
    if matched := device_symbol(symbol, module.program.variables):
        context.symbols[address] = functools.partial(module.block, matched, address)
        if module.is_managed(matched):
            context.symbols[address]()


def function_at(context: Context, address: int) -> Function:
    if address not in context.functions and address in context.unmatched:
        reason = (
            f"got the kernel {context.unmatched[address]}, which the host code has and the device code lacks, so it "
            "cannot run. Its name and parameter types must be the same for both: look for an #if around them, as on "
            "__CUDA_ARCH__, or for a parameter whose type is the operating system's own, and use a plain type."
        )
        raise Failure(Code.InvalidDeviceFunction, reason)
    if address not in context.functions:
        raise Failure(Code.InvalidDeviceFunction, "got something that is not a __global__ function of this program.")
    return context.functions[address]


@handles("cudaFuncSetAttribute")
def set_attribute(context: Context, kernel: int, attribute: int, value: int) -> None:
    function = function_at(context, kernel)
    most_bytes = context.device.max_shared_bytes_per_block - function.static_shared_bytes
    if attribute == FunctionAttribute.PreferredSharedMemoryCarveout and -1 <= value <= 100:
        function.carveout_percent = value
    elif attribute != FunctionAttribute.MaxDynamicSharedMemorySize:
        raise Failure(Code.InvalidValue, f"cannot set attribute {attribute} to {value}.")
    elif 0 <= value <= most_bytes:
        function.max_dynamic_shared_bytes = value
    else:
        reason = (
            f"asks for {value:,} bytes of dynamic shared memory. The {context.device.name} has {most_bytes:,} for it."
        )
        raise Failure(Code.InvalidValue, reason)


@handles("cudaFuncGetAttributes")
def get_attributes(context: Context, out: int, kernel: int) -> None:
    function = function_at(context, kernel)
    machine, variables = function.machine(context), function.module.program.variables.values()
    version = int(context.device.compute_capability.replace(".", ""))
    fitting = (size for size in function.block_sizes(context) if function.blocks_per_sm(context, size, 0))
    attributes = {
        "sharedSizeBytes": function.static_shared_bytes,
        "constSizeBytes": sum(variable.size_bytes for variable in variables if variable.space == "const"),
        "localSizeBytes": 4 * (machine.spill_words + machine.stack_words),
        "maxThreadsPerBlock": next(fitting, 0),
        "numRegs": machine.registers,
        "ptxVersion": version,
        "binaryVersion": version,
        "maxDynamicSharedSizeBytes": function.max_dynamic_shared_bytes,
        "preferredShmemCarveout": function.carveout_percent,
    }
    context.put(out, c_struct("cudaFuncAttributes", attributes))


@handles("cudaOccupancyMaxActiveBlocksPerMultiprocessor")
def active_blocks(context: Context, out: int, kernel: int, block_size: int, dynamic_bytes: int) -> None:
    if block_size < 1:
        raise Failure(Code.InvalidValue, f"got a block of {block_size} threads.")
    context.put(out, function_at(context, kernel).blocks_per_sm(context, block_size, dynamic_bytes), np.int32)


@handles("cudaOccupancyMaxPotentialBlockSize")
def best_block_size(
    context: Context, grid_out: int, block_out: int, kernel: int, dynamic_bytes: int, limit: int
) -> None:
    """The largest block that keeps the most threads on an SM, and the smallest grid of them that fills the GPU."""
    function = function_at(context, kernel)
    sizes = (min(size, limit) if limit > 0 else size for size in function.block_sizes(context))
    blocks = {size: function.blocks_per_sm(context, size, dynamic_bytes) for size in sizes}
    best = max(blocks, key=lambda size: size * blocks[size])
    context.put(grid_out, blocks[best] * context.device.sm_count, np.int32)
    context.put(block_out, best if blocks[best] else 0, np.int32)
