"""Commands that show devices and work out occupancy."""

import argparse
import json
import re
from collections.abc import Sequence
from dataclasses import asdict

from gpulab.devices import DEVICE_NAMES, Device, device, occupancy, sources
from gpulab.devices.hardware import BYTE_UNITS, FIGURES, with_unit
from gpulab.errors import DeviceError

DEVICE_HELP = "a name (H100), a compute capability (sm_86) or a .toml file"


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("devices", help="list the GPUs, or show one's figures")
    parser.add_argument("device", nargs="*", help=DEVICE_HELP)
    parser.add_argument("--sources", action="store_true", help="say where each figure comes from")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.set_defaults(run=show_devices)

    parser = commands.add_parser("occupancy", help="work out, step by step, how many blocks fit on an SM")
    parser.add_argument("named", nargs="*", metavar="DEVICE", help=f"{DEVICE_HELP} (default: H100)")
    parser.add_argument("-d", "--device", help="the same, as an option")
    parser.add_argument(
        "-b", "--block-size", type=_block, required=True, metavar="THREADS", help="such as 256 or 16x16"
    )
    parser.add_argument("-r", "--registers", type=int, default=32, help="for each thread (default: 32)")
    parser.add_argument(
        "-s", "--shared-bytes", type=_bytes, default=0, metavar="BYTES", help="for each block, such as 4096 or 48KiB"
    )
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    parser.set_defaults(run=show_occupancy)


def show_devices(arguments: argparse.Namespace) -> None:
    name = " ".join(arguments.device)  # so that RTX 5070 needs no quotes
    if arguments.sources and not name:
        raise DeviceError("Sources are for one device at a time, as in: gpulab devices H100 --sources")
    if arguments.json:
        print(json.dumps(asdict(device(name)) if name else [asdict(device(each)) for each in DEVICE_NAMES], indent=2))
    elif name:
        gpu = device(name)
        notes = sources(name) if arguments.sources else {key: FIGURES[key].metadata["meaning"] for key in FIGURES}
        print(f"{gpu!r}\n")
        _print_table([(key, with_unit(key, getattr(gpu, key)), notes[key]) for key in FIGURES])
    else:
        headings = ("Name", "Architecture", "Capability", "SMs", "FP32 TFLOP/s", "DRAM GB/s", "Simulated times")
        _print_table([headings, *(_summary(device(each)) for each in DEVICE_NAMES)])


def _summary(gpu: Device) -> tuple[str, ...]:
    rates = f"{gpu.peak_fp32_flops / 1e12:.1f}", f"{gpu.dram_gb_per_s:,.0f}"
    validated = "validated" if gpu.validated else "not validated"
    return gpu.name, gpu.architecture, gpu.compute_capability, str(gpu.sm_count), *rates, validated


def _print_table(rows: Sequence[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def show_occupancy(arguments: argparse.Namespace) -> None:
    name = " ".join(arguments.named) or arguments.device or "H100"
    if arguments.device not in (None, name):
        raise DeviceError(f"Name one device, not both {name} and {arguments.device}.")
    fit = occupancy(name, arguments.block_size, arguments.registers, arguments.shared_bytes)
    if arguments.json:
        keys = ("blocks_per_sm", "warps", "ratio", "limiters", "limits", "textbook_blocks_per_sm", "problem")
        print(json.dumps({"device": fit.device.name} | {key: getattr(fit, key) for key in keys}, indent=2))
    else:
        print(fit.working())


def _block(text: str) -> tuple[int, ...]:
    extents = [extent.strip() for extent in re.split("[xX×]", text)]
    if len(extents) > 3 or not all(extent.isdecimal() for extent in extents):
        raise argparse.ArgumentTypeError(f"{text!r} is not a block such as 256 or 16x16")
    return tuple(map(int, extents))


def _bytes(text: str) -> int:
    match = re.fullmatch(r"(\d+) ?(k|kb|kib)?", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 4096 or 48KiB")
    return int(match[1]) * (BYTE_UNITS["KiB"] if match[2] else 1)
