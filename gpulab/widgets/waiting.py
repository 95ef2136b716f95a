"""The engine logs a line before anything slow, such as a first compile. A lab shows those lines while it waits."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import DisplayHandle, display

from gpulab.charts.render.live import close_all
from gpulab.charts.render.output import widget_view


class _Listener(logging.Handler):
    def __init__(self, tell: Callable[[str], None]) -> None:
        super().__init__()
        self._tell = tell
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._tell(record.getMessage())


@contextmanager
def reporting(tell: Callable[[str], None]) -> Iterator[None]:
    """Pass on this thread's progress messages."""
    logger, listener = logging.getLogger("gpulab.progress"), _Listener(tell)
    logger.setLevel(logging.INFO)
    logger.addHandler(listener)
    try:
        yield
    finally:
        logger.removeHandler(listener)


@contextmanager
def notice() -> Iterator[None]:
    """Show progress under the running cell, for a lab that is not on the page yet, and remove it afterwards.

    The notice is a widget with no text form, so a notebook's tests see the same outputs on a cold cache.
    """
    shown: list[tuple[widgets.HTML, DisplayHandle]] = []

    def tell(message: str) -> None:
        if not hasattr(get_ipython(), "kernel"):
            return
        if not shown:
            line = widgets.HTML()
            shown.append((line, display(widget_view(line), raw=True, display_id=True)))
        shown[0][0].value = f'<i role="status">{escape(message)}…</i>'

    try:
        with reporting(tell):
            yield
    finally:
        for line, handle in shown:
            get_ipython().display_pub.publish({}, transient={"display_id": handle.display_id}, update=True)
            close_all(line)
