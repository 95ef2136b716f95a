"""The charts of a profile, and the reports that are made of them."""

from gpulab.charts.profiles.diagnosis import diagnose
from gpulab.charts.profiles.residency import sm_resources, staircases
from gpulab.charts.profiles.standard import (
    caveats,
    estimate,
    headline,
    memory_chart,
    registers_readout,
    roofline,
    schedulers,
    source_lines,
    state_guide,
    time_readout,
    utilization,
    waits,
    warp_states,
    warp_timeline,
)

__all__ = [
    "caveats",
    "diagnose",
    "estimate",
    "headline",
    "memory_chart",
    "registers_readout",
    "roofline",
    "schedulers",
    "sm_resources",
    "source_lines",
    "staircases",
    "state_guide",
    "time_readout",
    "utilization",
    "waits",
    "warp_states",
    "warp_timeline",
]
