"""What gpulab itself says while a program is built and run."""

import html
import sys

from gpulab.execution.progress import in_notebook

PASSING = "gpulab_passing"  # marks an output that a saved lesson should not keep


def say(text: str) -> None:
    """On stderr, after whatever the program has printed."""
    sys.stdout.flush()
    print(f"gpulab: {text}", file=sys.stderr, flush=True)


def announce(text: str) -> None:
    """Explains a wait. In a notebook it has no text form, so that a lesson's test does not depend on the wait."""
    if in_notebook():
        shown = {"text/html": f"<i>{html.escape(text)}</i>"}
        sys.modules["IPython"].display.display(shown, raw=True, metadata={PASSING: True})
    else:
        say(text)
