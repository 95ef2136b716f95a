"""What an author tells a student about a failure, and when that applies."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from gpulab.errors import LessonError
from gpulab.frontends.cuda.source import code_only
from gpulab.teaching import author_text
from gpulab.teaching.judging.functions import Values, call_with
from gpulab.teaching.verdict import Point, Verdict


@dataclass(frozen=True)
class Advice:
    """Advice that is shown only if each condition that it gives holds."""

    text: str
    _: KW_ONLY
    variable: str | None = None  # the array that a finding is about
    line: str | None = None  # text in a line of the finding, or with no finding in the source; spaces do not count
    when: Callable[..., object] | None = None  # a test of the facts that it names

    def _applies(self, facts: Values) -> bool:
        finding, lines = facts.get("finding"), facts["code"].split("\n")
        if finding:
            lines = [text for number, text in enumerate(lines, start=1) if number in finding.lines]
        if self.variable is not None and not (finding and finding.variable == self.variable):
            return False
        if self.line is not None and not any(_unspaced(self.line) in _unspaced(text) for text in lines):
            return False
        return self.when is None or bool(call_with(self.when, facts))


Mistakes = Mapping[str, str | Advice | Sequence[str | Advice]]  # of several, the first that applies is shown


class Cause(NamedTuple):
    """A name under which the author may have explained a failure, and what is known about that failure."""

    name: str
    facts: Values


@dataclass(frozen=True)
class Outcome:
    point: Point
    causes: Sequence[Cause] = field(default=())

    @classmethod
    def of(cls, point: Point, facts: Values) -> "Outcome":
        """A point whose advice goes by the point's own name."""
        return cls(point, [Cause(point.name, facts)])


def check_mistakes(mistakes: Mistakes, causes: list[str]) -> None:
    for cause, given in mistakes.items():
        if cause not in causes:
            raise LessonError(f"Nothing can fail as {cause!r}, so its advice would never show. Use one of {causes}.")
        if not all(isinstance(each, Advice) and callable(each.when or bool) for each in _choices(given)):
            raise LessonError(f"The advice for {cause!r} must be text, an Advice(text, when=function), or a list.")


def verdict_of(outcomes: Iterable[Outcome], source: str, mistakes: Mistakes, explanation: str) -> Verdict:
    outcomes = list(outcomes)
    points = tuple(outcome.point for outcome in outcomes)
    if all(point.passed for point in points):
        return Verdict("passed", author_text.tidy(explanation), points)
    code, texts = code_only(source), []
    for name, facts in (cause for outcome in outcomes if not outcome.point.passed for cause in outcome.causes):
        applying = (each for each in _choices(mistakes.get(name, ())) if each._applies({**facts, "code": code}))
        if advice := next(applying, None):
            texts.append(author_text.tidy(advice.text))
    return Verdict("failed", "\n\n".join(dict.fromkeys(texts)), points)


def _choices(given: str | Advice | Sequence[str | Advice]) -> list[Advice]:
    several = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return [Advice(each) if isinstance(each, str) else each for each in several]


def _unspaced(text: str) -> str:
    return "".join(text.split())
