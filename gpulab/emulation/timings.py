"""The profiles of a script's launches: what each finds in L2, and when an earlier launch's profile serves again."""

import zlib
from collections.abc import Hashable

import numpy as np

from gpulab.devices import Device
from gpulab.execution import FaultHandler, steering_inputs
from gpulab.launch import Allocation, Launch
from gpulab.ptx.features import require_features
from gpulab.timing.profile import Profile

PROFILES_KEPT = 256


class Timings:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._profiles: dict[Hashable, Profile] = {}
        self._recent: dict[Hashable, int] = {}  # the sizes of the arrays that L2 may hold, the latest last

    def profile(self, launch: Launch, max_registers: int | None, on_fault: FaultHandler) -> Profile:
        from gpulab.timing.profiler import profile_launch  # only profiles need the timing model

        parameters, arrays = steering_inputs(launch)
        contents = tuple(zlib.crc32(np.asarray(each.data).data) for each in arrays)
        warm = tuple(each.base for each in _arrays(launch) if _identity(each) in self._recent)
        sizes = tuple(each.size_bytes for each in _arrays(launch))
        key = launch.entry, launch.grid, launch.block, launch.shared_bytes, parameters, contents, sizes, warm
        if key not in self._profiles:
            require_features(launch.program, launch.entry, self._device)
            if len(self._profiles) == PROFILES_KEPT:
                del self._profiles[next(iter(self._profiles))]
            self._profiles[key] = profile_launch(launch, self._device, None, max_registers, on_fault, warm=warm)
        return self._profiles[key]

    def note_launch(self, launch: Launch) -> None:
        """The timing model says how much of its own data a launch keeps."""
        self._use({_identity(each): each.size_bytes for each in _arrays(launch)})

    def note_copy(self, size_bytes: int) -> None:
        """Copies pass through L2 too."""
        self._use({object(): size_bytes})

    def _use(self, latest: dict[Hashable, int]) -> None:
        room_bytes = self._device.l2_bytes * self._device.l2_usable_share - sum(latest.values())
        kept: list[tuple[Hashable, int]] = []
        for identity, size_bytes in reversed(self._recent.items()):
            if identity not in latest and room_bytes > 0 and len(kept) < PROFILES_KEPT:
                kept.append((identity, size_bytes))
                room_bytes -= size_bytes
        self._recent = dict(reversed(kept)) | latest


def _arrays(launch: Launch) -> list[Allocation]:
    return [each for each in launch.memory.allocations if each.space == "global"]


def _identity(allocation: Allocation) -> Hashable:
    """Each launch has Allocations of its own, so an array is known by where it lies in this process."""
    data = allocation.data
    return (data.ctypes.data, data.nbytes) if isinstance(data, np.ndarray) else data
