"""What a GPU is: its figures, read from one TOML file each, and how many blocks fit on one of its SMs."""

from gpulab.devices.catalog import DEVICE_NAMES, DeviceLike, device, sources
from gpulab.devices.hardware import WARP_SIZE, Device
from gpulab.devices.residency import Occupancy, occupancy

__all__ = ["DEVICE_NAMES", "WARP_SIZE", "Device", "DeviceLike", "Occupancy", "device", "occupancy", "sources"]
