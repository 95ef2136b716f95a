"""What a program has loaded onto the device: a module for each .cu file, and its kernels."""

import functools
import re
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from gpulab.devices import WARP_SIZE, Device, Occupancy, occupancy
from gpulab.execution import Choice
from gpulab.frontends.cuda.source import code_only
from gpulab.host.child import Child
from gpulab.host.runtime.api import Limit
from gpulab.host.runtime.memory import Buffer, Memory
from gpulab.host.source_file import SourceFile
from gpulab.launch import Variables, static_shared_bytes
from gpulab.ptx.program import Entry
from gpulab.timing.lowering import Machine, lower


class Module:
    """One .cu file on the device."""

    def __init__(self, unit: SourceFile, child: Child, memory: Memory, limits: dict[int, int], compiler: str) -> None:
        self.unit, self.child, self.memory, self.limits = unit, child, memory, limits
        self.program = unit.device_code(compiler=compiler)
        self._buffers: dict[str, Buffer] = {}

    @functools.cached_property
    def variables(self) -> Variables:
        """Made on first use, by when the program has chosen its heap's size."""
        variables = Variables(self.program, heap_bytes=self.limits.get(Limit.MallocHeapSize))
        for each in variables.load(self.program):  # a kernel may hand the host a pointer to one
            if each.space == "global" and each.base not in self.memory.live:
                data = np.asarray(each.data)
                self.memory.add(Buffer("device", each.base, len(data), data, variable=each.name))
        return variables

    def buffer(self, symbol: str, host_address: int) -> Buffer:
        """A variable's bytes, at an address that the runtime's calls know."""
        if symbol not in self._buffers:
            allocation, memory = self.variables.allocation(symbol), self.memory
            data = np.asarray(allocation.data)
            if self.is_managed(symbol):
                buffer = Buffer("managed", host_address, len(data), data, variable=allocation.name, mirrored=True)
                self.child.write(host_address, data)
            else:
                buffer = Buffer(
                    "device", memory.new_device_address(len(data)), len(data), data, variable=allocation.name
                )
            self._buffers[symbol] = memory.add(buffer)
        return self._buffers[symbol]

    def is_managed(self, symbol: str) -> bool:
        """clang has no __managed__ for CUDA, so the device code does not tell."""
        name = self.program.variables[symbol].name.split("::")[-1]
        return any(re.search(rf"\b{re.escape(name)}\s*[\[=,;{{]", each) for each in self._managed_declarations)

    @functools.cached_property
    def _managed_declarations(self) -> list[str]:
        texts = (code_only(text) for text in self.unit.texts if "__managed__" in text)
        return [found for text in texts for found in re.findall(r"\b__managed__\b[^;]*;", text)]

    def reset(self) -> None:
        if "variables" in vars(self):
            fresh = Variables(self.program)
            for name in fresh:
                self.variables[name][...] = fresh[name]
            for buffer in self._buffers.values():
                self.memory.write(buffer.base, buffer.data)


@dataclass(eq=False)
class RegisteredKernel:
    """A kernel, and what the program has set for it."""

    module: Module
    entry: Entry
    device: Device
    max_dynamic_shared_bytes: int
    carveout_percent: int = -1
    choice: Choice = field(default_factory=Choice)
    estimated_sizes: set[Hashable] = field(default_factory=set)  # the sizes of launch whose cost has been estimated

    @functools.cached_property
    def static_shared_bytes(self) -> int:
        return static_shared_bytes(self.module.program, self.entry)

    def machine(self) -> Machine:
        return lower(self.module.program, self.entry, self.device, self.module.unit.flags.max_registers, None)

    def occupancy(self, block_size: int, dynamic_bytes: int) -> Occupancy:
        registers = self.machine().registers
        return occupancy(self.device, block_size, registers, self.static_shared_bytes + dynamic_bytes)

    def blocks_per_sm(self, block_size: int, dynamic_bytes: int) -> int:
        allowed = 0 <= dynamic_bytes <= self.max_dynamic_shared_bytes and block_size <= (
            self.entry.max_threads or 2**31
        )
        return self.occupancy(block_size, dynamic_bytes).blocks_per_sm if allowed else 0

    def block_sizes(self) -> range:
        """Whole numbers of warps, largest first."""
        largest = min(self.device.max_threads_per_block, self.entry.max_threads or 2**31)
        return range(largest, 0, -WARP_SIZE)
