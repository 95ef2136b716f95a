"""The toolkit's programs, as `gpulab exec` puts them on the path. Each leads to one of gpulab's commands, and says so.

python -m gpulab.cli.stand_ins TOOL ARGUMENT...
"""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from gpulab.cli import programs, run_command
from gpulab.errors import Error

# The options that take a value, of each tool, and gpulab's for the same. Those with "" mean nothing to gpulab.
SANITIZER = dict.fromkeys(
    """--tool --leak-check --log-file --save --print-limit --print-level --racecheck-report --padding --kernel-name
    --kernel-regex --launch-count --launch-skip --target-processes --show-backtrace --demangle --report-api-errors
    --track-unused-memory --check-device-heap --destroy-on-device-error --prefix --language --error-exitcode""".split(),
    "",
)
NCU = {
    **dict.fromkeys(["-k", "--kernel-name", "--kernel-regex"], "--kernel"),
    **dict.fromkeys(["-s", "--launch-skip"], "--launch-skip"),
    **dict.fromkeys(["-c", "--launch-count"], "--launch-count"),
    **dict.fromkeys(["-o", "--export"], "--html"),
    "--metrics": "--metrics",
    **dict.fromkeys(
        """--set --section --section-folder --page --target-processes --clock-control --cache-control --replay-mode
        --import-source --source-folders --log-file --print-summary --print-units --print-details --kernel-name-base
        --kernel-id --profile-from-start --devices --nvtx-include --apply-rules --config-file""".split(),
        "",
    ),
}
NSYS = {
    **dict.fromkeys(["-o", "--output"], "--html"),
    **dict.fromkeys(
        "-t --trace -s --sample -f --force-overwrite --stats -w --show-output -c --capture-range".split(), ""
    ),
    **dict.fromkeys("--cuda-memory-usage --cpuctxsw --gpu-metrics-device -d --duration -y --delay".split(), ""),
}
NVPROF = {
    **dict.fromkeys(["-o", "--export-profile", "--output-profile"], "--html"),
    "--kernels": "--kernel",
    **dict.fromkeys(
        "-m --metrics -e --events --log-file --profile-from-start --unified-memory-profiling -u".split(), ""
    ),
}
PROFILERS = {"ncu": NCU, "nv-nsight-cu-cli": NCU, "nsys": NSYS, "nvprof": NVPROF}


@programs.naming_limits(f'set {programs.OPTIONS_VARIABLE}="--limit {{}}=VALUE"')
def stand_in(tool: str, words: Sequence[str]) -> int:
    if tool == "nvcc":
        from gpulab.host.toolkit.nvcc import nvcc

        return nvcc(words)
    if tool == "libcudart":
        from gpulab.host.toolkit.serving import serve

        serve(Path(words[0]), programs.settings_of(programs.read_options("run", [])))
        return 0
    command = "profile" if tool in PROFILERS else "check"
    print(f"gpulab: this {tool} is gpulab's stand-in for NVIDIA's, and runs `gpulab {command}`.", file=sys.stderr)
    if tool == "nsys" and words[:1] and not words[0].startswith("-"):
        if words[0] not in ("profile", "nvprof"):
            raise Error(f"gpulab has no `nsys {words[0]}`. `nsys profile ./lab` prints its figures at once.")
        words = words[1:]
    given, program = _divide(words, PROFILERS.get(tool, SANITIZER))
    if given.keys() & {"--version", "-v", "-V", "--help", "-h"}:
        return 0
    if not program:
        raise Error(f"Name the program, as in `{tool} ./lab`.")
    program[0] = program[0] if Path(program[0]).is_file() else shutil.which(program[0]) or program[0]
    if not programs.is_executable(program[0]):
        raise Error(f"{program[0]} is no executable. This {tool} takes one that `gpulab nvcc` built, and no script.")
    return _profile(tool, given, program) if tool in PROFILERS else _sanitize(given, program)


def _divide(words: Sequence[str], with_a_value: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """The tool's own options, and the program with its arguments."""
    given: dict[str, str] = {}
    rest = iter(words)
    for word in rest:
        if not word.startswith("-") or word == "--":
            return given, [*[word] * (word != "--"), *rest]
        name, equals, value = word.partition("=")
        given[name] = next(rest, "") if name in with_a_value and not equals else value
    return given, []


def _sanitize(given: dict[str, str], program: list[str]) -> int:
    """As from NVIDIA's, the exit code is the program's unless another is asked for, and the last line counts errors."""
    error_code = given.pop("--error-exitcode", "0")
    if not error_code.isdecimal():
        raise Error(f"--error-exitcode takes a number, not {error_code!r}.")
    if given.pop("--tool", None):
        print("gpulab: it makes all its checks at once, whatever the --tool.", file=sys.stderr)
    _say_unused(list(given))
    result = programs.checked(programs.read_options("check", [program[0], "--", *program[1:]]))
    print(f"========= ERROR SUMMARY: {len(result.errors)} error{'s' * (len(result.errors) != 1)}")
    return result.exit_code or (int(error_code) if result.errors else 0)


def _profile(tool: str, given: dict[str, str], program: list[str]) -> int:
    names = PROFILERS[tool]
    if "--kernel-regex" in given:
        given["--kernel-regex"] = f"regex:{given['--kernel-regex']}"
    chosen = {names[name]: value for name, value in given.items() if names.get(name)}
    if "--html" in chosen:
        chosen["--html"] += ".html"
    _say_unused([name for name in given if not names.get(name)])
    words = [f"{name}={value}" for name, value in chosen.items()]
    options = programs.read_options("profile", [*words, program[0], "--", *program[1:]])
    options.skips_unknown_metrics = True
    return programs.profile(options)


def _say_unused(names: Sequence[str]) -> None:
    if names:
        print(f"gpulab: {', '.join(names)} {'have' if names[1:] else 'has'} no effect here.", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(run_command(lambda: stand_in(sys.argv[1], sys.argv[2:])))
