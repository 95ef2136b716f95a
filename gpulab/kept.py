"""A student's work, kept beside their notebooks: the answers that they gave, and the source that they typed in a lab.

Each piece is a file of its own, `gpulab-work/NOTEBOOK/KEY.gpulab.json`. So two notebooks never write the same file, and
a damaged file loses one answer. The one file that a student downloads has the same format, with many entries.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpulab import jupyter
from gpulab.errors import LessonError
from gpulab.files import write_atomically

FORMAT = 1
FOLDER = "gpulab-work"
SUFFIX = ".gpulab.json"
SWITCH = "GPULAB_KEEP_WORK"  # 0 never keeps work, and 1 always does
MOST_BYTES = 16 * 2**20
UNNAMED = "notebook"  # where the page does not say which notebook this is, as on Colab


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Entry:
    """One piece of work."""

    key: str  # tells this question or lab from every other
    kind: str  # "question" or "lab"
    text: str  # the question's text, or the lab's title
    answer: Any  # as it would be given to `check`; for a lab, its source. None once the student has cleared it
    status: str = ""  # of its verdict, for showing progress. Whoever needs a verdict judges the answer again
    notebook: str = UNNAMED
    saved: str = field(default_factory=_now)


class Contents(NamedTuple):
    entries: list[Entry]
    problems: list[str]  # a sentence for each file or entry that cannot be read


def key_of(*parts: str) -> str:
    """A key that stays the same as long as these texts do, however they are indented or wrapped."""
    return hashlib.sha256("\0".join(" ".join(part.split()) for part in parts).encode(errors="replace")).hexdigest()[:16]


def read(path: Path) -> Contents:
    """The entries of one file, or of all the files in a folder, oldest first."""
    parts = [_read_file(file) for file in (sorted(path.rglob(f"*{SUFFIX}")) if path.is_dir() else [path])]
    entries = sorted((entry for part in parts for entry in part.entries), key=lambda entry: entry.saved)
    return Contents(entries, [problem for part in parts for problem in part.problems])


def _read_file(path: Path) -> Contents:
    try:
        with path.open("rb") as file:
            return parse(file.read(MOST_BYTES + 1), str(path))
    except OSError as error:
        return Contents([], [f"{path} cannot be read ({error.strerror})."])


def parse(content: bytes, name: str) -> Contents:
    """The entries in the bytes of the file called `name`."""
    if len(content) > MOST_BYTES:
        return Contents([], [f"{name} is larger than {MOST_BYTES // 2**20} MiB, so it is not a file of kept work."])
    try:
        stored = json.loads(content)
        if stored["format"] > FORMAT:
            return Contents([], [f"{name} was saved by a newer gpulab, in format {stored['format']}. Upgrade gpulab."])
        entries = [_entry(each) for each in stored["entries"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        return Contents([], [f"{name} is damaged, or is not a file of kept work."])
    problems = [f"Entry {number} of {name} is damaged." for number, entry in enumerate(entries, 1) if entry is None]
    return Contents([entry for entry in entries if entry], problems)


def _entry(stored: Any) -> Entry | None:
    names = [each.name for each in fields(Entry)]
    if not isinstance(stored, dict) or not set(names) <= stored.keys():
        return None
    is_text = all(isinstance(stored[name], str) for name in names if name != "answer")
    if not is_text or not re.fullmatch(r"[0-9a-f]{16}", stored["key"]):
        return None
    return Entry(**{name: stored[name] for name in names} | {"notebook": _folder_name(stored["notebook"])})


def encode(entries: Iterable[Entry]) -> bytes:
    stored = {"format": FORMAT, "entries": [asdict(entry) for entry in entries]}
    return json.dumps(stored, indent=1, default=_plain).encode() + b"\n"


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _folder_name(notebook: str) -> str:
    """A name that every file system takes, and that cannot lead out of the folder."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", notebook[:60]).strip(". ") or UNNAMED


@dataclass(frozen=True)
class Store:
    """The kept work of a folder of notebooks, as one of them sees it."""

    folder: Path
    notebook: str = UNNAMED

    def load(self, key: str) -> Contents:
        """This notebook's entry, if it has one. A notebook that was renamed finds those of its old name."""
        own = self._path(self.notebook, key)
        try:
            if own.is_file():
                return _read_file(own)
        except OSError as error:
            return Contents([], [f"{own} cannot be read ({error.strerror})."])
        present = {_folder_name(path.stem) for path in self.folder.parent.glob("*.ipynb")}
        orphans = [path for path in self.folder.glob(f"*/{own.name}") if path.parent.name not in present]
        entries = [entry for path in orphans for entry in _read_file(path).entries]
        return Contents(sorted(entries, key=lambda entry: entry.saved)[-1:], [])

    def keep(self, entry: Entry) -> None:
        self._write(replace(entry, notebook=self.notebook))

    def contents(self) -> Contents:
        return read(self.folder) if self.folder.is_dir() else Contents([], [])

    def restore(self, entries: Iterable[Entry]) -> tuple[int, int]:
        """Add the entries of a downloaded file. Returns how many were taken, and how many had newer work here."""
        saved = {(entry.notebook, entry.key): entry.saved for entry in self.contents().entries}
        taken = newer = 0
        for entry in sorted(entries, key=lambda entry: entry.saved):
            if saved.get((entry.notebook, entry.key), "") > entry.saved:
                newer += 1
            else:
                self._write(entry)
                taken += 1
        return taken, newer

    def reset(self, notebook: str | None = None) -> Path | None:
        """Start one notebook, or all, afresh. Returns the file that holds what was cleared, if there was anything."""
        folder = self.folder if notebook is None else self.folder / _folder_name(notebook)
        entries = read(folder).entries if folder.is_dir() else []
        if not entries:
            return None
        # Its name does not end in SUFFIX, so nothing takes it for present work.
        backup = self.folder / f"before-reset-{datetime.now():%Y-%m-%d-%H%M%S-%f}.json"
        try:
            write_atomically(backup, encode(entries))
            for entry in entries:
                self._path(entry.notebook, entry.key).unlink(missing_ok=True)
        except OSError as error:
            raise LessonError(f"The work in {folder} cannot be cleared ({error.strerror}).") from None
        return backup

    def _path(self, notebook: str, key: str) -> Path:
        return self.folder / notebook / f"{key}{SUFFIX}"

    def _write(self, entry: Entry) -> None:
        path = self._path(entry.notebook, entry.key)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_file() and _read_file(path).problems:  # a person, or a newer gpulab, may still read it
                path.replace(path.with_name(f"{entry.key}.unreadable"))
            write_atomically(path, encode([entry]))
        except OSError as error:
            raise LessonError(
                f"This could not be kept in {path.parent} ({error.strerror}), so a restart will lose it."
            ) from None


@dataclass(frozen=True)
class Slot:
    """Where one question's answer, or one lab's source, is kept."""

    store: Store
    key: str
    kind: str
    text: str

    def load(self) -> tuple[Entry | None, str]:
        """What was kept, if anything, and why it could not be read, if it could not."""
        entries, problems = self.store.load(self.key)
        return next((entry for entry in entries if entry.answer is not None), None), " ".join(problems)

    def keep(self, answer: Any, status: str = "") -> None:
        self.store.keep(Entry(self.key, self.kind, self.text, answer, status))


def slot(kind: str, text: str, *details: str) -> Slot | None:
    """The running notebook's slot for the question or lab that these texts identify. None if work is not kept."""
    present = store()
    return Slot(present, key_of(kind, text, *details), kind, text) if present else None


def store() -> Store | None:
    """The running notebook's store, or None if work is not kept: in a script, a test or a grader."""
    switch = os.environ.get(SWITCH)
    if switch == "0" or not (switch == "1" or jupyter.is_attended()):
        return None
    shell = jupyter.shell()
    notebook = Path(os.environ.get("JPY_SESSION_NAME", ""))
    name = _folder_name(notebook.stem) if notebook.suffix == ".ipynb" else UNNAMED
    return Store(Path(shell.starting_dir if shell else Path.cwd(), FOLDER), name)  # a cell may have changed directory
