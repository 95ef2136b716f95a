"""Triton's launches, autotuner and benchmarks, on gpulab's GPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any, NoReturn
from unittest.mock import patch

import triton

from gpulab.devices import WARP_SIZE
from gpulab.devices.residency import register_room
from gpulab.emulation.session import current
from gpulab.emulation.stopwatch import Reading, say_once
from gpulab.errors import Unsupported
from gpulab.host.notices import say
from gpulab.kernel import Kernel

try:
    from gpulab.frontends.triton import internals
    from gpulab.frontends.triton.build import Call, compile_call

    REFUSAL = ""
except Unsupported as refusal:  # torch imports Triton unasked, so another version is no error until it launches
    REFUSAL = str(refusal)

FLUSHED_BYTES = 256 * 2**20  # by do_bench, before each call
RETURN_MODES = ("min", "max", "mean", "median", "all")

_trials: list[list[float]] = []  # while the autotuner tries a configuration: the seconds of its launches


def install(patches: ExitStack) -> None:
    if REFUSAL:
        patches.enter_context(patch.object(triton.JITFunction, "run", _refuse_version))
        return
    if internals.is_interpreting():
        say(f"note: {internals.INTERPRETED}")
    patches.enter_context(internals.launching_with(_run))
    patches.enter_context(internals.Driver(lambda: current().device, _try_configuration).activated())
    patches.enter_context(patch.object(triton.testing, "do_bench", do_bench))
    patches.enter_context(patch.object(triton.testing, "do_bench_cudagraph", do_bench_cudagraph))


def _refuse_version(*args: object, **named: object) -> NoReturn:
    raise Unsupported(REFUSAL)


@lru_cache(maxsize=256)
def _kernel(function: Any) -> Kernel:
    return Kernel(function)


def _run(function: Any, /, *args: object, grid: Any, warmup: bool, **named: object) -> object:
    signature, kernel = internals.signature_of(function), _kernel(function)
    options = {name: named.pop(name) for name in list(named) if name not in signature.parameters}
    bound = signature.bind(*args, **named)
    bound.apply_defaults()
    call = compile_call(function, bound.arguments | options, kernel.source, current().device)
    again = partial(_run, function, warmup=False, **options)
    internals.make_launchable(call.compiled, again, call.use.registers, call.use.spill_bytes)
    if not warmup:
        _require_room(call)
        grid = tuple(grid(bound.arguments) if callable(grid) else grid)
        if 0 not in grid:
            _launch(kernel, tuple(size.item() if hasattr(size, "item") else size for size in grid), call)
    return call.compiled


def _require_room(call: Call) -> None:
    """With Triton's own error, at which its autotuner passes over a configuration."""
    device, threads = current().device, call.product.warps * WARP_SIZE
    if call.product.shared_bytes > device.max_shared_bytes_per_block:
        raise triton.OutOfResources(call.product.shared_bytes, device.max_shared_bytes_per_block, "shared memory")
    if threads > device.max_threads_per_block:
        raise triton.OutOfResources(threads, device.max_threads_per_block, "threads")
    if call.use.registers > (room := register_room(device, threads)):
        raise triton.OutOfResources(call.use.registers, room, "registers")


def _launch(kernel: Kernel, grid: tuple[int, ...], call: Call) -> None:
    threads, shared_bytes, emulation = call.product.warps * WARP_SIZE, call.product.shared_bytes, current()
    if _trials:
        from gpulab.timing.profiler import profile_launch  # only profiles need the timing model

        launch = kernel._launch(grid, threads, call, shared_bytes, emulation.device)
        _trials[-1].append(profile_launch(launch, emulation.device, on_fault=lambda fault: None).seconds)
    else:
        emulation.launch(kernel, grid, threads, call, shared_bytes)


def _try_configuration(launch: Callable[[], object], quantiles: Sequence[float], **_: object) -> list[float]:
    """The autotuner's benchmark. A trial is only profiled: it computes nothing, and is not among the launches."""
    seconds: list[float] = []
    _trials.append(seconds)
    try:
        launch()
    finally:
        _trials.pop()
    return [sum(seconds) * 1e3] * len(quantiles)


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """Simulated milliseconds. They do not vary, so `fn` is called once, after L2 has been emptied."""
    assert return_mode in RETURN_MODES
    for tensor in grad_to_none or ():
        tensor.grad = None
    current().fill(FLUSHED_BYTES)
    start, launched = Reading.now(), len(current().launches)
    fn()
    milliseconds = start.milliseconds_until(Reading.now())
    if len(current().launches) == launched and milliseconds == 0:
        say_once("note: do_bench's function launched no kernel that gpulab can time, so its time is NaN.")
        milliseconds = float("nan")
    if quantiles is None:
        return [milliseconds] if return_mode == "all" else milliseconds
    return milliseconds if len(quantiles) == 1 else [milliseconds] * len(quantiles)


def do_bench_cudagraph(*args: object, **named: object) -> NoReturn:
    raise Unsupported("gpulab has no CUDA graphs: time it with triton.testing.do_bench.")
