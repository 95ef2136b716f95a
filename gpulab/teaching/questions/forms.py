"""A question as a small form. This is the only part of teaching that needs ipywidgets, and it judges nothing."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from html import escape
from typing import NamedTuple

import ipywidgets as widgets
from traitlets import TraitError

from gpulab import kept
from gpulab.charts.render.connection import Connection
from gpulab.errors import LessonError
from gpulab.teaching import author_text
from gpulab.teaching.verdict import Verdict

# ipywidgets gives each radio button one line of a narrow column; a choice may be a sentence.
STYLE = f"""<style>
.gpulab-question {{ border-left: 4px solid {author_text.ASKED}; padding: 4px 12px; max-width: 860px;
  overflow: visible; }}
.gpulab-question .widget-html-content {{ line-height: 1.5; font-size: var(--jp-content-font-size1, 14px); }}
.gpulab-question .widget-radio-box {{ height: auto !important; margin-bottom: 4px; }}
.gpulab-question .widget-radio-box label {{
    display: flex; flex-direction: row-reverse; justify-content: flex-end; align-items: baseline; gap: 8px;
    height: auto; padding: 3px 0; line-height: 1.4; font-size: var(--jp-content-font-size1, 14px); cursor: pointer;
}}
.gpulab-question .widget-radio-box input {{ float: none; flex: none; height: auto; margin: 0 0 0 2px; }}
.gpulab-question .widget-hbox {{ flex-wrap: wrap; align-items: center; }}
.gpulab-question .widget-button {{ width: auto; padding: 0 18px; }}
</style>"""


class Asked(NamedTuple):
    """All that a form knows of its question."""

    text_html: str
    hints_html: str
    judge: Callable[[str], Verdict]
    slot: kept.Slot | None  # where the answer is kept


class Form(widgets.VBox):
    """A question over its controls. The verdict under them is always about the answer that they hold."""

    def __init__(self, question: Asked, entry: widgets.ValueWidget, verb: str, terms: str = "") -> None:
        self.entry, self.blank = entry, entry.value
        self._judge, self._slot = question.judge, question.slot
        self.button = widgets.Button(description=verb, button_style="primary", tooltip="Check this answer")
        self.clear = widgets.Button(description="Clear", tooltip="Remove this answer and its verdict")
        self.feedback = widgets.HTML(_dom_classes=["gl-feedback"])
        self.note = widgets.HTML()
        if isinstance(entry, widgets.Text):
            controls = [widgets.HBox([entry, self.button, self.clear, widgets.Label(terms), self.note])]
        else:
            controls = [entry, widgets.HBox([self.button, self.clear, self.note])]
        above, below = widgets.HTML(STYLE + question.text_html), widgets.HTML(question.hints_html)
        super().__init__([above, *controls, Connection(), self.feedback, below], _dom_classes=["gpulab-question"])
        self._show_no_verdict()
        self._restore()
        entry.observe(lambda _: self._changed(), "value")
        entry.on_msg(lambda *_: self._check())  # a text box sends one message, at Enter
        self.button.on_click(lambda _: self._check())
        self.clear.on_click(lambda _: setattr(entry, "value", self.blank))

    def _restore(self) -> None:
        entry, problem = self._slot.load() if self._slot else (None, "")
        with suppress(TraitError):  # the file was edited, and its answer is none of the choices
            self.entry.value = entry.answer if entry else self.blank
        if entry and self.entry.value != self.blank:
            self._show_no_verdict()
            if entry.status:
                self._show_verdict()
        self._say(problem or ("Restored from" if entry else ""), is_problem=bool(problem))

    def _changed(self) -> None:
        self._show_no_verdict()
        self._keep("")

    def _check(self) -> None:
        self._keep(self._show_verdict())

    def _show_no_verdict(self) -> None:
        self.feedback.value = _announced("")
        self.button.disabled = self.entry.value is None
        self.clear.layout.display = "none" if self.entry.value == self.blank else None

    def _show_verdict(self) -> str:
        """Returns its status."""
        try:
            verdict = self._judge(self.entry.value)
        except Exception as error:  # in a callback, it would be invisible
            self.feedback.value = author_text.card(
                "This question is broken", author_text.preformatted(repr(error)), author_text.NEUTRAL
            )
            return ""
        self.feedback.value = _announced(verdict._repr_html_())
        return verdict.status

    def _keep(self, status: str) -> None:
        if self._slot is None:
            return
        is_blank = self.entry.value == self.blank
        try:
            self._slot.keep(None if is_blank else self.entry.value, status)
        except LessonError as error:
            self._say(str(error), is_problem=True)
        else:
            self._say("" if is_blank else "Kept in", is_problem=False)

    def _say(self, words: str, *, is_problem: bool) -> None:
        if is_problem:
            self.note.value = f'<small role="alert" style="color:{author_text.WRONG}">{escape(words)}</small>'
        else:
            self.note.value = words and f'<small style="opacity:.7">{words} the folder {kept.FOLDER}</small>'


def choice_form(question: Asked, choices: Mapping[str, str]) -> Form:
    """`choices` are given by their labels."""
    entry = widgets.RadioButtons(options=list(choices.items()), value=None, layout={"width": "auto"})
    return Form(question, entry, "Commit")


def number_form(question: Asked, terms: str) -> Form:
    entry = widgets.Text(description="Your answer", style={"description_width": "initial"}, layout={"width": "240px"})
    return Form(question, entry, "Check", terms)


def _announced(verdict: str) -> str:
    return f'<div role="status">{verdict}</div>'
