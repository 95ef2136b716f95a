"""Reads, runs and writes notebooks. The other modules here are the work of the commands that do so."""

from gpulab.teaching.notebooks.documents import (
    CHANCE,
    code_cells,
    cuda_source,
    error_in,
    fingerprint,
    from_cells,
    is_cuda,
    is_run,
    marks,
    read,
    to_text,
    unexpected_error,
    write,
)
from gpulab.teaching.notebooks.sessions import NO_KEPT_WORK, STARTUP_SECONDS, CellStopped, Session, session

__all__ = [
    "CHANCE",
    "NO_KEPT_WORK",
    "STARTUP_SECONDS",
    "CellStopped",
    "Session",
    "code_cells",
    "cuda_source",
    "error_in",
    "fingerprint",
    "from_cells",
    "is_cuda",
    "is_run",
    "marks",
    "read",
    "session",
    "to_text",
    "unexpected_error",
    "write",
]
