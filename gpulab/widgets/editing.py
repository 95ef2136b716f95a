"""Keeps what a student types into a lab's box of source, and lets them go back to the original."""

from __future__ import annotations

from collections.abc import Callable
from html import escape

import ipywidgets as widgets

from gpulab import kept
from gpulab.charts.render.live import styled
from gpulab.errors import LessonError

BACK, UNDO = "Back to the original", "Back to my edit"


class Edits:
    """The edits of one box. `put` replaces the box's text as the student would."""

    def __init__(self, title: str, name: str, original: str, put: Callable[[str], None]) -> None:
        self._original = original
        self._slot = kept.slot("lab", title, name, original)
        self._text = self._last_edit = original
        self.note = styled(widgets.HTML(), "gl-note")
        self.button = widgets.Button(description=BACK, layout={"display": "none"})
        self.button.on_click(lambda _: put(self._last_edit if self._text == original else original))

    def restored(self) -> str | None:
        """The edit that was kept, if there is one."""
        entry, problem = self._slot.load() if self._slot else (None, "")
        self.note.value = escape(problem)
        if entry is None or not isinstance(entry.answer, str):
            return None
        self._show(entry.answer)
        self.note.value = f"Your edit, restored from {kept.FOLDER}"
        return entry.answer

    def typed(self, text: str) -> None:
        self._show(text)
        if self._slot is None:
            return
        is_edited = text != self._original
        try:
            self._slot.keep(text if is_edited else None)
        except LessonError as error:
            self.note.value = f'<b role="alert">{escape(str(error))}</b>'
        else:
            self.note.value = f"Your edit is kept in {kept.FOLDER}" if is_edited else ""

    def _show(self, text: str) -> None:
        self._text = text
        if text != self._original:
            self._last_edit = text
        self.button.description = UNDO if text == self._original else BACK
        self.button.layout.display = None
