"""From an address in a program's machine code to a line of its source, through the line table that compilers leave."""

import bisect
import functools
from collections.abc import Iterable
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from gpulab.toolchain.clang import is_library_file

STANDARD_INPUT = ("<stdin>", "/-")  # where clang read the user's files from, as against its own start-up code


class LineTable:
    """Knows only the user's own files. Inlined library code counts as the user's line before it."""

    def __init__(self, executable: Path) -> None:
        self._executable = executable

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
            for unit in dwarf.iter_CUs():
                top = unit.get_top_DIE()
                is_gccs = "DW_AT_producer" in top.attributes and top.attributes["DW_AT_producer"].value.startswith(
                    b"GNU C"
                )
                if is_gccs or top.get_full_path().endswith(STANDARD_INPUT):  # gcc's have a table only under -g
                    rows += self._rows_of(dwarf.line_program_for_CU(unit), is_gccs)
        return sorted(rows, key=lambda row: (row[0], bool(row[1])))

    def _rows_of(self, program, is_gccs: bool) -> Iterable[tuple[int, str]]:  # type: ignore[no-untyped-def]
        first = int(program["version"] < 5)  # the number of the first folder, and of the first file
        folders = [b""] * first + list(program["include_directory"])
        paths = [
            Path(folders[entry.dir_index].decode(errors="replace"), entry.name.decode(errors="replace"))
            for entry in program["file_entry"]
        ]
        is_users = [not any(is_library_file(str(each)) for each in (path.absolute(), path.resolve())) for path in paths]
        for state in (entry.state for entry in program.get_entries() if entry.state):
            if state.end_sequence:
                yield state.address, ""
            elif state.line and is_users[state.file - first]:
                yield state.address, f"{paths[state.file - first].name}:{state.line}"
            elif is_gccs:  # it may leave out the line of a call that it inlines, so the one before would be wrong
                yield state.address, ""
