"""A question as a small form. This is the only part of teaching that needs ipywidgets, and it judges nothing."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from gpulab.teaching import markup
from gpulab.teaching.questions import NumberExercise, Prediction, Question

# ipywidgets gives each radio button one line of a narrow column; a choice may be a sentence.
STYLE = f"""<style>
.gpulab-question {{ border-left: 4px solid {markup.ASKED}; padding: 4px 12px; max-width: 860px; overflow: visible; }}
.gpulab-question .widget-html-content {{ line-height: 1.5; font-size: var(--jp-content-font-size1, 14px); }}
.gpulab-question .widget-radio-box {{ height: auto !important; margin-bottom: 4px; }}
.gpulab-question .widget-radio-box label {{
    display: flex; flex-direction: row-reverse; justify-content: flex-end; align-items: baseline; gap: 8px;
    height: auto; padding: 3px 0; line-height: 1.4; font-size: var(--jp-content-font-size1, 14px); cursor: pointer;
}}
.gpulab-question .widget-radio-box input {{ float: none; flex: none; height: auto; margin: 0 0 0 2px; }}
</style>"""


def choice_view(prediction: Prediction) -> widgets.Widget:
    labels = [item.replace("`", "") for item in prediction._items()]
    options = list(zip(labels, prediction.choices, strict=True))
    choices = widgets.RadioButtons(options=options, value=None, layout={"width": "auto"})
    button = widgets.Button(description="Commit", button_style="primary", disabled=True, tooltip="Check this choice")
    choices.observe(lambda _: setattr(button, "disabled", False), "value")
    form, check = _form(prediction, choices, [choices, button])
    button.on_click(check)
    return form


def number_view(exercise: NumberExercise) -> widgets.Widget:
    entry = widgets.Text(description="Your answer", continuous_update=False, style={"description_width": "initial"})
    entry.layout.width = "240px"
    button = widgets.Button(description="Check", button_style="primary", tooltip="Check this number")
    row = widgets.HBox([entry, button, widgets.Label(" ".join(exercise._items()))])
    form, check = _form(exercise, entry, [row])
    button.on_click(check)
    entry.observe(check, "value")  # Enter checks too
    return form


def _form(question: Question, entry: Any, controls: list[Any]) -> tuple[widgets.Widget, Callable[[Any], None]]:
    """The question over its controls, and the callback that shows the verdict on `entry`'s value."""
    text = widgets.HTML(f"{STYLE}<b>{question._heading}</b>{markup.prose(markup.tidy(question.text))}")
    feedback = widgets.HTML(_announced(""))
    hints = widgets.HTML(markup.folded_hints(question._hints()))

    def check(_: Any) -> None:
        try:
            feedback.value = _announced(question.check(entry.value)._repr_html_())
        except Exception as error:  # in a callback, it would be invisible
            feedback.value = markup.card("This question is broken", markup.preformatted(repr(error)), markup.NEUTRAL)

    form = widgets.VBox([text, *controls, feedback, hints])
    form.add_class("gpulab-question")
    return form, check


def _announced(verdict: str) -> str:
    return f'<div role="status">{verdict}</div>'
