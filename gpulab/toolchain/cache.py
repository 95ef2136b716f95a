"""The folder where compiled things are kept between processes.

Entries are named by a digest of everything that went into them, and appear by an atomic rename, so any number of
processes can share the folder. Where it cannot be written, a temporary folder stands in until the process ends.
"""

import atexit
import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).parents[1]
COMPILER_FILES = ("toolchain/*.py", "ptx/*.py", "frontends/**/*.py", "frontends/cuda/include/**/*")
KEPT_SECONDS = 30 * 24 * 3600


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


@functools.cache
def compiler_version() -> str:
    """Changes whenever the code or the headers that build a program do."""
    files = sorted(file for pattern in COMPILER_FILES for file in PACKAGE.glob(pattern))
    contents = b"".join(file.read_bytes() for file in files if file.is_file())
    return hashlib.sha256(contents).hexdigest()[:16]


def cache_folder(topic: str) -> Path:
    """A writable folder for one kind of entry, under $GPULAB_CACHE_DIR or the user's cache folder."""
    folder = Path(os.environ.get("GPULAB_CACHE_DIR") or platformdirs.user_cache_dir("gpulab")).absolute() / topic
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    folder = _temporary_folder() / topic
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def forget_old_entries(*topics: str) -> None:
    """Entries of earlier versions would otherwise pile up for ever."""
    for entry in (entry for topic in topics for entry in cache_folder(topic).iterdir()):
        with contextlib.suppress(OSError):
            if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                entry.unlink()


@functools.cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="gpulab-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@contextlib.contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Yields a private name to write to. The file then takes the name `path`, whole or not at all."""
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
