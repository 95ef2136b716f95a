"""Questions whose answer is a choice or a number, and what all questions share.

A question is frozen and remembers nothing, so the same answer always gets the same verdict. What it shows, as text
or as HTML, never holds the right answer.
"""

import math
import re
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from types import EllipsisType
from typing import TYPE_CHECKING, Any, ClassVar, Self

from gpulab import kept
from gpulab.charts.output import WIDGET_VIEW as WIDGET_VIEW
from gpulab.charts.output import Bundle, live_output
from gpulab.errors import LessonError, stoppable
from gpulab.failed_cell import FailedCell
from gpulab.host.results import ProgramRun
from gpulab.kernel import Kernel
from gpulab.teaching import markup
from gpulab.teaching.quantities import NotANumber, not_a_number, other_units, read_number
from gpulab.teaching.verdict import Point, Verdict

if TYPE_CHECKING:
    from gpulab.teaching.views import Asked

WITHHELD = Verdict("recorded", "This copy of the lesson does not hold the answer. Yours is judged when it is graded.")
LETTERS = string.ascii_uppercase


@dataclass(frozen=True, eq=False, repr=False)
class Question:
    """The base of predictions and exercises."""

    text: str
    _: KW_ONLY
    hints: Sequence[str] = ()
    explanation: str = ""  # shown once the answer is right
    weight: float | None = None  # its points in a gradebook; without one an exercise has 1, and a prediction none

    _heading: ClassVar[str] = "Exercise"

    def __new__(cls, *_: Any, weight: Any = None, **__: Any) -> Self:
        if weight is not None and not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise LessonError(f"weight is the question's points in a gradebook, such as 2 or 0.5, not {weight!r}.")
        return super().__new__(cls)

    @stoppable()
    def check(self, answer: Any = None, **settings: Any) -> Verdict:
        """Judge an answer. A wrong one gets a verdict that says why, never an exception."""
        verdict = self._verdict_on(answer, settings)
        if slot := kept.slot("question", self.text, *self._items(), "in a cell"):
            verdict = self._keep(slot, self._combine(_as_source(answer), settings), verdict)
        source = getattr(answer, "source", "") if isinstance(answer, Kernel | ProgramRun | FailedCell) else ""
        return replace(verdict, _source=source)

    def _verdict_on(self, answer: Any, settings: dict[str, Any] | None = None) -> Verdict:
        if isinstance(answer, FailedCell):
            return Verdict("failed", points=(Point("compiles", False, answer.summary, answer.error),))
        answer = self._combine(answer, settings or {})
        if answer is None or answer is Ellipsis:
            return Verdict("unanswered", "Put your answer between the brackets of `check`, and run the cell again.")
        return self._judge(answer)

    def _keep(self, slot: kept.Slot, answer: Any, verdict: Verdict) -> Verdict:
        """Keep what a cell gave to `check`. The starter of a fresh notebook must not replace earlier work."""
        if verdict.status == "unanswered":
            return verdict
        try:
            if _gist(answer) != _gist(self._combine(getattr(self, "starter", None), {})):
                slot.keep(answer, verdict.status)
                return verdict
            earlier, remark = slot.load()
            if earlier:
                written = _source_in(earlier.answer).removeprefix("// %%cuda\n").strip() or earlier.answer
                remark = f"This is the starter. The last answer that you checked was kept:\n\n```\n{written}\n```"
        except LessonError as error:
            remark = str(error)
        return replace(verdict, explanation=f"{verdict.explanation}\n\n{remark}".strip())

    def hint(self, number: int = 1) -> str:
        """The first hint, or the second, and so on."""
        hints = self._hints()
        return hints[number - 1] if 1 <= number <= len(hints) else f"There is no hint {number}."

    def verify(self, right: Any, wrong: Iterable[Any] | Mapping[Any, str] = ()) -> None:
        """For authors: raise unless `right` passes, and the starter and every `wrong` answer fail.

        `wrong` may map each answer to words that its verdict must hold.
        """
        verdict = self._verdict_on(right)
        if not verdict:
            raise LessonError(f"The solution does not pass.\n{verdict}")
        if self._verdict_on(getattr(self, "starter", None)):
            raise LessonError("The starter already passes, so there is nothing to solve.")
        for answer in wrong:
            verdict = self._verdict_on(answer)
            words = wrong[answer] if isinstance(wrong, Mapping) else ""
            if verdict:
                raise LessonError(f"This wrong answer passes:\n{answer}")
            if words not in repr(verdict):
                raise LessonError(f"A wrong answer fails without the words {words!r}.\n{verdict}")
            if not words and any(point.name == "compiles" for point in verdict.points):
                raise LessonError(f"A wrong answer fails only because it does not compile.\n{verdict}")

    def _combine(self, answer: Any, settings: dict[str, Any]) -> Any:
        if settings:
            raise LessonError(f"This question takes one answer with no name, not {', '.join(settings)}.")
        return answer

    def _judge(self, answer: Any) -> Verdict:
        raise NotImplementedError

    def _credit(self, verdict: Verdict) -> float:
        """The share of the question's weight that the verdict earns."""
        return int(verdict.passed)

    def _hints(self) -> list[str]:
        return [markup.tidy(hint) for hint in ([self.hints] if isinstance(self.hints, str) else self.hints)]

    def _items(self) -> list[str]:
        """What is listed under the text: the choices, or the conditions for passing."""
        return []

    def _widget(self) -> Any:
        return None

    def __repr__(self) -> str:
        return "\n".join([f"{self._heading}: {markup.tidy(self.text)}", *(f"  {item}" for item in self._items())])

    def _repr_html_(self) -> str:
        body = markup.prose(markup.tidy(self.text)) + markup.listed(self._items()) + markup.folded_hints(self._hints())
        return markup.card(self._heading, body, markup.ASKED)

    def _repr_mimebundle_(self, **_: object) -> Bundle:
        form = self._widget()
        return live_output(form, repr(self), self._repr_html_, note="This form is asleep.") if form else ({}, {})

    def _asked(self) -> "Asked":
        from gpulab.teaching.views import Asked

        text = f"<b>{self._heading}</b>{markup.prose(markup.tidy(self.text))}"
        slot = kept.slot("question", self.text, *self._items())
        return Asked(text, markup.folded_hints(self._hints()), self._verdict_on, slot)


def _as_source(answer: Any) -> Any:
    return answer.source if isinstance(answer, FailedCell) else answer


def _source_in(answer: Any) -> str:
    source = answer.get("source") if isinstance(answer, Mapping) else answer
    return source if isinstance(source, str) else ""


def _gist(answer: Any) -> object:
    """What tells one answer from another: the code without its comments and spacing, or else the settings."""
    return "".join(re.sub(r"//.*|%%cuda.*", "", _source_in(answer)).split()) or answer


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction(Question):
    """A choice to commit to before the lab shows the answer."""

    choices: Mapping[str, str]  # each choice, and what to tell the student who picks it
    answer: str | EllipsisType  # the right one of those; `...` in a copy that must not give it away

    _heading: ClassVar[str] = "Predict"

    def __post_init__(self) -> None:
        if not isinstance(self.choices, Mapping) or not 2 <= len(self.choices) <= len(LETTERS):
            raise LessonError('choices must map two or more choices to their explanations: {"Faster": "Because ..."}.')
        if self.answer is not ... and self.answer not in self.choices:
            raise LessonError(f"The answer {self.answer!r} is not one of the choices {list(self.choices)}.")

    def _judge(self, answer: Any) -> Verdict:
        by_letter = dict(zip(LETTERS.lower(), self.choices, strict=False))
        by_text = {_plain(choice): choice for choice in self.choices}
        choice = answer if isinstance(answer, str) and answer in self.choices else None
        choice = choice or (by_letter | by_text).get(_plain(answer)) or by_letter.get(_plain(answer).strip("()"))
        if choice is None:
            return Verdict("unanswered", f"Give a letter from A to {LETTERS[len(self.choices) - 1]}, in quotes.")
        if self.answer is ...:
            return WITHHELD
        why = markup.tidy(self.choices[choice])
        if choice == self.answer:
            return Verdict("passed", f"{why}\n\n{markup.tidy(self.explanation)}".strip())
        return Verdict("failed", why)

    def _items(self) -> list[str]:
        return [f"{letter}. {choice}" for letter, choice in zip(LETTERS, self.choices, strict=False)]

    def _widget(self) -> Any:
        from gpulab.teaching.views import choice_form

        labels = [item.replace("`", "") for item in self._items()]
        return choice_form(self._asked(), dict(zip(labels, self.choices, strict=True)))


def _plain(choice: object) -> str:
    return " ".join(str(choice).replace("`", "").split()).removesuffix(".").lower()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumberExercise(Question):
    """A question whose answer is a number."""

    # A function runs only when an answer is checked, so it may use the engine. `...` withholds the answer.
    answer: float | Callable[[], float] | EllipsisType
    tolerance: float = 0  # as a share of the right answer
    unit: str = ""
    mistakes: Mapping[float, str] = field(default_factory=dict)  # usual wrong answers, and where each comes from

    def __post_init__(self) -> None:
        for number in [*self.mistakes, *([] if callable(self.answer) or self.answer is ... else [self.answer])]:
            if not isinstance(number, Real):
                raise LessonError(f"The answer and the mistakes must be numbers, with no quotes, not {number!r}.")
        if not 0 <= self.tolerance < 1:
            raise LessonError(f"tolerance is a share of the answer, such as 0.05 for 5%, not {self.tolerance!r}.")

    def _judge(self, answer: Any) -> Verdict:
        try:
            number = self._number(answer)
        except NotANumber as error:
            return Verdict("unanswered", str(error))
        if self.answer is ...:
            return WITHHELD
        right = self.answer() if callable(self.answer) else self.answer
        if self._is_close(number, right):
            return Verdict("passed", markup.tidy(self.explanation))
        # Where two explanations fit, the nearer one is the likelier; the author's wins a tie.
        slips = {
            right / size: f"That is the right figure in {name}. Give it in {self.unit}."
            for name, size in other_units(self.unit).items()
        }
        causes = [*self.mistakes.items(), *slips.items()]
        if fitting := [(value, why) for value, why in causes if self._is_close(number, value)]:
            _, why = min(fitting, key=lambda cause: round(abs(number - cause[0]) / (abs(number) or 1), 2))
            return Verdict("failed", markup.tidy(why))
        amount = f"{number:,.10g}{'' if self.unit in ('', '%') else ' '}{self.unit}"
        return Verdict("failed", f"{amount} is too {'high' if number > right else 'low'}.")

    def _number(self, answer: Any) -> float:
        if isinstance(answer, str):
            return read_number(answer, self.unit, self.text)
        try:
            if not isinstance(answer, bool) and math.isfinite(answer):
                return float(answer)
        except (TypeError, ValueError, OverflowError):
            pass
        raise not_a_number(answer, self.unit)

    def _is_close(self, number: float, target: float) -> bool:
        return abs(number - target) <= (self.tolerance + 1e-12) * abs(target)

    def _items(self) -> list[str]:
        terms = [f"in {self.unit}"] * bool(self.unit) + [f"to within {100 * self.tolerance:g}%"] * bool(self.tolerance)
        return [f"Answer {', '.join(terms)}."] if terms else []

    def _widget(self) -> Any:
        from gpulab.teaching.views import number_form

        return number_form(self._asked(), " ".join(self._items()))
