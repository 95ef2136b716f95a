"""Links host code into an executable: with the machine's g++, or else with zig's linker and libraries.

zig ships the C and C++ libraries as source, and builds them when it first links. Its own cache will not do for them:
it must be writable, it depends on the working folder, and it trusts a damaged file. So zig links one empty program,
and the libraries and the command that it used are kept, as one zip file, in gpulab's cache.
"""

import contextlib
import json
import os
import re
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gpulab.errors import CompileError
from gpulab.toolchain import clang, native
from gpulab.toolchain.cache import Cache, DiskFull, cache_folder, digest, scratch_folder
from gpulab.toolchain.gcc import Gcc

# Without -j, zig starts a compiler for each core of the machine, however little memory the container has.
BUILD_OPTIONS = ("-j2", "-OReleaseFast", "-fstrip", "-lc", "--verbose-link")
EMPTY_PROGRAM = "empty.o"
COMMAND = "command.json"
NOTICES = {
    "C": "Building the C library's start-up code. This happens once, and takes a few seconds.",
    "C++": "Building the C++ library. This happens once, and takes a minute or two.",
}
BUILT_IN_LIBRARY = re.compile(r"-l(c|c\+\+|c\+\+abi|supc\+\+|unwind|gcc|gcc_s|gcc_eh|atomic|util|resolv|crypt|System)")


def link_with_gcc(gcc: Gcc, objects: Sequence[Path], output: Path, options: Sequence[str]) -> None:
    """As under nvcc, the order of archives does not matter. Raises clang.Rejected."""
    inputs = ["-Wl,--start-group", *map(str, objects), *options, "-lrt", "-lpthread", "-ldl", "-Wl,--end-group"]
    done = gcc.run([*inputs, "-o", str(output)])
    if done.returncode != 0:
        if "No space left on device" in done.stderr:
            raise DiskFull.at(output.absolute().parent)
        raise clang.Rejected(done.stderr)


def archive(members: Sequence[Path]) -> bytes:
    """A static library of object files."""
    with scratch_folder() as scratch:
        clang.run_zig(["ar", "qcsD", "library.a", *(str(member.absolute()) for member in members)], scratch)
        return (scratch / "library.a").read_bytes()


def link(objects: Sequence[Path], executable: Path, options: Sequence[str], libraries: Path) -> None:
    """`options` are as for g++, and `libraries` comes from `runtime_libraries`. Raises clang.Rejected."""
    options = [f"-L{Path(each[2:]).absolute()}" if each.startswith("-L") else each for each in options]
    options = [str(Path(each).absolute()) if os.path.isfile(each) else each for each in options]  # noqa: PTH113
    options = [each for each in options if each != "-Xlinker" and not BUILT_IN_LIBRARY.fullmatch(each)]
    inputs = [*map(str, objects), *options]
    with scratch_folder() as scratch, zipfile.ZipFile(libraries) as stored:
        stored.extractall(scratch)
        command = json.loads(stored.read(COMMAND))
        place = command.index(EMPTY_PROGRAM)
        clang.run_zig([*command[:place], *inputs, *command[place + 1 :]], scratch)
        executable.write_bytes((scratch / "empty").read_bytes())
        if executable.is_file():  # and not /dev/null
            executable.chmod(0o755)


def find_libraries(language: str, target: str) -> Path | None:
    return _cache().find_file(_name(language, target))


def runtime_libraries(language: str, target: str, announce: Callable[[str], object]) -> Path:
    """The libraries of "C" or of "C++". If they have to be built, `announce` is told first."""
    if found := find_libraries(language, target):
        return found
    announce(NOTICES[language])
    with _lock(_name(language, target)):
        return _cache().file(_name(language, target), lambda path: _build(language, target, path))


def _cache() -> Cache:
    return Cache("c_libraries", digest(clang.version(), BUILD_OPTIONS)[:16])


def _name(language: str, target: str) -> str:
    return f"{language}-{target}.zip"


@contextlib.contextmanager
def _lock(name: str) -> Iterator[None]:
    """A second process waits for the first one's build, and does not repeat it."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):  # some network file systems have no locks
                fcntl.flock(stack.enter_context((cache_folder("locks") / name).open("w")), fcntl.LOCK_EX)
        yield


def _build(language: str, target: str, path: Path) -> None:
    folder = path.parent
    (folder / EMPTY_PROGRAM).write_bytes(native.compile_object("int main() {}", "empty.c", [], target).read_bytes())
    options = [*BUILD_OPTIONS, *["-lc++"] * (language == "C++")]
    try:
        listing = clang.run_zig(["build-exe", "-target", target, *options, EMPTY_PROGRAM], folder)
    except clang.Rejected as rejection:
        raise CompileError(
            f"gpulab could not build the {language} library. This is no fault of your code. Run `gpulab doctor`.\n"
            + str(rejection)[-1000:]
        ) from None
    words = next(line.split() for line in listing.splitlines() if EMPTY_PROGRAM in line.split())
    libraries = {word: Path(word).name for word in words if word.startswith(f"{clang.ZIG_CACHE}/")}
    if "macos" in target:  # the Mach-O linker is no command of its own
        command = ["build-exe", "-target", target, "-OReleaseFast", "-fno-compiler-rt", "-lc", "--name", "empty"]
        command += [EMPTY_PROGRAM, *libraries.values()]
    else:
        command = [libraries.get(word, word) for word in words if word != "-s"]  # -s would drop the line table
    with zipfile.ZipFile(path, "w") as stored:
        stored.writestr(COMMAND, json.dumps(command))
        for built, name in libraries.items():
            stored.write(folder / built, name)
