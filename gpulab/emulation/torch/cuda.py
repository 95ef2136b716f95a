"""torch.cuda, as everyone but torch itself sees it. What is not here is refused by name."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType, SimpleNamespace
from typing import NoReturn

import torch

from gpulab.devices import WARP_SIZE
from gpulab.emulation.session import current
from gpulab.emulation.stopwatch import Reading
from gpulab.emulation.torch import internals
from gpulab.errors import Unsupported


def require_device(device: object = None) -> None:
    index = torch.device(device).index if isinstance(device, str | torch.device) else device
    if index:
        raise Unsupported(f"gpulab emulates one GPU, cuda:0, so there is no cuda:{index}.")


class Event:
    """It reads the simulated clock."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> None:
        self._is_timed = enable_timing
        self._reading: Reading | None = None

    def record(self, stream: object = None) -> None:
        self._reading = Reading.now() if self._is_timed else None

    def synchronize(self) -> None:
        current().schedule.wait_until(self._reading.seconds if self._reading else current().schedule.seconds)

    def query(self) -> bool:
        return True

    def wait(self, stream: object = None) -> None:
        """There is only the one stream."""

    def elapsed_time(self, end_event: "Event") -> float:
        if self._reading is None or end_event._reading is None:
            raise ValueError("Both events must be made with enable_timing=True, and recorded.")
        return self._reading.milliseconds_until(end_event._reading)


def synchronize(device: object = None) -> None:
    current().schedule.synchronize()


def get_device_properties(device: object = None) -> SimpleNamespace:
    require_device(device)
    gpu = current().device
    major, minor = map(int, gpu.compute_capability.split("."))
    return SimpleNamespace(
        name=gpu.name,
        major=major,
        minor=minor,
        total_memory=gpu.dram_bytes,
        multi_processor_count=gpu.sm_count,
        max_threads_per_multi_processor=gpu.max_threads_per_sm,
        regs_per_multiprocessor=gpu.registers_per_sm,
        shared_memory_per_multiprocessor=gpu.shared_bytes_per_sm,
        shared_memory_per_block_optin=gpu.max_shared_bytes_per_block,
        L2_cache_size=gpu.l2_bytes,
        warp_size=WARP_SIZE,
    )


def _capability(device: object = None) -> tuple[int, int]:
    properties = get_device_properties(device)
    return properties.major, properties.minor


def _on_device(device: object) -> nullcontext[None]:
    require_device(device)
    return nullcontext()


def _nothing(*args: object, **named: object) -> None:
    """It has no effect that a script could see."""


@contextmanager
def _range(*args: object, **named: object) -> Iterator[None]:
    yield


STAND_INS: dict[str, object] = {
    "Event": Event,
    "synchronize": synchronize,
    "current_stream": lambda device=None: SimpleNamespace(cuda_stream=0, synchronize=synchronize),
    "is_current_stream_capturing": lambda: False,
    "is_available": lambda: True,
    "is_initialized": lambda: True,
    "is_bf16_supported": lambda including_emulation=True: _capability() >= (8, 0),
    "device_count": lambda: 1,
    "current_device": lambda: 0,
    "set_device": require_device,
    "device": _on_device,
    "get_device_properties": get_device_properties,
    "get_device_name": lambda device=None: get_device_properties(device).name,
    "get_device_capability": _capability,
    "manual_seed": torch.manual_seed,
    "manual_seed_all": torch.manual_seed,
    "init": _nothing,
    "empty_cache": _nothing,
    "nvtx": SimpleNamespace(range_push=_nothing, range_pop=_nothing, mark=_nothing, range=_range),
}


@functools.cache
def _refusing(name: str, is_class: bool) -> Callable[..., object]:
    def refuse(*args: object, **named: object) -> NoReturn:
        raise Unsupported(f"gpulab's stand-in for torch.cuda has no {name}: docs/triton.md lists what it has.")

    return type(name, (), {"__new__": refuse}) if is_class else refuse  # other libraries name classes in annotations


class _StandIn(ModuleType):
    def __getattribute__(self, name: str) -> object:
        real = super().__getattribute__(name)
        if name.startswith("_") or internals.is_asked_by_a_library():
            return real
        if name in STAND_INS:
            return STAND_INS[name]
        is_class = inspect.isclass(real) and not issubclass(real, BaseException)
        return _refusing(name, is_class) if is_class or inspect.isfunction(real) else real


@contextmanager
def standing_in() -> Iterator[None]:
    kind, torch.cuda.__class__ = type(torch.cuda), _StandIn
    try:
        yield
    finally:
        torch.cuda.__class__ = kind
