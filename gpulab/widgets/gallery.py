"""One page that offers every lab, for lectures. A lab is built when it is first chosen, and then keeps its settings."""

import functools

import ipywidgets as widgets

import gpulab.widgets
from gpulab.widgets.lab import Lab


def ready_made() -> dict[str, type[Lab]]:
    """The labs that bring their own kernel, by name."""
    return {name: getattr(gpulab.widgets, name) for name in gpulab.widgets.LABS}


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
