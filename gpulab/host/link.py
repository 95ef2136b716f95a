"""The link between host and GPU: how long a copy takes.

    time = a fixed cost + bytes / the link's rate + bytes / the CPU's staging rate

A copy engine can read only pinned memory, whose pages the operating system promises not to move. So the CPU first
copies ordinary, pageable memory through a pinned buffer: that is the last term, and pinned memory does without it.
"""

from dataclasses import dataclass
from typing import Literal

from gpulab import devices
from gpulab.devices import Device, DeviceLike
from gpulab.errors import DeviceError, Error

__all__ = ["PCIE_GENERATIONS", "Direction", "Link", "link"]

Direction = Literal["to_device", "to_host"]

# generation: (gigatransfers per second and lane, the share of the bits that the encoding leaves for data)
PCIE_GENERATIONS = {
    1: (2.5, 8 / 10),
    2: (5.0, 8 / 10),
    3: (8.0, 128 / 130),
    4: (16.0, 128 / 130),
    5: (32.0, 128 / 130),
    6: (64.0, 242 / 256),
}
LANE_COUNTS = (1, 2, 4, 8, 16)


@dataclass(frozen=True, repr=False)
class Link:
    """A GPU in a PCI Express slot. Rates are for one direction, and both directions work at once."""

    device: Device
    generation: int
    lanes: int

    @property
    def peak_gb_per_s(self) -> float:
        """What the wires carry, packet headers included."""
        gigatransfers, data_share = PCIE_GENERATIONS[self.generation]
        return self.lanes * gigatransfers * data_share / 8

    @property
    def pinned_gb_per_s(self) -> float:
        """What a large copy of pinned memory reaches."""
        return self.peak_gb_per_s * self.device.pcie_efficiency

    @property
    def launch_seconds(self) -> float:
        """What the CPU sees on top of the GPU's own time, when it starts one piece of work and waits for it."""
        return (self.device.host_call_us + self.device.start_delay_us) * 1e-6

    def copy_seconds(self, size_bytes: float, direction: Direction = "to_device", *, pinned: bool = False) -> float:
        """One cudaMemcpy on an idle GPU, from the call until the data has arrived."""
        return self.launch_seconds + self.transfer_seconds(size_bytes, direction, pinned=pinned)

    def transfer_seconds(self, size_bytes: float, direction: Direction, *, pinned: bool) -> float:
        """How long the copy occupies a copy engine."""
        if direction not in ("to_device", "to_host"):
            raise Error(f"A copy's direction is 'to_device' or 'to_host', not {direction!r}.")
        if not size_bytes >= 0:
            raise Error(f"A copy's size must be 0 bytes or more, not {size_bytes}.")
        wire_seconds = self.device.copy_setup_us * 1e-6 + size_bytes / (self.pinned_gb_per_s * 1e9)
        return wire_seconds if pinned else wire_seconds + self._staging_seconds(size_bytes, direction)

    def _staging_seconds(self, size_bytes: float, direction: Direction) -> float:
        gpu = self.device
        outgrown = min(max(size_bytes / gpu.host_cache_bytes - 1, 0), 1)  # none at the cache's size, all at twice that
        uncached_bytes = size_bytes * outgrown if direction == "to_device" else 0
        cached_bytes = size_bytes - uncached_bytes
        return (cached_bytes / gpu.staging_gb_per_s + uncached_bytes / gpu.uncached_staging_gb_per_s) / 1e9

    def __repr__(self) -> str:
        return (
            f"{self.device.name} on PCIe {self.generation}.0 x{self.lanes}: {self.peak_gb_per_s:.3g} GB/s each way, "
            f"of which a pinned copy reaches about {self.pinned_gb_per_s:.3g}"
        )


def link(device: DeviceLike = "H100", *, generation: int | None = None, lanes: int = 16) -> Link:
    """The device's own link, or the same device in another slot."""
    gpu = devices.device(device)
    generation = gpu.pcie_generation if generation is None else generation
    if generation not in PCIE_GENERATIONS:
        raise DeviceError(f"PCI Express has the generations 1 to {max(PCIE_GENERATIONS)}, not {generation!r}.")
    if lanes not in LANE_COUNTS:
        raise DeviceError(f"A PCI Express link has 1, 2, 4, 8 or 16 lanes, not {lanes!r}.")
    return Link(gpu, generation, lanes)
