"""Kernels that call grid.sync(). Every block waits there for all the others, so all must be on the GPU at once."""

from functools import lru_cache

from gpulab.devices import Device, occupancy
from gpulab.errors import LaunchError
from gpulab.launch.configuration import Launch
from gpulab.ptx.program import Entry, Program
from gpulab.ptx.value_flow import instructions_in, is_grid_barrier


def runs_all_at_once(launch: Launch) -> bool:
    return launch.is_cooperative and _syncs_grid(launch.program, launch.entry)


@lru_cache(maxsize=256)
def _syncs_grid(program: Program, entry: Entry) -> bool:
    functions = program.reachable(entry.function)
    return any(is_grid_barrier(each) for function in functions for each in instructions_in(function.blocks))


def require_room(launch: Launch, device: Device, blocks_per_sm: int | None = None) -> None:
    """Unless it is told how many blocks an SM holds, it leaves registers out, whose number is only an estimate."""
    if blocks_per_sm is None:
        blocks_per_sm = occupancy(device, launch.block_threads, 0, launch.shared_bytes).blocks_per_sm
    if launch.block_count > blocks_per_sm * device.sm_count:
        raise LaunchError(
            f"All blocks of a cooperative launch must be on the GPU at once. The grid has {launch.block_count:,}, and"
            f" the {device.name} holds {blocks_per_sm * device.sm_count:,}: {blocks_per_sm} on each of its"
            f" {device.sm_count} SMs. Launch no more than that, and let each thread loop over the data."
        )
