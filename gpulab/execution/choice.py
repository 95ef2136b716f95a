"""Which back end runs a launch. The rule counts instructions, so it depends neither on timing nor on the cache.

Every kernel starts in the interpreter. It is compiled as soon as the work that it has done there, in this launch and
earlier ones, and what this launch has left at the same rate, would have paid for compiling. The launch then starts
again in native code, and so do later ones, unless they are so small that the interpreter is quicker.
"""

import logging
import math
from collections import defaultdict

from gpulab.execution.compiled.arrays import Arrays
from gpulab.execution.compiled.native import NativeKernel, core_count
from gpulab.execution.compiled.origins import Origin, slots_of
from gpulab.execution.compiled.source import vector_width
from gpulab.execution.compiled.values import NotCompiled
from gpulab.launch import Launch
from gpulab.ptx.program import Entry

# What things cost, in the unit of Batch.work, which takes the interpreter about half a microsecond.
COMPILING_WORK, COMPILING_WORK_A_LINE = 400_000, 500  # a line of PTX
NATIVE_LAUNCH_WORK = 1500
COPIED_BYTES_A_WORK = 2000
FEW_THREADS = 2**16  # a launch of no more is taken to be small, until one of its size has proved long


class Choice:
    """What is remembered of one kernel from launch to launch."""

    def __init__(self) -> None:
        self._interpreted_work: dict[object, float] = defaultdict(float)  # that native code would have saved
        self._long_launches: set[object] = set()
        self.reason = ""  # why the latest launch that was worth compiling is interpreted
        self._origins: dict[Entry, list[Origin]] = {}
        self._kernels: dict[object, NativeKernel] = {}
        self._refusals: dict[Entry, str] = {}

    def count(self, launch: Launch, work: float, copied_bytes: int) -> None:
        saved = work + copied_bytes / COPIED_BYTES_A_WORK - NATIVE_LAUNCH_WORK
        if saved > 0:
            self._interpreted_work[_shape(launch)] += saved
            self._long_launches.add((_shape(launch), _threads(launch)))

    def repays(self, launch: Launch, expected_work: float = 0) -> bool:
        size = (_shape(launch), _threads(launch))
        if expected_work > NATIVE_LAUNCH_WORK:
            self._long_launches.add(size)
        if _threads(launch) <= FEW_THREADS and size not in self._long_launches:
            return False
        work = self._interpreted_work[_shape(launch)] + expected_work
        if work < COMPILING_WORK:
            return False
        length = sum(len(block.instructions) for block in launch.entry.function.blocks)
        return work >= COMPILING_WORK + COMPILING_WORK_A_LINE * length

    def kernel_for(self, launch: Launch) -> NativeKernel:
        """Raises NotCompiled. Nothing is built yet."""
        entry = launch.entry
        if entry in self._refusals:
            raise NotCompiled(self._refusals[entry])
        if self._key(launch) not in self._kernels:
            try:
                kernel = NativeKernel(launch)
            except NotCompiled as refusal:
                self._refusals[entry] = str(refusal)
                raise
            self._origins[entry] = kernel.usage.origins
            self._kernels[self._key(launch)] = kernel
        return self._kernels[self._key(launch)]

    def _key(self, launch: Launch) -> object:
        return _shape(launch), slots_of(launch, self._origins.get(launch.entry, []))

    def can_compile(self, launch: Launch) -> bool:
        try:
            self.kernel_for(launch)
        except NotCompiled:
            return False
        return True

    def prepare(self, launch: Launch) -> tuple[NativeKernel, Arrays] | None:
        """The built kernel and the arrays for a first attempt. If there are none, `reason` says why."""
        try:
            kernel = self.kernel_for(launch)
            arrays = kernel.arrays_for(launch, core_count())
        except NotCompiled as refusal:
            self.fall_back(launch, str(refusal))
            return None
        self._interpreted_work[_shape(launch)] = math.inf
        return kernel, arrays

    def fall_back(self, launch: Launch, reason: str) -> None:
        self.reason = reason
        logging.getLogger("gpulab.execution").debug("%s is interpreted, since %s", launch.entry.name, reason)


def _shape(launch: Launch) -> object:
    """Launches that differ in this need native code of their own."""
    return launch.entry, vector_width(launch)


def _threads(launch: Launch) -> int:
    return launch.block_count * launch.block_threads
