"""Compiled things, kept on disk between processes.

An entry is looked for in several folders, which may be read-only, and is stored in the first that takes it. It appears
by an atomic rename, so processes can share a folder, and it carries a checksum, so a damaged one counts as absent.

    library = Cache("simulator", version).file("sm.so", build)    # calls build(path) only if no folder has the file
"""

import atexit
import contextlib
import errno
import functools
import hashlib
import logging
import os
import shutil
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from gpulab.errors import Error

PACKAGE = Path(__file__).parents[1]
INSTALLATION_FOLDER = PACKAGE / "__pycache__" / "warmed"  # filled only by `gpulab warm`
COMPILER_FILES = ("toolchain/*.py", "ptx/*.py", "frontends/**/*.py", "frontends/cuda/include/**/*")
KEPT_SECONDS = 30 * 24 * 3600  # for the entries of other versions
NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
CHECKSUM_BYTES = 8
LARGEST_ENTRY_BYTES = 24 * 2**20


class DiskFull(Error):
    """There is no room for what the compiler writes."""

    @classmethod
    def at(cls, folder: Path | str, setting: str = "TMPDIR") -> "DiskFull":
        return cls(
            f"The disk that holds {folder} is full, or your quota on it is used up. This is no fault of your code. "
            f"Free some space, or set {setting} to a folder on another disk."
        )


@dataclass(frozen=True)
class Cache:
    """The entries of one kind. `version` is a digest of the code that builds them, and a name one of their input.

    Each kind needs a topic of its own, since a topic's other versions are deleted when they are old.
    """

    topic: str
    version: str

    def read(self, name: str) -> bytes | None:
        return next((data for _, data in self._copies(name)), None)

    def write(self, name: str, data: bytes) -> None:
        """Keeps the bytes if there is room. Doing without them only costs time."""
        with contextlib.suppress(Error):
            self._store({name: _checksum(data) + data})

    def file(self, name: str, build: Callable[[Path], object]) -> Path:
        """The path of an intact file. If there is none, `build` is asked to write one at the path that it is given."""
        if found := self.find_file(name):
            return found
        with scratch_folder() as scratch:
            build(scratch / name)
            return self.add_file(name, (scratch / name).read_bytes())

    def find_file(self, name: str) -> Path | None:
        for folder, checksum in self._copies(f"{name}.sum"):
            path = self._path(folder, f"{checksum.decode()}-{name}")
            with contextlib.suppress(OSError):
                status = path.stat()
                if _file_checksum(path, status.st_size, status.st_ctime_ns, status.st_mtime_ns) == checksum:
                    return path
        return None

    def add_file(self, name: str, data: bytes) -> Path:
        """The checksum is in the file's name, so that two builds that differ cannot be taken for damage."""
        checksum = _checksum(data)
        full_name = f"{checksum.decode()}-{name}"
        folder = self._store({full_name: data, f"{name}.sum": _checksum(checksum) + checksum})
        return self._path(folder, full_name)

    def _path(self, folder: Path, name: str) -> Path:
        return folder / self.topic / f"{self.version}-{name}"

    def _copies(self, name: str) -> Iterator[tuple[Path, bytes]]:
        for folder in (*_temporary_folders, *searched_folders()):
            try:
                stored = self._path(folder, name).read_bytes()
            except OSError:
                continue
            if stored[:CHECKSUM_BYTES] == _checksum(data := stored[CHECKSUM_BYTES:]):
                yield folder, data

    def _store(self, files: dict[str, bytes]) -> Path:
        def store_in(folder: Path) -> Path:
            (folder / self.topic).mkdir(parents=True, exist_ok=True)
            _forget_other_versions(folder / self.topic, self.version)
            for name, data in files.items():
                with publishing(self._path(folder, name)) as draft:
                    draft.write_bytes(data)
            return folder

        if folder := writable_folder():
            try:
                return store_in(folder)
            except OSError as error:
                if error.errno in NO_SPACE:
                    _warn_of_full_disk(folder)
        with naming_a_full_disk():
            return store_in(_temporary_folder())


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


@functools.cache
def compiler_version() -> str:
    """Changes whenever the code or the headers that build a program do."""
    files = sorted(file for pattern in COMPILER_FILES for file in PACKAGE.glob(pattern))
    contents = b"".join(file.read_bytes() for file in files if file.is_file())
    return hashlib.sha256(contents).hexdigest()[:16]


def chosen_folder() -> Path | None:
    """$GPULAB_CACHE_DIR, if it is set."""
    name = os.environ.get("GPULAB_CACHE_DIR")
    return Path(os.path.expanduser(name)).absolute() if name else None  # noqa: PTH111 (Path's raises without a home)


def writable_folder() -> Path | None:
    """Where new entries go: $GPULAB_CACHE_DIR, or else the user's cache folder. None if neither can be written."""
    return next(filter(is_writable, _own_folders()), None)


@contextlib.contextmanager
def warming() -> Iterator[Path]:
    """Meanwhile this process and its children use one folder alone: the one that the most users will read."""
    candidates = [chosen] if (chosen := chosen_folder()) else [INSTALLATION_FOLDER, *_own_folders()]
    folder = next(filter(is_writable, candidates), None)
    if folder is None:
        raise Error(
            f"Nothing would be kept, since {' and '.join(map(str, candidates))} cannot be written to. "
            "Set GPULAB_CACHE_DIR to a folder that can."
        )
    folder.mkdir(parents=True, exist_ok=True)
    before, os.environ["GPULAB_CACHE_DIR"] = os.environ.get("GPULAB_CACHE_DIR"), str(folder)
    try:
        yield folder
    finally:
        del os.environ["GPULAB_CACHE_DIR"]
        os.environ.update({"GPULAB_CACHE_DIR": before} if before else {})


def require_room(folder: Path) -> None:
    """Raises if the folder would not take one more entry of the largest kind."""
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(bytes(LARGEST_ENTRY_BYTES))
    except OSError as error:
        raise DiskFull.at(folder, "GPULAB_CACHE_DIR") if error.errno in NO_SPACE else error from None


def searched_folders() -> list[Path]:
    """Where entries are looked for, the newest first."""
    chosen = chosen_folder()
    own = [chosen] if chosen and is_writable(chosen) else _own_folders()[::-1]
    return list(dict.fromkeys([*own, INSTALLATION_FOLDER]))


def _own_folders() -> list[Path]:
    folders = [chosen_folder()]
    with contextlib.suppress(RuntimeError, KeyError):  # an account may have no home at all
        folders.append(Path(platformdirs.user_cache_dir("gpulab")))
    return [folder for folder in folders if folder and folder.is_absolute()]


def is_writable(folder: Path) -> bool:
    """Whether the folder can be written to, or be made."""
    nearest = next((each for each in (folder, *folder.parents) if os.access(each, os.F_OK)), None)
    return nearest is not None and os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()


def cache_folder(topic: str) -> Path:
    """A writable folder, for files that are made afresh at each use."""
    if root := writable_folder():
        with contextlib.suppress(OSError):
            (root / topic).mkdir(parents=True, exist_ok=True)
            if is_writable(root / topic):
                return root / topic
    with naming_a_full_disk():
        folder = _temporary_folder() / topic
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder for the length of one build."""
    with naming_a_full_disk(), tempfile.TemporaryDirectory(prefix="gpulab-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def temporary_root() -> str:
    try:
        return tempfile.gettempdir()
    except FileNotFoundError:
        raise DiskFull(
            "gpulab has nowhere to write temporary files: the disk is full or read-only. This is no fault of your "
            "code. Free some space, or set TMPDIR to a folder that you can write to."
        ) from None


@contextlib.contextmanager
def naming_a_full_disk() -> Iterator[None]:
    """Around writes to the folder for temporary files."""
    temporary = temporary_root()
    try:
        yield
    except OSError as error:
        if error.errno not in NO_SPACE:
            raise
        raise DiskFull.at(temporary) from None


@contextlib.contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Yields a private name to write to. The file then takes the name `path`, whole or not at all."""
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


_temporary_folders: list[Path] = []  # none, until the first entry that no lasting folder takes


def _temporary_folder() -> Path:
    if not _temporary_folders:
        _temporary_folders.append(Path(tempfile.mkdtemp(prefix="gpulab-")))
        atexit.register(shutil.rmtree, _temporary_folders[-1], ignore_errors=True)
    return _temporary_folders[0]


@functools.cache
def _warn_of_full_disk(folder: Path) -> None:
    logging.getLogger("gpulab.cache").warning(
        "gpulab: the disk that holds %s is full, or your quota on it is used up, so what is compiled now will have to "
        "be compiled again. Free some space, or set GPULAB_CACHE_DIR to a folder on another disk.",
        folder,
    )


@functools.cache
def _forget_other_versions(folder: Path, version: str) -> None:
    """They would otherwise pile up for ever. The running version's entries stay, however old its image is."""
    for entry in folder.iterdir():
        with contextlib.suppress(OSError):
            if not entry.name.startswith(version) and entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                entry.unlink()


def _checksum(data: bytes) -> bytes:
    return b"%08x" % zlib.crc32(data)


@functools.lru_cache(256)
def _file_checksum(path: Path, *_size_and_times: int) -> bytes:
    """A file is read again only when it has changed."""
    return _checksum(path.read_bytes())
