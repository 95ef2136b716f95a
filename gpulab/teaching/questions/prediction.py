"""A question whose answer is one of several choices."""

import string
from collections.abc import Mapping
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, ClassVar

from gpulab.errors import LessonError
from gpulab.teaching import author_text
from gpulab.teaching.questions.base import WITHHELD, Question
from gpulab.teaching.verdict import Verdict

LETTERS = string.ascii_uppercase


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
        why = author_text.tidy(self.choices[choice])
        if choice == self.answer:
            return Verdict("passed", f"{why}\n\n{author_text.tidy(self.explanation)}".strip())
        return Verdict("failed", why)

    def _items(self) -> list[str]:
        return [f"{letter}. {choice}" for letter, choice in zip(LETTERS, self.choices, strict=False)]

    def _widget(self) -> Any:
        from gpulab.teaching.questions.forms import choice_form

        labels = [item.replace("`", "") for item in self._items()]
        return choice_form(self._asked(), dict(zip(labels, self.choices, strict=True)))


def _plain(choice: object) -> str:
    return " ".join(str(choice).replace("`", "").split()).removesuffix(".").lower()
