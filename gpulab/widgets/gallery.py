"""One page that offers every lab, for lectures. A lab is built when it is first chosen, and then keeps its settings."""

import functools
import inspect

import ipywidgets as widgets

import gpulab.widgets
from gpulab.widgets.lab import Lab


def ready_made() -> dict[str, type[Lab]]:
    """The labs that bring their own kernel, by name."""
    labs = {name: getattr(gpulab.widgets, name) for name in gpulab.widgets.LABS}
    return {name: lab for name, lab in labs.items() if not _needs_arguments(lab)}


def _needs_arguments(lab: type[Lab]) -> bool:
    try:
        inspect.signature(lab.__init__).bind(None)
    except TypeError:
        return True
    return False


def gallery(first: str = "SMLab") -> widgets.Widget:
    labs = ready_made()
    build = functools.cache(lambda name: labs[name]())
    menu = widgets.Dropdown(description="Lab", options=[(lab.title, name) for name, lab in labs.items()], value=first)
    menu.layout.width = "480px"
    page = widgets.VBox([menu])

    def show(_: object = None) -> None:
        page.children = [menu, widgets.HTML('<i role="status">Simulating…</i>')]
        page.children = [menu, build(menu.value)]

    menu.observe(show, "value")
    show()
    return page
