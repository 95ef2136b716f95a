"""The picture of lesson 15: how far each version of a kernel is from the least time that its bytes allow."""

from collections.abc import Mapping

from gpulab import Profile
from gpulab.charts import Box, Color, Diagram, Key, Shape, Table, Text, profiles
from gpulab.charts.formats import duration, number, percent

ROW, NAMES_WIDTH, LONGEST_BAR = 38, 150, 560
LEAST_SHARE = 0.97  # of the needed bytes; the model may leave the last stores in L2


def floor_seconds(profile: Profile, needed_bytes: int) -> float:
    """The time that the bytes alone would take, at the bus's peak rate."""
    return needed_bytes / (profile.device.dram_gb_per_s * 1e9)


def ladder(versions: Mapping[str, Profile], needed_bytes: int) -> Diagram:
    """Each version's time, split into the floor and what lies above it, in the colour of what limits it."""
    scale = LONGEST_BAR / max(profile.seconds for profile in versions.values())
    shapes: list[Shape] = []
    rows = []
    for row, (name, profile) in enumerate(versions.items()):
        top, limit, floor = row * ROW, profiles.diagnose(profile), floor_seconds(profile, needed_bytes)
        length, below = scale * profile.seconds, scale * min(floor, profile.seconds)
        times = f"{number(profile.seconds / floor)} × the floor"
        if profile.dram_bytes < LEAST_SHARE * needed_bytes:
            times = f"No score: it moves {percent(profile.dram_bytes / needed_bytes)} of the bytes that it must"
        shapes += [
            Text(0, top + 10, name, bold=True),
            Box(NAMES_WIDTH, top, below, 20, Color.OVERHEAD, shade=0.45, radius=0, tip=f"Floor: {duration(floor)}"),
            Box(NAMES_WIDTH + below, top, length - below, 20, limit.color, radius=0, tip=limit.summary()),
            Text(NAMES_WIDTH + length + 8, top + 10, duration(profile.seconds)),
            Text(NAMES_WIDTH, top + 28, f"{times}. {limit.title}.", Color.MUTED, size=11),
        ]
        rows.append((name, duration(profile.seconds), times, limit.title))
    table = Table("Distance to the floor", ("Version", "Time", "Distance", "Limit"), rows)
    keys = [Key("the floor: bytes ÷ peak bandwidth", Color.OVERHEAD, shade=0.45)]
    note = profiles.estimate(profile.device)
    return Diagram(
        table.title, shapes, note=note, description=table.text(), height=ROW * len(rows), keys=keys, data=table
    )
