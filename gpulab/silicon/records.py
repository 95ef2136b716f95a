"""A launch and what a GPU measured for it, and the JSON Lines files that hold both."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpulab.devices import DeviceLike
from gpulab.errors import Error
from gpulab.files import write_atomically
from gpulab.frontends import Arguments, Defines
from gpulab.frontends.cuda import read_source
from gpulab.kernel import FilePath, Kernel, Shape
from gpulab.saved_text import decode_text
from gpulab.silicon import arguments, sources

if TYPE_CHECKING:
    from gpulab.timing.profile import Profile

FORMAT = 1
ACHIEVED_OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"


@dataclass(frozen=True, kw_only=True)
class Launch:
    """Everything that a GPU is given: the code, how it is built, the grid and the arguments."""

    id: str
    kernel: str
    source: str = field(repr=False)
    file: str = field(default="kernel.cu", repr=False)
    defines: Defines = field(default_factory=dict)
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int = 0
    max_registers: int | None = None
    args: Sequence[arguments.Spec] = field(repr=False)

    def arrays(self) -> list[Any]:
        """The arguments, with NumPy arrays for pointers."""
        return arguments.build(self.args)

    def lazy_arrays(self) -> list[Any]:
        """The arguments, with a LazyArray for each pointer."""
        return arguments.build_lazily(self.args)

    def compile(self, compiler: str = "clang") -> Kernel:
        return Kernel(self.source, self.kernel, dict(self.defines), self.max_registers, compiler=compiler)

    def profile(self, device: DeviceLike = "H100", *, compiler: str = "clang") -> Profile:
        """What the model says of this launch."""
        return self.compile(compiler).profile(self.grid, self.block, self.lazy_arrays(), self.shared_bytes, device)

    def _is_same(self, other: Launch) -> bool:
        """Whether `other`, whose arguments are a user's, launches the same work."""
        return (
            self._configuration() == other._configuration()
            and self._code() == other._code()
            and arguments.are_same(self.args, other.args)
        )

    def _configuration(self) -> tuple[object, ...]:
        grid, block = (*self.grid, 1, 1)[:3], (*self.block, 1, 1)[:3]
        return self.kernel, grid, block, self.shared_bytes, self.max_registers

    def _code(self) -> tuple[object, ...]:
        code = sources.DEFAULT.sub("", sources.excerpt(self.source, self.kernel))
        return sources.tokens(code), sources.settings(self.source, self.kernel, self.defines)


class Uncompiled(NamedTuple):
    """Stands for a Kernel where the source may be one that only nvcc accepts."""

    source: str
    name: str
    defines: Defines
    max_registers: int | None


def launch_of(kernel: Kernel | Uncompiled, grid: Shape, block: Shape, args: Arguments, shared_bytes: int) -> Launch:
    """The record of a user's launch of a Kernel."""
    grid, block = (tuple(np.atleast_1d(shape).tolist()) for shape in (grid, block))
    return Launch(
        id=f"{kernel.name}/grid={'x'.join(map(str, grid))},block={'x'.join(map(str, block))}",
        kernel=kernel.name,
        source="\n".join(kernel.source.splitlines()) + "\n",
        defines={name: sources.macro_text(value) for name, value in (kernel.defines or {}).items()},
        grid=grid,
        block=block,
        shared_bytes=int(shared_bytes),
        max_registers=kernel.max_registers,
        args=[arguments.describe(argument) for argument in args],
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Measurement:
    """What one launch did on a real GPU. Without Nsight Compute, `stalls` and `counters` are empty."""

    launch: Launch
    gpu: str
    microseconds: float
    event_microseconds: float | None = None
    warm_event_microseconds: float | None = None
    registers: int = 0
    static_shared_bytes: int = 0
    stack_bytes: int = 0
    spill_store_bytes: int | None = None
    spill_load_bytes: int | None = None
    sums: Sequence[float | None] = ()
    stalls: dict[str, float] = field(default_factory=dict)
    counters: dict[str, float] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return self.microseconds * 1e-6

    @property
    def achieved_occupancy(self) -> float | None:
        """From 0 to 1."""
        return self.counters[ACHIEVED_OCCUPANCY] / 100 if ACHIEVED_OCCUPANCY in self.counters else None

    def _is_from(self, device_name: str) -> bool:
        """Whether the GPU's name holds the device's: "NVIDIA H100 80GB HBM3" is from "H100"."""
        return _words(device_name) <= _words(self.gpu)

    def save(self, path: FilePath) -> None:
        """Adds this measurement to the file, which need not exist."""
        append(path, [self])

    def __repr__(self) -> str:
        return f"{self.launch.id}: {self.microseconds:,.1f} µs, measured on {self.gpu}"

    def _repr_html_(self) -> str:
        rows: dict[str, float] = {"registers": self.registers}
        rows |= {f"{state} (cycles per instruction)": cycles for state, cycles in self.stalls.items()}
        cells = "".join(
            f"<tr><td>{escape(name)}</td><td>{value:,}</td></tr>" for name, value in (rows | self.counters).items()
        )
        return f"<details><summary>{escape(repr(self))}</summary><table>{cells}</table></details>"


FIGURES = [figure.name for figure in fields(Measurement) if figure.name not in ("launch", "gpu")]


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", name.lower()))


def read_launches(path: Path) -> list[Launch]:
    """The launches of a set's list. Their source files lie in `kernels/` beside it."""
    texts: dict[str, str] = {}
    launches = []
    for number, line in _lines(path):
        with _blamed_on(path, number):
            record = json.loads(line)
            if record["file"] not in texts:
                texts[record["file"]] = read_source(path.parent / "kernels" / record["file"])
            launches.append(_launch({**record, "source": texts[record["file"]]}))
    return launches


def read_measurements(path: Path, launches: Iterable[Launch] = ()) -> list[Measurement]:
    """A line carries its own launch and GPU, or names one of `launches` and was measured on the file's namesake."""
    by_id = {launch.id: launch for launch in launches}
    found = []
    for number, line in _lines(path):
        with _blamed_on(path, number):
            record = json.loads(line)
            if record.get("format", FORMAT) > FORMAT:
                raise ValueError(f"it has format {record['format']}, which needs a newer gpulab")
            if "launch" not in record and record["id"] not in by_id:
                raise ValueError(f"no known launch has the id {record['id']!r}")
            launch = _launch(record["launch"]) if "launch" in record else by_id[record["id"]]
            figures = {name: record[name] for name in FIGURES if name in record}
            if not 0 < record["microseconds"] < np.inf:
                raise ValueError("its microseconds must be a number above zero")
            found.append(Measurement(launch=launch, gpu=record.get("gpu", path.stem.upper()), **figures))
    return found


def append(path: FilePath, measurements: Iterable[Measurement]) -> None:
    """Writes lines that stand alone, after those already in the file."""
    path = Path(path).expanduser()
    old = [line for _, line in _lines(path)] if path.is_file() else []
    if not all(line.lstrip().startswith("{") and '"microseconds"' in line for line in old):
        raise Error(f"{path} holds something other than measurements. Choose another file.")
    try:
        write_atomically(path, "".join(f"{line}\n" for line in [*old, *map(_line, measurements)]).encode())
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror}. Choose another file.") from error


def _line(measurement: Measurement) -> str:
    figures = {name: getattr(measurement, name) for name in FIGURES}
    launch = measurement.launch
    return json.dumps({"format": FORMAT, "id": launch.id, "gpu": measurement.gpu, **figures, "launch": vars(launch)})


def _launch(record: dict[str, Any]) -> Launch:
    known = {each.name: record[each.name] for each in fields(Launch) if each.name in record}
    known.update(grid=tuple(record["grid"]), block=tuple(record["block"]))
    return Launch(**known)


def _lines(path: Path) -> list[tuple[int, str]]:
    try:
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise Error(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return [(number, line.rstrip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


@contextmanager
def _blamed_on(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, TypeError, AttributeError, Error) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise Error(f"{path}, line {line} cannot be read: {reason}. docs/measuring.md gives the format.") from error
