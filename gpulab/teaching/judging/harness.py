"""What an author says about running a kernel: its inputs, its launches and its right results."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import gpulab
from gpulab.devices import DeviceLike, device
from gpulab.errors import LessonError
from gpulab.teaching.judging.comparing import change, difference
from gpulab.teaching.judging.functions import Values, call_with
from gpulab.teaching.judging.launches import Call, PlannedLaunch, Shape, afresh, copied, is_lazy, launch_options
from gpulab.teaching.judging.signatures import signatures

Inputs = Callable[[np.random.Generator], Values | Iterable[Values]]  # one case, or many


class Comparison(NamedTuple):
    """Of one case."""

    differences: str  # empty if the results are right
    changes: str  # empty if the inputs were left alone
    found: Values
    expected: Values

    @property
    def faults(self) -> str:
        return "\n".join(filter(None, [self.differences, self.changes]))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Harness:
    """An author's functions take, by name, whichever inputs and settings they need."""

    name: str | None = None  # of the kernel, if the source has several
    defines: Mapping[str, Any] = field(default_factory=dict)
    inputs: Inputs | Sequence[Inputs] = ()  # each makes the kernel's arguments, in order and by name
    grid: Shape | Callable[..., Shape] = 1
    block: Shape | Callable[..., Shape] = 32
    shared_bytes: int | Callable[..., int] = 0
    calls: Sequence[Call] | Callable[..., Iterable[Call]] = ()  # several launches, in place of that one
    reference: Callable[..., Values] | None = None  # gives the arrays that the kernel must leave, by name
    tolerance: float = 1e-5  # for floats, as a share of the element's size or the array's typical size
    profile_inputs: Inputs | None = None  # larger inputs for the limits; else the first of `inputs`
    device: DeviceLike = "H100"
    seed: int = 0

    def __post_init__(self) -> None:
        """An author's slip shows where the exercise is defined, and not at a student's first answer."""
        device(self.device)
        for maker in filter(None, [*self._makers(), self.profile_inputs]):
            if not callable(maker) or not inspect.signature(maker).parameters:
                raise LessonError('inputs must be a function of a random generator: lambda rng: {"x": rng.random(8)}.')
        if self.reference is not None and not callable(self.reference):
            raise LessonError('reference must be a function of the inputs, as in lambda x: {"out": 2 * x}.')
        if self.calls and not callable(self.calls):
            _checked_calls(self.calls)

    def _starter_source(self) -> str:
        raise NotImplementedError

    def _starter_kernel(self) -> tuple["gpulab.Kernel", Values]:
        """The kernel and the settings that the student begins with."""
        raise NotImplementedError

    def _makers(self) -> list[Inputs]:
        return list(self.inputs) if isinstance(self.inputs, Sequence) else [self.inputs]

    def _cases_of(self, maker: Inputs, number: int = 0) -> Iterator[Values]:
        made = maker(np.random.default_rng([self.seed, number]))
        case = None
        for case in made if isinstance(made, Iterable) and not isinstance(made, Mapping) else [made]:
            if not isinstance(case, Mapping):
                break
            yield case
        if not isinstance(case, Mapping):
            raise LessonError('inputs must return the arguments by name and in order, as in {"x": x, "n": n}.')

    def _first_cases(self) -> Iterator[Values]:
        return (next(self._cases_of(maker, number)) for number, maker in enumerate(self._makers()))

    def _all_cases(self) -> Iterator[Values]:
        return (case for number, maker in enumerate(self._makers()) for case in self._cases_of(maker, number))

    def _timed_cases(self) -> Iterator[Values]:
        """The first is the one that is profiled."""
        return self._cases_of(self.profile_inputs or self._makers()[0])

    def _calls(self, arguments: Values, settings: Values) -> list[Call]:
        if not self.calls:
            name = (self.name or "").partition("<")[0]
            return [Call(name, list(arguments), grid=self.grid, block=self.block, shared_bytes=self.shared_bytes)]
        return _checked_calls(call_with(self.calls, {**settings, **arguments}) if callable(self.calls) else self.calls)

    def _launches(self, kernel: "gpulab.Kernel", arguments: Values, settings: Values) -> list[PlannedLaunch]:
        kernel, calls = afresh(kernel), self._calls(arguments, settings)
        kernels = {name: kernel.sibling(name) if self.calls else kernel for name in {call.kernel: 0 for call in calls}}
        return [PlannedLaunch(kernels[call.kernel], launch_options(call, arguments, settings)) for call in calls]

    def _in_turn(self, kernel: "gpulab.Kernel", arguments: Values, settings: Values) -> Iterator[PlannedLaunch]:
        """Each launch, to check or to profile, with the arrays as the launches before it leave them."""
        runs = bool(self.calls) and not is_lazy(arguments)  # a LazyArray forgets what is written to it
        *earlier, last = self._launches(kernel, copied(arguments) if runs else arguments, settings)
        for launch in earlier:
            yield launch
            if runs:
                launch.run()
        yield last

    def _profiles(self, kernel: "gpulab.Kernel", arguments: Values, settings: Values) -> list["gpulab.Profile"]:
        return [
            launch.kernel.profile(**launch.options, device=self.device, registers=settings.get("registers"))
            for launch in self._in_turn(kernel, arguments, settings)
        ]

    def _expected(self, arguments: Values, settings: Values) -> Values:
        assert self.reference is not None
        if is_lazy(arguments):
            raise LessonError("Results are compared, so inputs must be NumPy arrays. Put LazyArrays in profile_inputs.")
        arrays = [name for name, value in arguments.items() if isinstance(value, np.ndarray)]
        expected = call_with(self.reference, {**settings, **copied(arguments)})
        if not isinstance(expected, Mapping) or not expected or not expected.keys() <= set(arrays):
            raise LessonError(f'reference must return arrays by name, as in {{"out": ...}}, out of {arrays}.')
        return expected

    def _compare(
        self,
        kernel: "gpulab.Kernel",
        arguments: Values,
        settings: Values,
        expected: Values | None = None,
        tolerance: float | None = None,
    ) -> Comparison:
        expected, found = expected or self._expected(arguments, settings), copied(arguments)
        for launch in self._launches(kernel, found, settings):
            launch.run()
        differences = (
            difference(name, found[name], arguments[name], right, tolerance or self.tolerance)
            for name, right in expected.items()
        )
        kept = [name for name in self._read_only(arguments, settings) if name not in expected]
        changes = (change(name, found[name], arguments[name]) for name in kept)
        return Comparison("\n".join(filter(None, differences)), "\n".join(filter(None, changes)), found, expected)

    def _read_only(self, arguments: Values, settings: Values) -> list[str]:
        """The arrays that the starter's kernels take only as pointers to const."""
        kernels = signatures(self._starter_source())
        by_name = {each.name: each for each in kernels} | ({"": kernels[-1]} if kernels else {})
        written = {
            name
            for call in self._calls(arguments, settings)
            for position, name in enumerate(call.args)
            if not ((kernel := by_name.get(call.kernel.partition("<")[0])) and kernel.only_reads(position))
        }
        return [name for name, value in arguments.items() if isinstance(value, np.ndarray) and name not in written]


def _checked_calls(calls: object) -> list[Call]:
    listed = list(calls) if isinstance(calls, Iterable) else []
    if not listed or not all(isinstance(call, Call) and not isinstance(call.args, str) for call in listed):
        raise LessonError('calls must be a list of launches, as in [Call("scan", ["x", "n"], grid=4, block=256)].')
    return listed
