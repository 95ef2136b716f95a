"""An exercise whose answer is a whole program. It is run afresh, so only its source counts."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpulab import host
from gpulab.devices import DeviceLike
from gpulab.errors import Error, LessonError
from gpulab.frontends.cuda import read_source
from gpulab.host.results import ProgramRun
from gpulab.teaching import markup
from gpulab.teaching.questions import Question
from gpulab.teaching.trial import check_mistakes, check_rules
from gpulab.teaching.verdict import Point, Verdict

SHOWN_CHARACTERS = 600


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProgramExercise(Question):
    """Write or repair a program. `check` takes `program` from a %%cuda cell, source text or the `Path` of a file."""

    starter: str
    prints: str  # text that the output must hold
    arguments: Sequence[object] = ()
    rules: Mapping[str, Callable[[ProgramRun], Any]] = field(default_factory=dict)  # a condition in words, and its test
    mistakes: Mapping[str, str] = field(default_factory=dict)  # why a rule is usually broken, by its words
    device: DeviceLike = "H100"

    def __post_init__(self) -> None:
        if not isinstance(self.prints, str):
            raise LessonError(f"prints must be text in quotes, not {self.prints!r}.")
        check_rules(self.rules)
        check_mistakes(self.mistakes, ["check", "results", *self.rules])

    def _combine(self, answer: Any, settings: dict[str, Any]) -> Any:
        return super()._combine(answer.source if isinstance(answer, ProgramRun) else answer, settings)

    def _items(self) -> list[str]:
        return [f"☐ {condition}" for condition in (f"It prints `{self.prints}`, with no CUDA mistake", *self.rules)]

    def _judge(self, answer: Any) -> Verdict:
        if not isinstance(answer, str | Path):
            return Verdict("unanswered", "Run the `%%cuda` cell with your main(), and give `check` its `program`.")
        try:
            source = read_source(answer) if isinstance(answer, Path) else re.sub(r"\A\s*%%cuda.*", "", answer)
            flags = [f"-I{answer.parent}"] if isinstance(answer, Path) else []
            run = host.run_source(source, self.arguments, flags=flags, device=self.device, echo=False)
        except Error as error:
            return Verdict("failed", points=(Point("compiles", False, "The program does not run", str(error)),))
        points = tuple(self._points(run))
        if all(point.passed for point in points):
            return Verdict("passed", markup.tidy(self.explanation), points)
        advice = (markup.tidy(self.mistakes.get(point.name, "")) for point in points if not point.passed)
        return Verdict("failed", "\n\n".join(filter(None, advice)), points)

    def _points(self, run: ProgramRun) -> Iterator[Point]:
        if run.mistakes or run.exit_code:
            yield Point("check", False, repr(run), "\n".join(map(repr, run.mistakes)))
        elif self.prints not in run.output:
            yield Point("results", False, f"It does not print `{self.prints}`", run.output[-SHOWN_CHARACTERS:])
        else:
            yield Point("results", True, "The results are right")
            for words, rule in self.rules.items():
                met = bool(rule(run))
                yield Point(words, met, words if met else f"Not met: {words}")
