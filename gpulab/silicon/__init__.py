"""What real GPUs measured, how to measure your own, and how the model compares with them."""

from gpulab.silicon.library import (
    SETS,
    find,
    find_overlaid,
    folder,
    launch,
    launches,
    link,
    load,
    measured,
    measurements,
    overlay,
    source,
    streams,
)
from gpulab.silicon.measuring import measure, measure_all
from gpulab.silicon.records import Launch, Measurement

__all__ = [
    "SETS",
    "Launch",
    "Measurement",
    "find",
    "find_overlaid",
    "folder",
    "launch",
    "launches",
    "link",
    "load",
    "measure",
    "measure_all",
    "measured",
    "measurements",
    "overlay",
    "source",
    "streams",
]
