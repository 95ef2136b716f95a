"""printf calls whose arguments do not fit their format, of which nvcc warns too.

A kernel's printf packs its arguments into a struct, whose types the IR spells out. For host code there is only what
clang says, and of that only the worst is kept: a float for an integer, or the reverse.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpulab.frontends.cuda.ir import ALLOCA, NAME, Module, unquote

PRINTF = re.compile(rf"call i32 @vprintf\(ptr [^@%]*(@{NAME})[^,]*, ptr (\S+)\)")
CONVERSION = re.compile(r"%[-+ #0]*(\*|\d+)?(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?([diouxXeEfFgGaAcsp%])")
TYPE = r"'([^']*)'(?: \(aka '([^']*)'\))?"
ON_THE_HOST = re.compile(
    rf"^(.+?):(\d+):\d+: warning: format specifies type {TYPE} but the argument has type {TYPE}", re.M
)
# For each type that an argument is passed as: its name, and the conversion that prints it.
PASSED_AS = {
    "i32": ("an int", "%d"),
    "i64": ("a 64-bit integer", "%lld, or %zu for a size_t"),
    "double": ("a float or a double", "%f"),
    "ptr": ("a pointer", "%p, or %s for text"),
}


class WrongFormat(NamedTuple):
    filename: str
    line: int
    what: str
    fix: str

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}: warning: {self.what} {self.fix}"


def wrong_formats(module: Module, messages: str) -> list[WrongFormat]:
    found = {(each.filename, each.line): each for each in (*_on_the_host(messages), *_on_the_device(module))}
    return sorted(found.values())


def _on_the_host(messages: str) -> Iterator[WrongFormat]:
    for filename, line, wanted, plain_wanted, given, plain_given in ON_THE_HOST.findall(messages):
        wants_float, is_float = (each in ("float", "double") for each in (plain_wanted or wanted, plain_given or given))
        if wants_float != is_float:
            what = f"The format asks for the type {wanted}, but the argument is of type {given}."
            yield WrongFormat(filename, int(line), what, "Use %f for a float or a double, and %d for an int.")


def _on_the_device(module: Module) -> Iterator[WrongFormat]:
    if "@vprintf" not in module.rest:
        return
    strings = dict(re.findall(rf'^(@{NAME}) = .* constant \[\d+ x i8\] c("[^"]*")', module.rest, re.MULTILINE))
    structs = dict(re.findall(r"^(%printf_args\S*) = type { (.*) }", module.rest, re.MULTILINE))
    for definition in module.definitions:
        packs = {slot[1]: line.split()[3].rstrip(",") for line in definition.body if (slot := ALLOCA.match(line))}
        for line in definition.body:
            if (call := PRINTF.search(line)) and call[1] in strings and (number := module.debug(line).number("line")):
                passed = structs.get(packs.get(call[2], ""), "").replace(",", " ").split()
                if misfit := _misfit(unquote(strings[call[1]]), passed):
                    yield WrongFormat(module.file_of(definition), number, *misfit)


def _misfit(template: str, passed: list[str]) -> tuple[str, str] | None:
    wanted: list[tuple[str, tuple[str, ...]]] = []
    for conversion in CONVERSION.finditer(template):
        width, precision, length, kind = conversion.groups()
        wanted += [("*", ("i32",))] * [width, precision].count("*")
        if kind in "diouxXc":
            wanted.append((conversion[0], ("i32",) if length in (None, "h", "hh") else ("i64", "ptr")))
        elif kind != "%":
            wanted.append((conversion[0], {"s": ("ptr",), "p": ("ptr", "i64")}.get(kind, ("double",))))
    for place, ((text, types), given) in enumerate(zip(wanted, passed, strict=False), start=1):
        if given not in types and given in PASSED_AS:
            what = (
                f"printf's format has {text}, which takes {PASSED_AS[types[0]][0]}, but value {place} is "
                f"{PASSED_AS[given][0]}. It and the values after it may print as nonsense."
            )
            return what, f"Use {PASSED_AS[given][1]}."
    if len(wanted) != len(passed):
        what = f"printf's format takes {len(wanted)} value{'s' * (len(wanted) != 1)}, but it is given {len(passed)}."
        return what, "Give it one for each conversion, such as %d."
    return None
