"""Kernels that call grid.sync(). Every block waits there for all the others, so all must be on the GPU at once."""

from functools import lru_cache

from gpulab.devices import Device
from gpulab.errors import LaunchError
from gpulab.ptx.program import Entry, Program
from gpulab.ptx.value_flow import instructions_in, is_grid_barrier


@lru_cache(maxsize=256)
def syncs_grid(program: Program, entry: Entry) -> bool:
    functions = program.reachable(entry.function)
    return any(is_grid_barrier(each) for function in functions for each in instructions_in(function.blocks))


def require_room(block_count: int, blocks_per_sm: int, device: Device) -> None:
    if block_count > blocks_per_sm * device.sm_count:
        raise LaunchError(
            f"All blocks of a cooperative launch must be on the GPU at once. The grid has {block_count:,}, and the"
            f" {device.name} holds {blocks_per_sm * device.sm_count:,}: {blocks_per_sm} on each of its"
            f" {device.sm_count} SMs. Launch no more than that, and let each thread loop over the data."
        )
