"""Source text as people really save and paste it, made into what the compiler expects."""

import os
from pathlib import Path

from gpulab.errors import CompileError

INSTANCE_FILE = "<kernel name>"
MAX_SOURCE_BYTES = 2_000_000


def read_source(path: str | os.PathLike[str], *, max_source_bytes: int = MAX_SOURCE_BYTES) -> str:
    try:
        return clean_source(Path(path).read_bytes().decode(errors="replace"), max_source_bytes)
    except OSError as error:
        raise CompileError(f"Cannot read {path}: {error.strerror}.") from None


def clean_source(source: str, max_source_bytes: int) -> str:
    return source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
