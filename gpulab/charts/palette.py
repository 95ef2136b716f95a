"""One palette, in which a colour means one thing in every chart.

The hues start from Okabe and Ito's colour-blind-safe set, with lighter and darker kin for related meanings. All are
mid-tones that read on white and on black. INK and PAPER are the page's own text and background colours.
"""

from enum import StrEnum


class Color(StrEnum):
    """Choose by meaning, never by looks."""

    WORK = "#009e73"  # useful work: an issued instruction, an active lane, a byte that is used
    READY = "#93d9bd"  # able to work, but waiting its turn
    WASTE = "#d55e00"  # waste or a fault: a conflict, a spill, a race, bytes fetched for nothing
    COMPUTE = "#2b7fd0"  # arithmetic
    COMPUTE_QUEUE = "#1f4f96"  # a full arithmetic pipe
    REGISTERS = "#6cc0ee"
    MEMORY = "#e69f00"  # global memory and DRAM
    MEMORY_QUEUE = "#9c6500"  # a full queue on the way to global memory
    CACHE = "#edc184"  # L1 and L2
    SHARED = "#e07cc8"  # shared memory
    SHARED_QUEUE = "#8f3d70"  # a full queue on the way to shared memory
    BARRIER = "#f0e442"  # synchronisation
    WARPS = "#3d8f9e"  # threads, warps and blocks, and their slots
    HOST = "#a0826d"  # the CPU and its link
    OVERHEAD = "#8b929c"  # control, launch cost and the like; also whatever is pinned
    MODEL = "#7263dc"  # a simulated figure with no more particular meaning
    ALTERNATIVE = "#e2607a"  # the variant that it is compared with
    INK = "#1c2128"  # text, outlines and measurements
    MUTED = "#636c76"  # secondary text, formulas and limits
    PAPER = "#ffffff"


THEMED = {Color.INK: "var(--gl-ink)", Color.MUTED: "var(--gl-muted)", Color.PAPER: "var(--gl-paper)"}


def css(color: Color) -> str:
    """The colour in a browser, where three of them follow the theme."""
    return THEMED.get(color, color.value)


def text_on(color: Color, shade: float) -> str:
    """A colour for text that can be read on this fill, in either theme."""
    if shade < 0.6 or color is Color.PAPER:
        return Color.INK
    if color in THEMED:
        return Color.PAPER
    red, green, blue = bytes.fromhex(color[1:])
    brightness = 0.299 * red + 0.587 * green + 0.114 * blue
    return "#14171a" if brightness > 140 or shade < 0.8 else "#fefefe"
