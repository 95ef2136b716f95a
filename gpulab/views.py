"""How a result draws itself without importing the charts or the widgets, which are built on top of it.

The result asks for its view by name. gpulab/__init__.py says where each one is, and it is imported on first use.
"""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

VIEWS: dict[str, str] = {}  # name -> "module:function"


class Saveable(Protocol):
    """A chart or a table. It shows in a notebook, and prints as text."""

    def save(self, path: str | Path) -> None: ...


class Page(Saveable, Protocol):
    """Several of them together, such as a report."""

    def html(self) -> str: ...

    def _repr_html_(self) -> str: ...


def view(name: str) -> Callable[..., Any]:
    return pkgutil.resolve_name(VIEWS[name])
