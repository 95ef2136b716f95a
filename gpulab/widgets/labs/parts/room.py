"""Why no block fits on an SM, in the words of the sliders that set its threads, registers and shared memory."""

from gpulab.charts.formats import size
from gpulab.devices import WARP_SIZE, Device, occupancy
from gpulab.devices.residency import register_room
from gpulab.errors import LaunchError


def require_room(gpu: Device, block_size: int, registers: int, shared_bytes: int) -> None:
    """Raise a LaunchError that says which sliders to move, and how far, unless a block fits."""
    limits = occupancy(gpu, block_size, registers, shared_bytes).limits
    reasons = []
    if limits["shared_memory"] == 0:
        most = size(gpu.max_shared_bytes_per_block)
        reasons.append(
            f"A block asks for {size(shared_bytes)} of shared memory, and the {gpu.name} allows {most}."
            f" Lower “Shared memory per block” to {most} or less."
        )
    if limits["registers"] == 0:
        smaller = (each for each in range(block_size, 0, -WARP_SIZE) if occupancy(gpu, each, registers).blocks_per_sm)
        reasons.append(
            f"{block_size:,} threads with {registers} registers each need more than the"
            f" {gpu.max_registers_per_block:,} registers that a block may have, once they are rounded up to whole lots."
            f" Lower “Registers per thread” to {register_room(gpu, block_size)},"
            f" or “Threads per block” to {next(smaller, WARP_SIZE)}."
        )
    if reasons:
        raise LaunchError(" ".join([f"No block fits on an SM of the {gpu.name}.", *reasons]))
