"""Exercises that the engine judges: write or repair a kernel, or choose how one is launched.

An answer to either comes down to a dictionary: perhaps a "source", and the settings that the student chose.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import gpulab
from gpulab.devices import occupancy
from gpulab.errors import Error, LessonError
from gpulab.execution.checking.findings import TITLES
from gpulab.frontends.cuda.source import read_source
from gpulab.teaching import markup
from gpulab.teaching.metrics import METRICS
from gpulab.teaching.questions import Question
from gpulab.teaching.trial import Trial, check_mistakes
from gpulab.teaching.verdict import Point, Verdict

SHAPES = ("grid", "block")
STAGES = ("compiles", "launch", "check", "results")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _EngineExercise(Trial, Question):
    # Why an answer usually fails, by what failed: "results", a kind of finding, a limit's name or a rule's words.
    mistakes: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_mistakes(self.mistakes, [*STAGES, *TITLES, *{**METRICS, **self.limits}, *self.rules])
        if not self._conditions():  # which also refuses a misspelt limit
            raise LessonError("Any answer would pass. Give the exercise a reference, limits or rules.")

    def _items(self) -> list[str]:
        return [f"☐ {condition}" for condition in self._conditions()]

    def _judge_kernel(self, source: Any, name: str | None, settings: Mapping[str, Any], **build: Any) -> Verdict:
        if not self._cases() and (self.reference or not self.profile_inputs):
            raise LessonError("The exercise needs inputs: a function from a random generator to the arguments.")
        try:
            kernel = self._compile(source, name, settings, **build)
        except Error as error:
            return self._verdict([(Point("compiles", False, "The kernel does not compile", str(error)), ["compiles"])])
        return self._verdict(list(self._try(kernel, settings)))

    def _compile(self, source: Any, name: str | None, settings: Mapping[str, Any], **build: Any) -> "gpulab.Kernel":
        """`build` has the macros and header folders of the student's own Kernel. The exercise's macros win."""
        chosen = {key: value for key, value in settings.items() if key.isupper()}
        defines = {**build.get("defines", {}), **self.defines, **chosen}
        options: dict[str, Any] = build | {"defines": defines, "max_registers": settings.get("max_registers")}
        if isinstance(source, Path):
            return gpulab.Kernel.from_file(source, name=name, **options)
        return gpulab.Kernel(source, name=name, **options)

    def _verdict(self, results: list[tuple[Point, list[str]]]) -> Verdict:
        points = tuple(point for point, _ in results)
        if all(point.passed for point in points):
            return Verdict("passed", markup.tidy(self.explanation), points)
        causes = [cause for point, causes in results if not point.passed for cause in causes]
        advice = [markup.tidy(self.mistakes[cause]) for cause in causes if cause in self.mistakes]
        return Verdict("failed", "\n\n".join(dict.fromkeys(advice)), points)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KernelExercise(_EngineExercise):
    """Write or repair a kernel. `check` takes source text, a `Kernel` or the `Path` of a file."""

    starter: str
    settings: Mapping[str, Any] = field(default_factory=dict)  # what else the student may choose, with its default

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.starter, str):
            raise LessonError("starter must be CUDA source in a string. For a kernel, give its `.source`.")

    def _combine(self, answer: Any, settings: dict[str, Any]) -> Any:
        if answer is None or answer is Ellipsis:
            return None
        combined = dict(answer) if isinstance(answer, Mapping) else {"source": answer}
        kernel = combined.get("source")
        if isinstance(kernel, gpulab.Kernel):
            # Only its source counts: a kernel that has run may have changed its __device__ variables.
            combined |= {"source": kernel.source, "name": kernel.name, "defines": dict(kernel.defines)}
            combined["include_dirs"] = [str(folder) for folder in kernel._include_dirs]
        return combined | settings

    def _judge(self, answer: dict[str, Any]) -> Verdict:
        chosen = dict(answer)
        source, name = chosen.pop("source", None), chosen.pop("name", None)
        build = {key: chosen.pop(key) for key in ("defines", "include_dirs") if key in chosen}
        if not isinstance(source, str | Path):
            return Verdict("unanswered", "Give `check` your kernel, by the name that it has in its `%%cuda` cell.")
        if problem := _settings_problem(chosen, self.settings):
            return Verdict("unanswered", problem)
        if isinstance(source, str):
            source = re.sub(r"\A\s*%%cuda.*", "", source)
        return self._judge_kernel(source, name or self._kernel_name(source), {**self.settings, **chosen}, **build)

    def _kernel_name(self, source: str | Path) -> str | None:
        """The starter's name for the kernel, unless the student chose another."""
        names = re.findall(r"__global__.*?\b(?!__launch_bounds__)(\w+)\s*\(", self.starter, flags=re.DOTALL)
        name = self.name or (names[-1] if names else None)
        if name is None:
            return None
        try:
            text = source if isinstance(source, str) else read_source(source)
        except Error:  # compiling it will say why
            return None
        return name if re.search(rf"\b{re.escape(name.partition('<')[0])}\s*\(", text) else None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LaunchExercise(_EngineExercise):
    """Choose a launch, as in `check(grid=4, block=256)`. It is judged by rules alone, or by running `source`."""

    starter: Mapping[str, Any]  # what the student chooses, with values that do not pass
    source: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.source is None and (self.limits or self.reference):
            raise LessonError("limits and a reference need a kernel to run: give the exercise its source.")

    def _combine(self, answer: Any, settings: dict[str, Any]) -> Any:
        if answer is None or answer is Ellipsis:
            return settings or None
        if not isinstance(answer, Mapping):
            answer = {next(iter(self.starter)): answer}
        return {**answer, **settings}

    def _judge(self, answer: dict[str, Any]) -> Verdict:
        if problem := _settings_problem(answer, self.starter):
            return Verdict("unanswered", problem)
        settings = {**self.starter, **answer}
        if self.source is not None:
            return self._judge_kernel(self.source, self.name, settings)
        known = dict(settings)
        notes = []
        if "block" in settings:
            demands = {key: settings[key] for key in ("registers", "shared_bytes") if key in settings}
            try:
                known["occupancy"] = fit = occupancy(self.device, settings["block"], **demands)
            except Error as error:
                return self._verdict([(Point("launch", False, str(error)), ["launch"])])
            notes = [Point("launch", not fit.problem, fit.problem or f"The launch fits: {fit!r}")]
        points = notes if notes and not notes[0].passed else notes + self._try_rules(known)
        return self._verdict([(point, [point.name]) for point in points])


def _settings_problem(chosen: Mapping[str, Any], allowed: Mapping[str, Any]) -> str | None:
    for key, value in chosen.items():
        if key not in allowed:
            choices = (
                f"You choose {', '.join(f'`{name}`' for name in allowed)}." if allowed else "Give only the kernel."
            )
            return f"`{key}` is not yours to choose in this exercise. {choices}"
        if not _is_setting(key, value, allowed[key]):
            return f"Give `{key}` a value like {allowed[key]!r}, not {'...' if value is Ellipsis else repr(value)}."
    return None


def _is_setting(key: str, value: Any, example: Any) -> bool:
    """Whether the value is of the example's kind, so that the author's functions can rely on that."""
    if key in SHAPES and isinstance(value, tuple | list):
        return 1 <= len(value) <= 3 and all(isinstance(extent, int | np.integer) for extent in value)
    if key in SHAPES or isinstance(example, int):
        return isinstance(value, int | np.integer)
    if isinstance(example, float):
        return isinstance(value, int | float | np.number)
    return value is not Ellipsis and (example is None or isinstance(value, type(example)))
