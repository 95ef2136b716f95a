"""Source text as people really save and paste it, made into what the compiler expects."""

import os
import re
from pathlib import Path

from gpulab.errors import CompileError
from gpulab.limits import limits
from gpulab.saved_text import decode_text

LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
ODD_SPACES = "\u00a0\u2000-\u200a\u202f\u205f\u3000"
INVISIBLE = "\u00ad\u200b-\u200f\u2060\ufeff\x1a"  # the last is the end-of-file mark of old Windows editors
PASTED = re.compile(f"{LITERAL}|(?P<space>[{ODD_SPACES}])|(?P<invisible>[{INVISIBLE}])")
NOT_TEXT = re.compile("[\0-\b]|\ufffd.")  # only the last character may be damaged, in a file that was cut short
# Python's surrogateescape gives a byte such as A1, which is not UTF-8, as U+DCA1.
WIDE_SPACE = "\udca1\udca1|\udc81@"  # in GBK, and in Shift-JIS
UNDECODED_IN_CODE = re.compile(f"{LITERAL}|{COMMENT}|(?P<wide_space>{WIDE_SPACE})|(?P<byte>[\udc80-\udcff])", re.DOTALL)


def read_source(path: str | os.PathLike[str]) -> str:
    """The cleaned text of a source file."""
    limit_bytes = limits.source_bytes
    try:
        with Path(path).open("rb") as file:
            contents = file.read(limit_bytes + 1)
    except (OSError, ValueError) as error:
        raise CompileError(f"Cannot read {path}: {getattr(error, 'strerror', error)}. Check the path.") from None
    _check_size(len(contents), limit_bytes)
    text = decode_text(contents)
    is_wide = b"\0" in contents  # UTF-16 or UTF-32, unless it is no text at all
    if is_wide and NOT_TEXT.search(text):
        raise CompileError(f"{path} is not a text file. Pass the CUDA source, saved as plain text.")
    if "\ufffd" in text and not is_wide:
        text = decode_text(_keep_compiling(contents))
    return clean_source(text, limit_bytes)


def _keep_compiling(contents: bytes) -> bytes:
    """Mends what would change the meaning of a file that is not UTF-8. Its comments and strings stay undecoded."""
    lines = re.split(r"\r*\n|\r", contents.decode(errors="surrogateescape"))
    text = UNDECODED_IN_CODE.sub(_as_code, "\n".join(map(_without_false_backslashes, lines)))
    return text.encode(errors="surrogateescape")


def _without_false_backslashes(line: str) -> str:
    """In Shift-JIS and GBK, a character's second byte may be a backslash's. It must not prolong a comment or string."""
    if '"' in code_only(line):
        line = re.sub(r'(?<=[^\x00-\x7f])\\(?=")', "", line)
    return re.sub(r"(?<=[^\x00-\x7f])\\\s*$", "", line) if "//" in line else line


def _as_code(found: re.Match[str]) -> str:
    """Between tokens a no-break space must stay a space, and in a name a letter must stay a letter."""
    if found["byte"]:
        return found["byte"].encode(errors="surrogateescape").decode("cp1252", errors="replace")
    return " " if found["wide_space"] else found[0]


def clean_source(source: str, max_source_bytes: int) -> str:
    """Plain line ends and spaces. Lines keep their numbers, and string literals their contents."""
    if not isinstance(source, str):
        raise CompileError(
            f"The source must be CUDA code in a string, not {type(source).__name__}. For a file, use Kernel.from_file."
        )
    _check_size(len(source), max_source_bytes)
    source = re.sub(r"\r*\n|\r", "\n", source) if "\r" in source else source
    if not source.isascii() or "\x1a" in source:
        source = PASTED.sub(lambda found: {"space": " ", "invisible": ""}.get(str(found.lastgroup), found[0]), source)
    return source


def code_only(source: str) -> str:
    """The source without its comments, strings and character literals. The rest keeps its place."""
    return re.sub(f"{LITERAL}|{COMMENT}", lambda found: blanked(found[0]), source, flags=re.DOTALL)


def blanked(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def template_kernels(source: str) -> dict[str, str]:
    """The template parameters of each kernel template, by name. The compiler shows none that is not instantiated."""
    code = re.sub(r"__launch_bounds__\s*\((?:[^()]|\([^()]*\))*\)", "", code_only(source))
    found = re.findall(r"\btemplate\s*<([^;{}]{1,500}?)>[\w\s]*?\b__global__\b[\w\s]*?\b(\w+)\s*\(", code)
    return {name: " ".join(parameters.split()) for parameters, name in found}


def _check_size(size_bytes: int, limit_bytes: int) -> None:
    if size_bytes > limit_bytes:
        raise CompileError(
            f"The source is larger than the limit of {limit_bytes:,} bytes. Pass big tables to the kernel as arrays, "
            "or raise gpulab.limits.source_bytes."
        )
