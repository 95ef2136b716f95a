"""A launch: a kernel, its grid and its arguments, checked as the GPU's driver would check them."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpulab.devices import WARP_SIZE, Device, occupancy
from gpulab.errors import LaunchError
from gpulab.launch.address_space import AddressSpace, Allocation, GlobalMemory, parameter_address
from gpulab.launch.arguments import RawArguments, bind
from gpulab.launch.clock import Clock
from gpulab.launch.cooperative import require_room, syncs_grid
from gpulab.launch.layout import static_shared_bytes
from gpulab.launch.variables import Variables
from gpulab.ptx.program import Entry, Program

Dimensions = tuple[int, int, int]

LARGEST = {"grid": (2**31 - 1, 65535, 65535), "block": (1024, 1024, 64)}
MAX_STATIC_SHARED_BYTES = 48 * 1024
MAX_CONSTANT_BYTES = 64 * 1024


@dataclass(frozen=True, eq=False)
class Launch:
    program: Program
    entry: Entry
    grid: Dimensions
    block: Dimensions
    dynamic_shared_bytes: int
    shared_bytes: int  # per block, static and dynamic
    parameters: tuple[bytes, ...]
    memory: GlobalMemory
    variables: Variables
    clock: Clock
    is_cooperative: bool = True  # it may call grid.sync(), which a program's <<<...>>> may not

    @property
    def block_count(self) -> int:
        return math.prod(self.grid)

    @property
    def block_threads(self) -> int:
        return math.prod(self.block)

    @property
    def block_warps(self) -> int:
        return -(-self.block_threads // WARP_SIZE)


def make_launch(
    program: Program,
    entry: Entry,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    args: Sequence[object] | RawArguments,
    shared_bytes: int = 0,
    *,
    device: Device,
    variables: Variables | None = None,
    is_cooperative: bool | None = None,
) -> Launch:
    """The launch, or a LaunchError if the device would refuse it or the arguments do not fit.

    Unless `is_cooperative` says, it is cooperative if the kernel calls grid.sync(). Then the grid must fit on the
    device, as far as that is sure without the number of registers, which is an estimate.
    """
    grid, block = _dimensions("grid", grid), _dimensions("block", block)
    _check_threads(entry, block, device)
    total_shared_bytes = _shared_bytes(static_shared_bytes(program, entry), shared_bytes, device)
    if is_cooperative is None and syncs_grid(program, entry):
        require_room(math.prod(grid), occupancy(device, block, 0, total_shared_bytes).blocks_per_sm, device)
    raw = args if isinstance(args, RawArguments) else bind(entry, args)
    variables = Variables(program) if variables is None else variables
    allocations = [*raw.allocations, *variables.load(program)]
    _check_memory(allocations, device)
    allocations += [
        Allocation(parameter.name, parameter_address(number), np.frombuffer(data, np.uint8), "param")
        for number, (parameter, data) in enumerate(zip(entry.parameters, raw.parameters, strict=True))
        if not parameter.pointer and (parameter.dtype is None or parameter.dtype.kind == "V" or len(data) == 2)
    ]
    memory = AddressSpace(dict.fromkeys(allocations))
    parameters, clock = tuple(raw.parameters), Clock(device.clock_mhz)
    sizes = grid, block, int(shared_bytes), total_shared_bytes
    return Launch(program, entry, *sizes, parameters, memory, variables, clock, is_cooperative is not False)


def is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _dimensions(what: str, given: object) -> Dimensions:
    sizes = given.tolist() if isinstance(given, np.ndarray) else given
    sizes = tuple(sizes) if isinstance(sizes, (tuple, list)) else (sizes,)
    if not 1 <= len(sizes) <= 3 or not all(map(is_whole, sizes)):
        fractional = any(isinstance(size, (float, np.floating)) for size in sizes)
        hint = " To round a division up, write (n + block - 1) // block." if fractional else ""
        raise LaunchError(f"The {what} must be a whole number, or a tuple of one to three, not {given!r}.{hint}")
    x, y, z = (*map(int, sizes), 1, 1)[:3]
    if min(x, y, z) < 1:
        hint = " If it comes from a division, round up: (n + block - 1) // block." if what == "grid" else ""
        raise LaunchError(f"The {what} is {given!r}, but each of its sizes must be at least 1.{hint}")
    for axis, size, largest in zip("xyz", (x, y, z), LARGEST[what], strict=True):
        if size > largest:
            fix = "Use more blocks of fewer threads." if what == "block" else "Let each thread do more, or use axis x."
            units = "threads" if what == "block" else "blocks"
            raise LaunchError(f"The {what} has {size:,} {units} along {axis}, and the most is {largest:,}. {fix}")
    return x, y, z


def _check_threads(entry: Entry, block: Dimensions, device: Device) -> None:
    threads = math.prod(block)
    if threads > device.max_threads_per_block:
        raise LaunchError(
            f"The block {block} has {threads:,} threads, and the {device.name} allows"
            f" {device.max_threads_per_block:,}. Use more blocks of fewer threads."
        )
    if entry.max_threads is not None and threads > entry.max_threads:
        raise LaunchError(
            f"The block has {threads:,} threads, but {entry.name} promises at most {entry.max_threads:,} in its"
            " __launch_bounds__. Use a smaller block, or raise the bound."
        )


def _shared_bytes(static: int, dynamic: int, device: Device) -> int:
    if not is_whole(dynamic) or dynamic < 0:
        raise LaunchError(f"shared_bytes must be a whole number of bytes, 0 or more, not {dynamic!r}.")
    if static > MAX_STATIC_SHARED_BYTES:
        raise LaunchError(
            f"The kernel declares {static:,} bytes of __shared__ arrays, and the most is {MAX_STATIC_SHARED_BYTES:,}."
            " Make them smaller, or declare one `extern __shared__` array and give its size as shared_bytes."
        )
    total = static + int(dynamic)
    if total > device.max_shared_bytes_per_block:
        raise LaunchError(
            f"A block asks for {total:,} bytes of shared memory ({static:,} static and {dynamic:,} dynamic), and the"
            f" {device.name} allows {device.max_shared_bytes_per_block:,}. Use smaller tiles, or less shared_bytes."
        )
    return total


def _check_memory(allocations: list[Allocation], device: Device) -> None:
    constant = sum(allocation.size_bytes for allocation in allocations if allocation.space == "const")
    if constant > MAX_CONSTANT_BYTES:
        raise LaunchError(
            f"The source declares {constant:,} bytes of __constant__ memory, and a GPU has {MAX_CONSTANT_BYTES:,}."
            " Make the large arrays __device__, or pass them as arguments."
        )
    total = sum(allocation.size_bytes for allocation in allocations)
    if total > device.dram_bytes:
        raise LaunchError(
            f"The arrays take {total / 2**30:,.1f} GiB, and the {device.name} has {device.dram_bytes / 2**30:,.1f} GiB"
            " of memory. Use smaller arrays."
        )
