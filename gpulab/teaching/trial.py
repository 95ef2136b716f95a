"""Puts one kernel through its trial: the checker, then the results, then the limits on its profile.

Each stage runs only if those before it passed, since the speed of a wrong kernel is of no interest.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import gpulab
from gpulab.devices import DeviceLike, device
from gpulab.errors import Error, LessonError
from gpulab.teaching import metrics
from gpulab.teaching.verdict import Point

Inputs = Callable[[np.random.Generator], Mapping[str, Any]]
Values = Mapping[str, Any]
MAX_FINDINGS_SHOWN = 3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trial:
    """How a kernel is tried. An author's functions take, by name, whichever inputs and settings they need."""

    name: str | None = None  # of the kernel, if the source has several
    defines: Mapping[str, Any] = field(default_factory=dict)
    inputs: Inputs | Sequence[Inputs] = ()  # each makes the kernel's arguments, in order and by name
    grid: Any = 1  # these three may be functions
    block: Any = 32
    shared_bytes: Any = 0
    reference: Callable[..., Values] | None = None  # gives the arrays that the kernel must leave, by name
    tolerance: float = 1e-5  # for floats, as a share of the element's size or the array's typical size
    allow_warnings: bool = True
    limits: Mapping[str, metrics.Bound] = field(default_factory=dict)
    rules: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # a condition in words, and its test
    profile_inputs: Inputs | None = None  # larger inputs for the limits; else the first of `inputs`
    device: DeviceLike = "H100"
    seed: int = 0

    def __post_init__(self) -> None:
        """An author's slip shows where the exercise is defined, and not at a student's first answer."""
        device(self.device)
        for case in filter(None, [*self._cases(), self.profile_inputs]):
            if not callable(case) or not inspect.signature(case).parameters:
                raise LessonError('inputs must be a function of a random generator: lambda rng: {"x": rng.random(8)}.')
        if self.reference is not None and not callable(self.reference):
            raise LessonError('reference must be a function of the inputs, as in lambda x: {"out": 2 * x}.')
        if not isinstance(self.limits, Mapping):
            raise LessonError('limits must map names to bounds, as in {"sectors_per_request": 4}.')
        check_rules(self.rules)

    def _cases(self) -> list[Inputs]:
        return list(self.inputs) if isinstance(self.inputs, Sequence) else [self.inputs]

    def _conditions(self) -> list[str]:
        conditions = [] if self.reference is None else ["The right results on random inputs, and a clean `check`"]
        return [*conditions, *(metrics.describe(name, bound) for name, bound in self.limits.items()), *self.rules]

    def _try(self, kernel: "gpulab.Kernel", settings: Values) -> Iterator[tuple[Point, list[str]]]:
        """Each point of the verdict, with the names under which the author may have explained its failure."""
        try:
            if self.reference is not None:
                for point, causes in self._try_correctness(kernel, settings):
                    yield point, causes
                    if not point.passed:
                        return
            yield from ((point, [point.name]) for point in self._try_profile(kernel, settings))
        except LessonError:
            raise
        except Error as error:
            yield Point("launch", False, "The kernel could not be run", str(error)), ["launch"]

    def _try_correctness(self, kernel: "gpulab.Kernel", settings: Values) -> Iterator[tuple[Point, list[str]]]:
        cases = self._cases()
        yield self._run_checker(kernel, settings)
        for number, case in enumerate(cases):
            arguments = self._arguments(case, number)
            difference = self._run_and_compare(kernel, arguments, settings)
            if difference:
                yield Point("results", False, f"Wrong results{_scalars(arguments)}", difference), ["results"]
                return
        yield Point("results", True, "The results are right"), []

    def _run_checker(self, kernel: "gpulab.Kernel", settings: Values) -> tuple[Point, list[str]]:
        warnings: list[Any] = []
        for number, case in enumerate(self._cases()):
            arguments = self._arguments(case, number)
            findings = list(kernel.check(**self._launch(arguments, settings)))
            faults = [finding for finding in findings if finding.severity == "error" or not self.allow_warnings]
            if faults:
                point = Point("check", False, f"`check` found a fault{_scalars(arguments)}", _messages(faults))
                return point, [*(finding.kind for finding in faults), "check"]
            warnings = warnings or findings
        summary = "`check` finds no error, but warns" if warnings else "`check` finds nothing wrong"
        return Point("check", True, summary, _messages(warnings)), []

    def _run_and_compare(self, kernel: "gpulab.Kernel", arguments: Values, settings: Values) -> str:
        assert self.reference is not None
        if any(isinstance(value, gpulab.LazyArray) for value in arguments.values()):
            raise LessonError("Results are compared, so inputs must be NumPy arrays. Put LazyArrays in profile_inputs.")
        arrays = [name for name, value in arguments.items() if isinstance(value, np.ndarray)]
        originals = {name: np.copy(value) if np.ndim(value) else value for name, value in arguments.items()}
        expected = call_with(self.reference, {**settings, **originals})
        if not isinstance(expected, Mapping) or not expected or not expected.keys() <= set(arrays):
            raise LessonError(f'reference must return arrays by name, as in {{"out": ...}}, out of {arrays}.')
        kernel.run(**self._launch(arguments, settings))
        differences = (
            difference(name, arguments[name], originals[name], right, self.tolerance)
            for name, right in expected.items()
        )
        return "\n".join(filter(None, differences))

    def _try_profile(self, kernel: "gpulab.Kernel", settings: Values) -> list[Point]:
        if not self.limits and not self.rules:
            return []
        arguments = self._arguments(self.profile_inputs or self._cases()[0], 0)
        launch = self._launch(arguments, settings)
        known = {**arguments, **launch, **settings, "kernel": kernel}
        if self.limits or any("profile" in inspect.signature(rule).parameters for rule in self.rules.values()):
            known["profile"] = kernel.profile(**launch, device=self.device, registers=settings.get("registers"))
        limits = [metrics.judge(name, bound, known["profile"]) for name, bound in self.limits.items()]
        return limits + self._try_rules(known)

    def _try_rules(self, known: Values) -> list[Point]:
        outcomes = {words: bool(call_with(rule, known)) for words, rule in self.rules.items()}
        return [Point(words, met, words if met else f"Not met: {words}") for words, met in outcomes.items()]

    def _arguments(self, case: Inputs, number: int) -> Values:
        arguments = case(np.random.default_rng([self.seed, number]))
        if not isinstance(arguments, Mapping):
            raise LessonError('inputs must return the arguments by name and in order, as in {"x": x, "n": n}.')
        # An author may well build the arrays once, outside the function; a kernel must not change those.
        return {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in arguments.items()}

    def _launch(self, arguments: Values, settings: Values) -> dict[str, Any]:
        known = {**settings, **arguments}
        for part in ("block", "grid", "shared_bytes"):  # in this order, so that a grid can depend on the block
            value = settings.get(part, getattr(self, part))
            known[part] = call_with(value, known) if callable(value) else value
        return {part: known[part] for part in ("grid", "block", "shared_bytes")} | {"args": list(arguments.values())}


def check_rules(rules: object) -> None:
    if not isinstance(rules, Mapping) or not all(map(callable, rules.values())):
        raise LessonError("rules must map each condition, in words, to a function that tests it.")


def check_mistakes(mistakes: Mapping[str, str], causes: list[str]) -> None:
    for cause in mistakes:
        if cause not in causes:
            raise LessonError(f"Nothing can fail as {cause!r}, so its advice would never show. Use one of {causes}.")


def call_with(function: Callable[..., Any], known: Values) -> Any:
    """Call an author's function with the values that its parameters name."""
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return function(**known)
    for parameter in parameters:
        if parameter.name not in known and parameter.default is parameter.empty:
            raise LessonError(f"A function of this exercise asks for {parameter.name!r}. It may have {list(known)}.")
    return function(**{parameter.name: known[parameter.name] for parameter in parameters if parameter.name in known})


def difference(name: str, found: np.ndarray, before: np.ndarray, right: Any, tolerance: float) -> str:
    """Where an array first differs from the reference's, or nothing if it does not."""
    right = np.asarray(right)
    if right.size not in (1, found.size):
        raise LessonError(f"reference gives {right.size:,} elements for {name!r}, which has {found.size:,}.")
    right = np.broadcast_to(right.ravel(), found.size).reshape(found.shape)
    wrong = found != right
    if found.dtype.kind == "f":
        # A sum that cancels to almost nothing is no less exact than its neighbours, so their size counts too.
        sizes = np.abs(right[np.isfinite(right) & (right != 0)].astype(float))
        typical = float(np.median(sizes)) if sizes.size else 0
        wrong = ~np.isclose(found.astype(float), right, rtol=tolerance, atol=tolerance * typical, equal_nan=True)
    if not wrong.any():
        return ""
    first = tuple(np.argwhere(wrong)[0])
    untouched = "\nThey all hold what they held before the launch." if (found == before)[wrong].all() else ""
    return (
        f"{name}{''.join(f'[{index}]' for index in first)} is {found[first]!s} and should be "
        f"{right[first].astype(found.dtype)!s}. Wrong elements: {wrong.sum():,} of {wrong.size:,}.{untouched}"
    )


def _messages(findings: list[Any]) -> str:
    return "\n".join(str(finding) for finding in findings[:MAX_FINDINGS_SHOWN])


def _scalars(arguments: Values) -> str:
    """The sizes that tell one case from another: " with n = 1000"."""
    sizes = [f"{name} = {value}" for name, value in arguments.items() if isinstance(value, int | np.integer)]
    return f" with {', '.join(sizes)}" if sizes else ""
