"""What is at the other end of the Jupyter kernel, as told by the request to run the present cell."""

import sys
from typing import Any


def shell() -> Any:
    """The running IPython shell, or None. It does not import IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def _request() -> dict[str, Any]:
    return getattr(shell(), "parent_header", None) or {}


def is_attended() -> bool:
    """Whether a person runs the cell. nbval, nbconvert and Voilà run it with nobody there to answer `input()`."""
    return bool(_request().get("content", {}).get("allow_stdin"))


def cell_id() -> str | None:
    """What tells the running cell from the notebook's others, however it is edited. Not every page says."""
    metadata = _request().get("metadata", {})
    return metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")


def is_jupyterlab() -> bool:
    """Whether the page is JupyterLab, or Notebook 7, which is made of its parts. No other reports deleted cells."""
    return "deletedCells" in _request().get("metadata", {})
