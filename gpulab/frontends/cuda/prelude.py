"""The headers that every source sees, parsed once and kept as a precompiled header.

clang still reads the declaration of every function in such a file, which is much of a small kernel's compile time.
So there are several, and a source gets the smallest that serves it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpulab.toolchain import clang
from gpulab.toolchain.cache import Cache, compiler_version, digest
from gpulab.toolchain.gcc import Gcc

OPTIONAL_PARTS = re.compile(r"cuda_fp16|cuda_bf16|mma\.h|cooperative_groups|cuda_pipeline|<cuda/|cublas|thrust/|cub/")


@dataclass(frozen=True)
class Prelude:
    standard: str
    core_only: bool  # without 16-bit floats, packed integers, groups, asynchronous copies and wmma
    library_header: str | None
    gcc: Gcc | None = None  # whose C and C++ headers are used

    def path(self) -> Path:
        """The precompiled header, which is built if it is not there."""
        arguments = clang.front_end(self.standard, self.gcc)

        def build(path: Path) -> None:
            options = ["-DGPULAB_CORE_ONLY"] if self.core_only else []
            output = ["-emit-pch", "-fpch-instantiate-templates", "-fno-pch-timestamp", "-o", str(path)]
            text = "".join(f"#include <{name}>\n" for name in (clang.PRELUDE.name, self.library_header) if name)
            clang.run_clang([*arguments, *options, *output, "-"], text, clang.Deadline(clang.PRELUDE_SECONDS))

        return Cache("preludes", compiler_version()).file(f"{digest(clang.version(), arguments, self)}.pch", build)


def translate(
    text: str,
    options: Sequence[str],
    standard: str,
    gcc: Gcc | None,
    replaced: Mapping[str, str],
    deadline: clang.Deadline,
) -> clang.Translation:
    """CUDA to LLVM IR. A source that fails with the small prelude gets its verdict from the whole one."""

    def translate_with(prelude: Prelude) -> clang.Translation:
        with deadline.paused():
            precompiled = ["-include-pch", str(prelude.path()), "-fno-validate-pch"]
        return clang.cuda_to_ir(text, [*clang.front_end(standard, gcc), *precompiled, *options], replaced, deadline)

    included = re.findall(r"^[ \t]*#[ \t]*include[ \t]*<(\S+)>", text, re.MULTILINE)
    library_header = next((header for header in clang.SLOW_HEADERS if header in included), None)
    prelude = Prelude(standard, not OPTIONAL_PARTS.search(text), library_header, gcc)
    try:
        return translate_with(prelude)
    except clang.Rejected:
        if not prelude.core_only:
            raise
    return translate_with(replace(prelude, core_only=False))
