"""From an address in a program's machine code to a line of its source, through the line table that clang leaves."""

import bisect
import functools
import itertools
from collections.abc import Iterable
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from gpulab.toolchain.clang import is_library_file

STANDARD_INPUT = ("<stdin>", "/-")  # where clang read the user's files from, as against its own start-up code


class LineTable:
    """Knows only the user's own files. Inlined library code counts as the user's line before it."""

    def __init__(self, executable: Path, file_count: int) -> None:
        self._executable = executable
        self._file_count = file_count

    def find(self, *return_addresses: int) -> str:
        """ "lab.cu:42" for the first address that lies in the user's code, or "" if none does."""
        for address in return_addresses:
            index = bisect.bisect_right(self._rows, address, key=lambda row: row[0]) - 1
            if index >= 0 and self._rows[index][1]:
                return self._rows[index][1]
        return ""

    @functools.cached_property
    def _rows(self) -> list[tuple[int, str]]:
        rows: list[tuple[int, str]] = []
        with self._executable.open("rb") as file:
            try:
                dwarf = ELFFile(file).get_dwarf_info()
            except ELFError:  # macOS has another format, and its messages go without lines
                return rows
            units = (unit for unit in dwarf.iter_CUs() if unit.get_top_DIE().get_full_path().endswith(STANDARD_INPUT))
            for unit in itertools.islice(units, self._file_count):
                rows += self._rows_of(dwarf.line_program_for_CU(unit))
        return sorted(rows, key=lambda row: (row[0], bool(row[1])))

    def _rows_of(self, program) -> Iterable[tuple[int, str]]:  # type: ignore[no-untyped-def]
        folders = [b"", *program["include_directory"]]
        paths = [
            Path(folders[entry.dir_index].decode(errors="replace"), entry.name.decode(errors="replace"))
            for entry in program["file_entry"]
        ]
        is_users = [not is_library_file(str(path.absolute())) for path in paths]
        for state in (entry.state for entry in program.get_entries() if entry.state):
            if state.end_sequence:
                yield state.address, ""
            elif state.line and is_users[state.file - 1]:
                yield state.address, f"{paths[state.file - 1].name}:{state.line}"
