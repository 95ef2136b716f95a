"""What gpulab itself says while a program is built and run."""

import html
import sys

from gpulab.errors import Unsupported
from gpulab.execution.progress import in_notebook
from gpulab.toolchain.native import host_target

PASSING = "gpulab_passing"  # marks an output that a saved lesson should not keep


def say(text: str) -> None:
    """On stderr, after whatever the program has printed."""
    sys.stdout.flush()
    print(f"gpulab: {text}", file=sys.stderr, flush=True)


def say_if_unsupported() -> None:
    """Where whole programs do not run, says so before anyone has written one."""
    try:
        host_target()
    except Unsupported as refusal:
        say(str(refusal))


def announce(text: str) -> None:
    """Explains a wait. In a notebook it has no text form, so that a lesson's test does not depend on the wait."""
    if in_notebook():
        shown = {"text/html": f"<i>{html.escape(text)}</i>"}
        sys.modules["IPython"].display.display(shown, raw=True, metadata={PASSING: True})
    else:
        say(text)


def announce_if_watched(text: str) -> None:
    """Explains a short wait to a person, and leaves output that a script reads as the program wrote it."""
    if in_notebook() or sys.stderr.isatty():
        announce(text)
