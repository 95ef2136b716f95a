"""Questions whose answer is a choice or a number, and what all questions share.

A question is frozen and remembers nothing, so the same answer always gets the same verdict. What it shows, as text
or as HTML, never holds the right answer.
"""

import math
import re
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, ClassVar

from gpulab.errors import LessonError
from gpulab.teaching import markup
from gpulab.teaching.verdict import Verdict

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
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

    def check(self, answer: Any = None, **settings: Any) -> Verdict:
        """Judge an answer. A wrong one gets a verdict that says why, never an exception."""
        answer = self._combine(answer, settings)
        if answer is None or answer is Ellipsis:
            return Verdict("unanswered", "Put your answer between the brackets of `check`, and run the cell again.")
        return self._judge(answer)

    def hint(self, number: int = 1) -> str:
        """The first hint, or the second, and so on."""
        hints = self._hints()
        return hints[number - 1] if 1 <= number <= len(hints) else f"There is no hint {number}."

    def verify(self, right: Any, wrong: Iterable[Any] | Mapping[Any, str] = ()) -> None:
        """For authors: raise unless `right` passes, and the starter and every `wrong` answer fail.

        `wrong` may map each answer to words that its verdict must hold.
        """
        verdict = self.check(right)
        if not verdict:
            raise LessonError(f"The solution does not pass.\n{verdict}")
        if self.check(getattr(self, "starter", None)):
            raise LessonError("The starter already passes, so there is nothing to solve.")
        for answer in wrong:
            verdict = self.check(answer)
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

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        widget = self._widget()
        return {WIDGET_VIEW: {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}} if widget else {}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction(Question):
    """A choice to commit to before the lab shows the answer."""

    choices: Mapping[str, str]  # each choice, and what to tell the student who picks it
    answer: str  # the right one of those

    _heading: ClassVar[str] = "Predict"

    def __post_init__(self) -> None:
        if not isinstance(self.choices, Mapping) or not 2 <= len(self.choices) <= len(LETTERS):
            raise LessonError('choices must map two or more choices to their explanations: {"Faster": "Because ..."}.')
        if self.answer not in self.choices:
            raise LessonError(f"The answer {self.answer!r} is not one of the choices {list(self.choices)}.")

    def _judge(self, answer: Any) -> Verdict:
        by_letter = dict(zip(LETTERS.lower(), self.choices, strict=False))
        by_text = {_plain(choice): choice for choice in self.choices}
        choice = answer if isinstance(answer, str) and answer in self.choices else None
        choice = choice or (by_letter | by_text).get(_plain(answer))
        if choice is None:
            return Verdict("unanswered", f"Give a letter from A to {LETTERS[len(self.choices) - 1]}, in quotes.")
        why = markup.tidy(self.choices[choice])
        if choice == self.answer:
            return Verdict("passed", f"{why}\n\n{markup.tidy(self.explanation)}".strip())
        return Verdict("failed", why)

    def _items(self) -> list[str]:
        return [f"{letter}. {choice}" for letter, choice in zip(LETTERS, self.choices, strict=False)]

    def _widget(self) -> Any:
        from gpulab.teaching.views import choice_view

        return choice_view(self)


def _plain(choice: object) -> str:
    return str(choice).replace("`", "").strip().removesuffix(".").lower()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumberExercise(Question):
    """A question whose answer is a number."""

    answer: float | Callable[[], float]  # a function runs only when an answer is checked, so it may use the engine
    tolerance: float = 0  # as a share of the right answer
    unit: str = ""
    mistakes: Mapping[float, str] = field(default_factory=dict)  # usual wrong answers, and where each comes from

    def __post_init__(self) -> None:
        for number in [*self.mistakes, *([] if callable(self.answer) else [self.answer])]:
            if not isinstance(number, Real):
                raise LessonError(f"The answer and the mistakes must be numbers, with no quotes, not {number!r}.")
        if not 0 <= self.tolerance < 1:
            raise LessonError(f"tolerance is a share of the answer, such as 0.05 for 5%, not {self.tolerance!r}.")

    def _judge(self, answer: Any) -> Verdict:
        number = self._number(answer)
        if number is None:
            unit = f", in {self.unit}" if self.unit else ""
            return Verdict("unanswered", f"Give a number such as 48 or 2.5{unit}; {str(answer)[:40]!r} is not one.")
        right = self.answer() if callable(self.answer) else self.answer
        if self._is_close(number, right):
            return Verdict("passed", markup.tidy(self.explanation))
        for mistake, why in self.mistakes.items():
            if self._is_close(number, mistake):
                return Verdict("failed", markup.tidy(why))
        amount = f"{number:,.10g}{'' if self.unit in ('', '%') else ' '}{self.unit}"
        return Verdict("failed", f"{amount} is too {'high' if number > right else 'low'}.")

    def _number(self, answer: Any) -> float | None:
        if isinstance(answer, str):
            answer = answer.strip().removesuffix(self.unit).strip()
            if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", answer):
                answer = answer.replace(",", "")
        try:
            number = float(answer)
        except (TypeError, ValueError, OverflowError):
            return None
        return number if math.isfinite(number) and not isinstance(answer, bool) else None

    def _is_close(self, number: float, target: float) -> bool:
        return abs(number - target) <= (self.tolerance + 1e-12) * abs(target)

    def _items(self) -> list[str]:
        terms = [f"in {self.unit}"] * bool(self.unit) + [f"to within {100 * self.tolerance:g}%"] * bool(self.tolerance)
        return [f"Answer {', '.join(terms)}."] if terms else []

    def _widget(self) -> Any:
        from gpulab.teaching.views import number_view

        return number_view(self)
