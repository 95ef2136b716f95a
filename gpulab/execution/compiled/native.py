"""Builds a kernel, and runs its blocks on worker threads while the calling thread shows progress and hears Ctrl-C."""

import contextlib
import ctypes
import functools
import math
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__
from numpy.typing import NDArray

from gpulab.execution.compiled.arrays import Arrays, Usage
from gpulab.execution.compiled.instructions.floats import IMPORTS
from gpulab.execution.compiled.printing import Callback, Printer
from gpulab.execution.compiled.source import translate
from gpulab.execution.compiled.values import NotCompiled
from gpulab.execution.estimates import estimate
from gpulab.execution.progress import ProgressBar
from gpulab.launch import Launch
from gpulab.launch.layout import WIDEST_ACCESS_BYTES, round_up, shared_layout
from gpulab.limits import limits
from gpulab.toolchain import shared_library

X86_FEATURES = ("AVX2", "FMA3", "F16C")
NEXT_BLOCK, END_BLOCK, STEP_LIMIT, WORK_LIMIT, FIRST_SILENT_BLOCK = range(5)  # Control, in runtime/memory.h
BLOCKS_DONE, FAILED_BLOCK = -2, -1  # the last members of Launch there
LOOK_SECONDS = 0.1
TURNS_A_CORE = 32  # so that the cores finish together, though blocks differ
BUSY_THREADS = 4  # unless its loops are seen to end, a block may do the work of so many threads at limits.steps
MOST_PACKED_LINES = 1400  # of C. In more, clang can search for minutes for arithmetic to pack into vectors.
# Why a block was given up, by its status.
REASONS = (
    "",
    "a thread faults",
    ENDLESS := "a loop seems endless",
    "threads wait for a later block",
    "threads wait for each other at different places",
    "its calls go very deep",
)


@dataclass
class Attempt:
    """A run of a launch's first blocks. Unless it has a `reason`, they all ran and their results are in the arrays."""

    arrays: Arrays
    printer: Printer
    failed_block: int = 0
    reason: str = ""


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.lru_cache(maxsize=64)
def load(text: str, name: str) -> ctypes.CDLL | None:
    library = shared_library.load(text, name, ["-fno-slp-vectorize"] * (text.count("\n") > MOST_PACKED_LINES))
    if library is not None:
        (ctypes.c_void_p * len(IMPORTS)).in_dll(library, "library")[:] = list(map(shared_library.c_function, IMPORTS))
        library.work.argtypes = [ctypes.c_void_p] * 2
        library.scratch_bytes.argtypes, library.scratch_bytes.restype = [ctypes.c_int64] * 2, ctypes.c_int64
        library.peek.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64]
        library.peek.restype = ctypes.c_int64
    return library


def require_features() -> None:
    if shared_library.this_target().startswith("x86") and not all(map(__cpu_features__.get, X86_FEATURES)):
        raise NotCompiled("this CPU lacks AVX2")


class NativeKernel:
    def __init__(self, launch: Launch) -> None:
        """Raises NotCompiled if the kernel has to be interpreted."""
        require_features()
        source = translate(launch)
        self.usage, self._text, self._name = Usage(source), source.text, launch.entry.name
        self._foreseen_work = 0.0  # the most that a block was estimated to need
        self._has_collided = False  # the result is the same on one core, so later launches need not try more

    @functools.cached_property
    def _built(self) -> ctypes.CDLL | None:
        return load(self._text, self._name)

    def arrays_for(self, launch: Launch, cores: int) -> Arrays:
        """Raises NotCompiled if this launch has to be interpreted."""
        arrays = Arrays(launch, self.usage, 1 if self._has_collided else min(cores, launch.block_count))
        if self._built is None:
            raise NotCompiled("native code cannot be built or loaded here")
        return arrays

    def attempt(
        self, launch: Launch, arrays: Arrays, end: int, blocks_per_batch: int, progress: ProgressBar | None
    ) -> Attempt:
        """Run the blocks before `end`. If that does not succeed, the arrays are as they were."""
        if progress is not None:
            progress.restart()
        try:
            attempt = self._run(launch, arrays, end, blocks_per_batch, progress)
            has_collided = arrays.cores_collided()
            arrays.add_up_shares()
        except BaseException:
            arrays.undo()
            raise
        if attempt.reason or has_collided:
            arrays.undo()
        self._has_collided |= has_collided
        if has_collided or (attempt.reason == ENDLESS and self._allow_more_work(launch)):
            return self.attempt(launch, self.arrays_for(launch, arrays.cores), end, blocks_per_batch, progress)
        return attempt

    def _work_limit(self) -> int:
        return int(min(max(BUSY_THREADS * limits.steps, 2 * self._foreseen_work), 2**62))

    def _allow_more_work(self, launch: Launch) -> bool:
        """Whether the loops are seen to end, after more work than a block has been allowed."""
        before, sample = self._work_limit(), estimate(launch)
        if sample.has_ended:
            self._foreseen_work = max(self._foreseen_work, sample.steps * launch.block_threads)
        return self._work_limit() > before

    def _run(
        self, launch: Launch, arrays: Arrays, end: int, blocks_per_batch: int, progress: ProgressBar | None
    ) -> Attempt:
        library = self._built
        assert library is not None
        control = np.array([0, end, min(limits.steps, 2**62), self._work_limit(), end], np.int64)
        printer = Printer(library.peek, blocks_per_batch, functools.partial(control.put, FIRST_SILENT_BLOCK))
        callback = Callback(printer.print)
        parameters = parameter_bytes(launch)
        launches, scratches = structs(
            library, launch, arrays, control, parameters, ctypes.cast(callback, ctypes.c_void_p)
        )
        workers: list[Future[int]] = []
        pool = ThreadPoolExecutor(arrays.cores, "gpulab")
        try:
            for own, scratch in zip(launches, scratches, strict=True):
                workers.append(pool.submit(library.work, own.ctypes.data, scratch.ctypes.data))
            told, patience = 0, _Patience(launch)
            while busy := wait(workers, LOOK_SECONDS).not_done:
                done = sum(int(own[BLOCKS_DONE]) for own in launches)
                if patience.has_run_out(len(busy), has_advanced=done > told):
                    control[STEP_LIMIT] = -1  # each core gives its block up as endless
                if progress is not None and (done > told or not done):
                    progress(min((done or arrays.cores / 2) / end, 0.99))
                told = done
        finally:
            control[STEP_LIMIT] = -1
            wait_for(pool)
        block, status = min(
            (int(own[FAILED_BLOCK]), each.result()) for own, each in zip(launches, workers, strict=True)
        )
        return Attempt(arrays, printer, block, REASONS[status])


class _Patience:
    """A loop that prints or calls the maths library is slow, and could take minutes to reach limits.steps."""

    def __init__(self, launch: Launch) -> None:
        self._launch, self._since_seconds = launch, time.process_time()
        self._most_seconds = limits.open_loop_seconds

    def has_run_out(self, busy_cores: int, *, has_advanced: bool) -> bool:
        """Whether no block has ended for limits.open_loop_seconds, in a kernel whose loops are not seen to end."""
        now = time.process_time()
        if has_advanced:
            self._since_seconds = now
        if (now - self._since_seconds) / busy_cores <= self._most_seconds:
            return False
        self._most_seconds = math.inf  # one estimate settles it
        return not estimate(self._launch).has_ended


def parameter_bytes(launch: Launch) -> NDArray[np.uint8]:
    padded = (each.ljust(round_up(len(each), WIDEST_ACCESS_BYTES), b"\0") for each in launch.parameters)
    return np.frombuffer(b"".join(padded), np.uint8)


def structs(
    library: ctypes.CDLL,
    launch: Launch,
    arrays: Arrays,
    control: NDArray[np.int64],
    parameters: NDArray[np.uint8],
    callback: ctypes.c_void_p,
) -> tuple[list[NDArray[np.int64]], list[NDArray[np.uint8]]]:
    """For each core, its Launch of runtime/memory.h and its room to work in. They point into the arguments."""
    layout, dynamic = shared_layout(launch.program, launch.entry), launch.dynamic_shared_bytes
    shared_bytes, end = layout.dynamic_start + dynamic if dynamic else layout.static_bytes, int(control[END_BLOCK])
    common = [
        *(control.ctypes.data, *launch.grid, *launch.block),
        *(shared_bytes, dynamic, launch.shared_bytes, min(limits.call_depth, 2**31)),
        max(end // (TURNS_A_CORE * arrays.cores), 1),
        *(parameters.ctypes.data, callback.value or 0),
    ]
    launches = [
        np.array([*common, table.ctypes.data, len(arrays.allocations), arrays.slots.ctypes.data, 0, end], np.int64)
        for table in arrays.tables
    ]
    return launches, [np.empty(library.scratch_bytes(launch.block_threads, shared_bytes), np.uint8) for _ in launches]


def wait_for(pool: ThreadPoolExecutor) -> None:
    """The workers have been told to stop. Their memory must outlive them, however often Ctrl-C is pressed."""
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            return pool.shutdown()
