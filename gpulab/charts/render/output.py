"""A widget as the output of a cell, in a way that can still be read once its kernel is gone.

JupyterLab saves only a widget's address, and on reopening shows "model not found" whatever else the output holds. So
there the widget goes out alone, and after it goes a picture, which is hidden for as long as the widget lives.
"""

from collections.abc import Callable
from typing import Protocol

from gpulab import jupyter
from gpulab.charts.render.markup import asset

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
STAND_IN = "gpulab/stand-in"  # in the metadata of the output that stands in for a widget
WAKE_UP = "Choose <b>Run ▸ Run All Cells</b> to bring it back to life."

Bundle = tuple[dict[str, object], dict[str, object]]  # an output's data by MIME type, and its metadata


class Widget(Protocol):
    @property
    def model_id(self) -> str: ...


def widget_view(widget: Widget) -> dict[str, object]:
    """What a notebook needs to show the widget."""
    return {WIDGET_VIEW: {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}}


def live_output(widget: Widget, text: str, saved_html: Callable[[], str], *, note: str = "") -> Bundle:
    """What `_repr_mimebundle_` returns for the widget. `note` goes under the picture that stands in for it."""
    if not jupyter.is_jupyterlab():
        # On Colab this turns on its manager for third-party widgets, and gives the tag by which an output asks for it.
        from anywidget._util import get_repr_metadata

        return {"text/plain": text, **widget_view(widget)}, get_repr_metadata()
    jupyter.shell().display_pub.publish(widget_view(widget))
    line = f'<div style="margin-top:4px"><i>{note} {WAKE_UP}</i></div>' if note else ""
    html = f'<div class="gl-stand-in">{saved_html()}{line}{asset("stand_in.html")}</div>'
    return {"text/plain": text, "text/html": html}, {STAND_IN: True}
