"""One SM running the kernel `loads`: what fills it, what its warps wait for, and how the waiting overlaps."""

from __future__ import annotations

from gpulab.charts import Rows, profiles
from gpulab.charts.formats import size
from gpulab.devices import device
from gpulab.widgets import DeviceChoice, Lab, Slider, Steps, Switch
from gpulab.widgets.labs.parts import curves
from gpulab.widgets.labs.parts.room import require_room

SHARED_KIB = (0, 4, 8, 16, 24, 32, 37, 48, 56, 64, 75, 96, 113, 160, 227)  # 227, 113 and 56 were measured


class SMLab(Lab):
    """Block size, register pressure and dependent loads, on one SM. `profile` is what the charts show."""

    title = "One SM at work"
    block_size = Slider("Threads per block", 32, 1024, step=32, value=256)
    registers = Slider("Registers per thread", 16, 255, value=32)
    dependent = Switch("Loads are", "independent", "dependent")
    loads = Steps("Loads per thread", (1, 2, 4, 8, 16), value=4, between=True)
    shared_bytes = Steps("Shared memory per block", [kib * 1024 for kib in SHARED_KIB], format=size, between=True)
    device = DeviceChoice()

    def draw(self) -> Rows:
        require_room(device(self.device), self.block_size, self.registers, self.shared_bytes)
        settings = (self.loads, self.dependent, self.block_size, self.registers, self.shared_bytes)
        profile, measured = curves.loads(*settings, device(self.device))
        self.profile = profile
        return [
            profiles.diagnose(profile),
            profiles.headline(profile, measured),
            (profiles.sm_resources(profile.occupancy), profiles.warp_states(profile, measured)),
            {
                "Timeline": [profiles.warp_timeline(profile, height=122)],
                "Occupancy staircases": lambda: [profiles.staircases(profile.occupancy, height=156)],
                "Time and bandwidth": lambda: [curves.loads_against_occupancy(settings[0], profile)],
                "States explained": lambda: [profiles.state_guide(profile), profiles.schedulers(profile)],
                "Kernel": [curves.loads_source(profile, self.loads, self.dependent)],
            },
        ]
