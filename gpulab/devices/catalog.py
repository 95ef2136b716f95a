"""Finds a device by name, or reads a user's own from a TOML file.

A file holds figures, each plain or as `{ value, unit, source }`, and may start from another with `like`. In data/,
a product is like its compute capability, and a capability is like common.toml. A user's file is like an H100 unless
it says otherwise, so it needs only the figures that differ, and still opens when a release adds a figure.
"""

import difflib
import functools
import os
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from gpulab.devices.hardware import BYTE_UNITS, Device, FigureValue, checked, declaration
from gpulab.errors import DeviceError
from gpulab.saved_text import decode_text

DeviceLike = Device | str | os.PathLike[str]

# Oldest first. The first product of a compute capability also answers to that capability's name.
DEVICE_NAMES = (
    "P100",
    "GTX 1080 Ti",
    "V100",
    "T4",
    "A100",
    "RTX 3090",
    "RTX 4090",
    "H100",
    "H200",
    "B200",
    "RTX 5070",
    "RTX 5090",
)
DATA = Path(__file__).parent / "data"
FORMAT = 1
MAX_FILE_BYTES = 2**20
LARGER_UNITS = {"bytes": BYTE_UNITS, "MHz": {"GHz": 1000}}


class Figure(NamedTuple):
    value: FigureValue
    source: str


def device(which: DeviceLike) -> Device:
    """The GPU with this name ("h100", "RTX 5070"), of this compute capability ("sm_86"), or in this .toml file."""
    if isinstance(which, Device):
        return which
    if _is_file(which):
        return _assemble(_user_figures(Path(which)))
    return _product(_product_name(which))


def sources(which: str | os.PathLike[str]) -> dict[str, str]:
    """Where each of a device's figures comes from."""
    figures = _user_figures(Path(which)) if _is_file(which) else _shipped_figures(_product_name(which))
    return {key: figure.source for key, figure in figures.items()}


def _is_file(which: object) -> bool:
    return isinstance(which, os.PathLike) or (isinstance(which, str) and which.lower().endswith(".toml"))


def _assemble(figures: dict[str, Figure]) -> Device:
    values: dict[str, Any] = {key: figure.value for key, figure in figures.items()}
    return Device(**values)


# The devices that come with gpulab


@functools.cache
def _product(name: str) -> Device:
    return _assemble(_shipped_figures(name))


@functools.cache
def _shipped_figures(name: str) -> dict[str, Figure]:
    stem = name.lower().replace(" ", "_")
    table = tomllib.loads((DATA / f"{stem}.toml").read_text(encoding="utf-8"))
    inherited = _shipped_figures(table.pop("like")) if "like" in table else {}
    return inherited | {key: _figure(key, entry, "") for key, entry in table.items()}


def _product_name(which: object) -> str:
    wanted = _bare(str(which))
    for name in DEVICE_NAMES:
        if wanted == _bare(name):
            return name
    for name in DEVICE_NAMES:
        if wanted.removesuffix("a") == _bare(_product(name).compute_capability):  # nvcc also says sm_90a
            return name
    close = difflib.get_close_matches(str(which).upper(), DEVICE_NAMES, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    raise DeviceError(
        f"There is no device called {which!r}.{guess} Choose from {', '.join(DEVICE_NAMES)}; "
        "or give the compute capability of one of them, as in 'sm_86', or the path of a .toml file."
    )


def _bare(name: str) -> str:
    """What is left of a name without case, punctuation and brand: "NVIDIA GeForce RTX-5070" is "5070"."""
    noise = r"nvidia|geforce|tesla|rtx|gtx|^sm|^cc|compute|capability|sxm\d?|hbm\de?|\d\dgb|[^a-z0-9]"
    words = re.split(r"[\s_-]+", name.strip().lower())
    return "".join(re.sub(noise, "", word) for word in words)


# A user's file


def _user_figures(path: Path, including: tuple[Path, ...] = ()) -> dict[str, Figure]:
    try:
        path = path.expanduser()
        if path.resolve() in including:
            raise DeviceError("'like' leads in a circle, back to this file.")
        table = _read_toml(path)
        _check_format(table.pop("format", FORMAT))
        like = table.pop("like", None)
        own = {key: _figure(key, entry, path.name) for key, entry in table.items()}
        if not own and like is None:
            raise DeviceError("the file sets no figure. Write one a line, as in sm_count = 40.")
        if "validated" in own:
            raise DeviceError("'validated' cannot be set: it marks the GPUs whose measurements come with gpulab.")
        base = _base_figures(like, own, path, including)
    except DeviceError as error:
        raise DeviceError(f"{path}: {error}") from None
    except (ValueError, RuntimeError) as error:  # an impossible path, an endless number, or brackets nested too deep
        raise DeviceError(f"{path}: the file cannot be read ({error}).") from None
    return base | {"name": Figure(path.stem, path.name), "validated": Figure(False, path.name)} | own


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DeviceError("the file is over 1 MiB, so it is not a device file.")
        text = decode_text(path.read_bytes())
        text = re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")  # as when pasted from a page
        return tomllib.loads(text)
    except OSError as error:
        raise DeviceError(f"the file cannot be read ({error.strerror}).") from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        culprit = text.split("\n")[int(line[1]) - 1] if line else text.rstrip().split("\n")[-1]
        raise DeviceError(
            f"this is not TOML: {error}: {culprit.strip()[:100]!r}. "
            'Write one figure a line, as in sm_count = 40 or name = "Exam GPU".'
        ) from None


def _check_format(version: object) -> None:
    if str(version) != str(FORMAT):
        raise DeviceError(f"'format' is {version!r}, but this gpulab reads format {FORMAT}. A newer one may read it.")


def _base_figures(like: object, own: dict[str, Figure], path: Path, including: tuple[Path, ...]) -> dict[str, Figure]:
    """The figures that the file starts from: those of `like`, else of its compute capability, else of an H100."""
    if like is None:
        capability = own["compute_capability"].value if "compute_capability" in own else None
        like = next((name for name in DEVICE_NAMES if _product(name).compute_capability == capability), "H100")
    try:
        if isinstance(like, str) and _is_file(like):
            return _user_figures(path.parent / like, (*including, path.resolve()))
        return _shipped_figures(_product_name(like))
    except DeviceError as error:
        raise DeviceError(f"in 'like': {error}") from None


def _figure(key: str, entry: Any, default_source: str) -> Figure:
    unit = declaration(key).metadata["unit"]
    if not isinstance(entry, dict):
        entry = {"value": entry}
    if "value" not in entry or entry.keys() - {"value", "unit", "source"}:
        raise DeviceError(f"{key!r} must be a plain value or {{ value, unit, source }}, but has {', '.join(entry)}.")
    value, given_unit = entry["value"], entry.get("unit", unit)
    if given_unit != unit:
        factors = LARGER_UNITS.get(unit, {})
        if str(given_unit) not in factors:
            allowed = " or ".join(map(repr, [unit, *factors])) if unit else "left out"
            raise DeviceError(f"the unit of {key!r} must be {allowed}, not {given_unit!r}.")
        if type(value) in (int, float):
            value *= factors[given_unit]
    return Figure(checked(key, value), str(entry.get("source", default_source)))
