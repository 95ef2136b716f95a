"""Occupancy: how many blocks are resident on an SM at once.

Four resources each allow some number of blocks, and the smallest number wins. The hardware hands out three of them
in lots, so its answer can differ from the plain division of a textbook. Each rule below returns its limit together
with its working, so that the explanation cannot drift from the answer.
"""

import html
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpulab.devices import catalog
from gpulab.devices.hardware import WARP_SIZE, Device, html_table
from gpulab.errors import LaunchError

RESOURCE_LABELS = {
    "blocks": "block slots",
    "registers": "registers",
    "shared_memory": "shared memory",
    "warps": "warp slots",
}


class Rule(NamedTuple):
    """What one resource allows."""

    blocks: int | None  # None: this resource sets no limit
    steps: tuple[str, ...]
    advice: str = ""  # what to change, if no block fits


@dataclass(frozen=True, repr=False)
class Occupancy:
    """How one kind of block fills an SM."""

    device: Device
    block_size: int  # threads
    registers: int  # per thread, as asked for
    shared_bytes: int  # per block, as asked for

    # What a block is allotted

    @property
    def warps_per_block(self) -> int:
        return math.ceil(self.block_size / WARP_SIZE)

    @property
    def registers_per_warp(self) -> int:
        return _round_up(self.registers * WARP_SIZE, self.device.register_allocation_unit)

    @property
    def registers_per_block(self) -> int:
        return self.registers_per_warp * self.warps_per_block

    @property
    def shared_bytes_per_block(self) -> int:
        """With the system's reserve, rounded up to whole lots."""
        asked = self.shared_bytes + self.device.reserved_shared_bytes_per_block
        return _round_up(asked, self.device.shared_allocation_bytes)

    # The answer

    limits: dict[str, int | None] = field(init=False, compare=False)  # blocks that each resource alone allows
    blocks_per_sm: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        limits = {resource: rule(self).blocks for resource, rule in HARDWARE_RULES.items()}
        object.__setattr__(self, "limits", limits)
        object.__setattr__(self, "blocks_per_sm", _least(list(limits.values())))

    @property
    def warps(self) -> int:
        return self.blocks_per_sm * self.warps_per_block

    @property
    def ratio(self) -> float:
        return self.warps / self.device.max_warps_per_sm

    @property
    def limiters(self) -> tuple[str, ...]:
        """Every resource whose own limit is the answer."""
        return tuple(resource for resource, limit in self.limits.items() if limit == self.blocks_per_sm)

    @property
    def problem(self) -> str | None:
        """Why no block fits, and what to change; None if the launch fits."""
        if self.blocks_per_sm:
            return None
        rules = [HARDWARE_RULES[resource](self) for resource in self.limiters]
        reasons = " ".join(f"{rule.steps[-1][0].upper()}{rule.steps[-1][1:]}. {rule.advice}" for rule in rules)
        return f"No block fits on an SM of the {self.device.name}. {reasons}"

    @property
    def textbook_blocks_per_sm(self) -> int:
        """The answer by plain division, which knows nothing of lots and reserves."""
        return _least([rule.blocks for rule in _textbook_rules(self).values()])

    # The working

    def working(self) -> str:
        """Each resource's limit step by step, with the textbook's plain division beside it."""
        lines = [self._question()]
        for label, steps, division in self._rows():
            lines += ["", label, *(f"  {step}" for step in steps.splitlines()), f"  (plain division: {division})"]
        return "\n".join([*lines, "", *self._conclusions()])

    def _question(self) -> str:
        return (
            f"{self.device.name} (compute capability {self.device.compute_capability}): blocks of "
            f"{_count(self.block_size, 'thread')}, {_count(self.registers, 'register')} a thread, "
            f"{_count(self.shared_bytes, 'byte')} of shared memory a block"
        )

    def _rows(self) -> list[tuple[str, str, str]]:
        textbook = _textbook_rules(self)
        return [
            (
                label.capitalize() + (" (the limit)" if resource in self.limiters else ""),
                "\n".join(HARDWARE_RULES[resource](self).steps),
                textbook[resource].steps[0],
            )
            for resource, label in RESOURCE_LABELS.items()
        ]

    def _conclusions(self) -> list[str]:
        textbook = self.textbook_blocks_per_sm
        verdict = "agrees" if textbook == self.blocks_per_sm else f"says {_count(textbook, 'block')}"
        return [self.problem or f"The smallest limit wins: {self!r}.", f"Plain division {verdict}."]

    def __repr__(self) -> str:
        return self.problem or (
            f"{_count(self.blocks_per_sm, 'block')} per SM, {self.warps} of {self.device.max_warps_per_sm} warps "
            f"({100 * self.ratio:.3g}% occupancy), limited by "
            + " and ".join(RESOURCE_LABELS[resource] for resource in self.limiters)
        )

    def _repr_html_(self) -> str:
        table = html_table(("Resource", "As the hardware counts", "By plain division"), self._rows())
        answer, comparison = map(html.escape, self._conclusions())
        return f"<p>{html.escape(self._question())}</p>{table}<p><b>{answer}</b> {comparison}</p>"


def occupancy(
    device: catalog.DeviceLike, block_size: int | tuple[int, ...], registers: int = 32, shared_bytes: int = 0
) -> Occupancy:
    """How many such blocks an SM holds, as NVIDIA's occupancy calculator counts. A block that cannot fit gives 0."""
    extents = block_size if isinstance(block_size, tuple | list) and 1 <= len(block_size) <= 3 else (block_size,)
    return Occupancy(
        catalog.device(device),
        math.prod(_whole("block_size", extent, least=1) for extent in extents),
        _whole("registers", registers, least=0),
        _whole("shared_bytes", shared_bytes, least=0),
    )


def _whole(name: str, value: Any, least: int) -> int:
    try:
        number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        raise LaunchError(f"{name} must be a whole number, not {value!r}.") from None
    if number < least:
        raise LaunchError(f"{name} must be at least {least}, not {number}.")
    return number


# The hardware's rules


def _block_slots(block: Occupancy) -> Rule:
    slots = block.device.max_blocks_per_sm
    return Rule(slots, (f"an SM has slots for {_count(slots, 'block')}",))


def _warp_slots(block: Occupancy) -> Rule:
    gpu, warps = block.device, block.warps_per_block
    if block.block_size > gpu.max_threads_per_block:
        refusal = f"a block may have {gpu.max_threads_per_block:,} threads, and this one has {block.block_size:,}"
        return Rule(0, (refusal,), "Use more blocks of fewer threads.")
    blocks = gpu.max_warps_per_sm // warps
    steps = (
        f"{_count(block.block_size, 'thread')} ÷ {WARP_SIZE}, rounded up = {_count(warps, 'warp')} a block",
        f"{gpu.max_warps_per_sm} warp slots ÷ {warps} = {_count(blocks, 'block')}",
    )
    return Rule(blocks, steps, "Use smaller blocks.")


def _registers(block: Occupancy) -> Rule:
    gpu, per_warp = block.device, block.registers_per_warp
    if block.registers > gpu.max_registers_per_thread:
        refusal = f"a thread may have {gpu.max_registers_per_thread} registers, and these ask for {block.registers:,}"
        return Rule(0, (refusal,), "Give each thread fewer registers.")
    if per_warp == 0:
        return Rule(None, ("no registers are used, so they set no limit",))
    advice = "Use smaller blocks, or fewer registers a thread."
    allotment = (
        f"{block.registers} × {WARP_SIZE} threads, rounded up to lots of {gpu.register_allocation_unit} "
        f"= {per_warp:,} registers a warp"
    )
    checked_warps = _round_up(block.warps_per_block, gpu.launch_check_warps)
    if checked_warps * per_warp > gpu.max_registers_per_block:
        rounding = f", counted in lots of {gpu.launch_check_warps} as {checked_warps},"
        refusal = (
            f"the block's {block.warps_per_block} warps{rounding if checked_warps > block.warps_per_block else ''} "
            f"need {checked_warps * per_warp:,} registers, and a block may have {gpu.max_registers_per_block:,}"
        )
        return Rule(0, (allotment, refusal), advice)
    per_scheduler = gpu.registers_per_sm // gpu.schedulers_per_sm
    warps_per_scheduler = per_scheduler // per_warp
    warps = warps_per_scheduler * gpu.schedulers_per_sm
    blocks = warps // block.warps_per_block
    steps = (
        allotment,
        f"a scheduler's {per_scheduler:,} registers ÷ {per_warp:,} = {_count(warps_per_scheduler, 'warp')}",
        f"{warps_per_scheduler} × {_count(gpu.schedulers_per_sm, 'scheduler')} = {_count(warps, 'warp')}",
        f"registers for {_count(warps, 'warp')} ÷ {block.warps_per_block} a block = {_count(blocks, 'block')}",
    )
    return Rule(blocks, steps, advice)


def _shared_memory(block: Occupancy) -> Rule:
    gpu, allotted = block.device, block.shared_bytes_per_block
    advice = "Use less shared memory a block."
    if block.shared_bytes > gpu.max_shared_bytes_per_block:
        refusal = (
            f"a block may have {gpu.max_shared_bytes_per_block:,} bytes of shared memory, "
            f"and this one asks for {block.shared_bytes:,}"
        )
        return Rule(0, (refusal,), advice)
    if allotted == 0:
        return Rule(None, ("no shared memory is used, so it sets no limit",))
    blocks = gpu.shared_bytes_per_sm // allotted
    reserve = f" + {gpu.reserved_shared_bytes_per_block:,} reserved" if gpu.reserved_shared_bytes_per_block else ""
    steps = (
        f"{block.shared_bytes:,}{reserve}, rounded up to lots of {gpu.shared_allocation_bytes} "
        f"= {allotted:,} bytes a block",
        f"{gpu.shared_bytes_per_sm:,} bytes of shared memory ÷ {allotted:,} = {_count(blocks, 'block')}",
    )
    return Rule(blocks, steps, advice)


HARDWARE_RULES: dict[str, Callable[[Occupancy], Rule]] = {
    "blocks": _block_slots,
    "registers": _registers,
    "shared_memory": _shared_memory,
    "warps": _warp_slots,
}


# The textbook's rule: what the SM has, divided by what a block asks for


def _textbook_rules(block: Occupancy) -> dict[str, Rule]:
    gpu = block.device
    registers = f"({block.registers} × {block.block_size:,})"
    return {
        "blocks": Rule(gpu.max_blocks_per_sm, (_count(gpu.max_blocks_per_sm, "block"),)),
        "registers": _divide(gpu.registers_per_sm, block.registers * block.block_size, math.inf, registers),
        "shared_memory": _divide(gpu.shared_bytes_per_sm, block.shared_bytes, gpu.max_shared_bytes_per_block),
        "warps": _divide(gpu.max_threads_per_sm, block.block_size, gpu.max_threads_per_block),
    }


def _divide(supply: int, demand: int, most_per_block: float, demand_text: str = "") -> Rule:
    if demand == 0:
        return Rule(None, ("no limit",))
    if demand > most_per_block:
        return Rule(0, (f"{demand:,} is over a block's {most_per_block:,}, so 0 blocks",))
    blocks = supply // demand
    return Rule(blocks, (f"{supply:,} ÷ {demand_text or f'{demand:,}'} = {_count(blocks, 'block')}",))


def register_room(device: Device, block_size: int, blocks: int = 1) -> int:
    """The most registers that each thread can have, if so many blocks are to fit on an SM."""
    warps_per_scheduler = -(-blocks * -(-block_size // WARP_SIZE) // device.schedulers_per_sm)
    lot = max(device.register_allocation_unit // WARP_SIZE, 1)
    return device.registers_per_sm // device.schedulers_per_sm // WARP_SIZE // warps_per_scheduler // lot * lot


def _least(limits: list[int | None]) -> int:
    return min(limit for limit in limits if limit is not None)


def _round_up(amount: int, lot: int) -> int:
    return (amount + lot - 1) // lot * lot


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
