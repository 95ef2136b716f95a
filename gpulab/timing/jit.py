"""How the simulator's inner loops are compiled: by Numba, once, then from its disk cache."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

# Numba notices a change only in the file of the function it cached, not in the files that function calls into.
# Naming the cache after all of them keeps it fresh.
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_VERSION = hashlib.sha256(b"".join(text for path in _SOURCES if b"timing.jit" in (text := path.read_bytes())))

# Compiled code allocates nothing, so it needs no reference counts, which would triple its cost.
_njit: Any = functools.partial(numba.njit, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)


def step(function: Callable[..., Any]) -> Any:
    """A helper of a compiled loop."""
    return _njit(forceinline=True, no_cpython_wrapper=True)(function)


def compiled(function: Callable[..., Any]) -> Any:
    """A loop that Python calls. The caller allocates its arrays."""
    function.__qualname__ += "_" + _VERSION.hexdigest()[:8]
    return _njit(cache=True, nogil=True)(function)


class _Announcer(event.Listener):
    """Says why the first profile on a machine is slow."""

    def on_start(self, started: event.Event) -> None:
        function = started.data["dispatcher"].py_func
        if function.__qualname__.endswith(_VERSION.hexdigest()[:8]):
            logging.getLogger("gpulab.progress").info("Compiling the SM simulator (once, about 30 s)")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
