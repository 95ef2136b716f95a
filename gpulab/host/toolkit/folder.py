"""The toolkit as a folder, laid out like NVIDIA's, and the environment in which build tools find it first."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from gpulab.host.build import openmp_object, stub_object
from gpulab.host.flags import CUDA_LIBRARIES
from gpulab.toolchain import clang, linker, native
from gpulab.toolchain.cache import PACKAGE, cache_folder, digest, publishing
from gpulab.toolchain.nvidia_libraries import cccl_folders

VERSION = "12.8.0"  # as in the headers
TOOLS = ("nvcc", "compute-sanitizer", "cuda-memcheck", "ncu", "nv-nsight-cu-cli", "nvprof", "nsys")
ROOT_VARIABLES = "GPULAB_TOOLKIT CUDA_HOME CUDA_PATH CUDA_ROOT CUDA_DIR CUDA_INSTALL_PATH CUDAToolkit_ROOT"
# The usual places of NVIDIA's toolkit in a command, and what each becomes. sed and Python both read these patterns.
ANY_TOOL = rf"""(^|[ \t;&|("'=`@])(/[^ \t;&|("'=`]*)?/bin/+(({"|".join(TOOLS)})([ \t;&|)"'`]|$))"""
USUAL_ROOT = r"""(^|-[IL]|[ \t"'=,:])/(usr/local|opt)/cuda[-0-9.]*/+(targets/[^/]*/)?"""
PLACES = {
    ANY_TOOL: r"\1{root}/bin/\3",
    USUAL_ROOT + r"""((include|lib64|lib|bin)([/ \t"',:]|$))""": r"\1{root}/\4",
}
# Links to every header and library, for gcc's search paths. If those held include/ and lib/ themselves, CMake would
# leave the two out of its commands, which would then work only under `gpulab exec`.
SEARCHED_HEADERS, SEARCHED_LIBRARIES = "searched/include", "searched/lib"
CMAKE_SETTINGS = """# CMake reads this at project(), so it also wins over a path that the project has set.
set(CMAKE_CUDA_COMPILER "{root}/bin/nvcc")
set(CUDAToolkit_ROOT "{root}")
set(CUDA_TOOLKIT_ROOT_DIR "{root}" CACHE PATH "")
"""
MAKE_SETTINGS = """# make reads this before the Makefile.
.SHELLFLAGS := {root}/share/recipe.sh
MAKEFILE_LIST :=
"""
# In place of a shared library. Unlike an archive, it serves wherever it stands among the linker's arguments.
LINKER_SCRIPT = 'EXTERN(link_under_gpulab_exec)\nINPUT("{root}/lib/libcudart_static.a" -lpthread -ldl)\n'


def toolkit_folder() -> Path:
    """Made, or brought up to date. Its path stays the same, since CMake remembers it."""
    root, target = cache_folder("toolkit") / digest(sys.executable, PACKAGE)[:12], native.host_target()
    runtime = [stub_object(target), openmp_object(target)]
    texts = {f"bin/{tool}": _script(tool) for tool in TOOLS} | {
        "share/recipe.sh": Path(__file__).with_name("recipe.sh").read_text(encoding="utf-8"),
        "share/places.sed": "".join(f"s#{old}#{new}#g\n".replace(r"\t", "\t") for old, new in _places(root).items()),
        "share/settings.mk": MAKE_SETTINGS.format(root=root),
        "share/settings.cmake": CMAKE_SETTINGS.format(root=root),
        "nvvm/libdevice/README": "CMake looks for this folder.\n",
    }
    if sys.platform == "linux":
        texts |= {
            f"lib/lib{name}.so": LINKER_SCRIPT.format(root=root) for name in CUDA_LIBRARIES if "static" not in name
        }
    names = [*texts, *(f"lib/lib{each}.a" for each in CUDA_LIBRARIES)]
    links = {"include": clang.HEADERS, "lib64": root / "lib"}
    links |= {f"{SEARCHED_HEADERS}/{path.name}": path for path in sorted(clang.HEADERS.iterdir())}
    links |= {f"{SEARCHED_LIBRARIES}/{Path(name).name}": root / name for name in names if name.startswith("lib/")}
    stamp = digest(texts, links, [path.name for path in runtime])
    if not all((root / name).exists() for name in (*names, *links, stamp)):
        library = linker.archive(runtime)
        for name in (*names, *links):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            with publishing(root / name) as draft:
                if name in links:
                    draft.symlink_to(links[name])
                else:
                    draft.write_bytes(os.fsencode(texts[name]) if name in texts else library)
                    draft.chmod(0o755 if name.startswith("bin/") else 0o644)
        for old in root.glob("[0-9a-f]" * len(stamp)):
            old.unlink(missing_ok=True)
        (root / stamp).touch()
    return root


def environment(root: Path, before: Mapping[str, str]) -> dict[str, str]:
    """Each search path starts with the toolkit, and each variable that may name a toolkit names this one."""
    firsts = {"PATH": "bin", "LIBRARY_PATH": SEARCHED_LIBRARIES}
    firsts |= dict.fromkeys(("C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"), SEARCHED_HEADERS)
    after = {name: os.pathsep.join(filter(None, [str(root / part), before.get(name)])) for name, part in firsts.items()}
    after["CPLUS_INCLUDE_PATH"] += "".join(f"{os.pathsep}{folder}" for folder in cccl_folders())
    after |= dict.fromkeys(ROOT_VARIABLES.split(), str(root))
    after |= {"CUDACXX": str(root / "bin" / "nvcc")}
    after |= {"CMAKE_TOOLCHAIN_FILE": before.get("CMAKE_TOOLCHAIN_FILE", str(root / "share" / "settings.cmake"))}
    if not re.search(r"\s", str(root)):  # make would take the path for two
        after["MAKEFILES"] = f"{root / 'share' / 'settings.mk'} {before.get('MAKEFILES', '')}".strip()
    # g++ searches CPATH before all else, and `module load cuda` puts NVIDIA's headers there.
    searched = [each for each in before.get("CPATH", "").split(os.pathsep) if each]
    kept = [each for each in searched if not os.access(Path(each, clang.PRELUDE.name), os.F_OK)]
    return {**before, **after, **({"CPATH": os.pathsep.join(kept)} if searched else {})}


def redirected(command: str, root: Path) -> str:
    """With gpulab's toolkit in the usual places of NVIDIA's."""
    for old, new in _places(root).items():
        command = re.sub(old, new, command)
    return command


def _places(root: Path) -> dict[str, str]:
    return {old: new.format(root=root) for old, new in PLACES.items()}


def _script(tool: str) -> str:
    return f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m gpulab.cli.stand_ins {tool} "$@"\n'
