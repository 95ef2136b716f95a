"""Advice for an index outside an array in global memory. It depends on the tests that the source already makes."""

import re
from functools import lru_cache

from gpulab.frontends.cuda.source import code_only

UNGUARDED = "Guard the access with a test of the index, such as `if (i < n)`, and check the array's size."
NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.[xyz]\b)?")
COMPARISON = re.compile(r"(?<![<>-])([<>]=?)(?![<>])")
LEAVES = r"\b(?:return|continue|break)\b"
LONGEST_FUNCTION = 20_000  # characters that are looked at


@lru_cache(maxsize=64)
def index_advice(source: str, line: int, array: str, *, below_zero: bool, just_past: bool) -> str:
    """`just_past` says that no index is farther out than the array's length itself."""
    lines = code_only(source).split("\n")[:line]
    access = lines and (re.search(rf"\b{re.escape(array)}\s*\[", lines[-1]) or re.search(r"\w\s*\[", lines[-1]))
    start = access.end() if access else len(lines[-1].rstrip("; }")) if lines else 0
    index = " ".join(_enclosed(lines[-1][start:]).split()) if access else ""
    before = "\n".join([*lines[:-1], lines[-1][:start]]) if lines else ""
    before = re.split(r"__(?:global|device)__", before[-LONGEST_FUNCTION:])[-1]
    varying = _varying_names(index or before.rpartition("\n")[2], before)
    tests = {test: leaves for test, leaves in _tests(before) if not varying.isdisjoint(NAME.findall(test))}
    quoted = " and ".join(f"`{test}`" for test in tests)
    if below_zero:
        if not tests:
            return "The index is below 0. Test it from below, as in `if (i > 0)` before x[i - 1], and for overflow."
        return f"The index is below 0, which {quoted} does not prevent. Check its lowest value, and for overflow."
    if not tests:
        return UNGUARDED
    for test, leaves in tests.items():
        loose, strict = (">", ">=") if leaves else ("<=", "<")
        if just_past and COMPARISON.findall(test) == [loose] and not re.search(r"-\s*1$|\b0$", test):
            return f"`{test}` lets the bound itself through, and the last element is one before it. Use {strict}."
    if any(COMPARISON.split(test)[0].strip() == index for test in tests) or not index:
        return (
            f"The index passed the test {quoted}, so the array is smaller than that test assumes. Check the size that"
            " it was made with, and the bound that the kernel is given."
        )
    return (
        f"The code tests {quoted}, but the index is `{index}`. Check that the tests cover all of that, and that the"
        " array is as large as they assume."
    )


def _enclosed(text: str) -> str:
    """Up to the bracket that closes one which was opened before the text."""
    depth = 0
    for place, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            return text[:place]
    return text


def _varying_names(index: str, before: str) -> set[str]:
    """The names that the index is computed from and that differ between threads, or the index if it is one name."""
    made_of: dict[str, set[str]] = {}
    for found in re.finditer(r"(\w+)\s*[-+*]?=(?!=)(?=([^;]*))", before):
        made_of.setdefault(found[1], set()).update(NAME.findall(re.split(r",\s*\w+\s*=", found[2])[0]))

    def sources(names: list[str]) -> list[str]:
        for name in names:  # it grows as we go
            names += made_of.get(name, set()).difference(names)
        return names

    varying = {name for name in sources(NAME.findall(index)) if re.search("(thread|block)Idx", str(sources([name])))}
    return varying | {index}


def _tests(before: str) -> list[tuple[str, bool]]:
    """The comparisons that decide whether the end of the text is reached, and whether each leads away if it holds."""
    closed = 1
    while closed:
        before, closed = re.subn(
            r"\{[^{}]*\}", lambda block: " return;" if re.search(LEAVES, block[0]) else ";", before
        )
    expression = re.split(r"[;{]|(?<![<>=!])=(?!=)|\breturn\b", before)[-1]
    conditions = [(each, False) for each in expression.split("?")[:-1]]
    for found in re.finditer(r"\b(?:if|for|while)\s*\(", before):
        header = _enclosed(before[found.end() :])
        body = re.sub(r"\bfor\s*\([^{]*?;[^{]*?;", "", before[found.end() + len(header) + 1 :])
        if leaves := bool(re.match(rf"\s*(?:{LEAVES}|[^;{{]*;\s*else\b[^;]*$)", body)):
            conditions.append((header, leaves))
        elif ";" not in body.partition("{")[0]:
            conditions.append((header.split(";")[1] if header.count(";") == 2 else header, False))
    parts = ((part, leaves) for condition, leaves in conditions for part in re.split(r"&&|\|\|", condition))
    return [(_bare(part), leaves) for part, leaves in parts if COMPARISON.search(part)]


def _bare(test: str) -> str:
    """Without the brackets that are left over from a longer condition, or that enclose all of it."""
    test = _enclosed(" ".join(test.split()))
    while test.startswith("(") and len(_enclosed(test[1:])) >= len(test) - 2:
        test = _enclosed(test[1:]).strip()
    return test
