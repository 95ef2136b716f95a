"""One run of NVRTC, as a script: a job in JSON on stdin, and its result on stdout.

It has a process of its own so that a compilation can be stopped, and so that a crash spares the notebook.
"""

import ctypes
import json
import sys
from collections.abc import Iterable


def _strings(texts: Iterable[str]) -> "ctypes.Array[ctypes.c_char_p]":
    encoded = [text.encode(errors="replace") for text in texts]
    return (ctypes.c_char_p * len(encoded))(*encoded)


def main() -> None:
    job = json.load(sys.stdin)
    *_, nvrtc = (ctypes.CDLL(path) for path in job["libraries"])
    program, headers = ctypes.c_void_p(), job["headers"]

    def fetch(what: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value + 1)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode(errors="replace")

    def symbol_of(expression: str) -> str:
        symbol = ctypes.c_char_p()
        nvrtc.nvrtcGetLoweredName(program, expression.encode(), ctypes.byref(symbol))
        return (symbol.value or b"").decode()

    source, filename = _strings([job["source"], job["filename"]])
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source, filename, len(headers), _strings(headers.values()), _strings(headers)
    )
    for expression in job["expressions"]:
        nvrtc.nvrtcAddNameExpression(program, expression.encode())
    failed = nvrtc.nvrtcCompileProgram(program, len(job["options"]), _strings(job["options"]))
    symbols = {} if failed else {expression: symbol_of(expression) for expression in job["expressions"]}
    json.dump({"ptx": "" if failed else fetch("PTX"), "log": fetch("ProgramLog"), "symbols": symbols}, sys.stdout)


if __name__ == "__main__":
    main()
